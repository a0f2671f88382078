"""Every widget, used in the wrong order."""

import re

import numpy as np
import pytest
from npe2 import PluginManifest
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QPushButton

from napari_tas.plugin.widgets.base import JobWidget
from support.folders import texture

WIDGETS = PluginManifest.from_distribution("napari-tas").contributions.widgets
# How an error that is not meant for users shows in the message line.
UNMEANT = re.compile(r"\w+(Error|Exception|Iteration):")


@pytest.fixture
def no_dialogs(monkeypatch):
    for name in ("ask_open", "ask_folder", "ask_save", "confirm"):
        monkeypatch.setattr(JobWidget, name, lambda *_: None)
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([], ""))
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda _: True)


@pytest.mark.usefixtures("no_dialogs")
@pytest.mark.parametrize("name", [each.display_name for each in WIDGETS])
def test_each_button_without_a_layer_gives_a_plain_message(viewer, settle, name):
    _, widget = viewer.window.add_plugin_dock_widget("napari-tas", name)
    said = set()
    for button in widget.findChildren(QPushButton):
        if "simulat" not in button.toolTip().lower():  # That one brings images of its own.
            button.click()
            said.add(settle(widget))
    assert any(message.startswith("⚠") for message in said)
    assert not list(filter(UNMEANT.search, said))


@pytest.mark.parametrize("name", ["Threshold adjacency (TAS)", "Measure regions"])
def test_layers_deleted_during_a_run_give_a_plain_message(viewer, settle, name):
    viewer.add_image(texture(0))
    viewer.add_labels((texture(0) > 128).astype(np.uint8))
    _, widget = viewer.window.add_plugin_dock_widget("napari-tas", name)
    widget.run_button.click()
    viewer.layers.clear()
    assert "no longer open" in settle(widget)
    assert not viewer.layers
