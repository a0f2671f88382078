import dask.array as da
import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from skimage import draw

import napari_tas as nt
from napari_tas.fish.detection import channel
from napari_tas.simulate.fish import add_dot
from support.dots import FWHM, assert_finds, discs, expose, grid, light

SHAPE = (200, 240)
PLACES = grid(SHAPE, 40)


@pytest.mark.parametrize("width", [1.5, 2.5, 4, 6, 10, 15])
@pytest.mark.parametrize("height", [150, 5000])
def test_position_and_size_are_found_without_a_setting(width, height):
    places = grid((300, 300), 60)
    dots = nt.detect_dots(expose(light((300, 300), places, width / FWHM, height)))
    assert_finds(dots, places)
    assert dots["size"].median() == pytest.approx(width, rel=0.06)
    assert dots["height"].median() == pytest.approx(height, rel=0.1)


def test_dots_of_unlike_size_share_a_field():
    image, sigmas = light(SHAPE), np.resize([1.0, 1.5, 2.2, 3.0], len(PLACES))
    for place, sigma in zip(PLACES, sigmas, strict=True):
        add_dot(image, place, sigma, 800)
    dots = nt.detect_dots(expose(image))
    assert_finds(dots, PLACES)
    assert np.sort(dots["size"]) == pytest.approx(np.sort(sigmas) * FWHM, rel=0.08)
    assert dots["sharpness"].corr(dots["size"]) < -0.8


def test_snr_follows_brightness():
    heights = np.geomspace(100, 600, len(PLACES))
    dots = nt.detect_dots(expose(light(SHAPE, PLACES, height=heights)))
    assert_finds(dots, PLACES)
    assert dots["snr"].corr(dots["height"]) > 0.9


def test_faint_dots_are_found():
    assert_finds(nt.detect_dots(expose(light(SHAPE, PLACES, 1.6, 55))), PLACES, 1)


@pytest.mark.parametrize("mean", [0, 0.1, 2, 30, 3000])
def test_noise_has_no_dots(mean):
    dots = nt.detect_dots(expose(np.full((700, 700), mean)))
    assert dots.empty
    assert list(dots) == ["y", "x", "size", "size_px", "height", "snr", "sharpness", "saturated"]


def test_skewed_noise_has_no_dots_and_hides_none():
    rng = np.random.default_rng(0)
    clipped = rng.normal(0, 5, (700, 700)).clip(0).round()
    multiplied = rng.gamma(rng.poisson(3, (700, 700)) + 1e-9, 30)
    assert nt.detect_dots(clipped).empty
    assert nt.detect_dots(multiplied).empty
    assert_finds(nt.detect_dots(clipped + light((700, 700), PLACES, 1.4, 50, 0).round()), PLACES)


def over_subtracted(photons, rng):
    return (photons + rng.normal(-10, 10, photons.shape)).clip(0).round()


def multiplied(photons, rng):
    return rng.gamma(rng.poisson(0.2 + photons / 5), 30) + rng.normal(100, 3, photons.shape)


def with_many_hot_pixels(photons, rng):
    hot = (rng.random(photons.shape) < 0.005) * rng.exponential(300, photons.shape)
    return rng.poisson(100 + 2 * photons + hot)


@pytest.mark.parametrize("camera", [over_subtracted, multiplied, with_many_hot_pixels])
def test_spikes_that_meet_by_chance_are_no_dots_and_hide_none(camera):
    rng = np.random.default_rng(0)
    assert nt.detect_dots(camera(np.zeros((500, 500)), rng)).empty
    assert nt.detect_dots(camera(np.zeros((8, 150, 150)), rng)).empty
    assert_finds(nt.detect_dots(camera(light((500, 500), PLACES, 1.4, 90, 0), rng)), PLACES, 1.5)


def test_hazy_nuclei_in_an_empty_channel_are_no_dots():
    labels = discs(8, 8, 24)[0]
    haze = 100 + 100 * ndimage.gaussian_filter((labels > 0) * 1.0, 4)
    assert nt.detect_dots(expose(haze), labels).empty


@pytest.mark.parametrize("shape", [(1, 1), (2, 50), (7, 3), (1, 30, 30), (3, 5, 5)])
def test_tiny_images_have_no_dots(shape):
    assert nt.detect_dots(expose(np.full(shape, 50))).empty
    assert nt.detect_dots(np.full(shape, np.nan)).empty


def test_bright_nuclei_and_fibres_are_no_dots():
    assert nt.detect_dots(expose(100 + 200 * (discs(3, 3, 50)[0] > 0))).empty
    fibre = light(SHAPE, np.linspace((0, 30), (199, 170), 500), height=80)
    assert len(nt.detect_dots(expose(fibre))) <= 2  # its two ends


