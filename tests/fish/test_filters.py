import numpy as np
import pytest
from scipy import ndimage

from napari_tas.fish.detection.filters import (
    add_blurred,
    blur,
    box_mean,
    circles,
    halve,
    pit_depths,
    summits,
)

STACK = np.random.default_rng(0).random((4, 21, 35), np.float32)


@pytest.mark.parametrize(("sigma", "sigma_z"), [(0.8, 0), (1.5, 1), (9, 0.5)])
def test_blur_equals_scipys(sigma, sigma_z):
    expected = ndimage.gaussian_filter(STACK, (sigma_z, sigma, sigma), mode="nearest", truncate=3.5)
    np.testing.assert_allclose(blur(STACK, sigma, sigma_z), expected, atol=1e-6)


def test_a_blurred_image_is_added_in_place():
    target = STACK.copy()
    add_blurred(target, STACK, 2, -0.3)
    np.testing.assert_allclose(target, STACK - 0.3 * blur(STACK, 2), atol=1e-6)


def test_circles_are_sampled_bilinearly():
    angles = 0.4 + np.pi / 3 * np.arange(6)
    places = [np.full(6, 2), 1.5 + 4 * np.cos(angles), 20.2 + 4 * np.sin(angles)]
    expected = ndimage.map_coordinates(STACK, places, order=1, mode="nearest")
    found = circles(STACK, np.array([[2, 1.5, 20.2]]), 4, 6, np.array([0.4]))
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-6)


def test_box_mean_equals_scipys():
    expected = ndimage.uniform_filter(STACK, (1, 7, 7), mode="constant")
    np.testing.assert_allclose(box_mean(STACK, 3), expected, atol=1e-6)


def test_halving_takes_block_means():
    padded = np.pad(STACK, ((0, 0), (0, 1), (0, 1)), "edge")
    np.testing.assert_allclose(halve(STACK), padded.reshape(4, 11, 2, 18, 2).mean((2, 4)), 1e-6)


@pytest.mark.parametrize("hessian", [[[2, 1], [1, 4]], [[2, 3], [3, 1]], [[-2, 0], [0, -1]]])
def test_a_pits_depth_is_the_hessians_least_eigenvalue(hessian):
    places = np.mgrid[-3:4, -3:4]
    surface = np.einsum("iyx,ij,jyx->yx", places, hessian, places)[None].astype(np.float32) / 2
    assert pit_depths(surface)[0, 3, 3] == pytest.approx(max(np.linalg.eigvalsh(hessian)[0], 0))


def test_summits_are_local_maxima_above_the_limit():
    sharp, found = summits(STACK, 2, np.full((4, 6, 9), 1.2, np.float32), 4)
    step = -ndimage.laplace(STACK, mode="nearest", axes=(1, 2)) / 4
    np.testing.assert_allclose(sharp, STACK + 2 * step, atol=1e-5)
    expected = (sharp == ndimage.maximum_filter(sharp, 3, mode="nearest")) & (sharp - STACK > 1.2)
    np.testing.assert_array_equal(found, np.argwhere(expected))
