import numpy as np
import pytest
from scipy import ndimage

import napari_tas as nt
from napari_tas.core.errors import InputError
from napari_tas.simulate.fish import fish_field
from support.nuclei import discs, errors, exposed, field, glow, grid_of_nuclei

METHODS = pytest.mark.parametrize("method", ["network", "threshold"])


@METHODS
@pytest.mark.parametrize("diameter", [8, 13, 22, 40, 70, 130, 300])
def test_size_is_found(diameter, method):
    image, truth = field(diameter, *((2, 2) if diameter > 100 else (4, 5)))
    found = nt.segment_nuclei(image, nucleus_method=method)
    assert errors(found, truth, 0.5 if diameter < 10 else 0.7) == (0, 0)
    assert found.dtype == np.int32
    assert found.max() == truth.max()


@pytest.mark.parametrize("diameter", [10, 20, 50, 120, 300])
@pytest.mark.parametrize("room", [1.3, 2.5])
def test_one_nucleus_in_a_crop(diameter, room):
    truth = grid_of_nuclei(diameter, 1, 1, pitch=room)
    assert errors(nt.segment_nuclei(exposed(glow(truth, diameter))), truth) == (0, 0)


@pytest.mark.parametrize("room", [1.2, 2.4])
def test_crop_that_is_zero_outside_its_nucleus(room):
    truth = grid_of_nuclei(50, 1, 1, pitch=room)
    assert errors(nt.segment_nuclei(exposed(glow(truth, 50)) * truth), truth, 0.9) == (0, 0)


@pytest.mark.parametrize("gain", [1, 40])
def test_two_nuclei_in_an_empty_field(gain):
    truth = discs((900, 900), (200, 700, 13), (640, 310, 14))
    assert errors(nt.segment_nuclei(exposed(gain * glow(truth, 27))), truth, 0.7) == (0, 0)


@pytest.mark.parametrize(("method", "count"), [("network", 5), ("threshold", 4)])
def test_touching_nuclei_are_split(method, count):
    """Shape alone parts pairs, but not a clump of three."""
    circles = (60, 150, 19), (88, 172, 19), (50, 40, 20), (50, 76, 20), (82, 58, 20)
    truth = discs((130, 220), *circles[:count])
    found = nt.segment_nuclei(exposed(glow(truth, 40)), nucleus_method=method)
    assert errors(found, truth, 0.75) == (0, 0)


@METHODS
def test_uneven_light(method):
    truth = grid_of_nuclei(36, 4, 7)
    light = (glow(truth, 36) + 600) * np.geomspace(0.4, 1.6, truth.shape[1])
    assert errors(nt.segment_nuclei(exposed(light), nucleus_method=method), truth) == (0, 0)


@pytest.mark.parametrize("offset", [0, 2000, 32768])
def test_a_black_frame_far_below_the_background_hides_no_nucleus(offset):
    image, truth = field()
    image, truth = np.pad(image + offset, 25), np.pad(truth, 25)
    assert errors(nt.segment_nuclei(image), truth) == (0, 0)


def test_hollow_nuclei_are_whole():
    truth = grid_of_nuclei(40, 3, 4)
    voids = ndimage.gaussian_filter(1.0 * (ndimage.distance_transform_edt(truth) > 7), 2)
    assert errors(nt.segment_nuclei(exposed(glow(truth, 40) * (1 - 0.85 * voids))), truth) == (0, 0)


@pytest.mark.parametrize("diameter", [40, 90, 250])
def test_chromocentres_are_not_nuclei(diameter):
    truth, rng = grid_of_nuclei(diameter, 2, 2), np.random.default_rng(0)
    seeds = np.zeros(truth.shape)
    seeds.flat[rng.choice(np.flatnonzero(truth), 60)] = 1
    sigma = diameter / 28
    spots = ndimage.gaussian_filter(seeds, sigma) * 2 * np.pi * sigma**2 * (truth > 0)
    assert errors(nt.segment_nuclei(exposed(glow(truth, diameter) + 1200 * spots)), truth) == (0, 0)


