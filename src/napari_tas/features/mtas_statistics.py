"""The values of `mtas` for one pyramid: thresholds, adjacency, and how the zones differ."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel
from napari_tas.features.bits import count_neighbours, pack
from napari_tas.features.mtas_maps import (
    FOREGROUND,
    RESPONSES,
    SAMPLE,
    ZONES,
    Pyramid,
    Scale,
    respond,
)

SCALES = (1, 2, 4, 8)
PERCENTILES = (3, 10, 30, 50, 70, 90, 97)
# All nine shares are kept for these scales, responses and percentiles; for the rest, their mean.
_IN_FULL = (slice(2), slice(2), slice(1, None, 2))
# The first zones have correlations, and a few more have spreads. All have means.
_CORRELATED, _SPREAD = 2, 5
_FIRST, _SECOND = np.triu_indices(len(RESPONSES), 1)
_STRIP_PIXELS = 20_000
# Few enough pixels to be summed in single precision.
_BLOCK = 512


class Tallies(NamedTuple):
    """What the kernels find. The first two axes of each array are (pyramids, scales)."""

    thresholds: Array  # responses, percentiles
    neighbours: Array  # responses, percentiles, 9
    areas: Array  # zones
    sums: Array  # zones, responses
    products: Array  # zones, responses, responses

    @classmethod
    def zeros(cls, pyramids: int) -> "Tallies":
        masks, sums = (len(RESPONSES), len(PERCENTILES)), (len(ZONES), len(RESPONSES))
        shapes = (masks, (*masks, 9), sums[:1], sums, (*sums, len(RESPONSES)))
        return cls(*(np.zeros((pyramids, len(SCALES), *shape)) for shape in shapes))

    def add(self, index: int, pyramid: Pyramid) -> None:
        """Measure a pyramid into row `index`: one pass for the percentiles, one for the masks."""
        for level, scale in enumerate(pyramid.scales):
            at, samples = (index, level), []
            step = pyramid.area * scale.zones.size // pyramid.scales[0].zones.size // SAMPLE + 1
            for maps, zones in _strips(pyramid, scale):
                samples.append(_foreground_sample(maps, zones, step))
                _add_moments(maps, zones, self.areas[at], self.sums[at], self.products[at])
            rising = np.concatenate(samples, axis=1)
            rising.sort()
            for strip in _strips(pyramid, scale) if len(samples) > 1 else [(maps, zones)]:
                _count_masks(*strip, rising, self.thresholds[at], self.neighbours[at])

    def values(self) -> Array:
        """Shape (pyramids, values), in the order of `names`. Logarithms and square roots even
        out their spread."""
        counts = self.neighbours + 0.1
        shares = counts / (counts @ np.ones(9))[..., None]
        areas = np.maximum(self.areas, 1)[..., None]
        means = self.sums / areas
        covariances = self.products / areas[..., None] - means[..., None] * means[..., None, :]
        spreads = np.sqrt(np.abs(covariances.diagonal(axis1=3, axis2=4))) + 1e-3
        both, spread = covariances[:, :, :_CORRELATED], spreads[:, :, :_CORRELATED]
        parts = (
            np.sqrt(shares[:, *_IN_FULL]),
            np.log(shares @ np.arange(8.0, -1, -1)),
            np.arcsinh(100 * self.thresholds),
            means[:, :, 2:] / np.hypot(means[:, :, :1], spreads[:, :, :1]),
            np.log(spreads[:, :, 1]),
            np.log(spreads[:, :, 2:_SPREAD] / spreads[:, :, :1]),
            both[..., _FIRST, _SECOND] / (spread[..., _FIRST] * spread[..., _SECOND]),
        )
        return np.concatenate([part.reshape(len(counts), -1) for part in parts], axis=1)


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
    )
    return tuple("_".join(words) for part in parts for words in itertools.product(*part))


def _strips(pyramid: Pyramid, scale: Scale) -> Iterator[tuple[Array, Array]]:
    """Responses and zones in strips that fit the cache. The rows that two share count once."""
    height, width = scale.zones.shape
    rows = max(_STRIP_PIXELS // width, 16)
    for first in range(0, height, rows):
        top, bottom = max(first - 1, 0), min(first + rows + 1, height)
        zones = scale.zones[top:bottom].copy()
        zones[: first - top] = zones[first + rows - top :] = 0
        yield (
            respond(scale.smooth, scale.sharp, top, bottom, pyramid.background, pyramid.unit),
            zones,
        )


@kernel()
def _foreground_sample(maps: Array, zones: Array, step: int) -> Array:
    """The responses at every `step`-th foreground pixel, shape (responses, pixels)."""
    places, area = np.empty(zones.size + 1, np.uint32), 0
    for i in range(zones.size):
        places[area] = i
        area += zones.flat[i] & FOREGROUND != 0
    sample = np.empty((len(maps), (area + step - 1) // step), np.float32)
    for response in range(len(maps)):
        values = maps[response].flat
        for i in range(sample.shape[1]):
            sample[response, i] = values[places[i * step]]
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
    weights, masked = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    for start in range(0, zones.size, _BLOCK):
        inside, size = flags[start:], min(_BLOCK, zones.size - start)
        for zone in range(len(ZONES)):
            bit, area = np.uint8(1 << zone), np.float32(0)
            for i in range(size):
                weights[i] = np.uint8(inside[i] & bit) != 0
                area += weights[i]
            areas[zone] += area
            for first in range(count if area else 0):
                own, total = values[first, start:], np.float32(0)
                for i in range(size):
                    masked[i] = own[i] * weights[i]
                    total += masked[i]
                sums[zone, first] += total
                for other in range(
                    first, count if zone < _CORRELATED else first + (zone < _SPREAD)
                ):
                    second, total = values[other, start:], np.float32(0)
                    for i in range(size):
                        total += masked[i] * second[i]
                    products[zone, first, other] += total
