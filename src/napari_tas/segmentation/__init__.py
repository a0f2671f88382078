"""Nuclei and cells as label images."""
