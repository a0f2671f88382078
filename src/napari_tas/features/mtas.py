"""Multiscale TAS: adjacency at several scales, with thresholds that come from the data.

Gain and offset change no value. A volume is measured plane by plane and a slide piece by piece,
and the parts are averaged with the light in each as its weight.
"""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from napari_tas.core.arrays import Array, LazyArray, tiles
from napari_tas.core.jobs import Job, Progress
from napari_tas.features.mtas_maps import Pyramid, build_pyramid, fill_gaps, normalise
from napari_tas.features.mtas_statistics import Tallies, names
from napari_tas.features.plane import Plane
from napari_tas.features.regions import Patch, Regions, cut
from napari_tas.features.registry import FeatureSet
from napari_tas.features.settings import FeatureSettings
from napari_tas.features.survey import BLANK, NOISE, Survey, UnmeasurableError, survey

# The longest side of a piece: more than a camera's field, in about 200 MB.
PIECE = 2560
_REGION_MARGIN = 4
# What is smooth over this many pixels is uneven light, not a cell.
_SHADING = 64
# The faintest structure that counts, as a share of the noise's variance.
_FAINTEST = 0.006


def _field(plane: Plane, _: FeatureSettings) -> Job[Array]:
    total, weight, reasons = 0.0, 0.0, set()
    for piece, progress in _pieces(plane):
        yield progress
        found = yield from _inspect(piece)
        reasons.add(found.reason)
        if found.reason:
            continue
        block, span = piece.whole(), found.high - found.low
        # The limit is well above the robust range, so it cuts only hot pixels.
        pyramid = _pyramid(block.pixels, block.valid, found.low, span, limit=2.0)
        tallies = Tallies.zeros(1)
        tallies.add(0, pyramid)
        light = _light(pyramid, span)
        total, weight = total + light * tallies.values()[0], weight + light
    if not weight:
        raise UnmeasurableError(NOISE if NOISE in reasons else BLANK)
    return np.divide(total, weight)


def _regions(plane: Plane, regions: Regions, _: FeatureSettings) -> Job[Array]:
    reasons = set()
    for piece, progress in _pieces(plane):
        yield progress
        reasons.add((yield from _inspect(piece)).reason)
        if "" in reasons:
            measure = functools.partial(_measure_patch, floor=(yield from survey(plane)).low)
            return (yield from plane.each_region(regions, measure))
    raise UnmeasurableError(NOISE if NOISE in reasons else BLANK)


def _measure_patch(patch: Patch, floor: float) -> Array:
    totals, weights = np.zeros((len(patch.boxes), len(_names(2)))), np.zeros(len(patch.boxes))
    parts = _region_pyramids(patch, floor)
    while batch := list(itertools.islice(parts, 16)):
        tallies = Tallies.zeros(len(batch))
        for index, (_, pyramid, _) in enumerate(batch):
            tallies.add(index, pyramid)
        for (region, _, light), values in zip(batch, tallies.values(), strict=True):
            totals[region] += light * values
            weights[region] += light
    return totals / np.where(weights > 0, weights, np.nan)[:, None]


def _region_pyramids(patch: Patch, floor: float) -> Iterator[tuple[int, Pyramid, float]]:
    """Each part of each region by itself, as if it lay alone on the image's dark `floor`."""
    for region in range(len(patch.boxes)):
        crop, mask, _ = cut(patch, region)
        for window in _windows(crop.shape):
            values = crop[window][inside := mask[window].view(bool)]
            if values.size and (span := float(values.max()) - floor) > 0:
                pixels, valid = _with_margin(crop[window]), _with_margin(inside)
                pyramid = _pyramid(pixels, valid, floor, span, limit=1.0, all_foreground=True)
                yield region, pyramid, _light(pyramid, span)


def _with_margin(image: Array) -> Array:
    margin = _REGION_MARGIN
    padded = np.zeros((image.shape[0] + 2 * margin, image.shape[1] + 2 * margin), image.dtype)
    padded[margin:-margin, margin:-margin] = image
    return padded


def _pyramid(
    pixels: Array,
    valid: Array | None,
    low: float,
    span: float,
    limit: float,
    all_foreground: bool = False,
) -> Pyramid:
    image = normalise(pixels, low, span, limit)
    if valid is None:
        valid = np.ones(image.shape, bool)
    else:
        fill_gaps(image, valid)
    return build_pyramid(image, valid, all_foreground=all_foreground)


def _light(pyramid: Pyramid, span: float) -> float:
    return pyramid.area * pyramid.unit * span


def _windows(shape: tuple[int, ...]) -> list[tuple[int | slice, ...]]:
    """Equal 2D pieces, each with sides of at most `PIECE`."""
    if len(shape) == 2 and max(shape) <= PIECE:
        return [()]
    sides = tuple(math.ceil(length / math.ceil(length / PIECE)) for length in shape[-2:])
    return [(*z, *tile.inner) for z in np.ndindex(shape[:-2]) for tile in tiles(shape[-2:], sides)]


def _pieces(plane: Plane) -> Iterator[tuple[Plane, Progress]]:
    windows = _windows(plane.shape)
    # A lazy volume that fits in memory is read once, not once for each plane.
    data: LazyArray = plane.data if plane.is_tiled else plane.whole().pixels
    for done, window in enumerate(windows):
        yield Plane(data[window]) if window else plane, Progress("Measuring", done, len(windows))


def _inspect(piece: Plane) -> Job[Survey]:
    found = yield from survey(piece)
    if found.reason == NOISE and _shows_faint_cells(piece.whole((found.low, found.high)).pixels):
        return found._replace(reason="")
    return found


def _shows_faint_cells(pixels: Array) -> bool:
    """Whether 2×2 or 4×4 blocks resemble their neighbours, as single pixels were too noisy to."""
    from scipy.ndimage import uniform_filter

    blocks = pixels.astype(np.float32)
    blocks -= uniform_filter(blocks, _SHADING)
    for area in (4, 16):
        rows = blocks[:-1:2] + blocks[1::2]
        blocks = rows[:, :-1:2] + rows[:, 1::2]
        # Diagonal neighbours share none of a camera's row and column noise.
        products = blocks[1:, 1:] * blocks[:-1, :-1] + blocks[1:, :-1] * blocks[:-1, 1:]
        least = _FAINTEST * area + 4 / math.sqrt(2 * products.size)
        if products.mean() / 2 > least * blocks.var():
            return True
    return False


@functools.cache
def _names(_: int) -> tuple[str, ...]:
    return names()


FEATURE_SET = FeatureSet(_names, _field, _regions, "the region is no brighter than the background")
