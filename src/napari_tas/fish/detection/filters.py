"""Filter kernels on contiguous float32 ZYX arrays. A plane is a stack of one."""

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel


def blur(values: Array, sigma: float, sigma_z: float = 0.0) -> Array:
    """A Gaussian filter with repeated edges: five times quicker than SciPy's."""
    if sigma_z and len(values) > 1:
        planes_as_rows = values.reshape(1, len(values), -1)
        values = _correlate(planes_as_rows, _gaussian(sigma_z), _gaussian(0)).reshape(values.shape)
    return _correlate(values, _gaussian(sigma), _gaussian(sigma))


def add_blurred(target: Array, values: Array, sigma: float, weight: float) -> None:
    """Add `weight` times the blurred `values` to `target`, with no array in between."""
    _correlate(values, _gaussian(sigma), np.float32(weight) * _gaussian(sigma), target)


def box_mean(values: Array, radius: int) -> Array:
    """The mean over a square round each pixel, plane by plane, with zeros outside."""
    weights = np.full(radius + 1, 1 / (2 * radius + 1), np.float32)
    padded = np.zeros(np.add(values.shape, (0, 2, 2)), np.float32)
    padded[:, 1:-1, 1:-1] = values
    return _correlate(padded, weights, weights)[:, 1:-1, 1:-1]


