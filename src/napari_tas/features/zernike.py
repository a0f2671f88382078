"""The 49 magnitudes of the Zernike moments up to degree 12 (Teague, 1980).

The polynomials are sums of powers of y and x, so the kernel takes 13 × 13 ordinary moments,
at 13 multiplications a pixel, and one fixed matrix turns those into Zernike moments.
"""

import functools
import math

import numpy as np
from numba import int64

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel
from napari_tas.core.jobs import Job
from napari_tas.features.plane import Plane
from napari_tas.features.regions import Patch, Regions, cut
from napari_tas.features.registry import FeatureSet
from napari_tas.features.settings import FeatureSettings
from napari_tas.features.survey import UnmeasurableError, byte_scale

_POWERS = 13
_ORDERS = [(n, m) for n in range(_POWERS) for m in range(n % 2, n + 1, 2)]
_DARK = "all pixels are black"


def _field(plane: Plane, settings: FeatureSettings) -> Job[Array]:
    scale = yield from byte_scale(plane, settings.intensity_range)
    sums = np.zeros(3, np.int64)
    for block in plane.blocks(scale):
        yield block.progress
        sums += _weigh(block.pixels, block.inner[-2].start, block.inner[-1].start)
    if not sums[0]:
        raise UnmeasurableError(_DARK)
    y, x = sums[1:] / sums[0]
    height, width = plane.shape[-2:]
    radius = math.hypot(max(y, height - 1 - y), max(x, width - 1 - x)) + 0.5
    moments = np.zeros((1, _POWERS, _POWERS))
    for block in plane.blocks(scale):
        yield block.progress
        top, left = block.inner[-2].start, block.inner[-1].start
        _add_moments(block.pixels, y - top, x - left, radius, moments[0])
    return _magnitudes(moments)[0]


def _regions(plane: Plane, regions: Regions, settings: FeatureSettings) -> Job[Array]:
    def measure(patch: Patch) -> Array:
        moments = np.zeros((len(patch.boxes), _POWERS, _POWERS))
        _region_moments(patch, moments)
        return _magnitudes(moments)

    scale = yield from byte_scale(plane, settings.intensity_range)
    return (yield from plane.each_region(regions, measure, scale))


@kernel()
def _region_moments(patch: Patch, moments: Array) -> None:
    for index in range(len(moments)):
        crop = cut(patch, index)[0]
        mass, y_sum, x_sum = _weigh(crop, int64(0), int64(0))
        if mass:
            y, x = y_sum / mass, x_sum / mass
            top, left, farthest = patch.boxes[index, 0, 1], patch.boxes[index, 0, 2], 0.0
            for run in range(patch.spans[index, 0], patch.spans[index, 1]):
                dy, first = patch.runs[run, 1] - top - y, patch.runs[run, 2] - left - x
                dx = max(-first, first + patch.runs[run, 3] - 1)
                farthest = max(farthest, dy * dy + dx * dx)
            _add_moments(crop, y, x, math.sqrt(farthest) + 0.5, moments[index])


@kernel()
def _weigh(pixels: Array, top: int, left: int) -> tuple[int, int, int]:
    """The sum of the pixels, and of their products with y and with x."""
    height, width = pixels.shape[-2], pixels.shape[-1]
    mass = y_sum = x_sum = 0
    for row in range(pixels.size // width):
        row_mass = 0
        for x in range(width):
            value = int64(pixels.flat[row * width + x])
            row_mass += value
            x_sum += value * (left + x)
        mass += row_mass
        y_sum += row_mass * (top + row % height)
    return mass, y_sum, x_sum


@kernel(fastmath={"reassoc", "contract"})
def _add_moments(pixels: Array, y: float, x: float, radius: float, moments: Array) -> None:
    """Add the sums of pixel · yᵖ · xᵠ, on the unit disc round (y, x), to ``moments[p, q]``."""
    height, width = pixels.shape[-2], pixels.shape[-1]
    powers = len(moments)  # A constant here would be unrolled, and take seconds to compile.
    columns, line = np.zeros((powers, width)), np.empty(width)
    for row in range(pixels.size // width):
        for column in range(width):
            line[column] = pixels.flat[row * width + column]
        power, dy = 1.0, (row % height - y) / radius
        for p in range(powers):
            for column in range(width):
                columns[p, column] += power * line[column]
            power *= dy
    for column in range(width):
        line[column] = (column - x) / radius
    for p in range(powers):
        for q in range(powers - p):
            total = 0.0
            for column in range(width):
                total += columns[p, column]
                columns[p, column] *= line[column]
            moments[p, q] += total


def _magnitudes(moments: Array) -> Array:
    """From ordinary moments (rows, 13, 13), for an image whose pixels add up to 1."""
    mass = moments[:, 0, :1]
    return np.abs(moments.reshape(len(moments), -1) @ _polynomials()) / np.where(mass, mass, np.nan)


@functools.cache
def _polynomials() -> Array:
    """The coefficient of each yᵖxᵠ (rows) in each polynomial, times (n + 1) / π (columns)."""
    table = np.zeros((_POWERS, _POWERS, len(_ORDERS)), complex)
    for column, (n, m) in enumerate(_ORDERS):
        for k in range((half := (n - m) // 2) + 1):
            # This radial term is (y² + x²)^(half - k) · (x + iy)^m.
            weight = (-1) ** k * math.comb(n - k, k) * math.comb(n - 2 * k, half - k)
            for a, b in np.ndindex(half - k + 1, m + 1):
                p = 2 * a + b
                term = weight * math.comb(half - k, a) * math.comb(m, b) * 1j**b
                table[p, n - 2 * k - p, column] += term * (n + 1) / math.pi
    return table.reshape(-1, len(_ORDERS))


def _names(_: int) -> tuple[str, ...]:
    return tuple(f"{n}_{m}" for n, m in _ORDERS)


FEATURE_SET = FeatureSet(_names, _field, _regions, _DARK)
