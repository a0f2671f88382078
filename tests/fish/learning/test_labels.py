from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_tas.core.errors import InputError
from napari_tas.fish.learning.label_tables import read_dot_labels
from napari_tas.fish.learning.labels import DotLabels
from support.dot_marks import marked_field, marks_of


def test_marks_add_up_across_images_and_are_undone_in_order():
    (image, dots), labels = marked_field(0), marks_of([0, 1])
    both = len(dots) + len(marked_field(1)[1])
    labels.mark(image, dots[:3], ["artefact", "", "real"])
    assert labels.verdicts(image, dots)[:3].tolist() == ["artefact", "", "real"]
    labels.clear()
    counts = []
    for _ in range(4):
        labels.undo()
        counts.append(len(labels))
    assert counts == [both - 1, both, len(dots), 0]
    with pytest.raises(InputError, match="nothing to undo"):
        labels.undo()


def test_marks_survive_a_new_detection_and_a_moved_file():
    (image, dots), labels = marked_field(0), marks_of([0])
    moved = replace(image, source={"path": "elsewhere.tif"})
    again = dots.assign(y=dots["y"] + 0.8, x=dots["x"] - 0.8)[::-2]
    assert labels.verdicts(moved, again).tolist() == again["verdict"].tolist()
    assert len(labels) == len(dots)


def test_marks_stay_with_their_probe_and_image():
    (image, dots), labels = marked_field(0), marks_of([0])
    swapped = dots.assign(probe=dots["probe"].map({"red": "green", "green": "red"}))
    namesake = replace(marked_field(1)[0], source=image.source)
    assert set(labels.verdicts(image, swapped)) == set(labels.verdicts(namesake, dots)) == {""}


def test_saved_marks_reopen_and_add_up_without_doubles(tmp_path):
    labels = marks_of([0, 1])
    assert labels.unsaved
    labels.save(tmp_path / "a.tasdots")
    assert not labels.unsaved
    marks_of([1, 2]).save(tmp_path / "b.tasdots")
    reopened = read_dot_labels([tmp_path / "a.tasdots", tmp_path / "b.tasdots"])
    expected = marks_of([0, 1, 2])
    pd.testing.assert_frame_equal(reopened.table(), expected.table())
    np.testing.assert_array_equal(reopened.crops().pixels, expected.crops().pixels)


def test_probes_are_matched_by_name_not_by_order():
    image, dots = marked_field(0)
    red, green = image.probes.values()
    dots = dots.assign(probe="b")
    one, other = DotLabels(), DotLabels()
    one.mark(replace(image, probes={"a": red, "b": green}), dots[:1], "real")
    other.mark(replace(image, probes={"b": green, "a": red}), dots[:1], "artefact")
    before = one.crops().pixels
    one.add(other)
    assert [mark.verdict for mark in one.marks] == ["artefact"]
    np.testing.assert_array_equal(one.crops().pixels, before)


def test_unlike_images_and_unknown_verdicts_are_refused():
    labels, (image, dots) = marks_of([0], (0.1, 0.1)), marked_field(1, (0.2, 0.2))
    with pytest.raises(InputError, match=r"0\.1 µm, but this image has 0\.2 µm"):
        labels.mark(image, dots, "real")
    with pytest.raises(InputError, match="not 'maybe'"):
        labels.mark(image, dots, "maybe")


@pytest.fixture
def folder(tmp_path):
    image, _ = marked_field(0)
    tifffile.imwrite(tmp_path / "field0.tif", np.dstack([*image.probes.values(), image.nuclear]))
    return tmp_path


def test_an_exported_table_traces_back_to_the_same_pixels(folder):
    labels = marks_of([0])
    labels.export(folder / "marks.csv")
    read = read_dot_labels(folder / "marks.csv")
    pd.testing.assert_frame_equal(*(x.table().drop(columns="path") for x in (read, labels)))
    np.testing.assert_array_equal(read.crops().pixels, labels.crops().pixels)


def test_a_typed_table_may_leave_out_probes_and_verdicts(folder):
    rows = (
        "Path;Y;X;Verdict",
        "field0.tif;10,5;20;YES",
        "field0.tif;9;9;",
        "field0.tif;30;5;artifact",
    )
    (folder / "marks.csv").write_text("\n".join(rows))
    marks = read_dot_labels(folder / "marks.csv").marks
    assert [(m.probe, m.position, m.verdict) for m in marks] == [
        ("", (10.5, 20), "real"),
        ("", (30, 5), "artefact"),
    ]


def test_a_typed_probe_may_have_any_letter_case(folder):
    (folder / "marks.csv").write_text("path,probe,y,x,verdict\nfield0.tif,RED,9,9,real")
    assert read_dot_labels(folder / "marks.csv").marks[0].probe == "red"


def test_a_table_finds_channel_files_and_time_points(tmp_path):
    frames = np.arange(2, dtype=np.uint8)[:, None, None] + np.zeros((40, 40), np.uint8)
    for channel in ("DAPI", "FITC"):
        tifffile.imwrite(tmp_path / f"a_{channel}.tif", frames, metadata={"axes": "TYX"})
    (tmp_path / "marks.csv").write_text("path,time,y,x,verdict\na_FITC.tif,1,20,20,real")
    labels = read_dot_labels(tmp_path / "marks.csv")
    assert (labels.marks[0].probe, labels.marks[0].source["time"]) == ("FITC", 1)
    assert (labels.crops().pixels == 1).all()
    (tmp_path / "marks.csv").write_text("path,y,x,verdict\na_FITC.tif,20,20,real")
    with pytest.raises(InputError, match="has 2 fields"):
        read_dot_labels(tmp_path / "marks.csv")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("field0.tif,5,5,good,red", "line 2: the verdict is 'good'"),
        ("field0.tif,,5,real,red", "line 2: the path, y or x is empty"),
        ("field0.tif,900,5,real,red", "line 2.*outside the image"),
        ("field0.tif,5,5,real,aqua", "probe 'aqua', but the image has red, green"),
        ("gone.tif,5,5,real,red", r"line 2 \(gone\.tif\)"),
        ("field0.tif,5,5,,red", "marks no dot"),
    ],
)
def test_faults_in_a_table_are_named(folder, row, message):
    (folder / "marks.csv").write_text(f"path,y,x,verdict,probe\n{row}")
    with pytest.raises(InputError, match=message):
        read_dot_labels(folder / "marks.csv")