def halve(values: Array) -> Array:
    """The mean of each 2×2 block of each plane. An odd last row or column stands alone."""
    depth, height, width = values.shape
    halved = np.empty((depth, (height + 1) // 2, (width + 1) // 2), np.float32)
    _halve(values, halved)
    return halved


def pit_depths(smooth: Array) -> Array:
    """How much each pixel curves upwards in the direction where it does so least, or 0."""
    depths = np.zeros(smooth.shape, np.float32)
    _pit_depths(smooth, depths)
    return depths


def summits(smooth: Array, gain: float, least: Array, cell: int) -> tuple[Array, Array]:
    """A sharpened image, and those of its (n, 3) local maxima that it raises by more than `least`.

    Each pixel gains `gain` times its step down to the mean of its four neighbours. `least` has one
    value for each square of `cell` pixels.
    """
    sharp, raised = np.empty_like(smooth), np.empty(smooth.shape, np.bool_)
    _sharpen(smooth, np.float32(gain), least.repeat(cell, axis=2), cell, sharp, raised)
    places = np.flatnonzero(raised)
    places = places[: _keep_summits(sharp, places)]
    return sharp, np.column_stack(np.unravel_index(places, smooth.shape))


def circles(
    image: Array, centres: Array, radius: float, count: int = 12, start: Array | None = None
) -> Array:
    """The (count, n) values on circles round (n, 3) centres, from the angles `start` on."""
    first = np.ones(len(centres), complex) if start is None else np.cos(start) + 1j * np.sin(start)
    turns = radius * np.exp(2j * np.pi / count * np.arange(count))
    values = np.empty((count, len(centres)))
    _interpolate(image, np.ascontiguousarray(centres, float), first, turns, values)
    return values


def _gaussian(sigma: float) -> Array:
    """The weights from the centre outwards."""
    weights = np.exp(-0.5 * (np.arange(int(3.5 * sigma + 1.5)) / (sigma or 1)) ** 2)
    return (weights / (2 * weights.sum() - 1)).astype(np.float32)


def _correlate(values: Array, down: Array, across: Array, target: Array | None = None) -> Array:
    target = np.zeros(values.shape, np.float32) if target is None else target
    line = np.empty(values.shape[2] + 2 * len(across), np.float32)
    _correlate_lines(values, down, across, line, target)
    return target


@kernel(fastmath={"contract"})
def _correlate_lines(values: Array, down: Array, across: Array, line: Array, result: Array) -> None:
    depth, height, width = values.shape
    margin = len(across)
    middle = line[margin:]
    for z in range(depth):
        for y in range(height):
            row, target, weight = values[z, y], result[z, y], down[0]
            for x in range(width):
                middle[x] = weight * row[x]
            for k in range(1, len(down)):
                above, below = values[z, max(y - k, 0)], values[z, min(y + k, height - 1)]
                weight = down[k]
                for x in range(width):
                    middle[x] += weight * (above[x] + below[x])
            for x in range(margin):
                line[x], middle[width + x] = middle[0], middle[width - 1]
            for k in range(margin):
                left, right = line[margin - k :], line[margin + k :]
                weight = across[k] if k else across[0] / np.float32(2)
                for x in range(width):
                    target[x] += weight * (left[x] + right[x])


@kernel()
def _halve(values: Array, halved: Array) -> None:
    depth, height, width = values.shape
    for z in range(depth):
        for y in range(halved.shape[1]):
            upper, lower = values[z, 2 * y], values[z, min(2 * y + 1, height - 1)]
            target = halved[z, y]
            target[-1] = (upper[-1] + lower[-1]) / 2
            for x in range(width // 2):
                left, right = upper[2 * x] + lower[2 * x], upper[2 * x + 1] + lower[2 * x + 1]
                target[x] = (left + right) * np.float32(0.25)


@kernel()
def _pit_depths(smooth: Array, depths: Array) -> None:
    depth, height, width = smooth.shape
    half, quarter = np.float32(0.5), np.float32(0.25)
    for z in range(depth):
        for y in range(1, height - 1):
            above, row, below = smooth[z, y - 1], smooth[z, y], smooth[z, y + 1]
            target = depths[z, y]
            for x in range(width - 2):
                down = (above[x + 1] + below[x + 1]) * half - row[x + 1]
                across = (row[x] + row[x + 2]) * half - row[x + 1]
                twist = (above[x] - above[x + 2] + below[x + 2] - below[x]) * quarter
                spread = np.sqrt((down - across) * (down - across) + twist * twist)
                target[x + 1] = max(down + across - spread, np.float32(0))


@kernel()
def _sharpen(
    smooth: Array, gain: np.float32, least: Array, cell: int, sharp: Array, raised: Array
) -> None:
    depth, height, width = smooth.shape
    quarter, last = np.float32(0.25), width - 1
    for z in range(depth):
        for y in range(height):
            above, below = smooth[z, max(y - 1, 0)], smooth[z, min(y + 1, height - 1)]
            row, target, limits, marks = (
                smooth[z, y],
                sharp[z, y],
                least[z, y // cell],
                raised[z, y],
            )
            target[0], target[last] = row[0] + row[min(1, last)], row[last] + row[max(last - 1, 0)]
            for x in range(width - 2):
                target[x + 1] = row[x] + row[x + 2]
            for x in range(width):
                target[x] = row[x] + gain * (row[x] - (target[x] + above[x] + below[x]) * quarter)
            for x in range(width):
                marks[x] = target[x] - row[x] > limits[x]
            for x in range(width - 2):
                marks[x + 1] &= target[x + 1] >= max(target[x], target[x + 2])


@kernel()
def _keep_summits(image: Array, places: Array) -> int:
    """Move the maxima to the front of the flat `places` and count them. Of equals, one wins."""
    depth, height, width = image.shape
    pixels, count = image.ravel(), 0
    for place in places:
        z, y, x = place // (height * width), place // width % height, place % width
        value, beaten = pixels[place], False
        for k in range(max(z - 1, 0), min(z + 2, depth)):
            for j in range(max(y - 1, 0), min(y + 2, height)):
                for i in range(max(x - 1, 0), min(x + 2, width)):
                    other = (k * height + j) * width + i
                    if pixels[other] > value or (pixels[other] == value and other < place):
                        beaten = True
        places[count] = place
        count += not beaten
    return count


@kernel()
def _interpolate(image: Array, centres: Array, first: Array, turns: Array, values: Array) -> None:
    """Bilinear values within each centre's plane, at steps of y + ix from it."""
    bottom, right = image.shape[1] - 1, image.shape[2] - 1
    for n in range(len(centres)):
        z = np.uintp(centres[n, 0])
        for k in range(len(turns)):
            step = first[n] * turns[k]
            y = min(max(centres[n, 1] + step.real, 0.0), bottom)
            x = min(max(centres[n, 2] + step.imag, 0.0), right)
            j, i = int(y), int(x)
            below, after = min(j + 1, bottom), min(i + 1, right)
            upper = image[z, j, i] + (x - i) * (image[z, j, after] - image[z, j, i])
            lower = image[z, below, i] + (x - i) * (image[z, below, after] - image[z, below, i])
            values[k, n] = upper + (y - j) * (lower - upper)
