"""The classifier behind every trained model: scaled, tuned and calibrated on its training rows."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, finish
from napari_tas.learning import logistic, ridge, svm
from napari_tas.learning.folds import group_codes, sample_rows, tuning_folds
from napari_tas.learning.machine import BLOCK, Machine, Trial, squared_distances
from napari_tas.learning.scaling import Scaling
from napari_tas.learning.settings import ClassifierName, ClassifierSettings

_METHODS = {"auto": ridge, "svm": svm, "logistic": logistic}
# Tuning costs the cube of the rows, and gains little from more than this.
_TUNING_ROWS, _QUICK_TUNING_ROWS = 1000, 300
_STORED = ("examples", "reach", "gaps", "sharpness")


class TunedClassifier(ClassifierMixin, BaseEstimator):
    """Standardises features, tunes by 5-fold validation, and calibrates its confidence.

    `classifier` is "auto" (kernel ridge), "svm" or "logistic". `quick` tunes on fewer rows, for
    live labelling. NaN and infinite features count as the training mean, in training and in
    prediction.

    >>> model = TunedClassifier().fit([[0], [1], [2], [7], [8], [9]], list("aaabbb"))
    >>> model.predict([[1], [8]]).tolist(), model.is_unfamiliar([[1], [40]]).tolist()
    (['a', 'b'], [False, True])
    """

    def __init__(
        self,
        classifier: ClassifierName = "auto",
        *,
        quick: bool = False,
        random_state: int = 0,
    ) -> None:
        self.classifier = classifier
        self.quick = quick
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to X (rows, features). Rows of one group stay together in the inner folds."""
        return finish(self.fit_job(X, y, groups))

    def fit_job(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Job[Self]:
        """`fit`, with progress."""
        method = _METHODS[ClassifierSettings.resolve(classifier=self.classifier).classifier]
        table, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite=False)
        check_classification_targets(labels)
        self.classes_, classes = class_codes(labels)
        self.scaling_ = Scaling.of(table)
        rows = self.scaling_.apply(table)

        rng = np.random.default_rng(self.random_state)
        sample = sample_rows(classes, _QUICK_TUNING_ROWS if self.quick else _TUNING_ROWS, rng)
        folds = tuning_folds(classes[sample], group_codes(groups, len(rows))[sample], rng)
        self.examples_ = rows[sample].astype(np.float32)
        self.reach_, self.gaps_ = _reach(self.examples_, folds), _gaps(table).max()
        self.parameters_, self.sharpness_ = method.UNTUNED, 1.0
        if folds:
            truth, trials = classes[sample][np.concatenate(folds)], []
            for trial in method.trials(rows[sample], classes[sample], folds):
                trials.append(trial)
                yield Progress("Tuning the classifier")
            self.parameters_, scores = min(trials, key=lambda t: _rank(t, truth, method.UNTUNED))
            self.sharpness_ = _calibrate(scores, truth)
        self.machine_ = method.fit(rows, classes, self.parameters_)
        return self

    def predict_retrained(self, rows: Array, classes: Array, test: Array) -> Array:
        """Class codes for the rows `test` (a mask), learnt from the others without new tuning.

        The `rows` have been through `scaling_`.
        """
        machine = _METHODS[self.classifier].fit(rows[~test], classes[~test], self.parameters_)
        return machine.scores(rows[test], classes.max() + 1).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Calibrated probabilities (rows, classes), in the order of `classes_`."""
        table = self._table(X)
        scores = self.machine_.scores(self.scaling_.apply(table), len(self.classes_))
        return softmax(self.sharpness_ * scores, axis=1)

    def predict(self, X: ArrayLike) -> Array:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def is_unfamiliar(self, X: ArrayLike) -> Array:
        """Whether each row is much further from all training rows than those are from each
        other, or lacks clearly more of its features than any of them did."""
        table = self._table(X)
        distances = _nearest(self.scaling_.apply(table).astype(np.float32), self.examples_)
        return (distances > self.reach_) | (_gaps(table) > min(self.gaps_ + 0.15, 0.999))

    def to_arrays(self) -> dict[str, Array]:
        """All that prediction needs, but for `classes_`, as numeric arrays."""
        check_is_fitted(self)
        own = {name: getattr(self, f"{name}_") for name in _STORED}
        parts = own | self.scaling_._asdict() | self.machine_._asdict()
        return {name: np.asarray(value) for name, value in parts.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], classes: ArrayLike) -> Self:
        """The classifier that gave `to_arrays()` and `classes_`, ready to predict."""
        model = cls()
        model.classes_ = np.asarray(classes)
        _check_stored(arrays, len(model.classes_))
        for name in _STORED:
            setattr(model, f"{name}_", arrays[name][()])
        model.scaling_ = Scaling(arrays["mean"], arrays["scale"])
        model.machine_ = Machine._make(arrays[name] for name in Machine._fields)
        model.n_features_in_ = len(arrays["mean"])
        return model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(
            self, X, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=0, reset=False
        )


def class_codes(labels: ArrayLike) -> tuple[Array, Array]:
    """The sorted classes, of which there must be two, and each row's index into them."""
    names, codes = np.unique(np.asarray(labels), return_inverse=True)
    if len(names) < 2:
        found = f"only one class ('{names[0]}')" if len(names) else "no examples"
        raise InputError(f"Training needs two classes or more, and found {found}. Add examples.")
    return names, codes


