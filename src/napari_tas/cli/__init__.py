"""The napari-tas command."""
