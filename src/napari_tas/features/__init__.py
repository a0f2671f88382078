"""Feature sets: arrays in, numbers out."""
