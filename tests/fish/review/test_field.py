import numpy as np
import pytest

import napari_tas as nt
from napari_tas.fish.review.doubt import doubt
from napari_tas.fish.tally import positions
from support.counts import red_counts, three_nuclei


def corrected():
    """Each kind of correction once. From left to right, then below: 3, 2, 1 and 1 red."""
    field = three_nuclei()
    red = positions(field.points("red"))
    field.set_points("red", np.vstack([red, [(15, 15)]]))
    field.set_points("red", np.delete(positions(field.points("red")), 3, axis=0))
    field.decide(3, excluded=False, counts={"green": 2})
    field.labels[40:51, 40:51] = 4
    field.set_labels(field.labels)
    return field


def test_automatic_and_corrected_values_are_both_kept():
    nuclei = corrected().nuclei
    assert nuclei["count_red"].tolist() == [3, 2, 1, 1]
    assert nuclei["automatic_red"].fillna(-1).tolist() == [2, 3, 1, -1]
    assert nuclei["count_green"].tolist() == [2, 1, 2, 0]
    assert nuclei["excluded"].tolist() == [""] * 4
    assert nuclei["automatic_excluded"].tolist() == ["", "", "out of focus", ""]
    assert set(nuclei["review"]) == {"corrected"}


def test_a_moved_cluster_takes_its_count_along():
    field = three_nuclei()
    field.dots.loc[0, "signals"] = 7
    red = positions(field.points("red"))
    red[0] = (8, 50)
    field.set_points("red", red)
    assert red_counts(field) == [1, 10, 1]


def test_all_dots_of_a_probe_can_be_deleted_and_one_added():
    field = three_nuclei()
    field.set_points("red", [])
    assert red_counts(field) == [0, 0, 0]
    field.set_points("red", [(15, 45)])
    assert red_counts(field) == [0, 1, 0]


def test_the_newer_of_a_typed_count_and_an_edited_dot_holds():
    field = three_nuclei()
    field.decide(1, counts={"red": 9})
    field.decide(2, counts={"red": 8})
    field.set_points("red", positions(field.points("red"))[1:])
    assert red_counts(field) == [1, 8, 1]
    field.undecide(2)
    assert red_counts(field) == [1, 3, 1]


def test_an_erased_nucleus_stays_on_record():
    field = three_nuclei()
    field.labels[field.labels == 2] = 1
    field.set_labels(field.labels)
    assert field.nuclei["excluded"].tolist() == ["", "erased by hand", "out of focus"]
    assert red_counts(field) == [5, 1]


@pytest.mark.parametrize("change", [{}, {"ids": (4, 1, 2), "shift": 0.7}])
def test_corrections_survive_new_detections(change):
    field = corrected()
    for _ in range(2):
        earlier, field = field, three_nuclei(**change)
        assert field.adopt(earlier) == 0
        assert red_counts(field) == [3, 2, 1, 1]
        assert field.nuclei.set_index("x").loc[75, ["count_green", "excluded"]].tolist() == [2, ""]


def test_an_erasure_outlasts_a_detection_that_agrees_with_it():
    first = three_nuclei()
    first.labels[first.labels == 2] = 0
    first.set_labels(first.labels)
    second, third = three_nuclei(ids=(1, 0, 3)), three_nuclei()
    second.adopt(first)
    third.adopt(second)
    assert red_counts(third) == [2, 1]


def test_a_dot_added_by_hand_is_not_doubled_when_it_is_detected():
    field = three_nuclei()
    field.dots = field.dots.drop(index=0)
    field.set_points("red", np.vstack([positions(field.points("red")), [(11, 9)]]))
    again = three_nuclei()
    again.adopt(field)
    assert red_counts(again) == [2, 3, 1]


def test_corrections_follow_a_renamed_probe():
    field = three_nuclei(probes=("HER2", "CEP17"))
    assert field.adopt(corrected()) == 0
    assert field.nuclei["count_HER2"].tolist() == [3, 2, 1, 1]
    assert field.nuclei["count_CEP17"].tolist() == [2, 1, 2, 0]


def test_corrections_that_do_not_fit_are_counted():
    assert three_nuclei(ids=(1, 2, 0)).adopt(corrected()) == 1


def test_unknown_nuclei_and_probes_are_refused():
    with pytest.raises(nt.InputError, match="no nucleus 9"):
        three_nuclei().decide(9, excluded=True)
    with pytest.raises(nt.InputError, match="no probe 'blue'"):
        three_nuclei().decide(1, counts={"blue": 1})


@pytest.mark.parametrize("column", [{"snr": 4.0}, {"probability": 0.55}, {"signals": 1 + 5}])
def test_a_borderline_dot_or_a_cluster_raises_doubt(column):
    field = three_nuclei()
    field.dots.loc[3, list(column)] = list(column.values())
    assert doubt(field.nuclei, field.dots).argmax() == 1


def test_a_repainted_nucleus_takes_the_place_of_its_new_detection():
    field = three_nuclei()
    field.labels[26:30, 35:56] = 2
    field.set_labels(field.labels)
    again = three_nuclei(ids=(2, 7, 3))
    again.adopt(field)
    assert again.nuclei["excluded"].tolist() == ["", "out of focus", ""]
    assert (again.labels == 7).sum() == 25 * 21


def test_a_brush_neither_readmits_a_neighbour_nor_makes_a_speck_a_nucleus():
    field = three_nuclei()
    field.labels[5:7, 63:67] = 4
    field.set_labels(field.labels)
    assert field.nuclei["excluded"].tolist() == ["", "", "out of focus", "too small"]
    field.labels[26:32, 65:86] = 3
    field.labels[50:, :30] = 5
    field.set_labels(field.labels)
    assert field.nuclei["excluded"].tolist() == ["", "", "", "too small", "border"]
