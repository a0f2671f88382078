import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from napari_tas.learning.scg import minimise


def rosenbrock(point):
    return rosen(point), rosen_der(point)


def test_solves_a_quadratic_in_as_many_steps_as_it_has_dimensions():
    rng = np.random.default_rng(0)
    root, target = rng.normal(size=(6, 6)), rng.normal(size=6)
    matrix = root @ root.T + np.eye(6)
    found = minimise(lambda x: (x @ matrix @ x / 2 - target @ x, matrix @ x - target), target, 6)
    assert found == pytest.approx(np.linalg.solve(matrix, target), abs=1e-4)


@pytest.mark.parametrize("start", [[-1.2, 1], [0, 3], [2, 2, 2, 2]])
def test_finds_the_minimum_of_the_rosenbrock_valley(start):
    assert minimise(rosenbrock, start, 600) == pytest.approx(1, abs=1e-5)


def test_leaves_a_region_of_negative_curvature():
    found = minimise(lambda x: (np.cos(x).sum(), -np.sin(x)), [0.01, -0.2], 100)
    assert np.cos(found) == pytest.approx(-1)


def test_the_value_never_rises():
    values = [rosen(minimise(rosenbrock, [-1.2, 1], epochs)) for epochs in range(40)]
    assert (np.diff(values) <= 0).all()


def test_steps_back_from_where_the_objective_is_undefined():
    def barrier(x):
        return (x[0] - np.log(x[0]) if x[0] > 0 else np.nan), 1 - 1 / x

    assert minimise(barrier, [30.0], 100) == pytest.approx(1)


def test_stays_at_a_minimum():
    assert minimise(rosenbrock, [1, 1], 10).tolist() == [1, 1]
