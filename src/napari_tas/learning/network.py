"""The Simple and the Hierarchical classifier of Clocksin and Lerner, as scikit-learn estimators."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from napari_tas.core.arrays import Array
from napari_tas.learning.scaling import Scaling
from napari_tas.learning.scg import minimise

HIDDEN_UNITS = (1, 2, 4, 8, 16)
_VALIDATION_EVERY = 4


def cross_entropy(
    weights: Array, inputs: Array, targets: Array, decay: float = 0.0
) -> tuple[float, Array]:
    """A network's mean error and its gradient.

    `inputs` is (features, rows), `targets` is one-hot (classes, rows), and `weights` is flat.
    """
    first, second = _layers(weights, len(inputs), len(targets))
    hidden, log_outputs = _forward(first, second, inputs)
    output_error = np.exp(log_outputs) - targets
    hidden_error = (second[:, :-1].T @ output_error) * (1 - hidden**2)
    gradient = np.concatenate(
        [
            np.column_stack([error @ source.T, error.sum(axis=1)]).ravel()
            for error, source in ((hidden_error, inputs), (output_error, hidden))
        ]
    )
    value = decay / 2 * (weights @ weights) - np.vdot(targets, log_outputs)
    return value / inputs.shape[1], (gradient + decay * weights) / inputs.shape[1]


def _layers(weights: Array, inputs: int, outputs: int) -> tuple[Array, Array]:
    """Both layers of a flat vector, each (units, sources + bias)."""
    hidden = (len(weights) - outputs) // (inputs + 1 + outputs)
    cut = hidden * (inputs + 1)
    return weights[:cut].reshape(hidden, inputs + 1), weights[cut:].reshape(outputs, hidden + 1)


def _forward(first: Array, second: Array, inputs: Array) -> tuple[Array, Array]:
    """The hidden units' activations, and the logarithms of the softmax outputs."""
    hidden = np.tanh(first[:, :-1] @ inputs + first[:, -1:])
    scores = second[:, :-1] @ hidden + second[:, -1:]
    scores -= scores.max(axis=0)
    return hidden, scores - np.log(np.exp(scores).sum(axis=0))


class _NetworkClassifier(ClassifierMixin, BaseEstimator):
    """What both strategies share: their parameters and the checks of their input."""

    classes_: Array

    def __init__(
        self,
        hidden_units: int | Sequence[int] = HIDDEN_UNITS,
        epochs: int = 100,
        initialisations: int = 3,
        weight_decay: float = 0.1,
        random_state: int | None = 0,
    ) -> None:
        self.hidden_units = hidden_units
        self.epochs = epochs
        self.initialisations = initialisations
        self.weight_decay = weight_decay
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        """The checked features, and each row's index into `classes_`."""
        features, classes = validate_data(self, X, y, dtype=float, ensure_all_finite=False)
        check_classification_targets(classes)
        self.classes_, index = np.unique(classes, return_inverse=True)
        return features, index

    def _features(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, dtype=float, ensure_all_finite=False, reset=False)


