"""One module for each family of image files. Each offers ``open_series(path)``."""
