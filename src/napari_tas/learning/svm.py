"""The RBF support vector machine, and its grid search on shared distances and kernels."""

import itertools
from collections.abc import Iterator

import numpy as np
from sklearn.svm import SVC

from napari_tas.core.arrays import Array
from napari_tas.learning.machine import Machine, Trial, squared_distances, worst_margins
from napari_tas.learning.smo import solve_path

COSTS = (1.0, 4.0, 16.0, 64.0, 256.0, 1024.0)
# In units of 1 / (number of features), as the features are standardised.
GAMMAS = (1 / 64, 1 / 16, 1 / 4, 1.0, 4.0)
UNTUNED = {"C": 16.0, "gamma": 0.25}


def trials(rows: Array, classes: Array, folds: list[Array]) -> Iterator[Trial]:
    """Each point of the grid, with the held-out scores of the rows of `folds` in turn."""
    distances = squared_distances(rows, rows) / rows.shape[1]
    for gamma in GAMMAS:
        kernel = np.exp(-gamma * distances)
        paths = [_cost_path(kernel, classes, held_out) for held_out in folds]
        for cost, scores in zip(COSTS, zip(*paths, strict=True), strict=True):
            yield {"C": cost, "gamma": gamma}, np.concatenate(scores)


def fit(rows: Array, classes: Array, parameters: dict[str, float]) -> Machine:
    gamma = parameters["gamma"] / rows.shape[1]
    svc = SVC(C=parameters["C"], gamma=gamma).fit(rows, classes)
    dual, bias = _pair_weights(svc)
    stretch, linear = np.full(rows.shape[1], gamma**0.5), np.zeros((rows.shape[1], len(bias)))
    return Machine(rows[svc.support_] * stretch, stretch, dual, linear, bias, pairwise=True)


def _cost_path(kernel: Array, classes: Array, held_out: Array) -> list[Array]:
    """The held-out rows' scores for each of the `COSTS`."""
    training, count = np.delete(np.arange(len(classes)), held_out), classes.max() + 1
    across, margins = kernel[held_out], []
    for first, second in itertools.combinations(range(count), 2):
        pair = training[(classes[training] == first) | (classes[training] == second)]
        signs = np.where(classes[pair] == first, 1.0, -1.0)
        weights, biases = solve_path(kernel.take(pair, 0).take(pair, 1), signs, COSTS)
        margins.append(weights @ across[:, pair].T + biases[:, None])
    return [worst_margins(pairs, count) for pairs in np.stack(margins, axis=2)]


def _pair_weights(svc: SVC) -> tuple[Array, Array]:
    """libsvm's packed coefficients as one column for each pair of classes, and the biases."""
    count = len(svc.classes_)
    owner = np.repeat(np.arange(count), svc.n_support_)[:, None]
    first, second = np.triu_indices(count, 1)
    packed = svc.dual_coef_.T
    dual = packed[:, second - 1] * (owner == first) + packed[:, first] * (owner == second)
    sign = -1 if count == 2 else 1  # scikit-learn flips the sign for two classes.
    return sign * dual, sign * svc.intercept_
