"""Nuclei that are not in interphase."""

import numpy as np
from scipy.spatial import KDTree

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.features.regions import find_regions
from napari_tas.features.tiling import read_tiles
from napari_tas.segmentation.inputs import one_channel, same_grid

# Comparing with the nearest nuclei, not the whole field, allows for uneven light.
_NEIGHBOURS = 12
_FEWEST = 3
# Condensed: this much brighter than is usual, and more so the larger the nucleus is.
_BRIGHTER = 1.5


def not_in_interphase(labels: LazyArray, nuclear: LazyArray) -> Array:
    """The ids of the regions whose chromatin is condensed: in mitosis, or dying.

    Regions may be nuclei or whole cells. Their stain is compared with their neighbours', so an
    image with fewer than three regions flags none.

    >>> labels = np.kron([[0, 1, 0, 2, 0, 3, 0, 4]], np.ones((5, 5), int))
    >>> not_in_interphase(labels, np.array([0, 90, 100, 250, 110])[labels]).tolist()
    [3]
    """
    labels, nuclear = one_channel(labels, "label image"), one_channel(nuclear, "nuclear image")
    same_grid(labels, nuclear, "label image")
    regions = find_regions(labels)
    if len(regions) < _FEWEST:
        return regions.ids[:0]
    squares, cubes = _moments(labels, nuclear, regions.ids)
    # Weighted like this, the dark cytoplasm of a whole cell counts for nothing.
    brightness = cubes / squares.clip(1e-300)
    area = squares / (brightness**2).clip(1e-300)
    centres = regions.boxes.mean(axis=1)
    near = KDTree(centres).query(centres, min(_NEIGHBOURS, len(regions)))[1]
    size = (area / np.median(area[near], axis=1).clip(1)).clip(1, 2)
    return regions.ids[brightness > _BRIGHTER * size * np.median(brightness[near], axis=1)]


def _moments(labels: LazyArray, nuclear: LazyArray, ids: Array) -> Array:
    """For each id, the sums of the second and third power of the stain above the background."""
    sums = np.zeros((2, len(ids)))
    for pixels, tile, _ in read_tiles(nuclear):
        regions, known = np.asarray(labels[tile.inner]), np.isfinite(pixels)
        inside = (regions > 0) & known
        if inside.any():
            background = np.percentile(pixels[known][::7].astype(float), 5)
            light = (pixels[inside] - background).clip(0)
            rows = np.searchsorted(ids, regions[inside])
            sums += [np.bincount(rows, light**power, len(ids)) for power in (2, 3)]
    return sums
