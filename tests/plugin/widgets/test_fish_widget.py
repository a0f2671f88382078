import json

import imageio.v3 as iio
import numpy as np
import pytest
from qtpy.QtWidgets import QAbstractSpinBox, QComboBox, QPushButton

import napari_tas as nt
from napari_tas.fish.scoring.settings import ScoreSettings
from napari_tas.plugin.widgets.fish.widget import CountDotsWidget
from support.counts import simulated, three_nuclei


def choose(box, text):
    box.setCurrentText(text)
    box.activated.emit(box.currentIndex())


def test_a_sample_is_counted_corrected_and_reported(
    viewer, dock, settle, qtbot, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr("qtpy.QtGui.QDesktopServices.openUrl", lambda url: None)
    (tmp_path / "slide").mkdir()
    for seed in (0, 1):
        iio.imwrite(tmp_path / "slide" / f"{seed}.png", simulated(seed).rgb())
        viewer.open(tmp_path / "slide" / f"{seed}.png", plugin="napari")
    widget = dock(CountDotsWidget)
    widget.ask_save = lambda title, name, pattern: tmp_path / name
    widget.ask_folder = lambda title: tmp_path
    widget.counting.all_button.click()
    assert settle(widget).startswith("Counted 12 nuclei")

    choose(widget.assay.assay, "HER2 amplification")
    widget.update_score()
    assert "choose which probe is HER2 and CEP17" in widget.summary.text()
    choose(widget.assay.roles["HER2"], "red")
    choose(widget.assay.roles["CEP17"], "green")
    widget.tabs.setCurrentWidget(widget.review)
    widget.update_score()
    assert (widget.score.verdict, widget.score.estimates[0].value) == ("insufficient", 2)

    widget.counting.save_settings()
    batch = tmp_path / "batch"
    assert not cli(
        "fish", tmp_path / "slide", "--settings", tmp_path / "fish.json", "-o", batch
    ).status
    (scored,) = nt.score(batch / "nuclei.csv", settings=widget.assay.read())
    assert (scored.estimates, scored.patterns) == (widget.score.estimates, widget.score.patterns)

    widget.review.gallery.choose(0)
    qtbot.keyClicks(widget.review.gallery, "x71a55u")
    qtbot.waitUntil(lambda: widget.score.nuclei == 11)
    ratio = widget.score.estimates[0]
    assert (ratio.numerator, ratio.denominator) == (47, 21)

    widget.report_button.click()
    settle(widget)
    assert "7R1G" in (tmp_path / "report.html").read_text(encoding="utf-8")
    widget.export()
    roles = ["--role", "HER2=red", "--role", "CEP17=green"]
    printed = cli("score", tmp_path / "nuclei.csv", "--assay", "her2", *roles, "--json").out
    assert json.loads(printed)["samples"] == [widget.score.model_dump(mode="json")]

    questions, before = [], widget.score
    widget.confirm = questions.append
    widget.open_review()
    assert "lose the unsaved corrections" in questions[0]
    widget.save_review()
    viewer.layers.remove("1")
    widget.ask_open = lambda title, pattern: tmp_path / "review.json"
    widget.open_review()
    assert (widget.score, len(questions)) == (before, 1)
    assert "1" in viewer.layers


def test_own_layers_and_an_empty_viewer(viewer, dock, settle):
    widget = dock(CountDotsWidget)
    for button in widget.findChildren(QPushButton):
        if button.text().startswith(("Count", "Report", "Export", "Save", "Drop", "✓")):
            widget.say("")
            button.click()
            assert widget.message.text().startswith("⚠")
            assert "Error" not in widget.message.text()
    kinds = (QPushButton, QComboBox, QAbstractSpinBox)
    assert all(control.toolTip() for kind in kinds for control in widget.findChildren(kind))

    viewer.add_labels(three_nuclei().labels)
    viewer.add_points([(10, 10), (15, 15), (15, 45)], name="spots")
    widget.own.count_button.click()
    settle(widget)
    assert widget.score.estimates[0].value == pytest.approx(1)
    widget.own.count_button.click()
    settle(widget)
    assert (widget.score.nuclei, list(widget.score.roles)) == (3, ["spots"])


def test_all_positions_are_counted_and_a_bad_field_spares_the_rest(viewer, dock, settle):
    viewer.add_image(np.zeros((9, 9)), name="stray")
    viewer.add_image(simulated(2).rgb(), rgb=True, name="closed")
    fields = np.stack([simulated(seed).rgb() for seed in (0, 1)])
    viewer.add_image(fields, rgb=True, name="slide", axis_labels=("p", "y", "x"))
    widget = dock(CountDotsWidget)
    widget.counting.all_button.click()
    viewer.layers.remove("closed")
    message = settle(widget)
    assert "stray: it has no channel" in message
    assert "'closed' is no longer open" in message
    assert widget.score.nuclei == 12

    widget.confirm = lambda question: True
    widget.sample.setEditText("Case 7")
    widget.sample.lineEdit().editingFinished.emit()
    assert (widget.score.sample, widget.score.nuclei) == ("Case 7", 12)

    widget.session.review.settings = ScoreSettings(assay="gain", role={"target": "red"})
    widget.update_score()
    assert widget.score.estimates[0].text == "100.0%"


def test_given_nuclei_do_not_pass_unasked_to_the_next_field(viewer, dock, settle):
    viewer.add_image(simulated(0).rgb(), rgb=True, name="first")
    widget, questions = dock(CountDotsWidget), []
    widget.confirm = questions.append
    widget.counting.nuclei.layer = viewer.add_labels(simulated(0).labels)
    for _ in range(2):
        widget.counting.count_button.click()
        settle(widget)
    widget.counting.channels.image.layer = viewer.add_image(simulated(1).rgb(), rgb=True)
    widget.counting.count_button.click()
    settle(widget)
    assert (len(widget.session.review.fields), len(questions)) == (1, 1)
