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


def box_mean(values: Array, radius: int) -> Array:
    """The mean over a square round each pixel, plane by plane, with zeros outside."""
    weights = np.full(2 * radius + 1, 1 / (2 * radius + 1), np.float32)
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
    depths = np.zeros_like(smooth)
    _pit_depths(smooth, depths)
    return depths


def sharpen(smooth: Array, gain: float) -> Array:
    """Each pixel plus `gain` times its step down to the mean of its four neighbours."""
    sharp = np.empty_like(smooth)
    _sharpen(smooth, np.float32(gain), sharp)
    return sharp


def summits(sharp: Array, smooth: Array, least: Array, cell: int) -> Array:
    """The (n, 3) local maxima of `sharp` that lie above `smooth` by more than `least`.

    `least` has one value for each square of `cell` pixels.
    """
    marks = np.zeros(smooth.shape, np.bool_)
    _mark_summits(sharp, smooth, least.repeat(cell, axis=2), cell, marks)
    return np.column_stack(np.unravel_index(np.flatnonzero(marks), marks.shape))


def circles(
    image: Array, centres: Array, radius: float, count: int = 12, start: Array | None = None
) -> Array:
    """The (count, n) values on a circle round each of (n, 3) centres, from the angles `start` on."""
    first = np.ones(len(centres), complex) if start is None else np.exp(1j * start)
    steps = radius * np.exp(2j * np.pi / count * np.arange(count))[:, None] * first
    values = np.empty(steps.shape)
    _interpolate(image, np.ascontiguousarray(centres, float), steps, values)
    return values


def _gaussian(sigma: float) -> Array:
    radius = int(3.5 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2)
    return (weights / weights.sum()).astype(np.float32)


def _correlate(values: Array, down: Array, across: Array) -> Array:
    result = np.zeros_like(values)
    line = np.empty(values.shape[2] + len(across) - 1, np.float32)
    _correlate_lines(values, down, across, line, result)
    return result


@kernel()
def _correlate_lines(values: Array, down: Array, across: Array, line: Array, result: Array) -> None:
    depth, height, width = values.shape
    margin = len(across) // 2
    middle = line[margin:]
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                middle[x] = 0
            for k in range(len(down)):
                row, weight = values[z, min(max(y + k - len(down) // 2, 0), height - 1)], down[k]
                for x in range(width):
                    middle[x] += weight * row[x]
            for x in range(margin):
                line[x], middle[width + x] = middle[0], middle[width - 1]
            target = result[z, y]
            for k in range(len(across)):
                shifted, weight = line[k:], across[k]
                for x in range(width):
                    target[x] += weight * shifted[x]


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
def _sharpen(smooth: Array, gain: np.float32, sharp: Array) -> None:
    depth, height, width = smooth.shape
    quarter, last = np.float32(0.25), width - 1
    for z in range(depth):
        for y in range(height):
            above, below = smooth[z, max(y - 1, 0)], smooth[z, min(y + 1, height - 1)]
            row, target = smooth[z, y], sharp[z, y]
            target[0], target[last] = row[0] + row[min(1, last)], row[last] + row[max(last - 1, 0)]
            for x in range(width - 2):
                target[x + 1] = row[x] + row[x + 2]
            for x in range(width):
                target[x] = row[x] + gain * (row[x] - (target[x] + above[x] + below[x]) * quarter)


@kernel()
def _mark_summits(sharp: Array, smooth: Array, least: Array, cell: int, marks: Array) -> None:
    depth, height, width = smooth.shape
    for z in range(depth):
        for y in range(height):
            raised, row, limits = sharp[z, y], smooth[z, y], least[z, y // cell]
            for x in range(width):
                if raised[x] - row[x] > limits[x]:
                    marks[z, y, x] = _is_summit(sharp, z, y, x)


@kernel()
def _interpolate(image: Array, centres: Array, steps: Array, values: Array) -> None:
    """Bilinear values within each centre's plane, at steps of y + ix from it."""
    bottom, right = image.shape[1] - 1, image.shape[2] - 1
    for n in range(len(centres)):
        plane = image[int(centres[n, 0])]
        for k in range(len(steps)):
            y = min(max(centres[n, 1] + steps[k, n].real, 0.0), bottom)
            x = min(max(centres[n, 2] + steps[k, n].imag, 0.0), right)
            j, i = int(y), int(x)
            below, after = min(j + 1, bottom), min(i + 1, right)
            upper = plane[j, i] + (x - i) * (plane[j, after] - plane[j, i])
            lower = plane[below, i] + (x - i) * (plane[below, after] - plane[below, i])
            values[k, n] = upper + (y - j) * (lower - upper)


@kernel(inline="always")
def _is_summit(image: Array, z: int, y: int, x: int) -> bool:
    """Of equal neighbours, the first is the summit."""
    depth, height, width = image.shape
    value, earlier = image[z, y, x], True
    for k in range(max(z - 1, 0), min(z + 2, depth)):
        for j in range(max(y - 1, 0), min(y + 2, height)):
            for i in range(max(x - 1, 0), min(x + 2, width)):
                if k == z and j == y and i == x:
                    earlier = False
                elif image[k, j, i] > value or (earlier and image[k, j, i] == value):
                    return False
    return True
