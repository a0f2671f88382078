"""The robust range of a plane, and whether it shows anything but noise."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel
from napari_tas.core.jobs import Job
from napari_tas.features.plane import Plane, Scale

BLANK = "the image is blank"
NOISE = "the image is only noise"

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
    sums = np.zeros(5, np.int64)
    for block in plane.blocks((low, high), halo=_FAR):
        yield block.progress
        *depth, rows, columns = block.crop
        ahead = block.pixels[*depth, rows.start :, columns.start :]
        sums += _compare_pairs(np.ascontiguousarray(ahead).reshape(-1, *ahead.shape[-2:]))
    pairs, near, far, bright_near, bright_far = sums.tolist()
    if pairs < _FEWEST_PAIRS or abs(far - near) >= near * (0.03 + 6 / math.sqrt(pairs)):
        return Survey(low, high)
    if bright_near - bright_far > 3.5 * math.sqrt(bright_near + bright_far):
        # A few small objects, all in the clipped tail: the range must reach up to them.
        return Survey(low, max(high, float(brightest[: _HOT_PIXELS + 1][-1])))
    deviation = math.sqrt(near / pairs / 2)
    return Survey(low, high, NOISE, is_spread=deviation > 255 / 3.8)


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
def _compare_pairs(planes: Array) -> tuple[int, int, int, int, int]:
    """Pairs, then for near and far pairs the squared differences and the count both at 255.

    Pairs are diagonal, so that the row and column noise of a camera is not taken for structure.
    """
    depth, height, width = planes.shape
    pairs = near = far = bright_near = bright_far = 0
    for z in range(depth):
        for y in range(height - _FAR):
            row, next_row, far_row = planes[z, y], planes[z, y + 1, 1:], planes[z, y + _FAR, _FAR:]
            for x in range(width - _FAR):
                here, close, distant = np.int32(row[x]), np.int32(next_row[x]), np.int32(far_row[x])
                pairs += 1
                near += (here - close) * (here - close)
                far += (here - distant) * (here - distant)
                bright_near += here & close == 255
                bright_far += here & distant == 255
    return pairs, near, far, bright_near, bright_far
