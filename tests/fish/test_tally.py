import dask.array as da
import numpy as np
import pandas as pd
import pytest

from napari_tas import InputError
from napari_tas.fish.tally import count_points, patterns, regions_at, scored

NUCLEI = pd.DataFrame(
    {"count_red": [2, 3, 2, 9], "count_green": [2, 2, 2, 0], "excluded": ["", "", "", "border"]}
)


def test_counts_equal_those_of_a_plain_loop():
    rng = np.random.default_rng(0)
    labels = rng.choice([0, 3, 17, 4_000_000_000], (20, 30))
    points = rng.uniform(-5, 35, (500, 2))
    expected = dict.fromkeys([3, 17, 4_000_000_000], 0)
    for y, x in points.round().astype(int):
        if 0 <= y < 20 and 0 <= x < 30 and labels[y, x]:
            expected[labels[y, x]] += 1
    table = count_points(labels, {"red": points, "green": []}).set_index("label")
    assert table["count_red"].to_dict() == expected
    assert table["count_green"].tolist() == [0, 0, 0]


def test_no_labels_give_no_rows():
    assert count_points(np.zeros((4, 4), int), {"red": [(1, 1)]}).empty


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_flat_labels_apply_to_every_plane(wrap):
    points = [(9, 0, 1.4), (0, 1, 0), (0, np.nan, 0), (0, -0.6, 0)]
    assert regions_at(wrap(np.array([[1, 2], [3, 4]])), points).tolist() == [2, 3, 0, 0]


def test_points_with_too_few_axes_are_refused():
    with pytest.raises(InputError, match="3 axes"):
        regions_at(np.zeros((2, 2, 2), int), [(0, 0)])


def test_patterns_of_the_scored_nuclei():
    assert sorted(patterns(scored(NUCLEI))) == ["2R2G", "2R2G", "3R2G"]


def test_probes_that_are_not_colours_are_spelt_out():
    table = pd.DataFrame({"count_13": [2], "count_21": [3]})
    assert patterns(table).tolist() == ["2×13, 3×21"]