@pytest.mark.parametrize("sigma", [0.8, 1.4, 5])
def test_a_bright_speck_changes_no_other_dot(sigma):
    image = light(SHAPE, PLACES[:3], height=150)
    add_dot(image, (48 + 4 * sigma, 80), sigma, 40000)
    dots = nt.detect_dots(expose(image))
    assert_finds(dots[dots["y"] < 45], PLACES[:3])
    assert len(dots) <= 4


def test_dim_dots_near_the_noise_are_no_specks_beside_six_times_brighter_ones():
    places = grid((400, 400), 40)
    dots = nt.detect_dots(expose(light((400, 400), places, height=np.resize([80, 480], 81))))
    assert len(dots) >= 77


def test_a_dozen_bright_specks_hide_no_dots():
    places, debris = grid((400, 400), 50), grid((400, 400), 100) + 25
    image = light((400, 400), places, height=140) + light((400, 400), debris, 2, 9000, 0)
    assert_finds(nt.detect_dots(expose(image)), np.vstack([places, debris]))


@pytest.mark.parametrize("step", [50, 100])
def test_unspecific_specks_are_left_out(step):
    rng = np.random.default_rng(0)
    image = light((400, 400), grid((400, 400), step), height=3000)
    for place in grid((400, 400), 25) + 12:
        add_dot(image, place, 1.4, min(25 * (1 + rng.pareto(1.5)), 400))
    assert_finds(nt.detect_dots(expose(image)), grid((400, 400), step))


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image / 4095,
        lambda image: (image / 4095).astype(np.float32) - 0.5,
        lambda image: image + np.uint16(32768),
        lambda image: image.astype(np.int64) + 2**40,
        lambda image: np.asfortranarray(image.astype(">u2")),
        lambda image: image * 1e-9,
    ],
)
def test_gain_offset_and_type_change_nothing(convert):
    image = expose(light(SHAPE, PLACES, height=np.geomspace(40, 400, len(PLACES))))
    columns = ["y", "x", "size", "snr", "sharpness"]
    found = [nt.detect_dots(copy)[columns] for copy in (image, convert(image))]
    pd.testing.assert_frame_equal(*found, atol=0.01)


def test_missing_pixels_are_left_out():
    image = expose(light(SHAPE, PLACES)).astype(float)
    image[np.random.default_rng(0).random(SHAPE) < 0.01] = np.nan
    image[*PLACES[0].round().astype(int)], image[:20, :30] = np.inf, np.nan
    original = image.copy()
    assert_finds(nt.detect_dots(image), PLACES)
    np.testing.assert_array_equal(image, original)


def test_hot_pixels_are_no_dots():
    image = expose(light(SHAPE, PLACES, 2.5, 100))
    image[20::40, 20::40] = 4095
    assert_finds(nt.detect_dots(image), PLACES, 0.7)


@pytest.mark.parametrize("given", [False, True])
def test_a_blanked_background_makes_no_dots_and_hides_none(given):
    labels, centres, _ = discs()
    places = np.vstack([centres, centres + np.array([0, 30.6])])
    image = expose(light(labels.shape, places, background=500)) * (labels > 0)
    assert_finds(nt.detect_dots(image, labels if given else None), places)


@pytest.mark.parametrize("sigma", [1, 2, 4])
@pytest.mark.parametrize("kind", [float, np.uint8])
def test_dots_without_noise(sigma, kind):
    places = np.vstack([PLACES[:2], [[120, 120], [160.5, 80.5]]])
    assert_finds(nt.detect_dots(light(SHAPE, places, sigma, 200, 0).astype(kind)), places, 0.1)


@pytest.mark.parametrize("radius", [2, 4, 7])
def test_drawn_discs_are_dots(radius):
    image = np.zeros(SHAPE, np.uint8)
    for place in PLACES.round():
        image[draw.disk(place, radius)] = 200
    assert_finds(nt.detect_dots(image), PLACES.round())


def test_saturated_dots_count_once():
    heights = np.resize([150, 150, 1000, 20000], len(PLACES))
    image = expose(light(SHAPE, PLACES, 2, heights, 20)).clip(0, 255).astype(np.uint8)
    assert_finds(nt.detect_dots(image), PLACES)


def test_jpeg_artefacts_are_no_dots():
    image = expose(light(SHAPE, PLACES, height=190, background=8)).clip(0, 255).astype(np.uint8)
    packed = iio.imwrite("<bytes>", image, extension=".jpg", quality=60)
    assert_finds(nt.detect_dots(iio.imread(packed)), PLACES)


@pytest.mark.parametrize(("noise", "quality"), [(1, 75), (2, 50), (5, 30)])
def test_the_ripples_that_jpeg_leaves_of_noise_are_no_dots_and_hide_none(noise, quality):
    def found(height):
        image = np.random.default_rng(0).normal(light((500, 500), PLACES, 2, height, 20), noise)
        image = image.round().clip(0).astype(np.uint8)
        packed = iio.imwrite("<bytes>", image, extension=".jpg", quality=quality)
        return nt.detect_dots(iio.imread(packed))

    assert found(height=0).empty
    assert_finds(found(height=60), PLACES, 1.5)


