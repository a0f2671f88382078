import tracemalloc
from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import napari_tas as nt
from napari_tas.features.measure import feature_columns
from napari_tas.features.regions import find_regions
from napari_tas.features.settings import FeatureName
from napari_tas.io.image import Image
from support.texture import blobs, reference_tas, textured, values_of

SETS = get_args(FeatureName)
IMAGE, LABELS = textured((40, 50)), blobs((40, 50))
STACK = textured((2, 3, 4, 40, 50))


def test_columns_follow_the_sets_and_the_input_is_untouched():
    image = IMAGE.copy()
    table = nt.measure(image, LABELS, features=SETS)
    assert list(table.columns) == ["label", *feature_columns(table), "reason"]
    assert tuple(dict.fromkeys(name.split("_")[0] for name in feature_columns(table))) == SETS
    assert table.columns.is_unique
    assert_array_equal(image, IMAGE)


def test_tables_share_nothing():
    first = nt.measure(IMAGE, features="tas")
    first.loc[0, "reason"] = "edited"
    first.columns.name = "edited"
    second = nt.measure(IMAGE, features="tas")
    assert (second.reason[0], second.columns.name) == ("", None)


def test_each_colour_is_measured_by_itself():
    rgb = np.dstack([IMAGE, IMAGE[::-1] // 2, 0 * IMAGE])
    table = nt.measure(rgb, features=["tas"], channel_axis=-1)
    assert_allclose(table.filter(like="tas_green_").iloc[0], reference_tas(rgb[..., 1]))
    assert table.reason[0] == "channel blue: no pixel reaches the cut-off"
    regions = nt.measure(rgb, LABELS, features=["shape", "intensity"])
    assert {"shape_area", "intensity_red_max"} <= {*regions.columns}


@pytest.mark.parametrize("axes", ["TCZYX", "TZCYX", "CZTYX", "ZYXCT"])
def test_time_is_never_space(axes):
    data = STACK.transpose(["TCZYX".index(axis) for axis in axes])
    expected = [np.concatenate([reference_tas(volume) for volume in frame]) for frame in STACK]
    assert_allclose(values_of(data, features=["tas"], axes=axes), expected)
    table = nt.measure(Image(data, axes, None, ("a", "b", "c")), features=["tas"])
    assert (table.time.tolist(), table.columns[1]) == ([0, 1], "tas_a_band_0")


@pytest.mark.parametrize(
    ("image", "axes", "keys"),
    [
        (STACK[0, 0], None, ["axis_0"]),
        (STACK[0], None, ["axis_0", "axis_1"]),
        (STACK[0], "TZYX", ["time", "z"]),
    ],
)
def test_flat_labels_are_applied_plane_by_plane(image, axes, keys):
    table = nt.measure(image, LABELS, features=["tas"], axes=axes).set_index([*keys, "label"])
    assert len(table) == image.size // IMAGE.size * 12
    for index in np.ndindex(image.shape[:-2]):
        row = table.loc[(*index, 5)].iloc[:-1].to_numpy(float)
        assert_allclose(row, reference_tas(image[index], LABELS == 5))


def test_each_time_has_its_own_labels():
    labels = np.stack([LABELS == 1, 0 * LABELS, (LABELS == 2) * 9])
    table = nt.measure(STACK[0, :, 0], labels, axes="TYX", features=["intensity"])
    assert table[["time", "label"]].to_numpy().tolist() == [[0, 1], [2, 9]]
    assert table.intensity_total[1] == STACK[0, 2, 0][LABELS == 2].sum()


@pytest.mark.parametrize(("dtype", "largest"), [("u4", 4 * 10**9), ("u8", 2**64 - 1), (">f8", 99)])
def test_sparse_ids_cost_no_memory(dtype, largest):
    labels = LABELS.astype(dtype)
    labels[LABELS == 12] = largest
    expected = values_of(IMAGE, LABELS, features=SETS)
    tracemalloc.start()
    table = nt.measure(IMAGE, labels, features=SETS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert table.label.tolist() == [*range(1, 12), largest]
    assert_allclose(table[feature_columns(table)], expected)
    assert_array_equal(find_regions(labels).numbered(), LABELS)


def test_no_regions_give_an_empty_table():
    table = nt.measure(IMAGE, 0 * LABELS, features=SETS)
    assert table.empty
    assert table.columns.equals(nt.measure(IMAGE, LABELS, features=SETS).columns)


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_region_of_one_pixel(ndim):
    image = np.full((5,) * ndim, 100, np.uint8)
    labels = np.zeros(image.shape, int)
    labels.flat[-1] = 3
    row = nt.measure(image, labels, features=SETS).iloc[0]
    assert (row.label, row.tas_band_0, row.intensity_std, row.shape_extent) == (3, 1, 0, 1)
    assert "no two adjacent pixels" in row.reason


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ((np.zeros((32, 32, 3)),), {}, "channel_axis=-1"),
        ((STACK[0],), {}, "axes="),
        ((STACK,), {"channel_axis": 1}, "axes="),
        ((IMAGE,), {"channel_axis": 0}, "channel_axis"),
        ((IMAGE,), {"channel_axis": 2}, "not an axis"),
        ((IMAGE,), {"axes": "ZYX"}, "does not fit"),
        ((STACK,), {"axes": "TCZYX", "channel_axis": 0}, "contradicts"),
        ((STACK,), {"axes": "TCZYX", "channel_names": ["a"]}, "1 channel names for 3"),
        ((IMAGE, LABELS.T), {}, "do not lie on"),
        ((IMAGE, LABELS / 7), {}, "whole numbers"),
        ((IMAGE, -LABELS), {}, "negative"),
        ((IMAGE,), {"features": ["texture"]}, "haralick"),
        ((IMAGE,), {"features": []}, "features"),
    ],
)
def test_unclear_input_is_refused(arguments, options, words):
    with pytest.raises(nt.InputError, match=words):
        nt.measure(*arguments, **options)
