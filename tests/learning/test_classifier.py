import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from napari_tas.core.errors import InputError
from napari_tas.learning import ridge, svm
from napari_tas.learning.classifier import TunedClassifier
from support.clouds import clouds

METHODS = ["auto", "svm", "logistic"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("method", ["auto", "svm"])
def test_passes_the_estimator_checks(method, monkeypatch):
    monkeypatch.setattr(svm, "GAMMAS", (0.25,))
    monkeypatch.setattr(svm, "COSTS", (16.0,))
    monkeypatch.setattr(ridge, "GAMMAS", (0.8,))
    monkeypatch.setattr(ridge, "PENALTIES", (0.1,))
    results = check_estimator(TunedClassifier(method), on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


@pytest.mark.parametrize("method", METHODS)
def test_confidence_matches_the_share_that_is_right(method):
    model = TunedClassifier(method).fit(*clouds(80, gap=1.8))
    table, truth = clouds(1000, gap=1.8, seed=1)
    probabilities, predicted = model.predict_proba(table), model.predict(table)
    assert (model.classes_[probabilities.argmax(axis=1)] == predicted).all()
    confidence, right = probabilities.max(axis=1), predicted == truth
    assert right.mean() > 0.76  # The best possible is 0.83.
    for half in (confidence < np.median(confidence), confidence >= np.median(confidence)):
        assert confidence[half].mean() == pytest.approx(right[half].mean(), abs=0.08)


def test_is_not_confident_about_noise():
    rng = np.random.default_rng(0)
    model = TunedClassifier().fit(rng.normal(size=(40, 500)), np.arange(40) % 2)
    assert model.predict_proba(rng.normal(size=(200, 500))).max(axis=1).mean() < 0.7


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("method", METHODS)
def test_plain_arrays_predict_the_same(method, classes):
    table, truth = clouds(10, classes=classes)
    model = TunedClassifier(method).fit(table, truth)
    arrays = model.to_arrays()
    assert all(array.dtype.kind in "fb" for array in arrays.values())
    restored = TunedClassifier.from_arrays(arrays, model.classes_.tolist())
    new = 3 * clouds(10, seed=1)[0]
    np.testing.assert_array_equal(restored.predict_proba(new), model.predict_proba(new))
    np.testing.assert_array_equal(restored.is_unfamiliar(new), model.is_unfamiliar(new))


def test_damaged_arrays_are_refused():
    model = TunedClassifier().fit(*clouds(5))
    arrays = model.to_arrays()
    for name, array in arrays.items():
        lacking = {other: value for other, value in arrays.items() if other != name}
        for damaged in (lacking, arrays | {name: array[None]}, arrays | {name: array * np.nan}):
            with pytest.raises(InputError, match="damaged"):
                TunedClassifier.from_arrays(damaged, model.classes_)
    with pytest.raises(InputError, match="damaged"):
        TunedClassifier.from_arrays(arrays, ["a", "b"])


def test_logistic_equals_scikit_learn():
    table, truth = clouds(30, gap=1.5, classes=2)
    model = TunedClassifier("logistic").fit(table, truth)
    peer = make_pipeline(StandardScaler(), LogisticRegression(**model.parameters_))
    odds = np.diff(np.log(model.predict_proba(table)))[:, 0] / model.sharpness_
    np.testing.assert_allclose(odds, peer.fit(table, truth).decision_function(table), atol=1e-6)


@pytest.mark.parametrize("gap", [np.nan, np.inf, -np.inf])
def test_missing_values_count_as_the_training_mean(gap):
    table, truth = clouds(15)
    table[::4, 0], table[:, 5] = gap, gap
    model = TunedClassifier().fit(table, truth)
    filled = table.copy()
    filled[::4, 0], filled[:, 5] = table[np.isfinite(table[:, 0]), 0].mean(), 1000
    np.testing.assert_allclose(model.predict_proba(table), model.predict_proba(filled))
    assert model.score(table, truth) > 0.9


def test_a_class_can_be_known_by_its_empty_channel():
    table = np.random.default_rng(0).normal(size=(120, 200))
    truth = np.arange(120) % 2
    table[truth == 1, 100:] = np.nan
    model = TunedClassifier().fit(table[:60], truth[:60])
    assert model.score(table[60:], truth[60:]) > 0.95
    assert model.is_unfamiliar(table[60:]).mean() < 0.05


def test_marks_what_is_unlike_training():
    model = TunedClassifier().fit(*clouds(50))
    table = clouds(200, seed=1)[0]
    assert model.is_unfamiliar(table).mean() < 0.01
    assert model.is_unfamiliar(table - 8).all()
    table[:, 3:] = np.nan
    assert model.is_unfamiliar(table).all()


def test_finds_classes_that_differ_only_in_a_combination():
    table = np.random.default_rng(0).uniform(-1, 1, (600, 3))
    truth = table[:, 0] * table[:, 1] > 0
    table[:, 2] += 0.4 * truth
    assert TunedClassifier().fit(table[:200], truth[:200]).score(table[200:], truth[200:]) > 0.88


def test_a_sample_of_anchors_does_as_well_as_all_rows(monkeypatch):
    table, truth = clouds(100, gap=2.5)
    table, truth = np.tile(table, (2, 1)), np.tile(truth, 2)
    new = clouds(300, gap=2.5, seed=1)[0]
    rows, classes = table / table.std(), np.unique(truth, return_inverse=True)[1]
    exact = ridge.fit(rows, classes, ridge.UNTUNED)
    monkeypatch.setattr(ridge, "_MOST_ANCHORS", 150)
    sampled = ridge.fit(rows, classes, ridge.UNTUNED)
    assert len(sampled.anchors) == 150
    np.testing.assert_allclose(sampled.scores(new / 2, 3), exact.scores(new / 2, 3), atol=0.02)


@pytest.mark.parametrize("counts", [(1, 1), (1, 6), (2, 2)])
@pytest.mark.parametrize("method", METHODS)
def test_learns_from_the_first_few_clicks(method, counts):
    table, truth = clouds(20, gap=30, classes=2)
    table = table[:, :2]
    clicked = [*range(counts[0]), *range(20, 20 + counts[1])]
    model = TunedClassifier(method, quick=True).fit(table[clicked], truth[clicked])
    assert model.score(table, truth) == 1


def test_one_class_gets_a_clear_message():
    with pytest.raises(InputError, match=r"only one class \('golgi'\)"):
        TunedClassifier().fit(np.eye(3), ["golgi"] * 3)
