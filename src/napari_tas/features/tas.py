"""Threshold adjacency statistics (Hamilton et al., BMC Bioinformatics 8:110, 2007)."""

from typing import Any, NamedTuple

import numpy as np

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError
from napari_tas.core.jit import kernel
from napari_tas.core.jobs import Job, finish
from napari_tas.features.bits import count_neighbours, pack, pack_mask
from napari_tas.features.histogram import histogram
from napari_tas.features.intrinsics import SUMMED, WORD, at_least, popcount, sum_at_least
from napari_tas.features.layout import as_array, may_be_colour
from napari_tas.features.plane import Plane, Scale
from napari_tas.features.regions import Patch, Regions, cut
from napari_tas.features.registry import FeatureSet
from napari_tas.features.settings import TasSettings
from napari_tas.features.survey import BLANK, UnmeasurableError, byte_scale

# [mean - margin, mean + margin], [mean - margin, max] and [mean, max].
RANGES = ("band", "above_low", "above_mean")
TOO_DIM = "no pixel reaches the cut-off"
_DEFAULTS = TasSettings()


def tas(
    image: LazyArray,
    *,
    axes: str | None = None,
    settings: TasSettings | None = None,
    **options: Any,
) -> Array:
    """The paper's 27 threshold adjacency statistics of a plane, or 81 of a volume.

    For each of three intensity ranges round the mean of the bright pixels, they are the shares
    of the pixels in range that have 0, 1, ... 8 (26) neighbours in range. All are NaN for a
    blank image; `measure` gives the reason, and handles channels, time and regions.

    Args:
        image: Shape (y, x) or (z, y, x), in memory or lazy. uint8 is used as it is; other types
            are mapped to 0-255 from their own robust range, or from `intensity_range`.
        axes: ``"ZYX"`` confirms that an array which looks like a colour image is a volume.
        settings: A `TasSettings`. Its fields can be given as keywords too: ``cutoff=20``.

    >>> image = np.zeros((9, 9), np.uint8)
    >>> image[3:6, 3:6] = 100
    >>> (tas(image)[:9] * 9).round().tolist()
    [0.0, 0.0, 0.0, 4.0, 0.0, 4.0, 0.0, 0.0, 1.0]
    """
    settings = TasSettings.resolve(settings or _DEFAULTS, **options)
    plane = single_plane(image, axes)
    try:
        return finish(_field(plane, settings))
    except UnmeasurableError:
        return np.full(3 * 3**plane.ndim, np.nan)


def single_plane(image: LazyArray, axes: str | None) -> Plane:
    """The image as one plane or volume. One that may be colour needs its `axes`."""
    plane = Plane(as_array(image))
    unclear = may_be_colour(plane.shape) if axes is None else axes.upper() != "ZYX"[-plane.ndim :]
    if plane.ndim > 3 or unclear:
        raise InputError(
            f"TAS takes one plane or volume, but this image has shape {plane.shape}. For colour "
            "or time use measure(image, channel_axis=..., axes=...); for a volume pass axes='ZYX'."
        )
    return plane


class Bounds(NamedTuple):
    """The first whole intensity of the band, the first after it, and the first from the mean."""

    low: int
    high: int
    mean: int

    @property
    def ranges(self) -> list[tuple[int, int]]:
        return [(self.low, self.high), (self.low, 256), (self.mean, 256)]


def _cutoff(plane: Plane, scale: Scale, settings: TasSettings) -> Job[int]:
    if settings.cutoff_method == "fixed":
        return settings.cutoff
    threshold = yield from isodata(plane, scale)
    return max(threshold - 15, 0) if settings.cutoff_method == "isodata-15" else threshold


def isodata(plane: Plane, scale: Scale) -> Job[int]:
    """The first intensity above the isodata threshold of a plane on the scale 0-255."""
    from skimage.filters import threshold_isodata

    values, counts = yield from histogram(plane, scale)
    if len(values) < 2:
        raise UnmeasurableError(BLANK)
    levels = np.arange(values[0], values[-1] + 1)
    return int(threshold_isodata(hist=(np.bincount(values - values[0], counts), levels))) + 1


def thresholds(plane: Plane, settings: TasSettings) -> Job[tuple[Scale, Bounds]]:
    """How a plane is put on the scale 0-255, and its three ranges there."""
    scale = yield from byte_scale(plane, settings.intensity_range)
    cutoff = yield from _cutoff(plane, scale, settings)
    total = count = 0
    for block in plane.blocks(scale):
        yield block.progress
        tile_total, tile_count = _sum_bright(block.values(), cutoff)
        total, count = total + tile_total, count + tile_count
    if not count:
        raise UnmeasurableError(TOO_DIM)
    return scale, Bounds(*_bounds(total, count, settings.margin))


