import dask.array as da
import numpy as np
import pandas as pd
import pytest
from skimage.measure import regionprops_table

from napari_tas.fish.learning.paper_features import hsi_hue, nucleus_features, signal_features


def one_dot(probe, y=20, x=20):
    return pd.DataFrame({"probe": [probe], "y": [y], "x": [x]})


def test_hue_is_that_of_the_hsi_arccos_formula():
    r, g, b = np.random.default_rng(0).uniform(0, 255, (3, 500))
    cosine = (2 * r - g - b) / 2 / np.sqrt((r - g) ** 2 + (r - b) * (g - b))
    angle = np.degrees(np.arccos(cosine))
    assert hsi_hue(r, g, b) == pytest.approx(np.where(b > g, 360 - angle, angle))
    assert hsi_hue(200, 50, 0) == pytest.approx(13.898, abs=1e-3)  # HSV gives 15.
    assert np.isnan(hsi_hue(7, 7, 7))


def test_a_red_dot_by_arithmetic():
    red, green, blue = np.zeros((3, 40, 40), np.uint8)
    red[20:22, 19:23] = [[200], [240]]
    # Yellow and magenta lie on both sides of red, at 60° and −60°.
    green[20, 19], blue[21, 19:21] = 200, 240
    red[24, 24] = 250  # Bright, but not connected.
    found = signal_features(one_dot("red"), {"green": green, "red": red}, blue).iloc[0]
    eccentricity = np.sqrt(1 - 0.25 / 1.25)
    grey = (1760 + 200 + 480) / 3 / 8
    assert found.tolist() == pytest.approx([8, eccentricity, 1760, 220, 20, 60, -7.5, grey])


def test_a_region_ends_at_half_height_or_at_a_given_level():
    green = np.full((40, 40), 100.0)
    green[20, 17:24] = [149, 151, 185, 200, 185, 151, 149]
    arguments = one_dot("green"), {"green": green}, np.zeros((40, 40))
    assert signal_features(*arguments)["paper_area"][0] == 5
    by_level = signal_features(*arguments, {"green": 180}).iloc[0]
    assert by_level[["paper_area", "paper_mean_hue"]].tolist() == pytest.approx([3, 120])


def test_three_probes_are_spread_from_red_to_green():
    probes = {name: np.zeros((40, 60)) for name in "abc"}
    dots = pd.DataFrame({"probe": list("abc"), "y": 0, "x": [0, 30, 59]})
    for probe, y, x in dots.to_numpy():
        probes[probe][y, x] = 9
    found = signal_features(dots, probes, np.zeros((40, 60)))
    assert found["paper_mean_hue"].tolist() == pytest.approx([0, 60, 120])
    assert found["paper_area"].tolist() == [1, 1, 1]


def test_a_dot_in_a_stack_is_measured_in_its_plane_or_in_the_projection():
    red = np.zeros((3, 40, 40))
    red[:, 20, 20] = 10, 50, 30
    dots = one_dot("red")
    assert (
        signal_features(dots.assign(z=2), {"red": red}, red * 0)["paper_total_intensity"][0] == 30
    )
    assert signal_features(dots, {"red": red}, red * 0)["paper_total_intensity"][0] == 50


def test_nucleus_hue_is_cut_at_yellow():
    red, blue = np.array([[9, 0, 9]]), np.array([[0, 9, 9]])
    found = nucleus_features(np.ones((1, 3), int), {"red": red}, blue).loc[1]
    assert found[["paper_max_hue", "paper_mean_hue"]].tolist() == pytest.approx([360, 300])


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_nuclei_equal_scikit_image_across_a_tile_seam(wrap):
    rgb = np.random.default_rng(0).integers(0, 4096, (3, 30, 1100), np.uint16)
    labels = np.zeros((30, 1100), np.uint32)
    labels[3:12, 1000:1060], labels[12:20, 1040:1050], labels[5:25, 5:12] = 1, 1, 2
    names = "area", "eccentricity", "intensity_mean", "intensity_std"
    expected = pd.DataFrame(regionprops_table(labels, rgb[2], names))
    grey = [rgb[:, labels == label].mean() for label in (1, 2)]
    labels[labels == 2] = 4_000_000_000
    found = nucleus_features(wrap(labels), {"red": wrap(rgb[0]), "green": rgb[1]}, wrap(rgb[2]))
    assert found.index.tolist() == [1, 4_000_000_000]
    assert found.iloc[:, [0, 1, 3, 4]].to_numpy() == pytest.approx(expected.to_numpy())
    assert found["paper_mean_grey"].tolist() == pytest.approx(grey)


def test_unknown_pixels_are_left_out_and_nothing_gives_empty_tables():
    blue = np.array([[4, np.nan, 8]])
    found = nucleus_features(np.ones((1, 3), int), {"red": blue * 0}, blue).loc[1]
    assert found[["paper_area", "paper_mean_intensity"]].tolist() == [2, 6]
    assert nucleus_features(np.zeros((1, 3), int), {"red": blue}, blue).shape == (0, 8)
    assert signal_features(one_dot("red")[:0], {"red": blue}, blue).shape == (0, 8)
