"""The pictures that `mtas` thresholds: smoothed copies, their filter responses, and zones."""

from typing import NamedTuple

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel

RESPONSES = ("intensity", "detail", "slope", "ridge", "spot", "roundness", "bend")
# A pixel's zones are the bits of one byte. Core and bright are each about half of the foreground.
# The last three are rings round the middle of the picture, where a cropped cell lies.
ZONES = ("all", "foreground", "core", "bright", "background", "centre", "between", "rim")
ALL, FOREGROUND, CORE, BRIGHT, BACKGROUND, CENTRE, BETWEEN, RIM = (1 << bit for bit in range(8))
# Medians and the foreground's threshold come from an even sample of at most this many pixels.
_SAMPLE = 8192


class Scale(NamedTuple):
    """A smoothed image, the sharper one that it came from, and the zones, all on one grid."""

    smooth: Array
    sharp: Array
    zones: Array


class Pyramid(NamedTuple):
    """The scales, with the background level and the mean foreground above it (`unit`)."""

    scales: tuple[Scale, ...]
    background: float
    unit: float
    area: int


def build_pyramid(image: Array, valid: Array, *, all_foreground: bool) -> Pyramid:
    """Four scales of a float32 plane, blurred by about 0.7, 1.4, 3 and 6 pixels."""
    first = blur(image, 1)
    second = blur(first, 3)
    half = _halved(second)
    third = blur(half, 3)
    quarter = _halved(third)

    if all_foreground:
        background, foreground = 0.0, valid
    else:
        seen = _halved(valid)
        floor = _sorted_sample(third, seen)
        background = float(floor[len(floor) // 50])
        foreground = valid & (second >= _otsu(_sorted_sample(half, seen), background))
    within = _halved(foreground)
    depth = blur(within.astype(np.float32), 8)
    # Pixels deep inside tie at 1, and all of them are core.
    deep = min(_median(depth, within), 0.99)
    zones, area, total = _zones(second, depth, valid, foreground, deep, _median(half, within))
    scales = (
        Scale(first, image, zones),
        Scale(second, first, zones),
        Scale(third, half, zones := _halved(zones)),
        Scale(blur(quarter, 3), quarter, _halved(zones)),
    )
    return Pyramid(scales, background, max(total / max(area, 1) - background, 1e-6), area)


def _halved(image: Array) -> Array:
    return image[::2, ::2].copy()


def _sorted_sample(image: Array, mask: Array) -> Array:
    values = image[mask]
    values = values[:: len(values) // _SAMPLE + 1].copy() if len(values) else np.zeros(1, "f4")
    values.sort()
    return values


def _median(image: Array, mask: Array) -> float:
    values = _sorted_sample(image, mask)
    return float(values[len(values) // 2])


@kernel()
def _otsu(rising: Array, background: float) -> float:
    """Otsu's threshold on the square roots above the background, which keeps dim cells in."""
    count, total = len(rising), 0.0
    for i in range(count):
        total += np.sqrt(max(rising[i] - background, 0.0))
    best, threshold, below = 0.0, float(rising[0]), 0.0
    for i in range(1, count):
        below += np.sqrt(max(rising[i - 1] - background, 0.0)) - total / count
        if below * below > best * i * (count - i):
            best, threshold = below * below / (i * (count - i)), (rising[i - 1] + rising[i]) / 2
    return threshold


@kernel()
def _zones(
    smooth: Array, depth: Array, valid: Array, foreground: Array, deep: float, median: float
) -> tuple[Array, int, float]:
    """Each pixel's zones, and the foreground's area and total intensity."""
    height, width = smooth.shape
    zones, area, total = np.empty(smooth.shape, np.uint8), 0, 0.0
    # The median is some pixel's value. Rounding must not decide for those that tie with it.
    bright = median * 1.0001
    for y in range(height):
        for x in range(width):
            inside = foreground[y, x]
            parts = CORE * (depth[y >> 1, x >> 1] >= deep) + BRIGHT * (smooth[y, x] > bright)
            far = ((2 * y + 1) / height - 1) ** 2 + ((2 * x + 1) * (1 / width) - 1) ** 2
            ring = CENTRE if far < 0.35**2 else BETWEEN if far < 0.65**2 else RIM * (far < 0.95**2)
            zones[y, x] = valid[y, x] * (
                ALL + ring + (FOREGROUND + parts if inside else BACKGROUND)
            )
            area += inside
            total += inside * smooth[y, x]
    return zones, area, total


@kernel()
def normalise(pixels: Array, low: float, span: float, limit: float) -> Array:
    """``(pixels - low) / span`` as float32, from 0 to `limit`."""
    image = np.empty(pixels.shape, np.float32)
    for i in range(pixels.size):
        level = (pixels.flat[i] - low) * (1 / span)
        level = level if level > 0 else 0.0
        image.flat[i] = level if level < limit else limit
    return image


@kernel()
def fill_gaps(image: Array, valid: Array) -> None:
    """Set each invalid pixel to the mean of its valid neighbours, or to 0 if it has none."""
    height, width = image.shape
    for y in range(height):
        for x in range(width):
            if not valid[y, x]:
                total, count = 0.0, 0
                for row in range(max(y - 1, 0), min(y + 2, height)):
                    for column in range(max(x - 1, 0), min(x + 2, width)):
                        if valid[row, column]:
                            total += image[row, column]
                            count += 1
                image[y, x] = total / max(count, 1)


@kernel()
def blur(image: Array, times: int) -> Array:
    """Smooth with (1, 2, 1) / 4 along both axes, `times` times. Edge pixels are repeated."""
    height, width = image.shape
    result = np.empty((height, width), np.float32)
    line, above = np.empty(width + 2, np.float32), np.empty(width, np.float32)
    for _ in range(times):
        for x in range(width):
            above[x] = image[0, x]
        for y in range(height):
            level, below, row = image[y], image[min(y + 1, height - 1)], result[y]
            for x in range(width):
                line[x + 1] = above[x] + below[x] + (level[x] + level[x])
                above[x] = level[x]  # Later passes overwrite the row.
            line[0], line[width + 1] = line[1], line[width]
            for x in range(width):
                row[x] = (line[x] + line[x + 2] + (line[x + 1] + line[x + 1])) / np.float32(16)
        image = result
    return result


@kernel(fastmath=True)
def respond(smooth: Array, sharp: Array, top: int, bottom: int, floor: float, unit: float) -> Array:
    """The `RESPONSES` of some rows, shape (responses, y, x), in units of the mean foreground."""
    height, width = bottom - top, smooth.shape[1]
    gain, background = np.float32(1 / unit), np.float32(floor)
    maps = np.empty((len(RESPONSES), height, width), np.float32)
    padded = np.empty((height + 2, width + 2), np.float32)
    for y in range(height + 2):
        source, row = smooth[min(max(top + y - 1, 0), len(smooth) - 1)], padded[y]
        for x in range(width):
            row[x + 1] = (source[x] - background) * gain
        row[0], row[width + 1] = row[1], row[width]
    for y in range(height):
        above, level, below, source = padded[y], padded[y + 1], padded[y + 2], sharp[top + y]
        for x in range(width):
            centre = level[x + 1]
            dx, dy = level[x + 2] - level[x], below[x + 1] - above[x + 1]
            xx = level[x] + level[x + 2] - (centre + centre)
            yy = above[x + 1] + below[x + 1] - (centre + centre)
            xy = (above[x] + below[x + 2] - above[x + 2] - below[x]) / np.float32(2)
            steepness, peak = dx * dx + dy * dy, -(xx + yy)
            ridge = np.sqrt((xx - yy) * (xx - yy) + xy * xy)
            maps[0, y, x] = centre
            maps[1, y, x] = (source[x] - background) * gain - centre
            maps[2, y, x] = np.sqrt(steepness)
            maps[3, y, x] = ridge
            maps[4, y, x] = peak - ridge
            # The small constants keep flat parts at 0, whatever their rounding errors.
            maps[5, y, x] = peak / (abs(peak) + ridge + np.float32(1e-3))
            maps[6, y, x] = (xy * dx * dy - xx * dy * dy - yy * dx * dx) / (
                steepness + np.float32(1e-6)
            )
    return maps
