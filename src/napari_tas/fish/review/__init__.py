"""Correcting automatic counts by hand, keeping both."""