def test_debris_and_hot_pixels_hide_no_nucleus():
    truth = grid_of_nuclei(40, 4, 4, pitch=2.2)
    y, x = np.indices(truth.shape)
    light = glow(truth, 40) + 8000 / (1 + (np.hypot(y - 176, x - 176) / 12) ** 2) ** 1.5
    for corner in [(88, 88), (88, 264), (264, 88)]:
        light += 2000 * np.exp(-((np.hypot(y - corner[0], x - corner[1]) / 3) ** 2))
    image = exposed(light)
    image[5::97, 3::89] = 65535
    assert errors(nt.segment_nuclei(image), truth) == (0, 0)


def test_sample_image():
    sample = fish_field()
    assert errors(nt.segment_nuclei(sample.nuclear), sample.labels) == (0, 0)


@METHODS
@pytest.mark.parametrize("mean", [0.02, 2, 30, 3000])
@pytest.mark.parametrize("side", [40, 400])
def test_noise_has_no_nuclei(mean, side, method):
    noise = np.random.default_rng(side).poisson(mean, (side, side))
    assert not nt.segment_nuclei(noise, nucleus_method=method).any()


@pytest.mark.parametrize("diameter", [None, 10, 60])
def test_unevenly_lit_background_has_no_nuclei(diameter):
    y, x = np.ogrid[-1:1:300j, -1:1:400j]
    image = exposed(900 * np.exp(-(y**2) - x**2))
    assert not nt.segment_nuclei(image, nucleus_diameter=diameter).any()


@pytest.mark.parametrize("method", ["network", "threshold", "paper"])
@pytest.mark.parametrize("value", [0, 7, np.nan])
@pytest.mark.parametrize("shape", [(1, 1), (50, 60), (5, 50, 60)])
def test_blank_image_has_no_nuclei(shape, value, method):
    found = nt.segment_nuclei(np.full(shape, value), nucleus_method=method)
    assert found.shape == shape
    assert not found.any()


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image + np.uint16(32768),
        lambda image: (image / 4095).astype(np.float32),
        lambda image: image * 1e-12,
        lambda image: image + 1e12,
        lambda image: image.astype(np.int16) - 2000,
        lambda image: image.astype(">u2"),
        lambda image: image.astype(np.float16),
        np.asfortranarray,
    ],
)
def test_gain_offset_and_type_change_nothing(convert):
    image, _ = field()
    assert (nt.segment_nuclei(convert(image)) != nt.segment_nuclei(image)).mean() < 1e-4


def test_missing_pixels_are_bridged():
    image, truth = field()
    image = image.astype(np.float32)
    image[np.random.default_rng(0).random(image.shape) < 0.01] = np.nan
    image[20, 20], image[:, :2] = np.inf, np.nan
    assert errors(nt.segment_nuclei(image), truth, 0.8) == (0, 0)


def test_diameter_is_in_micrometres_when_they_are_known():
    image, truth = field()
    in_pixels = nt.segment_nuclei(image, nucleus_diameter=30)
    assert errors(in_pixels, truth, 0.8) == (0, 0)
    assert np.array_equal(
        nt.segment_nuclei(image, nucleus_diameter=7.5, pixel_size=0.25), in_pixels
    )
    assert errors(nt.segment_nuclei(image, nucleus_diameter=250), truth)[0] == truth.max()


def test_paper_method_takes_nine_tenths_of_the_maximum():
    image = np.zeros((20, 30), np.uint8)
    image[2:5, 2:5], image[5, 5], image[10:14, 10:14], image[2:6, 20:25] = 200, 190, 180, 179
    truth = np.select([image > 180, image == 180], [1, 2])
    assert np.array_equal(nt.segment_nuclei(image, nucleus_method="paper"), truth)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((40, 40, 3), {}, "one channel"),
        ((2, 5, 40, 40), {}, "one channel"),
        ((40, 40), {"nucleus_diameter": 1}, "outside the 4 to 2000 pixels"),
        ((40, 40), {"nucleus_diameter": 10, "pixel_size": 1e-4}, "µm a pixel"),
        ((40, 40), {"pixel_size": (1, 1, 1)}, "2 axes"),
        ((40, 40), {"pixel_size": -1}, "positive"),
        ((40, 40), {"nucleus_method": "cellpose"}, "nucleus_method"),
    ],
)
def test_bad_input_is_named(shape, options, message):
    with pytest.raises(InputError, match=message):
        nt.segment_nuclei(np.zeros(shape), **options)
