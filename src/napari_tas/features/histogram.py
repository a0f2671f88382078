"""Exact histograms of integer images, in memory that follows the number of distinct values."""

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel
from napari_tas.core.jobs import Job
from napari_tas.features.plane import Plane, Scale


def histogram(plane: Plane, scale: Scale) -> Job[tuple[Array, Array]]:
    """`count_values` of a whole plane, which is of an integer type or is mapped by `scale`."""
    values = counts = np.zeros(0, np.int64)
    for block in plane.blocks(scale):
        yield block.progress
        more_values, more_counts = count_values(block.values())
        if not values.size:
            values, counts = more_values, more_counts
            continue
        values, places = np.unique(np.concatenate([values, more_values]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([counts, more_counts])).astype(np.int64)
    return values, counts


def count_values(pixels: Array) -> tuple[Array, Array]:
    """The distinct values of a flat integer array, rising, and how often each occurs."""
    if pixels.dtype.char not in "BH" or pixels.size < 256**pixels.itemsize:
        values, counts = np.unique(pixels, return_counts=True)
        return values.astype(np.int64), counts
    counts = np.zeros(256**pixels.itemsize, np.int64)
    _tally(pixels, counts)
    values = np.flatnonzero(counts > 0)
    return values, counts[values]


@kernel()
def _tally(pixels: Array, counts: Array) -> None:
    for value in pixels:
        counts[value] += 1
