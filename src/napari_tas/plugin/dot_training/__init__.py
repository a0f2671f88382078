"""Training a dot classifier on layers: the marks of a viewer, and the actions on them."""
