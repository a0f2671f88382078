import threading
import time

import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent
from qtpy.QtCore import QThreadPool

import napari_tas as nt
from napari_tas.core.jobs import Progress
from napari_tas.plugin.widgets.batch import BatchWidget
from support.folders import cut, write_images


def test_from_a_folder_to_a_well_and_to_the_command_line(
    tmp_path, viewer, dock, settle, cli, qtbot
):
    names = [f"{well}_s{s}_w{w}.tif" for well in ("A01", "B03") for s in (1, 2) for w in (1, 2)]
    images = list(write_images(tmp_path / "plate", names).values())
    widget = dock(BatchWidget)
    choices = widget.choices
    widget.run_button.click()
    assert "Choose a folder" in widget.message.text()

    choices.images.setText(str(tmp_path / "plate"))
    choices.forms["features"].show_values({"features": ("tas",), "margin": 20})
    widget.preview_button.click()
    assert "8 files, joined to 4" in settle(widget)
    widget.run_button.click()
    assert "plate-features.csv" in settle(widget)
    in_b03 = [nt.tas(images[index], margin=20)[0] for index in (4, 6)]
    np.testing.assert_allclose(widget.plate.means[1, 2], np.mean(in_b03))

    plot = widget.plate.plot
    for first in (4, 6):
        x, y = plot.figure.axes[0].transData.transform((2, 1))
        plot.callbacks.process(
            "button_press_event", MouseEvent("button_press_event", plot, x, y, 1)
        )
        settle(widget)
        np.testing.assert_array_equal(
            [each.data for each in viewer.layers], images[first : first + 2]
        )

    choices.forms["features"].show_values({"margin": 25})
    widget.confirm = lambda _: True
    widget.run_button.click()
    qtbot.waitUntil(lambda: "The results are in" in widget.message.text() and not widget.busy)
    widget.ask_save = widget.ask_open = lambda *_: tmp_path / "saved.json"
    choices.save()
    cli(
        "features",
        tmp_path / "plate",
        "--settings",
        tmp_path / "saved.json",
        "-o",
        tmp_path / "b.csv",
    )
    assert (tmp_path / "b.csv").read_bytes() == (tmp_path / "plate-features.csv").read_bytes()
    choices.forms["features"].show_values({"margin": 1})
    choices.job.setCurrentIndex(2)
    choices.load()
    assert (choices.command, choices.settings().margin) == ("features", 25)


def test_failures_are_listed_and_a_previewed_field_opens(tmp_path, viewer, dock, settle):
    images = write_images(tmp_path / "in", ["a_DAPI.tif", "a_FITC.tif", "b.tif"])
    cut(tmp_path / "in/b.tif")
    widget = dock(BatchWidget)
    widget.choices.images.setText(f'"{tmp_path / "in"}"')
    widget.choices.forms["features"].show_values({"features": ("tas",)})
    widget.preview_button.click()
    settle(widget)
    widget.files.clicked.emit(widget.files.model().index(0, 0))
    settle(widget)
    np.testing.assert_array_equal([each.data for each in viewer.layers], [*images.values()][:2])
    widget.run_button.click()
    assert "1 that failed" in settle(widget)
    assert widget.tabs.currentWidget() is widget.notes
    assert "b.tif: It is truncated" in widget.notes.toPlainText()


@pytest.mark.parametrize("ending", ["cancel", "close the dock"])
def test_cancelling_or_closing_ends_the_job_and_frees_its_files(viewer, dock, qtbot, ending):
    started, closed = threading.Event(), threading.Event()

    def endless():
        try:
            while True:
                started.set()
                yield Progress("Working")
                time.sleep(0.01)
        finally:
            closed.set()

    widget, job = dock(BatchWidget), endless()
    widget.start(job, pytest.fail)
    qtbot.waitUntil(started.is_set)
    if ending == "cancel":
        widget.cancel_button.click()
    else:
        widget.parent().title.close_button.click()
    qtbot.waitUntil(closed.is_set)
    qtbot.waitUntil(lambda: not QThreadPool.globalInstance().activeThreadCount())
