import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.filters import threshold_isodata

import napari_tas as nt
from napari_tas.features.adjacency import neighbour_labels
from support.texture import blobs, reference_tas, textured, values_of

SHAPES = [(1, 1), (1, 200), (200, 1), (7, 63), (7, 64), (7, 65), (33, 127), (5, 128), (40, 300)]
VOLUMES = [(1, 1, 1), (1, 9, 70), (6, 5, 64), (9, 20, 129), (5, 4, 3)]


def test_block_of_nine():
    image = np.zeros((9, 9), np.uint8)
    image[3:6, 3:6] = 100
    assert_allclose(nt.tas(image), np.tile([0, 0, 0, 4, 0, 4, 0, 0, 1], 3) / 9)


@pytest.mark.parametrize("shape", SHAPES + VOLUMES)
def test_equals_the_reference_in_any_layout(shape):
    rng = np.random.default_rng(sum(shape))
    for _ in range(6):
        low, high = np.sort(rng.integers(0, 256, 2))
        image = rng.integers(low, high, shape, np.uint8, endpoint=True)
        image[rng.random(shape) < rng.random()] = high
        frozen = np.frombuffer(image.tobytes(), np.uint8).reshape(shape)
        for view in (image, image.T, image[::-1, ::-1], image[:, ::2], frozen):
            assert_allclose(nt.tas(view, axes="ZYX"[-view.ndim :]), reference_tas(view), atol=1e-12)


@pytest.mark.parametrize(("cutoff", "margin"), [(20, 30), (40, 30), (0, 0), (0, 255), (255, 5)])
def test_cutoff_and_margin(cutoff, margin):
    image, labels = textured((50, 70)), blobs((50, 70))
    options = {"cutoff": cutoff, "margin": margin}
    assert_allclose(nt.tas(image, **options), reference_tas(image, **options))
    expected = [reference_tas(image, labels == i, **options) for i in np.unique(labels)[1:]]
    assert_allclose(values_of(image, labels, features=["tas"], **options), expected)


@pytest.mark.parametrize(("method", "shift"), [("isodata", 0), ("isodata-15", 15)])
def test_isodata(method, shift):
    image = textured((50, 70))
    expected = reference_tas(image, cutoff=int(threshold_isodata(image)) + 1 - shift)
    assert_allclose(nt.tas(image, cutoff_method=method), expected)


def test_regions_of_a_volume():
    image, labels = textured((9, 30, 80)), blobs((9, 30, 80))
    expected = [reference_tas(image, labels == i) for i in np.unique(labels)[1:]]
    assert_allclose(values_of(image, labels, features=["tas"]), expected)


def test_a_dim_image_has_a_reason():
    image = np.full((20, 20), 29, np.uint8)
    assert np.isnan(nt.tas(image)).all()
    assert "cut-off" in nt.measure(image, features=["tas"]).reason[0]
    assert not neighbour_labels(image).any()


@pytest.mark.parametrize("shape", [(40, 70), (6, 20, 30)])
def test_neighbour_labels_show_the_statistics(shape):
    image = textured(shape).astype(np.float32)
    image[..., 5, 5:9] = np.nan
    layers = neighbour_labels(image)
    counts = [np.bincount(layer.ravel(), minlength=3 ** len(shape) + 1)[1:] for layer in layers]
    assert_allclose(np.concatenate([count / count.sum() for count in counts]), nt.tas(image))
    assert_array_equal(layers[..., 5, 5:9], 0)


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (np.zeros((32, 32, 3), np.uint8), "channel_axis"),
        (np.zeros((2, 2, 8, 8), np.uint8), "axes"),
        (np.zeros(8), "rows and columns"),
        (np.zeros((0, 8)), "rows and columns"),
        (np.zeros((8, 8), complex), "real numbers"),
        ("cells.tif", "read_image"),
    ],
)
def test_what_is_not_a_plane_is_refused(image, words):
    with pytest.raises(nt.InputError, match=words):
        nt.tas(image)


def test_a_generic_processor_gives_the_same_and_nothing_heavy_is_loaded():
    script = (
        "import sys, numpy as np, napari_tas as nt\n"
        "image = np.random.default_rng(0).integers(0, 256, (40, 150), np.uint8)\n"
        "print(*nt.tas(image))\n"
        "assert not {'pandas', 'sklearn', 'matplotlib', 'napari', 'dask'} & {*sys.modules}"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    image = np.random.default_rng(0).integers(0, 256, (40, 150), np.uint8)
    assert_allclose(np.array(output.split(), float), reference_tas(image))
