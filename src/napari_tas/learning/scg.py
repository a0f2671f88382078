"""Scaled conjugate gradient (Møller, Neural Networks 6:525, 1993)."""

from collections.abc import Callable

import numpy as np

from napari_tas.core.arrays import Array

Objective = Callable[[Array], tuple[float, Array]]

_PROBE_LENGTH = 1e-4  # Møller's σ
_FIRST_DAMPING = 1e-6  # Møller's λ₁


def minimise(objective: Objective, start: Array, epochs: int, tolerance: float = 1e-10) -> Array:
    """The point that `epochs` steps reach from `start`; `objective` gives value and gradient.

    There is no line search. The step comes from the curvature along the search direction,
    damped wherever the quadratic model has predicted badly. The value never rises.

    >>> minimise(lambda x: (float((x - 3) @ (x - 3)), 2 * (x - 3)), np.zeros(2), 10).round(6)
    array([3., 3.])
    """
    point = np.array(start, dtype=float)
    value, gradient = objective(point)
    direction = -gradient
    damping, curvature, successes = _FIRST_DAMPING, None, 0
    for _ in range(epochs):
        if gradient @ gradient <= tolerance**2:
            break
        if curvature is None:
            if direction @ gradient >= 0:
                direction = -gradient
            curvature = _curvature(objective, point, gradient, direction)
        length, descent = direction @ direction, -(direction @ gradient)
        if curvature + damping * length <= 0:
            damping = -2 * curvature / length
        damped = curvature + damping * length
        step = descent / damped
        trial = point + step * direction
        if np.array_equal(trial, point):
            break
        trial_value, trial_gradient = objective(trial)
        # The actual over the predicted fall; a step into overflow counts as a failure.
        quality = 2 * (value - trial_value) / (step * descent) if np.isfinite(trial_value) else -1
        if quality >= 0.75:
            damping /= 4
        elif quality < 0.25:
            damping += damped * (1 - max(quality, -1)) / length
        if quality >= 0:
            successes += 1
            restart = successes % point.size == 0
            kept = 0 if restart else (trial_gradient - gradient) @ trial_gradient / descent
            direction = kept * direction - trial_gradient
            point, value, gradient, curvature = trial, trial_value, trial_gradient, None
    return point


def _curvature(objective: Objective, point: Array, gradient: Array, direction: Array) -> float:
    """``direction · Hessian · direction``, from the gradient a short way along."""
    distance = _PROBE_LENGTH / np.linalg.norm(direction)
    return direction @ (objective(point + distance * direction)[1] - gradient) / distance
