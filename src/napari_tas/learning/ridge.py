"""Kernel ridge classification: closed form, so that validating it costs little."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from napari_tas.core.arrays import Array
from napari_tas.learning.machine import Machine, squared_distances

GAMMAS = (1 / 16, 1 / 4, 1.0)
PENALTIES = (1.0, 0.1, 0.01)
UNTUNED = {"gamma": 0.25, "penalty": 0.1}


def trials(
    rows: Array, classes: Array, folds: list[Array]
) -> Iterator[tuple[dict[str, float], Array]]:
    """Each point of the grid, with the held-out scores of the rows of `folds` in turn."""
    distances = squared_distances(rows, rows) / rows.shape[1]
    targets = np.eye(classes.max() + 1)[classes]
    for gamma in GAMMAS:
        kernel = np.exp(-gamma * distances) + 1
        for penalty in PENALTIES:
            inverse = np.linalg.inv(kernel + penalty * np.eye(len(rows)))
            dual = inverse @ targets
            scores = [targets[f] - np.linalg.solve(inverse[np.ix_(f, f)], dual[f]) for f in folds]
            yield {"gamma": gamma, "penalty": penalty}, np.concatenate(scores)


def fit(rows: Array, classes: Array, parameters: dict[str, float]) -> Machine:
    gamma = parameters["gamma"] / rows.shape[1]
    kernel = np.exp(-gamma * squared_distances(rows, rows)) + 1
    targets = np.eye(classes.max() + 1)[classes]
    dual = cho_solve(cho_factor(kernel + parameters["penalty"] * np.eye(len(rows))), targets)
    return Machine(rows, gamma, dual, np.zeros((rows.shape[1], dual.shape[1])), dual.sum(axis=0))
