"""The picture behind TAS: how many white neighbours each white pixel has."""

from typing import Any

import numpy as np

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.jobs import Job, blocking
from napari_tas.features import tiling
from napari_tas.features.plane import prepare
from napari_tas.features.settings import TasSettings
from napari_tas.features.survey import UnmeasurableError
from napari_tas.features.tas import Bounds, single_plane, thresholds


def neighbour_labels_job(
    image: LazyArray,
    settings: TasSettings | None = None,
    *,
    axes: str | None = None,
    **options: Any,
) -> Job[LazyArray]:
    """For each of the three ranges of `tas`, each white pixel's count of white neighbours + 1.

    The result is uint8 of shape (3, *image.shape), with 0 for other pixels, and all 0 for a
    blank image. It is a Dask array if the image is lazy and larger than a tile.
    """
    settings = TasSettings.resolve(settings, **options)
    plane = single_plane(image, axes)
    try:
        scale, bounds = yield from thresholds(plane, settings)
    except UnmeasurableError:
        scale, bounds = (0.0, 1.0), Bounds(256, 256, 256)
    if not (plane.is_tiled and tiling.is_lazy(plane.data)):
        block = plane.whole(scale)
        return np.stack([_label(block.pixels, block.valid, *ends) for ends in bounds.ranges])
    import dask.array

    def label_chunk(chunk: Array, low: int, high: int) -> Array:
        return _label(*prepare(chunk, scale), low, high)

    lazy = dask.array.asarray(plane.data)
    return dask.array.stack(
        [
            lazy.map_overlap(label_chunk, 1, "none", dtype=np.uint8, low=low, high=high)
            for low, high in bounds.ranges
        ]
    )


neighbour_labels = blocking(neighbour_labels_job)


def _label(pixels: Array, valid: Array | None, low: int, high: int) -> Array:
    white = (pixels >= low) & (pixels < high)
    if valid is not None:
        white &= valid
    sums = white.view(np.uint8)
    for axis in range(white.ndim):
        before = np.moveaxis(sums, axis, 0)
        sums = sums.copy()
        after = np.moveaxis(sums, axis, 0)
        after[1:] += before[:-1]
        after[:-1] += before[1:]
    sums *= white.view(np.uint8)
    return sums
