import dask.array as da
import numpy as np
import pandas as pd
import pytest

from napari_tas.core.errors import InputError
from napari_tas.fish.learning.crops import RADIUS, crop_batches
from napari_tas.fish.learning.local_features import local_feature_names, local_features
from napari_tas.simulate.fish import add_dot
from support.dot_marks import marked_field


def measure(dots, probes, nuclear):
    ((_, crops),) = crop_batches(dots, probes, nuclear)
    return pd.DataFrame(local_features(crops), columns=local_feature_names(len(probes)))


@pytest.mark.parametrize("convert", [lambda a: a + 32768, lambda a: a / 4095, lambda a: a - 500.0])
def test_gain_offset_and_type_change_nothing(convert):
    image, dots = marked_field(0)
    probes = {name: convert(pixels) for name, pixels in image.probes.items()}
    expected = measure(dots, image.probes, image.nuclear).to_numpy()
    assert measure(dots, probes, convert(image.nuclear)).to_numpy() == pytest.approx(
        expected, abs=1e-3
    )


def test_a_few_unknown_pixels_change_little():
    image, dots = marked_field(0)
    red = image.probes["red"].astype(float)
    red[::37, ::37], red[5, 5] = np.nan, np.inf
    change = measure(dots, image.probes | {"red": red}, image.nuclear) - measure(
        dots, image.probes, image.nuclear
    )
    assert change.notna().all(axis=None)
    assert change.abs().median().max() < 0.01


def test_features_mean_what_they_say():
    red, green, blue = np.random.default_rng(0).normal(100, 1, (3, 60, 240))
    for x, sigma, height in ((30, 1, 300), (90, 3, 300), (150, (1, 2.5), 300), (210, 1, 30)):
        add_dot(red, (30, x), sigma, height)
    add_dot(green, (30, 30), 1, 200)
    dots = pd.DataFrame({"probe": "red", "y": 30, "x": [30, 90, 150, 210]})
    found = measure(dots, {"red": red, "green": green}, blue)
    assert found["sharpness"].idxmin() == 1
    assert found["elongation"].idxmax() == 2
    assert found["snr_2"][3] < found["snr_2"][0] - 1
    assert found["likeness_1"][0] > 0.99 > 0.5 > found["likeness_1"][1:].max()


def test_lazy_crops_at_a_tile_seam_and_at_the_border_are_the_plain_pixels():
    image = np.random.default_rng(0).integers(0, 999, (40, 2100))
    dots = pd.DataFrame({"y": [20, 20, 0, 39.4], "x": [2047, 2048, 0, 2099]})
    padded = np.pad(image.astype(float), RADIUS, constant_values=np.nan)
    found = {}
    for rows, crops in crop_batches(dots, {"red": da.from_array(image, 500)}, image):
        found.update(zip(rows, crops.pixels[:, 0], strict=True))
    for row, (y, x) in enumerate(dots.to_numpy(int)):
        np.testing.assert_array_equal(found[row], padded[y : y + 31, x : x + 31])


def test_a_dot_outside_the_image_and_unlike_channels_are_refused():
    blank, dots = np.zeros((20, 50)), pd.DataFrame({"y": [40], "x": [10]})
    with pytest.raises(InputError, match=r"\(40, 10\) lies outside"):
        measure(dots, {"red": blank}, blank)
    with pytest.raises(InputError, match="of one size"):
        measure(dots, {"red": blank}, blank.T)
