"""Logistic regression, with its penalty searched along a warm-started path."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression

from napari_tas.core.arrays import Array
from napari_tas.learning.machine import Machine, Trial

COSTS = (0.01, 0.1, 1.0, 10.0, 100.0)
UNTUNED = {"C": 1.0}


def trials(rows: Array, classes: Array, folds: list[Array]) -> Iterator[Trial]:
    """Each penalty, with the held-out scores of the rows of `folds` in turn."""
    models = [LogisticRegression(warm_start=True, max_iter=5000) for _ in folds]
    for cost in COSTS:
        scores = []
        for model, held_out in zip(models, folds, strict=True):
            _fit(model, np.delete(rows, held_out, 0), np.delete(classes, held_out), cost)
            scores.append(_machine(model).scores(rows[held_out], len(model.classes_)))
        yield {"C": cost}, np.concatenate(scores)


def fit(rows: Array, classes: Array, parameters: dict[str, float]) -> Machine:
    return _machine(_fit(LogisticRegression(max_iter=5000), rows, classes, parameters["C"]))


def _fit(model: LogisticRegression, rows: Array, classes: Array, cost: float) -> LogisticRegression:
    """A weight on every row is the same as C, whose name differs between scikit-learn versions."""
    return model.fit(rows, classes, sample_weight=np.full(len(rows), cost))


def _machine(model: LogisticRegression) -> Machine:
    linear, bias = model.coef_.T, model.intercept_
    if len(bias) == 1:  # Two classes share one output.
        linear, bias = linear * [-0.5, 0.5], bias * [-0.5, 0.5]
    anchors, dual = np.empty((0, len(linear))), np.empty((0, len(bias)))
    return Machine(anchors, np.ones(len(linear)), dual, linear, bias)
