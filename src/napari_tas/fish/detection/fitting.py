"""Gaussians fitted to all dots together, so that neighbours do not distort each other.

A Gaussian and its derivatives are products of one profile along each axis. So the sums of least
squares are taken along the axes, and only the residual is visited pixel by pixel.
"""

import math
from typing import NamedTuple

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel

# The parameters of a dot. A plane has only the first five.
_BASE, _HEIGHT, _Y, _X, _SIGMA, _Z, _SIGMA_Z = range(7)
_CENTRE, _WIDTH = np.array([[_Z, _Y, _X], [_SIGMA_Z, _SIGMA, _SIGMA]])
# Steps are taken in units of these parameters, in which all weigh alike.
_UNIT = np.array([_HEIGHT, _HEIGHT, _SIGMA, _SIGMA, _SIGMA, _SIGMA_Z, _SIGMA_Z])
# The profiles along an axis: 1, and the Gaussian times the 0th to 2nd power of the distance.
_FLAT, _BELL, _SHIFT, _SPREAD = range(4)
# The terms of the derivatives: the parameter, and the profile along z, y and x.
_TERMS = np.array(
    [
        (_BASE, _FLAT, _FLAT, _FLAT),
        (_HEIGHT, _BELL, _BELL, _BELL),
        (_Y, _BELL, _SHIFT, _BELL),
        (_X, _BELL, _BELL, _SHIFT),
        (_SIGMA, _BELL, _SPREAD, _BELL),
        (_SIGMA, _BELL, _BELL, _SPREAD),
        (_Z, _SHIFT, _BELL, _BELL),
        (_SIGMA_Z, _SPREAD, _BELL, _BELL),
    ]
)
_ROUNDS = 5
_SETTLED = 0.03  # a step after which the next would be some ten times smaller
_DAMPING = 1e-3
_MAX_RADIUS = 24


class Fit(NamedTuple):
    """One row per dot, in pixels and the image's own units."""

    centre: Array  # (n, 3)
    height: Array
    sigma: Array
    sigma_z: Array
    sharpness: Array  # the brightest pixel's step down to its four neighbours, over its height


def fit_dots(
    values: Array, centres: Array, sigmas: Array, stretch: float, rough: Array | bool = False
) -> Fit:
    """Least squares from (n, 3) `centres` in a ZYX image; `stretch` is σ in z over σ in x.

    The `rough` dots get one step only.
    """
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
    free = 5 if len(values) == 1 else 7
    scratch = np.ones((3, 2 * _MAX_RADIUS + 1, 4)), np.empty((3, 4, 4)), np.empty((free, free + 1))
    rounds = np.where(rough, 1, np.full(len(dots), _ROUNDS))
    _refine(values.copy(), boxes, dots, low, high, rounds, *scratch)
    sharpness = (step / np.maximum(top - dots[:, _BASE], 1e-30)).clip(0, 1)
    return Fit(dots[:, _CENTRE], dots[:, _HEIGHT], dots[:, _SIGMA], dots[:, _SIGMA_Z], sharpness)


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
def _refine(
    residual: Array,
    boxes: Array,
    dots: Array,
    low: Array,
    high: Array,
    rounds: Array,
    profiles: Array,
    sums: Array,
    system: Array,
) -> None:
    """Take the dots out of `residual`, and give each in turn a Gauss–Newton step."""
    free = len(system)
    for turn in range(_ROUNDS + 1):
        for n in range(len(dots)):
            dot, box = dots[n], boxes[n]
            if turn > rounds[n]:
                continue
            if turn:
                _set_profiles(dot, box, profiles)
                _normal_matrix(box, profiles, sums, system)
                _add_residual(residual, box, dot, profiles, system)
                _paint(residual, box, dot[_HEIGHT], profiles)
                moved = _solve(system)
                # A small first step is not the last, as the neighbours have yet to make theirs.
                if turn > 1 and moved < _SETTLED:
                    rounds[n] = turn
                for i in range(free):
                    system[i, free] *= dot[_UNIT[i]] / max(1.0, 2 * moved)
                for i in range(free):
                    dot[i] = min(max(dot[i] + system[i, free], low[n, i]), high[n, i])
            _set_profiles(dot, box, profiles)
            _paint(residual, box, -dot[_HEIGHT], profiles)