def _rank(trial: Trial, truth: Array, untuned: dict[str, float]) -> tuple[int, float]:
    """The fewest errors win. Easy data leave ties, and then the least extreme point is safest."""
    parameters, scores = trial
    ratios = [(parameters[name] + 1e-3) / (value + 1e-3) for name, value in untuned.items()]
    return int(np.sum(scores.argmax(axis=1) != truth)), float(np.abs(np.log(ratios)).sum())


def _calibrate(scores: Array, truth: Array) -> float:
    """The factor on held-out scores whose softmax fits the truth best.

    One factor for all classes keeps their order, so class and confidence always agree.
    """
    rows, classes = scores.shape
    # As Platt did, allow for one error more than was seen: few examples give no certainty.
    targets = (np.eye(classes)[truth] * rows + 2 / classes) / (rows + 2)

    def loss(exponent: float) -> Any:
        return -np.vdot(targets, log_softmax(np.exp(exponent) * scores, axis=1)) / rows

    best = minimize_scalar(loss, bounds=(-5, 7), options={"xatol": 0.01})
    return float(np.exp(best.x))


def _gaps(table: Array) -> Array:
    return 1 - np.isfinite(table).mean(axis=1)


def _nearest(rows: Array, examples: Array) -> Array:
    blocks = np.array_split(rows, len(rows) // BLOCK + 1)
    return np.sqrt(np.concatenate([squared_distances(b, examples).min(axis=1) for b in blocks]))


def _reach(examples: Array, folds: list[Array]) -> float:
    """How far from its nearest example a row may lie, judged by the held-out examples."""
    if not folds:
        return float(np.sqrt(squared_distances(examples, examples).max()))
    distances = [_nearest(examples[fold], np.delete(examples, fold, 0)) for fold in folds]
    # With few features distances vary more, which the added standard deviation allows for.
    return 1.2 * float(np.quantile(np.concatenate(distances), 0.95)) + 1


def _check_stored(arrays: Mapping[str, Array], classes: int) -> None:
    try:
        features, anchors = len(arrays["mean"]), len(arrays["anchors"])
        outputs = classes * (classes - 1) // 2 if arrays["pairwise"] else classes
        shapes = dict.fromkeys(("reach", "gaps", "sharpness", "pairwise"), ()) | {
            "mean": (features,),
            "scale": (features,),
            "stretch": (features,),
            "examples": (max(len(arrays["examples"]), 1), features),
            "anchors": (anchors, features),
            "dual": (anchors, outputs),
            "linear": (features, outputs),
            "bias": (outputs,),
        }
        sound = all(
            arrays[name].shape == shape and np.isfinite(arrays[name]).all()
            for name, shape in shapes.items()
        )
    except (KeyError, TypeError, ValueError):
        sound = False
    if not sound or classes < 2 or (arrays["scale"] <= 0).any():
        raise InputError("The model is damaged: its arrays do not fit together. Train it again.")
