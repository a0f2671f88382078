"""A two-class SVM solver that starts each C from the solution for the one before.

libsvm starts every fit from zero, which is most of the cost of a grid search. This is its
algorithm (Fan, Chen and Lin, JMLR 6:1889, 2005) with its stopping rule.
"""

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel

_TOLERANCE = 1e-3
_MOST_ROUNDS, _STEPS_PER_ROUND = 10_000, 100


def solve_path(gram: Array, signs: Array, costs: tuple[float, ...]) -> tuple[Array, Array]:
    """Signed weights (costs, rows) and biases (costs,), for an RBF kernel and rising costs."""
    weights, biases = np.zeros((len(costs), len(signs))), np.empty(len(costs))
    current, residuals = np.zeros(len(signs)), signs.copy()
    for index, cost in enumerate(costs):
        lower, upper = np.minimum(cost * signs, 0), np.maximum(cost * signs, 0)
        biases[index] = _solve(gram, lower, upper, current, residuals)
        weights[index] = current
        if index + 1 < len(costs) and np.abs(current).max() >= cost:
            # Weights at their bound mostly stay there, so all grow with the bound.
            growth = costs[index + 1] / cost
            current *= growth
            residuals = signs + growth * (residuals - signs)
    return weights, biases


@kernel()
def _solve(gram: Array, lower: Array, upper: Array, weights: Array, residuals: Array) -> float:
    """Optimise `weights`, keeping ``residuals = signs - gram @ weights``. Returns the bias."""
    size, highest, lowest = len(weights), 0.0, 0.0
    active, work = np.empty(size, np.uint32), np.empty((4, size))
    for _ in range(_MOST_ROUNDS):
        highest, lowest = -np.inf, np.inf
        for i in range(size):
            if residuals[i] > highest and weights[i] < upper[i]:
                highest = residuals[i]
            if residuals[i] < lowest and weights[i] > lower[i]:
                lowest = residuals[i]
        if highest - lowest < _TOLERANCE:
            break
        # A round works only on the rows that could take part in a step now, which are soon few.
        count = 0
        for i in range(size):
            can_rise = weights[i] < upper[i] and residuals[i] > lowest
            if can_rise or (weights[i] > lower[i] and residuals[i] < highest):
                active[count] = i
                work[0, count], work[1, count] = weights[i], residuals[i]
                work[2, count], work[3, count] = lower[i], upper[i]
                count += 1
        _step_pairs(gram, active[:count], work)
        for place in range(count):
            row = active[place]
            change = work[0, place] - weights[row]
            if change != 0:
                weights[row] = work[0, place]
                for i in range(size):
                    residuals[i] -= change * gram[row, i]
    return (highest + lowest) / 2


@kernel()
def _step_pairs(gram: Array, active: Array, work: Array) -> None:
    """Again and again, move weight between the two active rows that gain most by it."""
    weights, residuals, lower, upper = work[0], work[1], work[2], work[3]
    for _ in range(_STEPS_PER_ROUND):
        rise, highest = 0, -np.inf
        for i in range(len(active)):
            if residuals[i] > highest and weights[i] < upper[i]:
                rise, highest = i, residuals[i]
        rising = gram[active[rise]]
        fall, best, step = 0, 0.0, 0.0
        for i in range(len(active)):
            gap, curvature = highest - residuals[i], max(2 - 2 * rising[active[i]], 1e-12)
            if gap * abs(gap) > best * curvature and weights[i] > lower[i]:
                fall, best, step = i, gap * gap / curvature, gap / curvature
        if best < _TOLERANCE**2 / 8:
            return
        step = min(step, upper[rise] - weights[rise], weights[fall] - lower[fall])
        weights[rise] += step
        weights[fall] -= step
        falling = gram[active[fall]]
        for i in range(len(active)):
            residuals[i] -= step * (rising[active[i]] - falling[active[i]])
