import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.utils.estimator_checks import parametrize_with_checks

from napari_tas.learning.network import HierarchicalClassifier, SimpleClassifier, cross_entropy

STRATEGIES = (SimpleClassifier, HierarchicalClassifier)


def signals(seed, colours=("red", "green", "sky blue")):
    """The first feature tells the colour; what a high second one means changes with it."""
    rng = np.random.default_rng(seed)
    colour, high = rng.integers(len(colours), size=240), rng.integers(2, size=240)
    features = np.column_stack([colour, high]) + rng.normal(0, 0.1, (240, 2))
    verdicts = np.where((colour + high) % 2, "real ", "artefact ")
    return features * [1000, 0.001], np.char.add(verdicts, np.take(colours, colour))


@parametrize_with_checks([kind((2, 3), epochs=8, initialisations=1) for kind in STRATEGIES])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("hidden", "decay"), [(1, 0), (5, 0.3)])
def test_the_gradient_equals_finite_differences(hidden, decay):
    rng = np.random.default_rng(hidden)
    inputs, targets = rng.normal(size=(3, 20)), np.eye(4)[:, rng.integers(4, size=20)]
    weights = rng.normal(size=hidden * 4 + 4 * (hidden + 1))
    numeric = approx_fprime(weights, lambda w: cross_entropy(w, inputs, targets, decay)[0])
    assert cross_entropy(weights, inputs, targets, decay)[1] == pytest.approx(numeric, abs=1e-6)


def test_the_error_of_a_network_without_weights_is_that_of_guessing():
    assert cross_entropy(np.zeros(10), np.ones((1, 4)), np.eye(4))[0] == pytest.approx(np.log(4))


@pytest.mark.parametrize("kind", STRATEGIES)
def test_learns_three_probes_and_predicts_the_same_from_its_arrays(kind):
    model = kind(hidden_units=4).fit(*signals(0))
    features, classes = signals(1)
    assert model.score(features, classes) > 0.98
    restored = kind.from_arrays(model.to_arrays(), model.classes_)
    assert np.array_equal(restored.predict_proba(features), model.predict_proba(features))


def test_validation_chooses_enough_hidden_units_for_exclusive_or():
    features, classes = signals(0, ("red", "green"))
    model = SimpleClassifier(hidden_units=(1, 4)).fit(features, np.char.startswith(classes, "real"))
    assert model.hidden_units_ == 4
    assert len({tuple(weights) for weights in model.weights_}) == 3


def test_the_hierarchy_has_a_network_for_each_colour_even_one_without_artefacts():
    features, classes = signals(0)
    kept = classes != "artefact red"
    model = HierarchicalClassifier(hidden_units=2).fit(features[kept], classes[kept])
    assert [model.classes_[network.classes_].tolist() for network in model.verdict_networks_] == [
        ["artefact green", "real green"],
        ["real red"],
        ["artefact sky blue", "real sky blue"],
    ]
    assert model.predict_proba(features).sum(axis=1) == pytest.approx(1)


def test_missing_and_infinite_values_count_as_the_training_mean():
    features, classes = signals(0)
    features[0, 1] = np.inf
    model = SimpleClassifier(hidden_units=2, epochs=10).fit(features, classes)
    rows = [[0, np.nan], [0, -np.inf], [0, features[1:, 1].mean()]]
    assert np.ptp(model.predict_proba(rows), axis=0) == pytest.approx(0)
