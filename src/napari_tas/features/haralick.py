"""Haralick's 13 texture measures (1973): their mean and range over all directions."""

import itertools

import numpy as np
from numba import int64

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel
from napari_tas.core.jobs import Job
from napari_tas.features.cooccurrence import CELLS, MEASURES, add_pairs, describe, grey_levels
from napari_tas.features.plane import Plane
from napari_tas.features.regions import Patch, Regions, cut
from napari_tas.features.registry import FeatureSet
from napari_tas.features.settings import FeatureSettings
from napari_tas.features.survey import byte_scale

# One of each two opposite steps (z, y, x) to a neighbour. The first four lie in a plane.
_STEPS = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if step > (0, 0, 0)])


def _field(plane: Plane, settings: FeatureSettings) -> Job[Array]:
    scale = yield from byte_scale(plane, settings.intensity_range)
    steps, levels = _STEPS[: 3**plane.ndim // 2], settings.haralick_levels
    counts, seen = _empty_matrices(len(steps) if plane.is_tiled else 1)
    used, values = [0] * len(steps), np.empty((len(steps), len(MEASURES)))
    for block in plane.blocks(scale, halo=1):
        yield block.progress
        valid = np.ones(block.pixels.shape, bool) if block.valid is None else block.valid
        grey = grey_levels(block.pixels, valid.view(np.uint8), levels)
        if not plane.is_tiled:
            _describe_directions(grey, steps, counts[0], seen[0], values)
            return _mean_and_range(values)
        owned = grey_levels(block.pixels, (valid & block.owned()).view(np.uint8), levels)
        for i, step in enumerate(steps):
            used[i] = add_pairs(owned, grey, step, counts[i], seen[i], used[i])
    for i in range(len(steps)):
        describe(counts[i], seen[i], used[i], values[i])
    return _mean_and_range(values)


def _regions(plane: Plane, regions: Regions, settings: FeatureSettings) -> Job[Array]:
    scale = yield from byte_scale(plane, settings.intensity_range)
    steps = _STEPS[: 3**plane.ndim // 2]
    (counts,), (seen,) = _empty_matrices(1)

    def measure(patch: Patch) -> Array:
        values = np.empty((len(patch.boxes), len(steps), len(MEASURES)))
        for index, row in enumerate(values):
            crop, inside, _ = cut(patch, index)
            grey = grey_levels(crop, inside, settings.haralick_levels)
            _describe_directions(grey, steps, counts, seen, row)
        return _mean_and_range(values)

    return (yield from plane.each_region(regions, measure, scale))


def _empty_matrices(count: int) -> tuple[Array, Array]:
    return np.zeros((count, CELLS), np.int64), np.empty((count, CELLS + 1), np.uint32)


@kernel()
def _describe_directions(
    grey: Array, steps: Array, counts: Array, seen: Array, values: Array
) -> None:
    for i in range(len(steps)):
        describe(counts, seen, add_pairs(grey, grey, steps[i], counts, seen, int64(0)), values[i])


def _mean_and_range(values: Array) -> Array:
    """Over the directions (axis -2) that have any pair of pixels; NaN if none has."""
    measured = ~np.isnan(values)
    spread = np.fmax.reduce(values, axis=-2) - np.fmin.reduce(values, axis=-2)
    mean = values.sum(axis=-2, where=measured) / np.maximum(measured.sum(axis=-2), 1)
    return np.concatenate([np.where(np.isnan(spread), np.nan, mean), spread], axis=-1)


def _names(_: int) -> tuple[str, ...]:
    return tuple(f"{name}_{summary}" for summary in ("mean", "range") for name in MEASURES)


FEATURE_SET = FeatureSet(_names, _field, _regions, "there are no two adjacent pixels")
