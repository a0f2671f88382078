import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import napari_tas as nt
from napari_tas.core.jobs import finish
from napari_tas.features.plane import Plane
from napari_tas.features.survey import BLANK, NOISE, survey
from support.texture import blobs, reference_tas, textured, values_of

IMAGE = textured((90, 120))
COPIES = {
    "12-bit with an offset": (IMAGE.astype(np.uint16) * 16 + 32768, (32768, 32768 + 4080)),
    "big-endian": (IMAGE.astype(">u2"), (0, 255)),
    "0-1 float": (IMAGE / np.float32(255), (0, 1)),
    "negative float16": (IMAGE.astype(np.float16) - 300, (-300, -45)),
    "negative int64": (IMAGE.astype(np.int64) - 128, (-128, 127)),
}


def surveyed(image):
    return finish(survey(Plane(image)))


@pytest.mark.parametrize("name", COPIES)
def test_types_agree(name):
    copy, limits = COPIES[name]
    assert_array_equal(nt.tas(copy, intensity_range=limits), nt.tas(IMAGE))
    assert_array_equal(nt.tas(copy), nt.tas(IMAGE.astype(np.uint16)))


def test_a_mask_is_black_and_white():
    assert_allclose(nt.tas(IMAGE > 128), reference_tas((IMAGE > 128) * 255))


@pytest.mark.parametrize("shape", [(30, 40), (300, 401)])
def test_the_range_leaves_out_a_thousandth_at_each_end(shape):
    image = textured(shape) + np.random.default_rng(0).random(shape)
    image[3, 3], image[-1, -1] = -1e30, 1e30
    ordered = np.sort(image, axis=None)
    assert surveyed(image)[:2] == (ordered[image.size // 1000], ordered[-1 - image.size // 1000])


def test_nan_and_infinite_pixels_are_left_out():
    image, labels = IMAGE.astype(np.float32), blobs(IMAGE.shape)
    image.flat[::37], image[40, 40:50] = np.nan, np.inf
    valid, options = np.isfinite(image), {"intensity_range": (0, 255), "cutoff": 0}
    assert_allclose(nt.tas(image, **options), reference_tas(IMAGE, valid, cutoff=0))
    sets = ["tas", "haralick", "intensity"]
    expected = values_of(IMAGE, labels * valid, features=sets, cutoff=0)
    assert_allclose(values_of(image, labels, features=sets, **options), expected)


def camera_noise(kind, shape, rng):
    noise = rng.normal(size=shape)
    if kind == "hot pixels":
        noise.flat[rng.choice(noise.size, 3)] = 5000
    if kind == "row noise":
        noise += rng.normal(0, 0.4, (shape[0], 1))
    if kind == "uneven light":
        noise += np.linspace(0, shape[1] / 100, shape[1])
    if kind == "dark counts":
        return rng.poisson(0.004, shape).astype(np.uint16)
    return (noise * 3 + 100).astype(np.uint16)


@pytest.mark.parametrize(
    "kind", ["plain", "hot pixels", "row noise", "uneven light", "dark counts"]
)
@pytest.mark.parametrize("side", [64, 300])
def test_noise_is_not_stretched_into_texture(kind, side):
    rng = np.random.default_rng(side)
    for _ in range(10):
        table = nt.measure(camera_noise(kind, (side, side), rng), features=["tas", "haralick"])
        assert table.reason[0] == NOISE
        assert table.drop(columns="reason").isna().all(axis=None)


@pytest.mark.parametrize("value", [0, 700, np.nan])
def test_blank_images(value):
    table = nt.measure(np.full((90, 120), value, np.float32), blobs((90, 120)), features=["tas"])
    assert set(table.reason) == {BLANK}


def test_a_few_dots_on_noise_set_the_range():
    image = np.random.default_rng(0).normal(100, 3, (500, 500))
    for corner in range(50, 450, 80):
        image[corner : corner + 4, corner : corner + 4] += 200
    found = surveyed(image)
    assert not found.reason
    assert found.high > 290


@pytest.mark.parametrize("side", [9, 32, 200])
def test_one_small_block_is_not_noise(side):
    image = np.zeros((side, side), np.uint16)
    image[-5:-2, -5:-2] = 1000
    assert_allclose(nt.tas(image), reference_tas(image // 10))


def test_a_falling_range_is_refused():
    with pytest.raises(nt.InputError, match="lower value first"):
        nt.tas(IMAGE, intensity_range=(5, 5))
