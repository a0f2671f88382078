"""The typical diameter of the nuclei in an image."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import expit

from napari_tas.core.arrays import Array
from napari_tas.segmentation.network import STRIDE, network
from napari_tas.segmentation.scaling import rescaled

# The size network knows nuclei of 6 to 44 pixels, so these reductions cover 6 to 400.
_REDUCTIONS = (9, 3, 1)
_WINDOW = 96
_WINDOWS = 4
_SMALLEST_SIDE = 8
# In pixels that surely are nuclear: the fewest that count, and enough to look no closer.
_FEWEST, _PLENTY = 5, 600


class _Vote(NamedTuple):
    """What the network makes of one scale."""

    diameter: float
    zoom: float
    sure_pixels: float
    purity: float  # The sure pixels' share of all that may be nuclear.

    @property
    def weight(self) -> float:
        return self.sure_pixels * self.zoom * self.purity**2

    @property
    def settles(self) -> bool:
        return self.sure_pixels > _PLENTY and self.purity > 0.6 and self.diameter > 9 * self.zoom


def typical_diameter(plane: Array) -> float | None:
    """In pixels, from a stretched plane. None when it shows no nuclei.

    Chromocentres look a little like nuclei from close by, and colonies from afar. So the
    network looks at three scales, and the one where it is surest decides.
    """
    votes = []
    for reduction in _REDUCTIONS:
        if min(plane.shape) >= _SMALLEST_SIDE * reduction:
            vote = _vote(plane, reduction)
            if vote.settles:
                return vote.diameter
            if vote.sure_pixels > _FEWEST:
                votes.append(vote)
    if not votes:
        return None
    weights, sizes = np.transpose([(vote.weight, np.log(vote.diameter)) for vote in votes])
    agree = abs(sizes - sizes[weights.argmax()]) < 0.4
    return float(np.exp(np.average(sizes[agree], weights=weights[agree])))


def _vote(plane: Array, reduction: int) -> _Vote:
    view = plane if reduction == 1 else rescaled(plane, 1 / reduction)
    maps = [network("size")(window).reshape(2, -1) for window in _busy_windows(view)]
    logits, octaves = np.concatenate(maps, axis=1)
    chance, zoom = expit(logits) + 1e-6, (plane.size / view.size) ** 0.5
    sure = chance**4
    diameter = 16 * zoom * 2 ** float(np.average(octaves, weights=sure))
    return _Vote(diameter, zoom, sure.sum(), sure.sum() / chance.sum())


def _busy_windows(view: Array) -> list[Array]:
    """All of a small view, or the windows with the most contrast at the scale of a nucleus."""
    if view.size <= _WINDOWS * _WINDOW**2 * 1.5:
        return [np.pad(view, [(0, -side % STRIDE) for side in view.shape], "edge")]
    coarse = np.sqrt(rescaled(view, 1 / 4).clip(0, 2))
    contrast = (coarse - ndimage.uniform_filter(coarse, 9)) ** 2
    reach = _WINDOW // 4
    busy = ndimage.uniform_filter(contrast, reach // 2, mode="constant")
    sides = np.minimum(_WINDOW, np.array(view.shape) // STRIDE * STRIDE)
    windows = []
    for _ in range(_WINDOWS):
        y, x = np.unravel_index(busy.argmax(), busy.shape)
        busy[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach] = -1
        centre = np.array([y, x]) * view.shape // busy.shape
        top, left = np.clip(centre - sides // 2, 0, view.shape - sides)
        windows.append(view[top : top + sides[0], left : left + sides[1]])
    return windows
