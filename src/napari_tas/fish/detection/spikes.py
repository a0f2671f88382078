"""Noise made of lone bright pixels: clipped, multiplied by a detector, or from many hot pixels.

It has no pits to measure it by, and two or three such pixels side by side look like a dot.
But a dot raises all of its pixels, so their ranks among the spikes nearby tell the two apart.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from napari_tas.core.arrays import Array

_REACH = 15
# Of the 3×3 pixels round a peak: all of them, and the four squares that a tiny dot may fill.
_FOOTPRINTS = (range(9), (0, 1, 3, 4), (1, 2, 4, 5), (3, 4, 6, 7), (4, 5, 7, 8))
_CHANCE = 4e-6
_PEAKS_AT_ONCE = 512


def meet_by_chance(spikes: int, pixels: int) -> bool:
    """Whether so many spikes are likely to include two neighbours."""
    return 4 * spikes**2 > pixels


def are_clumps(image: Array, where: Array, base: Array) -> Array:
    """Which (n, 3) peaks of a ZYX image, rising from `base`, the spikes round them explain."""
    spikes = image - _median_of_three(_median_of_three(image, 1), 2)
    surprise = np.empty((len(where), 9))
    nearby, own = _windows(spikes, _REACH), _windows(image, 1)
    for start in range(0, len(where), _PEAKS_AT_ONCE):
        rows = np.s_[start : start + _PEAKS_AT_ONCE]
        others = nearby[tuple(where[rows].T)].reshape(-1, 1, (2 * _REACH + 1) ** 2)
        rise = own[tuple(where[rows].T)].reshape(-1, 9, 1) - base[rows, None, None].astype("f4")
        as_high = np.count_nonzero(others >= rise, axis=2)
        surprise[rows] = -np.log((as_high + 1) / (others.shape[2] + 1))
    # Fisher's way to combine the pixels' chances.
    chances = [special.gammaincc(len(each), surprise[:, each].sum(axis=1)) for each in _FOOTPRINTS]
    return np.min(chances, axis=0) > _CHANCE


def _windows(image: Array, reach: int) -> Array:
    padded = np.pad(image, [(0, 0), (reach, reach), (reach, reach)], "reflect")
    return sliding_window_view(padded, (2 * reach + 1,) * 2, axis=(1, 2))


def _median_of_three(image: Array, axis: int) -> Array:
    before, after = np.roll(image, 1, axis), np.roll(image, -1, axis)
    return image.clip(np.minimum(before, after), np.maximum(before, after))
