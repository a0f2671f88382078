"""The sets that TAS is compared with, against mahotas, scikit-image and plain references."""

import mahotas
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import regionprops

import napari_tas as nt
from support.texture import blobs, textured, values_of

SHAPES = [(50, 70), (7, 20, 30)]


def crops(image, labels):
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box:
            yield image[box] * (labels[box] == label), labels[box] == label


def mahotas_haralick(image, **options):
    return mahotas.features.haralick(
        image, return_mean_ptp=True, use_x_minus_y_variance=True, **options
    )


@pytest.mark.parametrize("shape", [*SHAPES, (1, 64), (260, 260)])
def test_pftas_equals_mahotas(shape):
    image = textured(shape)
    noise = np.random.default_rng(0).integers(0, 4096, shape, np.uint16)
    flat = [np.zeros(shape, np.uint8), np.full(shape, 7, np.uint8), (image > 99) * np.uint8(200)]
    for case in (image, image.astype(np.uint16) * 16 + 32768, noise, noise.astype("u4"), *flat):
        ours = values_of(case, features=["pftas"])[0]
        assert_allclose(ours, mahotas.features.pftas(case), atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_pftas_of_regions_equals_mahotas_on_their_crops(shape):
    image, labels = textured(shape), blobs(shape)
    expected = [mahotas.features.pftas(crop) for crop, _ in crops(image, labels)]
    assert_allclose(values_of(image, labels, features=["pftas"]), expected, atol=1e-12)


@pytest.mark.parametrize("shape", [*SHAPES, (200, 201)])
@pytest.mark.parametrize("levels", [256, 8])
def test_haralick_equals_mahotas(shape, levels):
    image = textured(shape)
    ours = values_of(image, features=["haralick"], haralick_levels=levels)[0]
    assert_allclose(ours, mahotas_haralick(image // (256 // levels)), rtol=1e-9, atol=1e-9)


def test_haralick_equals_scikit_image():
    image = textured((50, 70))
    table = nt.measure(image, features=["haralick"])
    matrices = graycomatrix(image, [1], np.arange(4) * np.pi / 4, symmetric=True, normed=True)
    for name, peer in [("contrast", "contrast"), ("inverse_difference_moment", "homogeneity")]:
        assert table[f"haralick_{name}_mean"][0] == pytest.approx(
            graycoprops(matrices, peer).mean()
        )


@pytest.mark.parametrize("shape", SHAPES)
def test_haralick_pairs_stay_within_their_region(shape):
    image, labels = textured(shape) // 8 + 1, blobs(shape)
    expected = [mahotas_haralick(crop, ignore_zeros=True) for crop, _ in crops(image, labels)]
    assert_allclose(values_of(image, labels, features=["haralick"]), expected, atol=1e-7)


def test_haralick_of_16_bits_is_that_of_the_mapped_image():
    image = textured((50, 70))
    deep = values_of(image * np.uint16(257), features=["haralick"], intensity_range=(0, 65535))
    assert_allclose(deep, values_of(image, features=["haralick"]))
    assert_allclose(
        values_of(image * np.uint16(257), features=["haralick"])[0, 2], deep[0, 2], 0.01
    )


def test_haralick_of_a_flat_image():
    ours = values_of(np.full((9, 9), 5, np.uint8), features=["haralick"])[0]
    assert_allclose(ours, [1, 0, 1, 0, 1, 10] + [0] * 20, atol=1e-12)


def mahotas_zernike(image, mask):
    centre = ndimage.center_of_mass(image)
    radius = np.linalg.norm(np.argwhere(mask) - centre, axis=1).max() + 0.5
    return mahotas.features.zernike_moments(image, radius, degree=12, cm=centre)


def test_zernike_equals_mahotas():
    image, labels = textured((50, 70)), blobs((50, 70))
    expected = [mahotas_zernike(crop, mask) for crop, mask in crops(image, labels)]
    assert_allclose(values_of(image, labels, features=["zernike"]), expected, atol=1e-8)
    whole = mahotas_zernike(image, np.ones(image.shape))
    assert_allclose(values_of(image, features=["zernike"])[0], whole, atol=1e-8)


def test_zernike_of_two_points_and_of_their_volume():
    image = np.zeros((3, 5, 9), np.uint8)
    image[0, 2, 0] = image[2, 2, 8] = 90
    rho = 4 / 4.5
    for case in (image, image.max(axis=0)):
        table = nt.measure(case, case > 0, features=["zernike"])
        assert table.zernike_2_0[0] == pytest.approx(3 / np.pi * (2 * rho**2 - 1))
        assert table.zernike_12_12[0] == pytest.approx(13 / np.pi * rho**12)


@pytest.mark.parametrize("shape", SHAPES)
def test_shape_and_intensity_equal_scikit_image(shape):
    image, labels = textured(shape) * np.uint16(200), blobs(shape)
    table = nt.measure(image, labels, features=["shape", "intensity"])
    pairs = {f"intensity_{name}": f"intensity_{name}" for name in ("mean", "std", "min", "max")}
    pairs |= {"label": "label", "shape_extent": "extent", "shape_minor_axis": "axis_minor_length"}
    for column, name in pairs.items():
        assert_allclose(table[column], [region[name] for region in regionprops(labels, image)])


def test_the_shape_of_a_field_is_that_of_its_foreground():
    image = np.full((30, 40), 10, np.uint8)
    image[5:15, 5:25] = 200
    table = nt.measure(image, features=["shape"])
    assert (table.shape_area[0], table.shape_solidity[0]) == (200, 1)
