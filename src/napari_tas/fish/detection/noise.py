"""How much noise and texture make the curvature of a smoothed image vary, place by place.

Noise makes as many pits as peaks, whereas dots and edges make none. So the depth of the pits
measures the noise however many dots there are, and however bright.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_tas.core.arrays import Array
from napari_tas.fish.detection.filters import box_mean, halve, pit_depths

CELL = 4  # pixels to a side of the squares in which pits are averaged
_PIT_PER_NOISE = 0.15  # mean pit depth over the curvature's standard deviation, in white noise
_BORROWED_CELLS = 4


class LocalNoise:
    """The noise of an image smoothed with `sigma`, from its `known` pixels.

    `least` is the noise of a raw pixel that rounding to grey levels may hide.
    """

    def __init__(self, smooth: Array, known: Array | None, sigma: float, least: float) -> None:
        pits = pit_depths(smooth)
        self._shape, self._radius = smooth.shape, round(4.6 * sigma)
        self._rounding = np.float32(0.15 * least / sigma**3)
        self._level = _cells(smooth)
        self._depth = _cells(pits if known is None else pits * known) / np.float32(_PIT_PER_NOISE)
        self._weight = np.ones_like(self._depth) if known is None else _cells(known)

    def lower_bound(self) -> Array:
        """For each cell, a quick figure that `at` is seldom below."""
        roots = box_mean(np.sqrt(self._depth * self._weight), self._radius)
        mean_root = roots / (box_mean(self._weight, self._radius) + np.float32(1e-9))
        return self._with_rounding(mean_root**2)

    def at(self, where: Array, base: Array, top: Array) -> Array:
        """The noise at (n, 3) peaks that rise from the level `base` to `top`."""
        depth, weight, level = (
            self._round(cells, where) for cells in (self._depth, self._weight, self._level)
        )
        # Something far brighter nearby has its own noise, which is not this peak's.
        near = level <= (2 * top - base)[:, None]
        cells = (weight * near).sum(axis=1) + 1e-9
        overall = (depth * near).sum(axis=1) / cells
        # Nor is the dark round a small nucleus a measure of the noise within it.
        darkest = np.where(weight > 0, level, np.inf).min(axis=1, initial=np.inf)
        near &= level >= ((base + darkest) / 2)[:, None]
        alike = (depth * near).sum(axis=1) + _BORROWED_CELLS * overall
        alike /= (weight * near).sum(axis=1) + _BORROWED_CELLS
        # Few cells give a poor estimate, so err on the high side.
        noise = np.maximum(overall, alike) * (0.8 + 1.5 / np.sqrt(cells.clip(1)))
        # Repeated edge pixels are averaged with fewer others, and so are noisier.
        edges = ((where == 0) | (where == np.subtract(self._shape, 1)))[:, 1:].sum(axis=1)
        return self._with_rounding(noise) * 1.3**edges

    def _round(self, cells: Array, where: Array) -> Array:
        """The (n, side²) cells round each point, with 0 beyond the image."""
        side = 2 * self._radius + 1
        padded = np.zeros(np.add(cells.shape, (0, side - 1, side - 1)), np.float32)
        padded[:, self._radius : -self._radius, self._radius : -self._radius] = cells
        windows = sliding_window_view(padded, (side, side), axis=(1, 2))
        return windows[where[:, 0], where[:, 1] // CELL, where[:, 2] // CELL].reshape(-1, side**2)

    def _with_rounding(self, noise: Array) -> Array:
        # Noise of a few grey levels is skewed towards peaks, so the rounding adds to it.
        return np.maximum(noise + self._rounding / 2, self._rounding)


def _cells(values: Array) -> Array:
    return halve(halve(values))
