"""Seeded sample images with known truth."""
