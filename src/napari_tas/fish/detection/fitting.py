"""Gaussians fitted to all dots together, so that neighbours do not distort each other."""

import math
from typing import NamedTuple

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel

# The parameters of a dot. A plane has only the first five.
_BASE, _HEIGHT, _Y, _X, _SIGMA, _Z, _SIGMA_Z = range(7)
# Overlapping dots each correct the error that they share, so later steps are shortened.
_STEPS = (1.0, 1.0, 0.9, 0.7, 0.7)
_MAX_RADIUS = 24


class Fit(NamedTuple):
    """One row per dot, in pixels and the image's own units."""

    centre: Array  # (n, 3)
    height: Array
    sigma: Array
    sigma_z: Array
    sharpness: Array  # the brightest pixel's step down to its four neighbours, over its height


def fit_dots(values: Array, centres: Array, sigmas: Array, stretch: float) -> Fit:
    """Least squares from (n, 3) `centres` in a ZYX image; `stretch` is σ in z over σ in x."""
    depths = (sigmas * stretch).clip(0.8, 5)
    radii = np.ceil(2.5 * np.column_stack([depths, sigmas, sigmas]) + 0.5).clip(3, _MAX_RADIUS)
    nearest = centres.round().astype(np.intp)
    boxes = np.stack([nearest - radii, nearest + radii + 1], axis=1).clip(0, values.shape)
    boxes = np.ascontiguousarray(boxes, np.intp)
    base, top, step = _first_look(values, nearest, boxes)
    height = np.maximum(top - base, np.abs(step) + 1e-30)
    z, y, x = centres.T
    dots = np.column_stack([base, height, y, x, sigmas, z, depths])

    shift, ones = np.maximum(1.5, sigmas), np.ones(len(dots))
    _, rows, columns = last = np.subtract(values.shape, 0.51)
    lowest = [-np.inf * ones, height / 4, y - shift, x - shift, sigmas / 3, z - 1.5, 0.3 * ones]
    highest = [np.inf * ones, height * 4, y + shift, x + shift, sigmas * 2.5, z + 1.5, 12 * ones]
    low = np.column_stack(lowest).clip([-np.inf, 0, -0.49, -0.49, 0.4, -0.49, 0])
    high = np.column_stack(highest).clip(None, [np.inf, np.inf, rows, columns, 30, last[0], 12])
    # Steps are solved for in units in which all parameters weigh alike.
    free = 5 if len(values) == 1 else 7
    units = np.column_stack([height, height, sigmas, sigmas, sigmas, depths, depths])[:, :free]
    residual, scratch = np.empty_like(values), np.empty((2, 2 * _MAX_RADIUS + 1))
    for length in _STEPS:
        normal, slope = np.zeros((len(dots), free, free)), np.zeros((len(dots), free))
        _subtract_dots(values, boxes, dots, residual, scratch[0])
        _normal_equations(residual, boxes, dots, normal, slope, scratch[0], scratch[1])
        normal *= units[:, :, None] * units[:, None] / height[:, None, None] ** 2
        slope *= units / height[:, None] ** 2
        move = np.linalg.solve(normal + 1e-3 * np.eye(free), slope[..., None])[..., 0]
        move /= np.maximum(1, 2 * np.abs(move).max(axis=1, keepdims=True))
        dots[:, :free] += length * move * units
        dots = dots.clip(low, high)
    sharpness = (step / np.maximum(top - dots[:, _BASE], 1e-30)).clip(0, 1)
    return Fit(dots[:, [_Z, _Y, _X]], *dots[:, [_HEIGHT, _SIGMA, _SIGMA_Z]].T, sharpness)


def _first_look(values: Array, nearest: Array, boxes: Array) -> tuple[Array, Array, Array]:
    """The level at each box's corners, at its centre, and the step from there to the neighbours."""
    z, y, x = nearest.T
    corners = [values[z, boxes[:, i, 1] - i, boxes[:, j, 2] - j] for i in (0, 1) for j in (0, 1)]
    rows, columns = values.shape[1:]
    beside = [
        values[z, (y + down).clip(0, rows - 1), (x + across).clip(0, columns - 1)]
        for down, across in ((0, 1), (0, -1), (1, 0), (-1, 0))
    ]
    around = np.nansum(beside, axis=0, dtype=float) / np.isfinite(beside).sum(axis=0).clip(1)
    top = np.where(np.isfinite(values[z, y, x]), values[z, y, x], around)
    return np.fmin.reduce([*corners, *beside, top]), top, top - around


@kernel()
def _subtract_dots(values: Array, boxes: Array, dots: Array, residual: Array, row: Array) -> None:
    """Within the boxes, set `residual` to `values` without the dots."""
    for n in range(len(dots)):
        for z in range(boxes[n, 0, 0], boxes[n, 1, 0]):
            for y in range(boxes[n, 0, 1], boxes[n, 1, 1]):
                for x in range(boxes[n, 0, 2], boxes[n, 1, 2]):
                    residual[z, y, x] = values[z, y, x]
    for n in range(len(dots)):
        dot, left, right = dots[n], boxes[n, 0, 2], boxes[n, 1, 2]
        for x in range(left, right):
            row[x - left] = _bell((x - dot[_X]) / dot[_SIGMA])
        for z in range(boxes[n, 0, 0], boxes[n, 1, 0]):
            plane = dot[_HEIGHT] * _bell((z - dot[_Z]) / dot[_SIGMA_Z])
            for y in range(boxes[n, 0, 1], boxes[n, 1, 1]):
                line = plane * _bell((y - dot[_Y]) / dot[_SIGMA])
                for x in range(left, right):
                    residual[z, y, x] -= line * row[x - left]


@kernel(fastmath={"contract", "arcp"})
def _normal_equations(
    residual: Array, boxes: Array, dots: Array, normal: Array, slope: Array, row: Array, d: Array
) -> None:
    """Add up JᵀJ in `normal` and Jᵀr in `slope` for each dot, with `d` for a row of J."""
    free = slope.shape[1]
    d[_BASE] = 1.0
    for n in range(len(dots)):
        dot, left, right = dots[n], boxes[n, 0, 2], boxes[n, 1, 2]
        height, sigma, sigma_z = dot[_HEIGHT], dot[_SIGMA], dot[_SIGMA_Z]
        for x in range(left, right):
            row[x - left] = _bell((x - dot[_X]) / sigma)
        for z in range(boxes[n, 0, 0], boxes[n, 1, 0]):
            w = (z - dot[_Z]) / sigma_z
            for y in range(boxes[n, 0, 1], boxes[n, 1, 1]):
                v = (y - dot[_Y]) / sigma
                line = _bell(w) * _bell(v)
                for x in range(left, right):
                    error = residual[z, y, x] - dot[_BASE]
                    if math.isnan(error):
                        continue
                    u, shape = (x - dot[_X]) / sigma, line * row[x - left]
                    flat, deep = height * shape / sigma, height * shape / sigma_z
                    d[_HEIGHT], d[_Y], d[_X] = shape, flat * v, flat * u
                    d[_SIGMA], d[_Z], d[_SIGMA_Z] = flat * (u * u + v * v), deep * w, deep * w * w
                    for i in range(free):
                        slope[n, i] += d[i] * error
                        for j in range(free):
                            normal[n, i, j] += d[i] * d[j]


@kernel(inline="always")
def _bell(distance: float) -> float:
    return math.exp(-0.5 * distance * distance)
