"""Parameter-free TAS (Coelho et al., 2010), equal to ``mahotas.features.pftas``.

That means strict bounds, a mean lowered by a tiny term, and repeated borders. The first half
of the values counts the pixels outside each range, and the second half those inside it.
"""

import math

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jobs import Job, finish
from napari_tas.features.adjacency import RANGES, shares
from napari_tas.features.bits import count_neighbours, pack_mask
from napari_tas.features.histogram import histogram
from napari_tas.features.plane import Plane, Scale
from napari_tas.features.regions import Patch, Regions, cut
from napari_tas.features.registry import FeatureSet
from napari_tas.features.settings import FeatureSettings
from napari_tas.features.survey import NO_PIXELS, UnmeasurableError, byte_scale


def _scale(plane: Plane, settings: FeatureSettings) -> Job[Scale]:
    if plane.data.dtype.kind != "f":
        return None
    return (yield from byte_scale(plane, settings.intensity_range))


def _field(plane: Plane, settings: FeatureSettings) -> Job[Array]:
    return (yield from _statistics(plane, (yield from _scale(plane, settings))))


def _regions(plane: Plane, regions: Regions, settings: FeatureSettings) -> Job[Array]:
    def measure(patch: Patch) -> Array:
        values = np.full((len(patch.boxes), 6 * 3**plane.ndim), np.nan)
        for index in range(len(values)):
            crop, _, area = cut(patch, index)
            if area:
                values[index] = finish(_statistics(Plane(crop), None))
        return values

    return (yield from plane.each_region(regions, measure, (yield from _scale(plane, settings))))


def _statistics(plane: Plane, scale: Scale) -> Job[Array]:
    low, high, mean = _bounds(*(yield from histogram(plane, scale)))
    counts = np.zeros((2, 3, 3**plane.ndim), np.int64)
    for block in plane.blocks(scale, halo=1):
        yield block.progress
        pixels = _with_border(block.pixels)
        owned = np.zeros(pixels.shape, bool)
        owned[(slice(1, -1),) * plane.ndim][block.crop] = True
        if block.valid is None:
            valid = pack_mask(np.ones(pixels.shape, bool))
        else:
            valid = pack_mask(_with_border(block.valid))
        counted, above_low = pack_mask(owned), pack_mask(pixels >= low)
        ranges = above_low & pack_mask(pixels < high), above_low, pack_mask(pixels >= mean)
        for row, white in enumerate(ranges):
            counts[0, row] += count_neighbours(valid & ~white, counted)[::-1]
            counts[1, row] += count_neighbours(valid & white, counted)[::-1]
    return shares(counts)


def _with_border(pixels: Array) -> Array:
    """``np.pad(pixels, 1, "edge")``, which takes longer than the rest of a cell's work."""
    for axis in range(pixels.ndim):
        before = (slice(None),) * axis
        pixels = np.concatenate([pixels[*before, :1], pixels, pixels[*before, -1:]], axis)
    return pixels


def _bounds(values: Array, counts: Array) -> tuple[int, int, int]:
    """The first intensity of the band, the first after it, and the first above the mean."""
    if not values.size:
        raise UnmeasurableError(NO_PIXELS)
    values = values.astype(float)
    bright = values > _otsu(values, counts)
    values, counts = values[bright], counts[bright]
    total, count = values @ counts, counts.sum()
    margin = math.sqrt((values - total / count) ** 2 @ counts / count) if count else 0
    mean = total / (count + 1e-8)
    return math.floor(mean - margin) + 1, math.ceil(mean + margin), math.floor(mean) + 1


def _otsu(values: Array, counts: Array) -> float:
    """Otsu's threshold, or 0 for a single value. scikit-image's float32 sums can miss it by one."""
    if values.size == 1:
        return 0
    below, sums = counts.cumsum(dtype=float), (values * counts).cumsum()
    above = below[-1] - below[:-1]
    gap = sums[:-1] / below[:-1] - (sums[-1] - sums[:-1]) / above
    return values[(below[:-1] * above * gap * gap).argmax()]


def _names(ndim: int) -> tuple[str, ...]:
    masks = [*(f"not_{name}" for name in RANGES), *RANGES]
    return tuple(f"{mask}_{unlike}" for mask in masks for unlike in range(3**ndim))


FEATURE_SET = FeatureSet(_names, _field, _regions, NO_PIXELS)
