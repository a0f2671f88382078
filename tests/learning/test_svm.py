import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from napari_tas.learning import svm
from napari_tas.learning.machine import worst_margins
from support.clouds import clouds


@pytest.mark.parametrize("count", [2, 5])
def test_margins_equal_those_of_libsvm(count):
    rows, classes = clouds(20, gap=2, classes=count)
    new = clouds(30, gap=2, seed=1)[0]
    peer = SVC(C=4, gamma=0.5 / 6, decision_function_shape="ovo").fit(rows, classes)
    pairs = peer.decision_function(new) if count > 2 else -peer.decision_function(new)[:, None]
    scores = svm.fit(rows, classes, {"C": 4, "gamma": 0.5}).scores(new, count)
    np.testing.assert_allclose(scores, worst_margins(pairs, count), atol=1e-9)
    unbeaten = scores.max(axis=1) > 0
    assert unbeaten.mean() > 0.9
    assert (peer.classes_[scores.argmax(axis=1)] == peer.predict(new))[unbeaten].all()


def test_every_grid_point_scores_as_in_grid_search():
    rows, _ = clouds(30, gap=2, classes=2)
    classes, fold = np.arange(60) // 30, np.arange(60) % 3
    folds = [np.flatnonzero(fold == index) for index in range(3)]
    splits = [(np.delete(np.arange(60), held_out), held_out) for held_out in folds]
    grid = {"C": svm.COSTS, "gamma": np.divide(svm.GAMMAS, 6)}
    results = GridSearchCV(SVC(), grid, cv=splits).fit(rows, classes).cv_results_
    expected = results["mean_test_score"].reshape(len(svm.COSTS), -1).T.ravel()
    truth = classes[np.concatenate(folds)]
    found = [np.mean(scores.argmax(1) == truth) for _, scores in svm.trials(rows, classes, folds)]
    np.testing.assert_allclose(found, expected)
