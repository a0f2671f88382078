"""The typical diameter of the nuclei in an image."""

import numpy as np
from scipy import ndimage
from scipy.special import expit

from napari_tas.core.arrays import Array
from napari_tas.segmentation.network import STRIDE, network
from napari_tas.segmentation.scaling import rescaled

# The size network knows nuclei of 6 to 44 pixels, so these reductions cover 6 to 400.
_REDUCTIONS = (1, 3, 9)
_WINDOW = 96
_WINDOWS = 4
_SMALLEST_SIDE = 16


def typical_diameter(plane: Array) -> float | None:
    """In pixels, from a stretched plane. None when it shows no nuclei.

    Chromocentres look a little like nuclei from close by, and colonies from afar. So the
    network looks at three scales, and the one where it is surest decides.
    """
    votes = []
    for reduction in _REDUCTIONS:
        if min(plane.shape) < _SMALLEST_SIDE * reduction / 2:
            break
        view = plane if reduction == 1 else rescaled(plane, 1 / reduction)
        maps = [network("size")(window).reshape(2, -1) for window in _busy_windows(view)]
        logits, octaves = np.concatenate(maps, axis=1)
        sure = expit(logits) ** 4
        zoom = np.sqrt(plane.size / view.size)
        votes.append(
            (sure.sum(), np.log(16 * zoom * 2 ** np.average(octaves, weights=sure + 1e-12)))
        )
    if not votes:
        return None
    weights, sizes = np.transpose(votes)
    if weights.max() < 3:
        return None
    agree = abs(sizes - sizes[weights.argmax()]) < 0.4
    return float(np.exp(np.average(sizes[agree], weights=weights[agree])))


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