@kernel()
def _set_profiles(dot: Array, box: Array, profiles: Array) -> None:
    for axis in range(3):
        for i in range(box[1, axis] - box[0, axis]):
            distance = (box[0, axis] + i - dot[_CENTRE[axis]]) / dot[_WIDTH[axis]]
            bell = math.exp(-0.5 * distance * distance)
            profiles[axis, i, _BELL] = bell
            profiles[axis, i, _SHIFT] = bell * distance
            profiles[axis, i, _SPREAD] = bell * distance * distance


@kernel()
def _paint(image: Array, box: Array, height: float, profiles: Array) -> None:
    for z in range(box[1, 0] - box[0, 0]):
        for y in range(box[1, 1] - box[0, 1]):
            line = height * profiles[0, z, _BELL] * profiles[1, y, _BELL]
            for x in range(box[1, 2] - box[0, 2]):
                at = box[0, 0] + z, box[0, 1] + y, np.uintp(box[0, 2] + x)
                image[at] += line * profiles[2, x, _BELL]


@kernel()
def _normal_matrix(box: Array, profiles: Array, sums: Array, system: Array) -> None:
    """Set `system` to JᵀJ over the whole box, with a last column of zeros."""
    sums.fill(0)
    system.fill(0)
    for axis in range(3):
        for i in range(box[1, axis] - box[0, axis]):
            for a in range(4):
                for b in range(4):
                    sums[axis, a, b] += profiles[axis, i, a] * profiles[axis, i, b]
    for a in range(len(system) + 1):
        for b in range(len(system) + 1):
            across = sums[1, _TERMS[a, 2], _TERMS[b, 2]] * sums[2, _TERMS[a, 3], _TERMS[b, 3]]
            system[_TERMS[a, 0], _TERMS[b, 0]] += sums[0, _TERMS[a, 1], _TERMS[b, 1]] * across


@kernel()
def _add_residual(residual: Array, box: Array, dot: Array, profiles: Array, system: Array) -> None:
    """Add Jᵀr to the last column of `system`, and take unknown pixels out of JᵀJ."""
    free, base = len(system), dot[_BASE]
    for z in range(box[1, 0] - box[0, 0]):
        for y in range(box[1, 1] - box[0, 1]):
            flat = bell = shift = spread = 0.0
            for x in range(box[1, 2] - box[0, 2]):
                error = residual[box[0, 0] + z, box[0, 1] + y, np.uintp(box[0, 2] + x)] - base
                if math.isnan(error):
                    _leave_out(z, y, x, profiles, system)
                    continue
                flat += error
                bell += error * profiles[2, x, _BELL]
                shift += error * profiles[2, x, _SHIFT]
                spread += error * profiles[2, x, _SPREAD]
            row = flat, bell, shift, spread
            for a in range(free + 1):
                line = profiles[0, z, _TERMS[a, 1]] * profiles[1, y, _TERMS[a, 2]]
                system[_TERMS[a, 0], free] += line * row[_TERMS[a, 3]]
    for i in range(free):
        system[i, free] /= dot[_HEIGHT]


@kernel()
def _leave_out(z: int, y: int, x: int, profiles: Array, system: Array) -> None:
    for a in range(len(system) + 1):
        for b in range(len(system) + 1):
            product = 1.0
            for axis, i in enumerate((z, y, x)):
                product *= profiles[axis, i, _TERMS[a, axis + 1]]
                product *= profiles[axis, i, _TERMS[b, axis + 1]]
            system[_TERMS[a, 0], _TERMS[b, 0]] -= product


@kernel()
def _solve(system: Array) -> float:
    """Leave the solution in the last column, and return its largest magnitude."""
    free, largest = len(system), 0.0
    for i in range(free):
        system[i, i] += _DAMPING
        for j in range(free):
            if j != i:
                factor = system[j, i] / system[i, i]
                for k in range(i + 1, free + 1):
                    system[j, k] -= factor * system[i, k]
    for i in range(free):
        system[i, free] /= system[i, i]
        largest = max(largest, abs(system[i, free]))
    return largest
