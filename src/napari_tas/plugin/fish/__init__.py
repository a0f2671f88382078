"""Counting FISH dots in layers, and keeping the counts in step with edits."""
