import numpy as np
import pytest
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from napari_tas.core.errors import InputError
from napari_tas.learning.classifier import TunedClassifier
from napari_tas.learning.folds import deal, tuning_folds
from napari_tas.learning.validation import Validation, cross_validate, repeated_splits
from support.clouds import clouds


def lookalike_groups():
    """Forty groups of near copies, whose classes are arbitrary."""
    rng = np.random.default_rng(0)
    groups = np.arange(40).repeat(3)
    return rng.normal(size=(40, 30))[groups] + rng.normal(0, 0.01, (120, 30)), groups % 2, groups


def test_leaving_one_group_out_equals_scikit_learn():
    table, truth = clouds(21, gap=1.5)
    groups = [f"plate {row % 7}" for row in range(63)]
    estimator = make_pipeline(StandardScaler(), SVC())
    expected = cross_val_predict(estimator, table, truth, groups=groups, cv=LeaveOneGroupOut())
    result = cross_validate(estimator, table, truth, groups, folds=7)
    assert result.predictions == expected.tolist()
    assert result.accuracy == np.mean(expected == truth)
    assert result.confusion == confusion_matrix(truth, expected).tolist()
    assert result.class_accuracy["b"] == np.mean(expected[truth == "b"] == "b")
    assert Validation.model_validate_json(result.model_dump_json()).confusion == result.confusion


@pytest.mark.parametrize("pipeline", [False, True])
def test_groups_reach_the_inner_folds(pipeline):
    table, truth, groups = lookalike_groups()
    estimator = (
        make_pipeline(StandardScaler(), TunedClassifier()) if pipeline else TunedClassifier()
    )
    result = cross_validate(estimator, table, truth, groups)
    assert result.accuracy < 0.7
    assert np.mean(result.confidences) < 0.7


@pytest.mark.parametrize("estimator", [TunedClassifier(), KNeighborsClassifier(1)])
def test_repeated_splits_keep_groups_whole(estimator):
    table, truth, groups = lookalike_groups()
    assert repeated_splits(estimator, table, truth, splits=10).accuracy > 0.85
    assert repeated_splits(estimator, table, truth, groups, splits=20).accuracy < 0.7


def test_repeated_splits_test_a_fifth_of_each_class():
    table, truth = clouds(20)
    result = repeated_splits(TunedClassifier(), table[10:], truth[10:], splits=70)
    assert result.confusion == np.diag([2 * 70, 4 * 70, 4 * 70]).tolist()
    assert (result.splits, result.accuracy, result.accuracy_sd) == (70, 1, 0)


@pytest.mark.parametrize("seed", range(20))
def test_folds_are_even_and_keep_groups_whole(seed):
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.arange(4).repeat(rng.integers(1, 30, 4)))
    tally = np.zeros((4, 5))
    np.add.at(tally, (classes, deal(classes, np.arange(len(classes)), 5, rng)), 1)
    assert np.ptp(tally, axis=1).max() <= 1
    groups = rng.integers(0, 12, len(classes))
    fold = deal(classes, groups, 5, rng)
    assert len(set(zip(groups, fold, strict=True))) == len(set(groups))
    for held_out in tuning_folds(classes, groups, rng):
        assert set(np.delete(classes, held_out)) == {0, 1, 2, 3}


def test_a_class_is_never_held_out_whole():
    """Each class lies in two of four mixed groups, which a blind deal would often put together."""
    classes = np.r_[np.arange(4), np.arange(4)]
    groups = np.r_[np.arange(4), np.arange(1, 5) % 4]
    for seed in range(10):
        result = cross_validate(
            KNeighborsClassifier(1), classes[:, None], classes, groups, folds=2, seed=seed
        )
        assert result.accuracy == 1


def test_three_groups_give_three_folds_unless_more_are_asked_for():
    table, truth = clouds(6)
    assert cross_validate(KNeighborsClassifier(1), table, truth, np.arange(18) % 3).folds == 3
    with pytest.raises(InputError, match="Use 3 folds or fewer"):
        cross_validate(KNeighborsClassifier(1), table, truth, np.arange(18) % 3, folds=5)


@pytest.mark.parametrize(
    ("truth", "groups", "folds", "message"),
    [
        ("aaaaaaaaaa", None, None, "only one class"),
        ("aaaaaaabbb", None, None, r"'b' has too few examples \(3\) for 5 folds.*use 3 folds"),
        ("aaaaabbbbb", None, 1, "2 folds or more"),
        ("aaaaabbbbb", list("pqrstuuuuu"), None, "class 'b' lie in one group"),
        ("aaaaabbbbb", [*"pqrstuvwx", None], None, "1 of 10 rows name no group"),
    ],
)
def test_what_cannot_be_validated_gets_a_clear_message(truth, groups, folds, message):
    with pytest.raises(InputError, match=message):
        cross_validate(TunedClassifier(), np.eye(10), list(truth), groups, folds)
