"""Classifiers, their validation and the model file: tables in, no images."""
