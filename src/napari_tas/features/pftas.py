"""Parameter-free TAS (Coelho et al., 2010), equal to ``mahotas.features.pftas``.

That means strict bounds, a mean lowered by a tiny term, and repeated borders. The first half
of the values counts the pixels outside each range, and the second half those inside it.
"""

import math

import numpy as np
from numba import int64

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel
from napari_tas.core.jobs import Job
from napari_tas.features.bits import count_neighbours, pack
from napari_tas.features.histogram import count_values, histogram
from napari_tas.features.plane import Plane, Scale
from napari_tas.features.regions import Patch, Regions, cut
from napari_tas.features.registry import FeatureSet
from napari_tas.features.settings import FeatureSettings
from napari_tas.features.survey import NO_PIXELS, UnmeasurableError, byte_scale
from napari_tas.features.tas import RANGES, region_shares, shares


def _scale(plane: Plane, settings: FeatureSettings) -> Job[Scale]:
    if plane.data.dtype.kind != "f":
        return None
    return (yield from byte_scale(plane, settings.intensity_range))


def _field(plane: Plane, settings: FeatureSettings) -> Job[Array]:
    scale = yield from _scale(plane, settings)
    values, frequencies = yield from histogram(plane, scale)
    if not values.size:
        raise UnmeasurableError(NO_PIXELS)
    bounds, counts = _bounds(values, frequencies), np.zeros((2, 3, 3**plane.ndim), np.int64)
    for block in plane.blocks(scale, halo=1):
        yield block.progress
        _count(block.pixels, block.valid, block.crop, bounds, counts)
    return shares(counts)


def _regions(plane: Plane, regions: Regions, settings: FeatureSettings) -> Job[Array]:
    def measure(patch: Patch) -> Array:
        counts = np.zeros((len(patch.boxes), 2, 3, 3**plane.ndim), np.int64)
        for index in range(len(counts)):
            crop, _, area = cut(patch, index)
            if area:
                _count(crop, None, (), _bounds(*count_values(crop.ravel())), counts[index])
        return region_shares(counts)

    return (yield from plane.each_region(regions, measure, (yield from _scale(plane, settings))))


def _count(
    pixels: Array,
    valid: Array | None,
    crop: tuple[slice, ...],
    bounds: tuple[int, int, int],
    counts: Array,
) -> None:
    """Add the pixels of ``pixels[crop]`` to `counts` (outside and inside, ranges, bins)."""
    pixels = _with_border(pixels)
    masks = np.zeros((5, *pixels.shape), bool)
    masks[0][(slice(1, -1),) * pixels.ndim][crop] = True
    masks[1] = True if valid is None else _with_border(valid)
    for mask, bound in zip(masks[2:], bounds, strict=True):
        np.greater_equal(pixels, bound, out=mask)
    _count_masks(masks.view(np.uint8), counts)


@kernel()
def _count_masks(masks: Array, counts: Array) -> None:
    """`masks` are the pixels that count, the valid ones, and those from each bound up."""
    one = int64(1)  # A literal would compile `pack` once more.
    owned, valid = pack(masks[0], one), pack(masks[1], one)
    above_low, band, above_mean = pack(masks[2], one), pack(masks[3], one), pack(masks[4], one)
    white = np.empty(valid.shape, np.uint64)
    for i in range(band.size):
        band.flat[i] = above_low.flat[i] & ~band.flat[i]
    for row, within in enumerate((band, above_low, above_mean)):
        for inside in range(2):
            for i in range(white.size):
                white.flat[i] = valid.flat[i] & (within.flat[i] if inside else ~within.flat[i])
            for alike, count in enumerate(count_neighbours(white, owned)):
                counts[inside, row, -1 - alike] += count


def _with_border(pixels: Array) -> Array:
    """``np.pad(pixels, 1, "edge")``, which takes longer than the rest of a cell's work."""
    for axis in range(pixels.ndim):
        before = (slice(None),) * axis
        pixels = np.concatenate([pixels[*before, :1], pixels, pixels[*before, -1:]], axis)
    return pixels


@kernel()
def _bounds(values: Array, counts: Array) -> tuple[int, int, int]:
    """The first intensity of the band, the first after it, and the first above the mean."""
    bright = range(_first_bright(values, counts), len(values))
    total = count = squares = 0.0
    for i in bright:
        total, count = total + float(values[i]) * counts[i], count + counts[i]
    for i in bright:
        squares += (values[i] - total / count) * (values[i] - total / count) * counts[i]
    margin, mean = math.sqrt(squares / max(count, 1.0)), total / (count + 1e-8)
    return math.floor(mean - margin) + 1, math.ceil(mean + margin), math.floor(mean) + 1


@kernel()
def _first_bright(values: Array, counts: Array) -> int:
    """The place of the first value above Otsu's threshold, which is 0 for a single value.

    scikit-image's float32 sums can miss the threshold by one.
    """
    count = total = below = sums = best = 0.0
    for i in range(len(values)):
        total, count = total + float(values[i]) * counts[i], count + counts[i]
    first = 0 if values[0] > 0 else 1
    for i in range(len(values) - 1):
        sums, below = sums + float(values[i]) * counts[i], below + counts[i]
        gap = sums / below - (total - sums) / (count - below)
        between = below * (count - below) * gap * gap
        if between > best:
            best, first = between, i + 1
    return first


def _names(ndim: int) -> tuple[str, ...]:
    masks = [*(f"not_{name}" for name in RANGES), *RANGES]
    return tuple(f"{mask}_{unlike}" for mask in masks for unlike in range(3**ndim))


FEATURE_SET = FeatureSet(_names, _field, _regions, NO_PIXELS)
