"""From counts per nucleus to the answer for a sample."""
