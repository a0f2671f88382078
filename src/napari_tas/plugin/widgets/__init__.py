"""The dock widgets. Each calls plain functions of `napari_tas.plugin`."""
