"""The *Train dot classifier* widget."""