class SimpleClassifier(_NetworkClassifier):
    """One two-layer network for all classes, trained by scaled conjugate gradient.

    Inputs are standardised, and a missing or infinite value counts as the training mean. Of
    several `hidden_units`, the number with the least error on a validation quarter of the
    training rows becomes `hidden_units_`. The outputs of `initialisations` networks are averaged.

    >>> SimpleClassifier().fit([[0], [1], [8], [9]], ["a", "a", "b", "b"]).predict([[7]])
    array(['b'], dtype='<U1')
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        features, index = self._training_data(X, y)
        self.scaling_ = Scaling.of(features)
        inputs, targets = self._inputs(features), np.eye(len(self.classes_))[:, index]
        random = check_random_state(self.random_state)
        hidden = self._choose_hidden_units(inputs, targets, random)
        self.weights_ = np.array(
            [self._train(inputs, targets, hidden, random) for _ in range(self.initialisations)]
        )
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        inputs = self._inputs(self._features(X))
        networks = (_layers(weights, len(inputs), len(self.classes_)) for weights in self.weights_)
        return np.mean([np.exp(_forward(*layers, inputs)[1]) for layers in networks], axis=0).T

    @property
    def hidden_units_(self) -> int:
        return len(_layers(self.weights_[0], self.n_features_in_, len(self.classes_))[0])

    def to_arrays(self) -> dict[str, Array]:
        """All that prediction needs besides `classes_`."""
        return self.scaling_._asdict() | {"weights": self.weights_}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], classes: ArrayLike) -> Self:
        network = cls()
        network.classes_, network.n_features_in_ = np.asarray(classes), len(arrays["mean"])
        network.scaling_ = Scaling(arrays["mean"], arrays["scale"])
        network.weights_ = arrays["weights"]
        return network

    def _inputs(self, features: Array) -> Array:
        return np.ascontiguousarray(self.scaling_.apply(features).T)

    def _choose_hidden_units(self, inputs: Array, targets: Array, random: Any) -> int:
        sizes = sorted(np.atleast_1d(self.hidden_units).tolist())
        # Dealing rows out in class order gives each class its share of the validation part.
        order = np.lexsort((random.permutation(targets.shape[1]), targets.argmax(axis=0)))
        held = np.zeros(len(order), dtype=bool)
        held[order[_VALIDATION_EVERY - 1 :: _VALIDATION_EVERY]] = True
        if len(sizes) == 1 or not held.any():
            return sizes[0]
        trained = [self._train(inputs[:, ~held], targets[:, ~held], n, random) for n in sizes]
        errors = [cross_entropy(w, inputs[:, held], targets[:, held])[0] for w in trained]
        return sizes[np.argmin(errors)]

    def _train(self, inputs: Array, targets: Array, hidden: int, random: Any) -> Array:
        shapes = (hidden, len(inputs) + 1), (len(targets), hidden + 1)
        start = np.concatenate([random.normal(0, n**-0.5, units * n) for units, n in shapes])
        error = partial(cross_entropy, inputs=inputs, targets=targets, decay=self.weight_decay)
        return minimise(error, start, self.epochs)


class HierarchicalClassifier(_NetworkClassifier):
    """A network that tells the colours apart, then one network for each colour's classes.

    A class is named by its verdict, a space and its colour: ``"real red"``, ``"artefact red"``.
    There may be any number of colours. The parameters are those of `SimpleClassifier`, and each
    network chooses its own number of hidden units.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        features, index = self._training_data(X, y)
        colour = self._colours()[index]
        self.colour_network_ = self._network(features, colour)
        self.verdict_networks_ = [
            self._network(features[colour == c], index[colour == c]) for c in np.unique(colour)
        ]
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """The probability of each class's colour, times that of the class given its colour."""
        features = self._features(X)
        probabilities = self.colour_network_.predict_proba(features)[:, self._colours()]
        for network in self.verdict_networks_:
            probabilities[:, network.classes_] *= network.predict_proba(features)
        return probabilities

    def to_arrays(self) -> dict[str, Array]:
        """All that prediction needs besides `classes_`."""
        networks = enumerate([self.colour_network_, *self.verdict_networks_])
        return {f"{name}_{i}": a for i, net in networks for name, a in net.to_arrays().items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], classes: ArrayLike) -> Self:
        strategy = cls()
        strategy.classes_, strategy.n_features_in_ = np.asarray(classes), len(arrays["mean_0"])
        colours = strategy._colours()
        outputs = [np.unique(colours), *(np.flatnonzero(colours == c) for c in np.unique(colours))]
        strategy.colour_network_, *strategy.verdict_networks_ = (
            SimpleClassifier.from_arrays(
                {name: arrays[f"{name}_{i}"] for name in ("mean", "scale", "weights")}, output
            )
            for i, output in enumerate(outputs)
        )
        return strategy

    def _colours(self) -> Array:
        """The index of each class's colour."""
        names = [str(name).partition(" ")[2] for name in self.classes_]
        return np.unique(names, return_inverse=True)[1]

    def _network(self, features: Array, classes: Array) -> SimpleClassifier:
        network = SimpleClassifier(**self.get_params())
        if np.ptp(classes) == 0:  # With one class there is nothing to learn.
            network.set_params(hidden_units=1, epochs=0)
        return network.fit(features, classes)
