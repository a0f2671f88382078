"""Dot classifiers: features of candidate dots, their labels, training and the model."""
