import numpy as np
import pandas as pd
import pytest

from napari_tas.core.errors import InputError
from napari_tas.learning.selection import j1, rank_subsets


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    classes = rng.choice(3, 200, p=[0.6, 0.3, 0.1])
    values = rng.normal(size=(200, 8)) @ np.diag(10.0 ** np.arange(-3, 5))
    values[:, [1, 4, 6]] += np.eye(3)[classes] * [0.03, 30, 3000]
    return pd.DataFrame(values, columns=list("abcdefgh")), classes


def reference(values, classes):
    within = between = 0
    for name in set(classes):
        own = values[classes == name]
        prior, step = len(own) / len(values), own.mean(axis=0) - values.mean(axis=0)
        within = within + prior * np.atleast_2d(np.cov(own.T, bias=True))
        between = between + prior * np.outer(step, step)
    return np.trace(np.linalg.inv(within) @ between)


def test_j1_by_arithmetic():
    # Variances 1 and 0, priors 2/3 and 1/3: Sw = 2/3. Means 1 and 7 round 3: Sb = 8.
    assert j1([[0], [2], [7]], ["a", "a", "b"]) == pytest.approx(12)


@pytest.mark.parametrize(("size", "count"), [(1, 8), (3, 56), (8, 1)])
def test_every_subset_is_ranked_by_the_plain_formula(sample, size, count):
    features, classes = sample
    ranking = rank_subsets(features, classes, size)
    expected = [reference(features[list(s)].to_numpy(), classes) for s in ranking["features"]]
    assert ranking["features"].nunique() == count
    assert ranking["j1"].tolist() == pytest.approx(sorted(expected, reverse=True))
    assert ranking["j1"].tolist() == pytest.approx(expected)
    assert ranking["rank"].tolist() == list(range(1, count + 1))


def test_the_informative_features_come_first(sample):
    assert rank_subsets(*sample)["features"][0] == ("b", "e", "g")


def test_constant_and_repeated_features_and_incomplete_rows_add_nothing(sample):
    features, classes = sample
    more = features.assign(same=0.1, again=features["b"])
    more.loc[len(more)] = np.nan
    assert j1(more, [*classes, 0]) == pytest.approx(j1(features, classes), rel=1e-3)


def test_refusals_name_the_cause(sample):
    features, classes = sample
    with pytest.raises(InputError, match="from 1 to 8"):
        rank_subsets(features, classes, 9)
    with pytest.raises(InputError, match="at least two"):
        j1(features, classes * 0)
    with pytest.raises(InputError, match="smaller size"):
        rank_subsets(pd.DataFrame(np.eye(60)), np.arange(60) % 2, 30)
