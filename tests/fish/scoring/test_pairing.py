import itertools

import numpy as np
import pandas as pd
import pytest

import napari_tas as nt
from napari_tas.fish.tally import tally


def fused(*nuclei, columns=None, **options):
    """The pairs in nuclei given as ({(y, x) of A}, {(y, x) of B}), all in one place."""
    rows = [
        (label, probe, y, x)
        for label, signals in enumerate(nuclei, 1)
        for probe, places in zip("AB", signals, strict=True)
        for y, x in places
    ]
    dots = pd.DataFrame(rows, columns=["label", "probe", "y", "x"]).assign(signals=1, size=2.0)
    table = tally(pd.DataFrame({"label": range(1, len(nuclei) + 1)}), dots, "AB")
    (score,) = nt.score(table, dots.assign(**columns or {}), assay="fusion", **options)
    return sum(int(each.name.split()[0]) * each.numerator for each in score.patterns)


def test_a_signal_is_in_one_pair_only():
    assert fused(([(0, 0), (0, 2)], [(0, 1)])) == 1


def test_the_nearest_pair_does_not_block_two_others():
    assert fused(([(0, 0), (0, 4)], [(0, 3.5), (0, 7.5)])) == 2


def test_signals_of_different_nuclei_never_pair():
    assert fused(([(0, 0)], []), ([], [(0, 0)])) == 0


@pytest.mark.parametrize(("x", "pairs"), [(4.0, 1), (4.01, 0)])
def test_the_distance_is_included(x, pairs):
    assert fused(([(0, 0)], [(0, x)])) == pairs


def test_distances_in_micrometres_include_depth():
    signals = ([(0, 0)], [(0, 3)])
    sizes = {"y_um": 0.0, "x_um": [0, 0.3], "z_um": [0, 0.4]}
    assert fused(signals, columns=sizes, pair_distance=0.5) == 1
    assert fused(signals, columns=sizes, pair_distance=0.49) == 0
    with pytest.raises(nt.InputError, match="No pixel size"):
        fused(signals, pair_distance=0.5)


def test_equals_an_exhaustive_search():
    nuclei = np.random.default_rng(0).uniform(0, 12, (60, 2, 4, 2))
    expected = sum(
        max(
            (np.linalg.norm(a - b[list(order)], axis=1) <= 4).sum()
            for order in itertools.permutations(range(4))
        )
        for a, b in nuclei
    )
    assert fused(*nuclei) == expected


def test_dots_of_another_run_are_refused_rather_than_read_as_split():
    with pytest.raises(nt.InputError, match="unlike the dots"):
        fused(([(0, 0)], [(0, 1)]), columns={"label": 9})


def test_counts_alone_cannot_be_paired():
    with pytest.raises(nt.InputError, match=r"dots\.csv"):
        nt.score(pd.DataFrame({"count_A": [2], "count_B": 2}), assay="fusion")