@pytest.mark.parametrize("step", [6, 9])
def test_dense_fields(step):
    places = grid((300, 300), step)
    assert_finds(nt.detect_dots(expose(light((300, 300), places, 1.2))), places)


def test_each_half_of_a_doublet_is_reported_with_its_own_size():
    places = np.vstack([PLACES, PLACES + np.array([3, 3.5])])
    dots = nt.detect_dots(expose(light(SHAPE, places)))
    assert_finds(dots, places)
    assert dots["size"].median() == pytest.approx(1.4 * FWHM, rel=0.05)


def test_dots_at_the_image_edge():
    places = [(0.3, 50), (100, 238.6), (198, 1.2), (100, 100)]
    assert_finds(nt.detect_dots(expose(light(SHAPE, places))), places)


def test_nuclei_select_and_label_dots():
    labels, centres, _ = discs()
    labels = np.where(labels == 2, 4_000_000_000, labels.astype(np.uint32))
    dots = nt.detect_dots(expose(light(labels.shape, [*centres[:2], (80, 80)])), labels)
    assert sorted(dots["label"]) == [1, 4_000_000_000]


@pytest.mark.parametrize("pixel_size", [None, (0.3, 0.1, 0.1)])
@pytest.mark.parametrize(("depth", "gap"), [(0.9, 4), (1.5, 6), (3, 11)])
def test_dots_above_one_another_are_two(pixel_size, depth, gap):
    places = [(9.2, 20, 20.4), (9.2 + gap, 20, 20.4), (14.6, 44.3, 40)]
    stack = expose(light((32, 64, 64), places, (depth, 1.4, 1.4), 300))
    assert_finds(nt.detect_dots(stack, pixel_size=pixel_size), places)
    flat = nt.detect_dots(stack, pixel_size=pixel_size, project_z=True)
    assert_finds(flat, [place[1:] for place in places[1:]])


def test_sizes_are_in_micrometres_when_known():
    dots = nt.detect_dots(expose(light(SHAPE, PLACES)), pixel_size=0.1, dot_diameter=0.33)
    assert_finds(dots, PLACES)
    assert dots["size"].median() == pytest.approx(0.14 * FWHM, rel=0.03)
    assert dots["x_um"].to_numpy() == pytest.approx(dots["x"].to_numpy() / 10)


def test_sensitivity_moves_the_threshold():
    image = expose(light(SHAPE, PLACES, height=np.geomspace(15, 150, len(PLACES))))
    strict, usual, lenient = (len(nt.detect_dots(image, dot_sensitivity=s)) for s in (0.5, 1, 1.4))
    assert strict < usual < lenient


@pytest.mark.parametrize(("sigma", "method"), [(1.2, "local"), (4, "local"), (2, "paper")])
def test_tiles_lose_and_double_nothing(monkeypatch, sigma, method):
    places = grid((600, 700), 32) - 0.5  # on and beside every seam
    image = expose(light((600, 700), places, sigma, 30000))
    whole = nt.detect_dots(image, dot_method=method)
    monkeypatch.setattr(channel, "TILE", 256)
    tiled = nt.detect_dots(da.from_array(image, 300), dot_method=method)
    assert_finds(tiled, places, 1)
    assert_finds(tiled, whole[["y", "x"]].to_numpy(), 0.01)


def test_the_papers_method_takes_regions_above_nine_tenths_of_the_maximum():
    image = np.zeros((40, 40), np.uint8)
    image[5:8, 5:7], image[20, 20], image[21, 21], image[30:33, 30:33] = 200, 180, 180, 179
    assert_finds(nt.detect_dots(image, dot_method="paper"), [(6, 5.5), (20.5, 20.5)], 1e-9)
    assert nt.detect_dots(np.ones((9, 9)), dot_method="paper").empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"image": np.zeros((32, 32, 3))}, "must be one channel"),
        ({"image": np.zeros((2, 2, 32, 32))}, "must be one channel"),
        ({"image": np.zeros(32)}, "rows and columns"),
        ({"image": "cells.tif"}, "read_image"),
        ({"nuclei": np.zeros((16, 16), int)}, "same grid"),
        ({"nuclei": np.full((32, 32), 0.5)}, "whole numbers"),
        ({"pixel_size": (1, 2, 3)}, "pixel_size"),
        ({"pixel_size": 0}, "pixel_size"),
        ({"threshold": 3}, "no such name"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(nt.InputError, match=message):
        nt.detect_dots(**{"image": np.zeros((32, 32))} | arguments)
