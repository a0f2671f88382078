"""The values of `mtas` for one pyramid: thresholds, adjacency, and how the zones differ."""

import itertools
from typing import NamedTuple

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel
from napari_tas.features.bits import count_neighbours, pack
from napari_tas.features.mtas_maps import FOREGROUND, RESPONSES, SAMPLE, ZONES, Pyramid, respond

SCALES = (1, 2, 4, 8)
PERCENTILES = (3, 10, 30, 50, 70, 90, 97)
# All nine shares are kept for these scales, responses and percentiles; for the rest, their mean.
_IN_FULL = (slice(2), slice(2), slice(1, None, 2))
# The first zones have correlations, and a few more have spreads. All have means.
_CORRELATED, _SPREAD = 2, 5
_FIRST, _SECOND = np.triu_indices(len(RESPONSES), 1)
_BLOCK = 512


class Tallies(NamedTuple):
    """What the kernels find. The first two axes of each array are (pyramids, scales)."""

    thresholds: Array  # responses, percentiles
    neighbours: Array  # responses, percentiles, 9
    means: Array  # zones, responses
    covariances: Array  # zones, responses, responses

    @classmethod
    def zeros(cls, pyramids: int) -> "Tallies":
        masks, moments = (len(RESPONSES), len(PERCENTILES)), (len(ZONES), len(RESPONSES))
        shapes = (masks, (*masks, 9), moments, (*moments, len(RESPONSES)))
        return cls(*(np.zeros((pyramids, len(SCALES), *shape)) for shape in shapes))

    def add(self, index: int, pyramid: Pyramid) -> None:
        """Measure a pyramid into row `index`."""
        # One buffer serves all scales: fresh memory costs more than filling it.
        buffer = np.empty(len(RESPONSES) * pyramid.scales[0].zones.size, np.float32)
        for level, (smooth, sharp, zones) in enumerate(pyramid.scales):
            maps, at = (
                buffer[: len(RESPONSES) * zones.size].reshape(-1, *zones.shape),
                (index, level),
            )
            respond(smooth, sharp, pyramid.background, pyramid.unit, maps)
            sample = _foreground_sample(maps, zones)
            sample.sort()
            _count_masks(maps, zones, sample, self.thresholds[at], self.neighbours[at])
            _moments(maps, zones, self.means[at], self.covariances[at])

    def values(self) -> Array:
        """Shape (pyramids, values), in the order of `names`. Logarithms and square roots even
        out their spread."""
        counts = self.neighbours + 0.1
        shares = counts / (counts @ np.ones(9))[..., None]
        spreads = np.sqrt(np.abs(self.covariances.diagonal(axis1=3, axis2=4))) + 1e-3
        both, spread = self.covariances[:, :, :_CORRELATED], spreads[:, :, :_CORRELATED]
        size = np.hypot(self.means[:, :, :1], spreads[:, :, :1])
        parts = (
            np.sqrt(shares[:, *_IN_FULL]),
            np.log(shares @ np.arange(8.0, -1, -1)),
            np.arcsinh(100 * self.thresholds),
            self.means[:, :, 2:] / size,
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


@kernel()
def _foreground_sample(maps: Array, zones: Array) -> Array:
    """The responses at evenly spaced foreground pixels, shape (responses, pixels)."""
    places, area = np.empty(zones.size + 1, np.int32), 0
    for i in range(zones.size):
        places[area] = i
        area += zones.flat[i] & FOREGROUND != 0
    step = area // SAMPLE + 1
    sample = np.empty((len(maps), area // step), np.float32)
    for response in range(len(maps)):
        values = maps[response].flat
        for i in range(area // step):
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
                neighbours[response, index, count] = pixels


@kernel(fastmath=True)
def _moments(maps: Array, zones: Array, means: Array, covariances: Array) -> None:
    """The mean and covariance of the responses in each zone; zeros for an empty one."""
    count = len(maps)
    values, flags = maps.reshape(count, zones.size), zones.reshape(zones.size)
    masked = np.empty(_BLOCK, np.float32)
    for zone in range(len(ZONES)):
        mean, covariance, bit, area = means[zone], covariances[zone], np.uint8(1 << zone), 0
        # Blocks stay in the cache, and are short enough to be summed in single precision.
        for start in range(0, zones.size, _BLOCK):
            inside, size = flags[start:], min(_BLOCK, zones.size - start)
            for i in range(size):
                area += inside[i] & bit != 0
            for first in range(count):
                own, total = values[first, start:], np.float32(0)
                for i in range(size):
                    masked[i] = own[i] * np.float32(inside[i] & bit != 0)
                    total += masked[i]
                mean[first] += total
                for second in range(
                    first, count if zone < _CORRELATED else first + (zone < _SPREAD)
                ):
                    other, total = values[second, start:], np.float32(0)
                    for i in range(size):
                        total += masked[i] * other[i]
                    covariance[first, second] += total
        for first in range(count - 1, -1, -1):
            mean[first] /= max(area, 1)
            for second in range(first, count):
                covariance[first, second] /= max(area, 1)
                covariance[first, second] -= mean[first] * mean[second]
