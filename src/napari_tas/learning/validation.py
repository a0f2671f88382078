"""Accuracy on rows that neither scaling, tuning nor training has seen."""

from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, blocking, ordered_map
from napari_tas.learning.classifier import TunedClassifier, class_codes
from napari_tas.learning.folds import (
    FOLDS,
    deal,
    deal_apart,
    group_codes,
    groups_per_class,
    two_fifths,
)

_SPLITS_PER_TUNING = 50


class Accuracy(BaseModel):
    """Held-out results, pooled. `confusion[i][j]` counts class i called class j."""

    model_config = ConfigDict(extra="forbid", defer_build=True, ser_json_inf_nan="constants")

    accuracy: float
    classes: list[str]
    class_accuracy: dict[str, float]
    confusion: list[list[int]]


class Validation(Accuracy):
    """A cross-validation, with what was said of each row while it was held out."""

    folds: int
    predictions: list[str]
    confidences: list[float]


class RepeatedSplits(Accuracy):
    """Many random splits. `accuracy_sd` is the standard deviation between them."""

    splits: int
    accuracy_sd: float


def cross_validate_job(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    folds: int | None = None,
    *,
    seed: int = 0,
    executor: Executor | None = None,
) -> Job[Validation]:
    """Hold out each fold of X (rows, features) in turn, from any scikit-learn classifier.

    Rows of one group are held out together, and as many folds as groups leaves one group out.
    Without `folds` there are 5, or as many as there are groups if those are fewer.

    >>> X, y = np.r_[0:10, 20:30][:, None], ["low"] * 10 + ["high"] * 10
    >>> cross_validate(TunedClassifier(), X, y).accuracy
    1.0
    """
    table = np.asarray(X)
    names, classes = class_codes(y)
    codes = group_codes(groups, len(classes))
    folds = _checked_folds(names, classes, codes, folds)
    fold = deal_apart(classes, codes, folds, np.random.default_rng(seed))
    held_out = [fold == index for index in range(folds)]
    predicted, confidences = np.empty_like(classes), np.empty(len(classes))
    work = partial(_hold_out, estimator, table, np.asarray(y), codes)
    yield Progress("Validating", 0, folds)
    for index, (labels, confidence) in enumerate(ordered_map(work, held_out, executor)):
        predicted[held_out[index]] = np.searchsorted(names, labels)
        confidences[held_out[index]] = confidence
        yield Progress("Validating", index + 1, folds)
    return Validation(
        **_pooled(names, _confusion(classes, predicted, len(names))),
        folds=folds,
        predictions=names[predicted].astype(str).tolist(),
        confidences=confidences.tolist(),
    )


def repeated_splits_job(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    splits: int = 1000,
    *,
    seed: int = 0,
    executor: Executor | None = None,
) -> Job[RepeatedSplits]:
    """Train on four fifths of each class and test on the rest, `splits` times at random.

    Fifty splits share one scaling and tuning, on three fifths of the rows, which none tests on.
    """
    if splits < 1:
        raise InputError(f"The number of splits must be 1 or more, not {splits}.")
    names, classes = class_codes(y)
    codes = group_codes(groups, len(classes))
    _checked_folds(names, classes, codes, FOLDS)
    starts = range(0, splits, _SPLITS_PER_TUNING)
    batches = [((seed, start), min(_SPLITS_PER_TUNING, splits - start)) for start in starts]
    work = partial(_split_batch, estimator, np.asarray(X), classes, codes)
    confusions: list[Array] = []
    yield Progress("Random splits", 0, splits)
    for batch in ordered_map(work, batches, executor):
        confusions += batch
        yield Progress("Random splits", len(confusions), splits)
    spread = np.std([confusion.trace() / confusion.sum() for confusion in confusions])
    return RepeatedSplits(
        **_pooled(names, np.sum(confusions, 0)), splits=splits, accuracy_sd=spread
    )


cross_validate = blocking(cross_validate_job)
repeated_splits = blocking(repeated_splits_job)


def _checked_folds(names: Array, classes: Array, groups: Array, folds: int | None) -> int:
    available = int(groups.max()) + 1
    wanted = min(FOLDS, max(available, 2)) if folds is None else folds
    if wanted < 2:
        raise InputError(f"Validation needs 2 folds or more, not {folds}.")
    counts, spread = np.bincount(classes), groups_per_class(classes, groups)
    # Leaving one group out takes many folds, which not every class has to fill.
    needed = min(wanted, FOLDS)
    if counts.min() < needed:
        remedy = "Add examples" + (f", or use {counts.min()} folds" if counts.min() > 1 else "")
        raise InputError(
            f"Class '{names[counts.argmin()]}' has too few examples ({counts.min()}) for "
            f"{wanted} folds. {remedy}."
        )
    if spread.min() < 2:
        raise InputError(
            f"All examples of class '{names[spread.argmin()]}' lie in one group or image, so none "
            "is left to learn from when that is held out. Add examples from another."
        )
    if available < wanted:
        raise InputError(
            f"There are too few groups or images ({available}) for {wanted} folds. "
            f"Use {available} folds or fewer."
        )
    return wanted


def _fit(estimator: Any, table: Array, labels: Array, groups: Array, rows: Array) -> Any:
    """A copy of the estimator fitted to `rows`, told their groups if it can use them."""
    model = clone(estimator)
    step, last = model.steps[-1] if isinstance(model, Pipeline) else ("", model)
    keyword = f"{step}__groups" if step else "groups"
    extra = {keyword: groups[rows]} if has_fit_parameter(last, "groups") else {}
    return model.fit(table[rows], labels[rows], **extra)


def _hold_out(
    estimator: Any, table: Array, labels: Array, groups: Array, held_out: Array
) -> tuple[Array, Array]:
    model = _fit(estimator, table, labels, groups, ~held_out)
    predicted = model.predict(table[held_out])
    if not hasattr(model, "predict_proba"):
        return predicted, np.full(len(predicted), np.nan)
    return predicted, model.predict_proba(table[held_out]).max(axis=1)


def _split_batch(
    estimator: Any, table: Array, classes: Array, groups: Array, batch: tuple[tuple[int, int], int]
) -> list[Array]:
    seed, splits = batch
    rng = np.random.default_rng(seed)
    testable = two_fifths(classes, groups, rng)
    tuned = _fit(estimator, table, classes, groups, ~testable)
    if own := isinstance(tuned, TunedClassifier):
        table = tuned.scaling_.apply(table).astype(np.float32)
    confusions = []
    for _ in range(splits):
        test = testable.copy()
        test[testable] = deal(classes[testable], groups[testable], 2, rng) == 0
        if own:
            predicted = tuned.predict_retrained(table, classes, test)
        else:
            predicted = _fit(estimator, table, classes, groups, ~test).predict(table[test])
        confusions.append(_confusion(classes[test], predicted, classes.max() + 1))
    return confusions


def _confusion(truth: Array, predicted: Array, classes: int) -> Array:
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def _pooled(names: Array, confusion: Array) -> dict[str, Any]:
    classes = names.astype(str).tolist()
    tested = zip(classes, confusion.diagonal(), confusion.sum(axis=1), strict=True)
    return {
        "accuracy": confusion.trace() / confusion.sum(),
        "classes": classes,
        "class_accuracy": {name: right / total for name, right, total in tested if total},
        "confusion": confusion.tolist(),
    }