def _field(plane: Plane, settings: TasSettings) -> Job[Array]:
    scale, bounds = yield from thresholds(plane, settings)
    counts = np.zeros((3, 3**plane.ndim), np.int64)
    for block in plane.blocks(scale, halo=1):
        yield block.progress
        # NaN pixels are 0, so only a range that starts at 0 needs their mask.
        if bounds.low or block.valid is None:
            above_low = pack(block.pixels, bounds.low)
        else:
            above_low = pack_mask(block.valid)
        owned = pack_mask(block.owned()) if plane.is_tiled else above_low
        _count_ranges(block.pixels, above_low, owned, bounds.high, bounds.mean, counts)
    return shares(counts)


def _regions(plane: Plane, regions: Regions, settings: TasSettings) -> Job[Array]:
    scale = yield from byte_scale(plane, settings.intensity_range)
    cutoff = yield from _cutoff(plane, scale, settings)

    def measure(patch: Patch) -> Array:
        counts = np.zeros((len(patch.boxes), 3, 3**plane.ndim), np.int64)
        _count_regions(patch, cutoff, settings.margin, counts)
        return region_shares(counts)

    return (yield from plane.each_region(regions, measure, scale))


def region_shares(counts: Array) -> Array:
    """A row of `shares` for each region; NaN for one in which nothing was counted."""
    values = shares(counts).reshape(len(counts), -1)
    values[~values.any(axis=1)] = np.nan
    return values


@kernel()
def shares(counts: Array) -> Array:
    """Counts divided by their sum along the last axis, flattened; zeros where that is 0."""
    bins = counts.shape[-1]
    result = np.empty(counts.size)
    for first in range(0, counts.size, bins):
        total = 0
        for i in range(first, first + bins):
            total += counts.flat[i]
        for i in range(first, first + bins):
            result[i] = counts.flat[i] / max(total, 1)
    return result


@kernel()
def _sum_bright(pixels: Array, cutoff: int) -> tuple[int, int]:
    """The sum and the number of the pixels from `cutoff` up."""
    total = count = 0
    whole = pixels.size // SUMMED * SUMMED
    for first in range(0, whole, SUMMED):
        total += sum_at_least(pixels, first, cutoff)
        for start in range(first, first + SUMMED, WORD):
            count += popcount(at_least(pixels, start, cutoff))
    for i in range(whole, pixels.size):
        total += pixels.flat[i] * (pixels.flat[i] >= cutoff)
        count += pixels.flat[i] >= cutoff
    return total, count


@kernel()
def _bounds(total: int, count: int, margin: int) -> tuple[int, int, int]:
    """`Bounds` for the exact mean ``total / count``, in whole numbers."""
    floor, ceiling = total // count, -(-total // count)
    return max(ceiling - margin, 0), floor + margin + 1, ceiling


@kernel()
def _count_ranges(
    pixels: Array, above_low: Array, owned: Array, high: int, mean: int, counts: Array
) -> None:
    """Add to `counts` (3, bins), given the packed mask of the widest range."""
    band, above_mean = pack(pixels, min(high, 255)), pack(pixels, mean)
    beyond = np.uint64(0) if high > 255 else ~np.uint64(0)
    for i in range(band.size):
        above_mean.flat[i] &= above_low.flat[i]
        band.flat[i] = above_low.flat[i] & ~(band.flat[i] & beyond)
    for row, white in enumerate((band, above_low, above_mean)):
        for neighbours, count in enumerate(count_neighbours(white, owned)):
            counts[row, neighbours] += count


@kernel()
def _count_regions(patch: Patch, cutoff: int, margin: int, counts: Array) -> None:
    for index in range(len(counts)):
        crop, mask, area = cut(patch, index)
        total, count = _sum_bright(crop, cutoff)
        count = count if cutoff else area
        if count:
            low, high, mean = _bounds(total, count, margin)
            above_low = pack(crop if low else mask, max(low, 1))
            _count_ranges(crop, above_low, above_low, high, mean, counts[index])


def _names(ndim: int) -> tuple[str, ...]:
    return tuple(f"{name}_{neighbours}" for name in RANGES for neighbours in range(3**ndim))


FEATURE_SET = FeatureSet(_names, _field, _regions, TOO_DIM)
