"""The robust range of a plane, and whether it shows anything but noise."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numba import int32

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel
from napari_tas.core.jobs import Job
from napari_tas.features.plane import Plane, Scale

BLANK = "the image is blank"
NOISE = "the image is only noise"
NO_PIXELS = "all pixels are NaN"

_CLIPPED_ONE_IN = 1000
_HOT_PIXELS = 5
# Pixels this far apart (diagonally) differ more than neighbours do, unless all is noise.
_FAR = 8
_FEWEST_PAIRS = 256


class UnmeasurableError(Exception):
    """A feature set has no values for this plane. The message is the row's `reason`."""


class Survey(NamedTuple):
    """A plane's robust range. `reason` says why it shows nothing, and is empty if it does.

    `is_spread` tells values that fill their range evenly, as no camera's noise does.
    """

    low: float
    high: float
    reason: str = ""
    is_spread: bool = False


class _Pairs(NamedTuple):
    """Pairs of bytes: their number, squared differences, and how many are unequal or at 255."""

    size: int
    squares: int
    unequal: int
    bright: int
    both_bright: int


_surveys: WeakKeyDictionary[Plane, Survey] = WeakKeyDictionary()


def byte_scale(plane: Plane, intensity_range: Scale) -> Job[Scale]:
    """The range that puts a plane on the scale 0-255; None for uint8, which is used as it is.

    Raises `UnmeasurableError` where that would stretch the noise of a blank image into texture.
    """
    if plane.data.dtype.char in "B?":
        return None
    if intensity_range:
        return intensity_range
    found = yield from survey(plane)
    if found.reason and not found.is_spread:
        raise UnmeasurableError(found.reason)
    return found.low, found.high


def survey(plane: Plane) -> Job[Survey]:
    """Survey a plane of any type, once. Gain, offset and tiling do not change the verdict."""
    if plane not in _surveys:
        _surveys[plane] = yield from _survey(plane)
    return _surveys[plane]


def _survey(plane: Plane) -> Job[Survey]:
    darkest, brightest = yield from _tails(plane)
    if not darkest.size or darkest[0] == brightest[0]:
        return Survey(0.0, 0.0, BLANK)
    low, high = float(darkest[-1]), float(brightest[-1])
    if low == high:
        low, high = float(darkest[0]), float(brightest[0])
    sums = np.zeros((2, len(_Pairs._fields)), np.int64)
    for block in plane.blocks((low, high), halo=_FAR):
        yield block.progress
        planes = block.pixels[block.crop[:-2]].reshape(-1, *block.pixels.shape[-2:])
        rows, columns = block.crop[-2:]
        for row, lag in enumerate((1, _FAR)):
            sums[row] += _compare(planes, lag, rows.start, rows.stop, columns.start, columns.stop)
    near, far = (_Pairs(*row) for row in sums.tolist())
    if far.size < _FEWEST_PAIRS or _has_texture(near, far):
        return Survey(low, high)
    if _has_small_objects(near, far):
        # They may all lie in the clipped tail, so the range must reach up to them.
        return Survey(low, max(high, float(brightest[: _HOT_PIXELS + 1][-1])))
    return Survey(low, high, NOISE, is_spread=math.sqrt(near.squares / near.size / 2) > 255 / 3.8)


def _has_texture(near: _Pairs, far: _Pairs) -> bool:
    """Whether neighbours are more alike than chance and uneven light would make them."""
    difference = abs(far.squares / far.size * near.size - near.squares)
    return difference >= near.squares * (0.03 + 6 / math.sqrt(max(near.unequal, 1)))


def _has_small_objects(near: _Pairs, far: _Pairs) -> bool:
    """Whether the brightest pixels touch each other, as hot pixels and noise do not."""
    chance = far.both_bright / far.size * near.size
    significant = min(3.5 * math.sqrt(near.both_bright + chance), max(near.bright / 3, 3))
    return near.both_bright - chance > significant


def _tails(plane: Plane) -> Job[tuple[Array, Array]]:
    """The darkest and the brightest 0.1% of the pixels, each from its extreme inwards."""
    count, dark, bright, most = 0, [], [], plane.size // _CLIPPED_ONE_IN + 1
    for block in plane.blocks():
        yield block.progress
        values = block.values()
        count += values.size
        dark.append(_extremes(values, most, largest=False))
        bright.append(_extremes(values, most, largest=True))
        dark = [_extremes(np.concatenate(dark), most, largest=False)] if dark[1:] else dark
        bright = [_extremes(np.concatenate(bright), most, largest=True)] if bright[1:] else bright
    kept = count // _CLIPPED_ONE_IN + 1
    return np.sort(dark[0])[:kept], np.sort(bright[0])[::-1][:kept]


def _extremes(values: Array, count: int, *, largest: bool) -> Array:
    """The `count` largest or smallest values, in any order."""
    if values.size <= count:
        return values
    chosen = slice(-count, None) if largest else slice(count)
    boundary = -count if largest else count - 1
    if values.size > 256 * count and values.size > 2**15:
        # They all lie in the groups with the most extreme members, which one quick pass finds.
        split = values.size // 32 * 32
        groups = values[:split].reshape(32, -1)
        best = np.argpartition(groups.max(0) if largest else groups.min(0), boundary)[chosen]
        values = np.concatenate([groups.take(best, axis=1).ravel(), values[split:]])
    return np.partition(values, boundary)[chosen]


@kernel()
def _compare(
    planes: Array, lag: int, top: int, bottom: int, left: int, right: int
) -> tuple[int, int, int, int, int]:
    """`_Pairs` of the pixels in a window with those `lag` further down and to the right.

    Pairs are diagonal, so that the row and column noise of a camera is not taken for structure.
    """
    depth, height, width = planes.shape
    size = squares = unequal = bright = both_bright = 0
    right = min(right, width - lag)
    for z in range(depth):
        for y in range(top, min(bottom, height - lag)):
            row = (z * height + y) * width
            for first in range(row + left, row + right, 2**15):
                # So many pairs add up within 32 bits, which doubles the sums in a vector.
                a = b = c = d = int32(0)
                length = min(2**15, row + right - first)
                for i in range(first, first + length):
                    here, there = (
                        int32(planes.flat[i]),
                        int32(planes.flat[i + lag * width + lag]),
                    )
                    a, b = (
                        int32(a + (here - there) * (here - there)),
                        int32(b + (here != there)),
                    )
                    c, d = int32(c + (here == 255)), int32(d + (here & there == 255))
                size, squares, unequal = size + length, squares + a, unequal + b
                bright, both_bright = bright + c, both_bright + d
    return size, squares, unequal, bright, both_bright
