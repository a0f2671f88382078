"""Images in, with their axes, pixel size and channels; tables and documents in and out."""
