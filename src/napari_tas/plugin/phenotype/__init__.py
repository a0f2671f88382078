"""Phenotypes on layers: classifying them, labelling their cells, and opening examples."""
