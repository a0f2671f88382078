"""What all the widgets share."""

import threading

import numpy as np
import pytest
from npe2 import PluginManifest
from qtpy.QtGui import QCloseEvent
from qtpy.QtWidgets import QAbstractSpinBox, QApplication, QComboBox, QPushButton

from napari_tas.core.jobs import Progress
from napari_tas.fish.settings import FishSettings
from napari_tas.phenotype.settings import TrainSettings
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.form import SettingsForm
from napari_tas.plugin.widgets.unsaved import kept_work

MENU = [
    "Threshold adjacency (TAS)",
    "Measure regions",
    "Classify phenotypes",
    "Count FISH dots",
    "Train dot classifier",
    "Batch",
]


def test_every_widget_opens_from_the_menu_with_tooltips(viewer):
    listed = PluginManifest.from_distribution("napari-tas").contributions.widgets
    assert [widget.display_name for widget in listed] == MENU
    for name in MENU:
        _, widget = viewer.window.add_plugin_dock_widget("napari-tas", name)
        kinds = QPushButton, QComboBox, QAbstractSpinBox
        controls = [control for kind in kinds for control in widget.findChildren(kind)]
        assert controls
        assert [control for control in controls if not control.toolTip()] == [], name


def test_a_job_runs_off_the_gui_thread_and_can_be_cancelled(dock, settle, qtbot):
    widget, threads, results = dock(JobWidget), [], []

    def endless():
        threads.append(threading.current_thread())
        while not threading.Event().wait(0.005):
            yield Progress("Waiting")

    widget.start(endless(), results.append)
    qtbot.waitUntil(lambda: widget.message.text() == "Waiting…")
    widget.start(endless(), results.append)
    assert "Still working" in widget.message.text()
    widget.cancel_button.click()
    assert (settle(widget), results) == ("Cancelled.", [])
    assert len(threads) == 1 and threads[0] is not threading.main_thread()

    def failing():
        yield Progress("Failing")
        raise RuntimeError("<b>broken</b>")

    widget.start(failing(), results.append)
    assert "<b>broken</b>" in settle(widget)


def test_unsaved_work_is_kept_and_asked_about(viewer, monkeypatch):
    work = kept_work(viewer, "labels", list, bool)
    assert kept_work(viewer, "labels", list, bool) is work
    work.append(np.pi)
    questions, event = [], QCloseEvent()
    with monkeypatch.context() as patch:
        patch.setattr("napari_tas.plugin.widgets.unsaved.confirm", lambda _, q: questions.append(q))
        QApplication.sendEvent(viewer.window.main_menu.window(), event)
    assert questions == ["Close and lose the unsaved labels?"]
    assert not event.isAccepted()


@pytest.mark.parametrize(
    "settings",
    [
        FishSettings(),
        TrainSettings(),
        FishSettings(probe={"HER2": "0", "CEP17": "FITC"}, nucleus_diameter=12.5),
        TrainSettings(features=("tas", "zernike"), intensity_range=(0, 4095), cutoff=3),
    ],
)
def test_a_form_gives_back_the_settings_that_it_shows(qtbot, settings):
    form = SettingsForm(type(settings))
    qtbot.addWidget(form)
    form.show_values(settings)
    assert form.read() == settings
