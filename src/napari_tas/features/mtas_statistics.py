"""The values of `mtas` for one pyramid: thresholds, adjacency, and how the zones differ."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel
from napari_tas.features.bits import count_neighbours, pack
from napari_tas.features.mtas_maps import FOREGROUND, RESPONSES, ZONES, Pyramid, Scale, respond

SCALES = (1, 2, 4, 8)
PERCENTILES = (3, 10, 30, 50, 70, 90, 97)
# All nine shares are kept for these scales, responses and percentiles; for the rest, their mean.
_IN_FULL = (slice(2), slice(2), slice(1, None, 2))
# The first zones have correlations, and a few more have spreads. All have means.
_CORRELATED, _SPREAD = 2, 5
_PAIRS = np.flatnonzero(np.triu(np.ones((len(RESPONSES),) * 2), 1))
# What each of the nine counts adds to the white pixels, and to their black neighbours.
_WHITE_AND_BLACK = np.array([np.ones(9), np.arange(8, -1, -1)])
# How far apart the pixels are whose equality is counted.
_GAPS = (1, 2)
_STRIP_PIXELS = 20_000
# Few enough pixels to be summed in single precision.
_BLOCK = 1024


class Tallies(NamedTuple):
    """What the kernels find. The first axis of each array is the pyramid."""

    thresholds: Array  # scales, responses, percentiles
    neighbours: Array  # scales, responses, percentiles, 9
    areas: Array  # scales, zones
    sums: Array  # scales, zones, responses
    products: Array  # scales, zones, responses, responses
    ties: Array  # gaps, zones

    @classmethod
    def zeros(cls, pyramids: int) -> "Tallies":
        masks = (len(SCALES), len(RESPONSES), len(PERCENTILES))
        sums = (len(SCALES), len(ZONES), len(RESPONSES))
        shapes = (masks, (*masks, 9), sums[:2], sums, (*sums, sums[-1]), (len(_GAPS), len(ZONES)))
        return cls(*[np.zeros((pyramids, *shape)) for shape in shapes])

    def add(self, index: int, pyramid: Pyramid) -> None:
        """Measure a pyramid into row `index`: one pass for the percentiles, one for the masks."""
        finest = pyramid.scales[0]
        _count_ties(finest.sharp, finest.zones, self.ties[index])
        for level, scale in enumerate(pyramid.scales):
            at, samples = (index, level), []
            # A large foreground has a larger sample, but a smaller share of it.
            step = math.isqrt(pyramid.area * scale.zones.size // finest.zones.size) // 24 + 1
            for maps, zones, top in _strips(pyramid, scale):
                samples.append(_foreground_sample(maps, zones, top, step))
                _add_moments(maps, zones, self.areas[at], self.sums[at], self.products[at])
            rising = np.concatenate(samples, axis=1) if samples[1:] else samples[0]
            rising.sort()
            for strip in _strips(pyramid, scale) if samples[1:] else [(maps, zones, top)]:
                _count_masks(*strip[:2], rising, self.thresholds[at], self.neighbours[at])

    def values(self) -> Array:
        """Shape (pyramids, values), in the order of `names`.

        Logarithms and square roots even out their spread.
        """
        counts = self.neighbours + 0.1
        white, black = _WHITE_AND_BLACK @ counts.reshape(-1, 9).T
        white = white.reshape(*counts.shape[:-1], 1)
        areas = np.maximum(self.areas, 1)[..., None]
        means = self.sums / areas
        squares = self.products.diagonal(axis1=3, axis2=4) / areas
        spreads = np.sqrt(np.abs(squares - means * means)) + 1e-3
        few = np.s_[:, :, :_CORRELATED]
        second_moments = self.products[few] / areas[few][..., None]
        correlations = (second_moments - _outer(means[few])) / _outer(spreads[few])
        parts = (
            np.sqrt(counts[:, *_IN_FULL] / white[:, *_IN_FULL]),
            np.log(black / white.ravel()),
            np.arcsinh(100 * self.thresholds),
            means[:, :, 2:] / np.hypot(means[:, :, :1], spreads[:, :, :1]),
            np.log(spreads[:, :, 1]),
            np.log(spreads[:, :, 2:_SPREAD] / spreads[:, :, :1]),
            correlations.reshape(-1, len(RESPONSES) ** 2).take(_PAIRS, axis=1),
            np.log(self.ties / areas[:, :1, :, 0] + 3e-3),
        )
        return np.concatenate([part.reshape(len(counts), -1) for part in parts], axis=1)


def _outer(values: Array) -> Array:
    return values[..., None] * values[..., None, :]


def names() -> tuple[str, ...]:
    scales = tuple(f"s{scale}" for scale in SCALES)
    masks = (scales, RESPONSES, tuple(f"p{percentile}" for percentile in PERCENTILES))
    pairs = tuple(map("_".join, itertools.combinations(RESPONSES, 2)))
    parts = (
        (*(axis[kept] for axis, kept in zip(masks, _IN_FULL, strict=True)), "012345678"),
        (*masks, ["edge"]),
        (*masks, ["threshold"]),
        (scales, ZONES[2:], RESPONSES, ["mean"]),
        (scales, ZONES[1:2], RESPONSES, ["spread"]),
        (scales, ZONES[2:_SPREAD], RESPONSES, ["spread"]),
        (scales, ZONES[:_CORRELATED], pairs, ["correlation"]),
        ([f"gap{gap}" for gap in _GAPS], ZONES, ["ties"]),
    )
    return tuple("_".join(words) for part in parts for words in itertools.product(*part))


def _strips(pyramid: Pyramid, scale: Scale) -> Iterator[tuple[Array, Array, int]]:
    """Responses, zones and first row of strips that fit the cache. Shared rows count once."""
    height, width = scale.zones.shape
    rows = max(_STRIP_PIXELS // width, 16)
    for first in range(0, height, rows):
        top, bottom = max(first - 1, 0), min(first + rows + 1, height)
        zones = scale.zones[top:bottom]
        if height > rows:
            zones = zones.copy()
            zones[: first - top] = zones[first + rows - top :] = 0
        maps = respond(scale.smooth, scale.sharp, top, bottom, pyramid.background, pyramid.unit)
        yield maps, zones, top


@kernel()
def _count_ties(image: Array, zones: Array, ties: Array) -> None:
    """Add up, by gap and zone, the pixels that equal the one to their right or below them."""
    width, pixels, flags = image.shape[1], image.reshape(image.size), zones.reshape(zones.size)
    tied = np.empty(image.size, np.uint8)
    for turn in range(2 * len(ties)):
        gap, across = _GAPS[turn // 2], turn % 2 == 0
        offset = gap if across else gap * width
        others, other_flags, size = pixels[offset:], flags[offset:], image.size - offset
        for i in range(size):
            tied[i] = flags[i] * ((pixels[i] == others[i]) & (other_flags[i] != 0))
        for end in range(width, image.size if across else 0, width):
            for i in range(max(end - gap, 0), end):
                tied[i] = 0
        for zone in range(ties.shape[1]):  # A constant would be unrolled, and compile slowly.
            bit, count = np.uint8(1 << zone), np.int32(0)
            for i in range(size):
                count = np.int32(count + (np.uint8(tied[i] & bit) != 0))
            ties[turn // 2, zone] += count


@kernel()
def _foreground_sample(maps: Array, zones: Array, top: int, step: int) -> Array:
    """The responses on every `step`-th diagonal of the foreground, shape (responses, pixels)."""
    height, width = zones.shape
    places, area = np.empty(zones.size + 1, np.uint32), 0
    for y in range(height):
        for x in range((top + y) % step, width, step):
            places[area] = y * width + x
            area += zones[y, x] & FOREGROUND != 0
    sample = np.empty((len(maps), area), np.float32)
    for response in range(len(maps)):
        values = maps[response].flat
        for i in range(area):
            sample[response, i] = values[places[i]]
    return sample


@kernel()
def _count_masks(
    maps: Array, zones: Array, rising: Array, thresholds: Array, neighbours: Array
) -> None:
    """Adjacency in the foreground, of the pixels beyond each percentile, seen from the median."""
    size = rising.shape[1]
    if not size:
        return
    flags = np.empty(zones.shape, np.float32)
    for i in range(zones.size):
        flags.flat[i] = zones.flat[i] & FOREGROUND
    everywhere, foreground = pack(flags, np.float32(0)), pack(flags, np.float32(1))
    for response in range(len(maps)):
        # A percentile is some pixel's value. Cut a little above it, so that rounding in another
        # number type does not part the pixels that tie with it.
        nudge = 1e-4 + 0.015 * (rising[response, size * 9 // 10] - rising[response, size // 10])
        for index, percentile in enumerate(PERCENTILES):
            threshold = rising[response, size * percentile // 100]
            white = pack(maps[response], np.float32(threshold + nudge))
            if percentile < 50:
                for i in range(white.size):
                    white.flat[i] ^= everywhere.flat[i]
            thresholds[response, index] = threshold
            for count, pixels in enumerate(count_neighbours(white, foreground)):
                neighbours[response, index, count] += pixels


@kernel(fastmath=True)
def _add_moments(maps: Array, zones: Array, areas: Array, sums: Array, products: Array) -> None:
    """Add each zone's area, the sums of its responses, and those of their products."""
    count = len(maps)
    values, flags = maps.reshape(count, zones.size), zones.reshape(zones.size)
    weights = np.empty((len(ZONES), _BLOCK), np.float32)
    for start in range(0, zones.size, _BLOCK):
        inside, size = flags[start:], min(_BLOCK, zones.size - start)
        for zone in range(len(areas)):
            bit, area = np.uint8(1 << zone), np.float32(0)
            for i in range(size):
                weights[zone, i] = np.uint8(inside[i] & bit) != 0
                area += weights[zone, i]
            areas[zone] += area
        # Zones go two at a time, which halves the loads and keeps more sums in flight.
        for zone in range(0, len(areas), 2):
            these, those = weights[zone], weights[zone + 1]
            for first in range(count):
                own = values[first, start:]
                this = that = this_square = that_square = np.float32(0)
                for i in range(size):
                    this += own[i] * these[i]
                    that += own[i] * those[i]
                    this_square += own[i] * these[i] * own[i]
                    that_square += own[i] * those[i] * own[i]
                sums[zone, first] += this
                sums[zone + 1, first] += that
                products[zone, first, first] += this_square
                products[zone + 1, first, first] += that_square
                for other in range(first + 1, count if zone < _CORRELATED else 0):
                    second = values[other, start:]
                    this = that = np.float32(0)
                    for i in range(size):
                        this += own[i] * second[i] * these[i]
                        that += own[i] * second[i] * those[i]
                    products[zone, first, other] += this
                    products[zone + 1, first, other] += that
