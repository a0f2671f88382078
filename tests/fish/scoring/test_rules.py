import numpy as np
import pandas as pd
import pytest
from scipy import stats

import napari_tas as nt
from napari_tas.fish.scoring.intervals import ratio_interval, share_interval
from support.counts import counts


def only(table, **options):
    (score,) = nt.score(table, **options)
    return score


def spread(total, nuclei=100):
    return total // nuclei + (np.arange(nuclei) < total % nuclei)


@pytest.mark.parametrize(
    ("her2", "cep17", "group", "verdict"),
    [
        (400, 200, 1, "positive"),
        (400, 201, 4, None),
        (399, 199, 2, None),
        (398, 199, 2, None),
        (399, 200, 5, "negative"),
        (600, 300, 1, "positive"),
        (600, 301, 3, None),
        (599, 300, 4, None),
    ],
)
def test_her2_group_at_each_boundary(her2, cep17, group, verdict):
    table = counts("HER2 CEP17", (100, 0, 0))
    table["count_HER2"], table["count_CEP17"] = spread(her2), spread(cep17)
    score = only(table, assay="her2")
    assert (score.group, score.verdict) == (group, verdict)


def test_her2_ratio_is_of_sums_not_a_mean_of_ratios():
    score = only(counts("HER2 CEP17", (10, 4, 1), (10, 4, 4)), assay="her2")
    assert (score.estimates[0].value, score.group) == (1.6, 4)


def test_a_ratio_just_below_two_is_not_shown_as_two():
    table = counts("HER2 CEP17", (499, 4, 2), (1, 3, 2))
    assert "ratio 1.999, mean HER2 3.998" in only(table, assay="her2").summary


def test_no_control_signals_is_insufficient():
    score = only(counts("HER2 CEP17", (40, 9, 0)), assay="her2")
    assert (score.verdict, score.group) == ("insufficient", None)
    assert score.excluded == {"lacks a colour": 40}


@pytest.mark.parametrize(("nuclei", "group"), [(19, None), (20, 1)])
def test_excluded_nuclei_never_count(nuclei, group):
    table = counts("HER2 CEP17", (nuclei, 6, 2), (30, 1, 9))
    table["excluded"] = [None] * nuclei + ["border"] * 30
    score = only(table, assay="her2")
    assert (score.group, score.nuclei, score.excluded) == (group, nuclei, {"border": 30})


@pytest.mark.parametrize(
    ("groups", "verdict"),
    [
        ([(80, 2, 2), (20, 2, 3)], "euploid"),
        ([(79, 2, 2), (21, 2, 3)], "uninformative"),
        ([(30, 2, 2), (70, 2, 3)], "aneuploid"),
        ([(31, 2, 2), (69, 2, 3)], "uninformative"),
        ([(50, 3, 2), (50, 2, 3)], "uninformative"),
        ([(50, 2, 0)], "aneuploid"),
        ([(50, 0, 0)], "uninformative"),
        ([(50, 2, 2)], "euploid"),
        ([(49, 2, 2)], "insufficient"),
    ],
)
def test_aneuploidy_at_each_boundary(groups, verdict):
    assert only(counts("13 21", *groups), assay="aneuploidy").verdict == verdict


def test_a_deletion_may_lack_a_colour_and_has_no_verdict_without_a_cutoff():
    table = counts("target control", (4, 0, 2), (3, 1, 2), (5, 1, 1), (88, 2, 2))
    score = only(table, assay="deletion")
    assert (score.estimates[0].value, score.verdict, score.nuclei) == (7, None, 100)
    # In floating point, 0.07 * 100 is not 7.
    assert only(table, assay="deletion", cutoff_percent=7).verdict == "positive"
    assert only(table, assay="deletion", cutoff_percent=7.01).verdict == "negative"


@pytest.mark.parametrize(("split", "verdict"), [(5, "positive"), (4, "negative")])
def test_alk_counts_split_and_lone_3p_signals_only(split, verdict):
    groups = [(split, 2, 2, 1), (4, 1, 2, 1), (20, 2, 1, 1), (36 - split, 2, 2, 2)]
    table = counts("5p 3p fused", *groups).rename(columns={"count_fused": "fused"})
    assert only(table, assay="alk").verdict == verdict
    assert only(table, assay="break-apart").estimates[0].numerator == split


@pytest.mark.parametrize("count", [0, 1, 17, 50])
def test_share_interval_is_the_exact_one(count):
    assert share_interval(count, 50) == pytest.approx(stats.binomtest(count, 50).proportion_ci())


def test_mean_interval_is_students():
    values = np.array([2, 3, 3, 5, 8, 4])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert ratio_interval(values, np.ones(6)) == pytest.approx(expected)


def test_ratio_interval_covers_the_truth_95_times_in_100():
    rng = np.random.default_rng(0)
    control = rng.integers(1, 4, (1000, 40))
    ends = np.array([ratio_interval(rng.poisson(2.2 * row), row) for row in control])
    assert np.mean((ends[:, 0] < 2.2) & (ends[:, 1] > 2.2)) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(("worst", "percent"), [(0, 1.49), (1, 2.35), (2, 3.11), (3, 3.83)])
def test_cutoff_from_controls_has_the_published_values(worst, percent):
    controls = [counts("target", (n, 3), (200 - n, 2)) for n in (0, worst, 0)]
    assay = nt.derive_cutoff(controls, assay="gain")
    assert (float(assay.rule.cutoff_percent), assay.min_nuclei) == (percent, 200)


def test_cutoff_refuses_small_controls_and_other_kinds_of_rule():
    with pytest.raises(nt.InputError, match="10 of the 50"):
        nt.derive_cutoff([counts("target", (10, 2))], assay="gain")
    with pytest.raises(nt.InputError, match="takes no cut-off"):
        nt.derive_cutoff([counts("HER2 CEP17", (50, 2, 2))], assay="her2")


@pytest.mark.parametrize(
    ("assay", "row", "verdict", "words"),
    [
        ("her2", {"HER2": 8, "CEP17": 0}, "insufficient", "show no CEP17"),
        ("deletion", {"target": 1, "control": 0}, "uninformative", "show no control"),
        ("deletion", {"target": 0, "control": 2}, "positive", "100.0%"),
        ("alk", {"5p": 0, "3p": 2, "fused": 0}, "uninformative", "show no 5p"),
    ],
)
def test_a_dark_channel_gives_no_verdict_unless_its_loss_is_sought(assay, row, verdict, words):
    cutoff = {"cutoff_percent": 5} if assay == "deletion" else {}
    (score,) = nt.score(pd.DataFrame([row] * 60), assay=assay, **cutoff)
    assert (score.verdict, score.group) == (verdict, None)
    assert words in score.summary
