"""How much noise and texture make the curvature of a smoothed image vary, place by place.

Noise makes as many pits as peaks, whereas dots and edges make none. So the depth of the pits
measures the noise however many dots there are, and however bright.
"""

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel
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
        self.dark = float(np.quantile(self._level[:, ::4, ::4], 0.1, method="lower"))
        self._depth = _cells(pits if known is None else pits * known) / np.float32(_PIT_PER_NOISE)
        self._weight = np.ones_like(self._depth) if known is None else _cells(known)

    def lower_bound(self) -> Array:
        """For each cell, a quick figure that `at` is seldom below."""
        roots = box_mean(np.sqrt(self._depth * self._weight), self._radius)
        mean_root = roots / (box_mean(self._weight, self._radius) + np.float32(1e-9))
        return self._with_rounding(mean_root**2)

    def at(self, where: Array, base: Array, top: Array) -> Array:
        """The noise at (n, 3) peaks that rise from the level `base` to `top`."""
        sums = np.empty((4, len(where)))
        places = np.ascontiguousarray(where // (1, CELL, CELL))
        _sum_cells(self._depth, self._weight, self._level, places, self._radius, base, top, sums)
        cells = sums[1] + 1e-9
        overall = sums[0] / cells
        alike = (sums[2] + _BORROWED_CELLS * overall) / (sums[3] + _BORROWED_CELLS)
        # Few cells give a poor estimate, so err on the high side.
        noise = np.maximum(overall, alike) * (0.8 + 1.5 / np.sqrt(cells.clip(1)))
        # Repeated edge pixels are averaged with fewer others, and so are noisier.
        edges = ((where == 0) | (where == np.subtract(self._shape, 1)))[:, 1:].sum(axis=1)
        return self._with_rounding(noise) * 1.3**edges

    def _with_rounding(self, noise: Array) -> Array:
        # Noise of a few grey levels is skewed towards peaks, so the rounding adds to it.
        return np.maximum(noise + self._rounding / 2, self._rounding)


def _cells(values: Array) -> Array:
    return halve(halve(values))


@kernel(fastmath={"reassoc"})
def _sum_cells(
    depth: Array,
    weight: Array,
    level: Array,
    places: Array,
    radius: int,
    base: Array,
    top: Array,
    sums: Array,
) -> None:
    """Sum the depth and the weight round each peak: over all cells, and over those like its own."""
    for n in range(len(places)):
        z, y, x = places[n, 0], places[n, 1], places[n, 2]
        rows = range(max(y - radius, 0), min(y + radius + 1, depth.shape[1]))
        columns = range(np.uintp(max(x - radius, 0)), np.uintp(min(x + radius + 1, depth.shape[2])))
        darkest = np.float32(np.inf)
        for j in rows:
            for i in columns:
                darkest = min(darkest, level[z, j, i] if weight[z, j, i] else darkest)
        # Something far brighter nearby has its own noise, which is not this peak's.
        # Nor is the dark round a small nucleus a measure of the noise within it.
        highest, lowest = 2 * top[n] - base[n], (base[n] + darkest) / 2
        pits = cells = like_pits = like_cells = 0.0
        for j in rows:
            for i in columns:
                near, like = level[z, j, i] <= highest, lowest <= level[z, j, i]
                pits += depth[z, j, i] * near
                cells += weight[z, j, i] * near
                like_pits += depth[z, j, i] * (near & like)
                like_cells += weight[z, j, i] * (near & like)
        sums[0, n], sums[1, n], sums[2, n], sums[3, n] = pits, cells, like_pits, like_cells
