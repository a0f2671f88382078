import shutil

import numpy as np
import pandas as pd
from matplotlib.backend_bases import MouseEvent
from napari.layers import Layer
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QPushButton

from napari_tas.plugin import open_example
from napari_tas.plugin.samples import localisation_sample
from napari_tas.plugin.widgets.phenotype.widget import ClassifyWidget
from support.phenotypes import CLASSES, class_folders, mixed_field, one_cell, two_of_each


def press(page, text):
    next(button for button in page.findChildren(QPushButton) if button.text() == text).click()


def test_train_look_at_an_error_and_classify(viewer, dock, settle, tmp_path):
    folders = shutil.copytree(class_folders(), tmp_path / "set")
    one_cell("golgi").save(folders / "vesicles" / "stray.tif")
    widget = dock(ClassifyWidget)
    widget.ask_folder = lambda title: folders
    widget.ask_save = lambda title, name, pattern: tmp_path / name
    widget.ask_open = lambda title, pattern: tmp_path / "phenotypes.tasmodel"
    for button, message in {
        "Train": "Choose labelled images",
        "Classify image": "no model",
    }.items():
        press(widget.training, button)
        assert message in widget.message.text()

    for button in ("Folder…", "Train", "Save model…"):
        press(widget.training, button)
        settle(widget)
    assert "Accuracy 93.8%" in widget.training.result.text()
    widget.training.errors.choose(0)
    assert viewer.layers[0].metadata["path"].endswith("stray.tif")

    press(widget.applying, "Load model…")
    press(widget.applying, "Classify image")
    assert "%" in settle(widget)
    press(widget.applying, "Classify folder…")
    assert "Classified 16 of 16" in settle(widget)
    press(widget.applying, "Export CSV…")
    assert pd.read_csv(tmp_path / "predictions.csv")["prediction"][0] == "golgi"

    for button in ("Folder…", "Cluster"):
        press(widget.exploring, button)
        settle(widget)
    assert widget.exploring.table["cluster"].value_counts().tolist() == [6, 5, 5]
    plot, last = widget.exploring.map, widget.exploring.table.iloc[-1]
    spot = plot.figure.axes[0].transData.transform(last[["map_x", "map_y"]].tolist())
    plot.callbacks.process("button_press_event", MouseEvent("button_press_event", plot, *spot, 1))
    like = viewer.layers[0].metadata["path"]
    assert like == last["path"]
    press(widget.exploring, "Most similar")
    settle(widget)
    assert widget.exploring.table["path"].iloc[0] == like


def test_the_sample_is_classified_in_two_clicks(viewer, dock, settle):
    for layer in localisation_sample():
        viewer.add_layer(Layer.create(*layer))
    widget, truth = dock(ClassifyWidget), viewer.layers[0]
    for button in ("Try simulated", "Classify image"):
        press(widget.training, button)
        settle(widget)
    table = widget.applying.predictions
    classes = truth.features["true_class"][truth.data[table["y"], table["x"]]]
    assert table["prediction"].tolist() == classes.tolist()
    assert not widget.training.settings().crop  # The user's own images start from the defaults.


def test_regions_follow_the_image(viewer, dock):
    widget, field = dock(ClassifyWidget), one_cell("golgi")
    first = viewer.add_image(field.protein, metadata={"path": "first.tif"})
    cells = viewer.add_labels(field.cells)
    widget.image.layer, widget.regions.layer = first, cells
    second = viewer.add_image(field.protein, metadata={"path": "second.tif"})
    assert (widget.image.layer, widget.regions.layer) == (second, None)
    viewer.add_labels(field.nuclei)
    widget.image.layer = first
    assert widget.regions.layer is cells


def test_label_with_keys_and_clicks(viewer, dock, settle, qtbot, tmp_path):
    field = mixed_field()
    field.save(tmp_path / "field.tif")
    image = open_example(viewer, {"path": str(tmp_path / "field.tif")})[0]
    viewer.add_labels(field.cells, scale=image.scale, units=image.units)
    widget = dock(ClassifyWidget)
    page = widget.labelling
    widget.show_page(page)
    viewer.window.show()
    viewer.reset_view()
    press(page, "Label this image")
    settle(widget)
    canvas = viewer.window._qt_viewer.canvas.native
    for name in CLASSES:
        page.name.setText(name)
        press(page, "Add")
    for label, name in two_of_each(field).items():
        viewer.scene.camera.center = image.data_to_world(
            np.argwhere(field.cells == label).mean(axis=0)
        )
        qtbot.keyClick(canvas, str(CLASSES.index(name) + 1))
        middle = QPoint(canvas.width() // 2, canvas.height() // 2)
        qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=middle)
        settle(widget)
    assert page.labeller.table["prediction"].tolist() == list(field.classes.values())

    viewer.layers.selection.active = image  # On which napari's key 2 starts moving the layer.
    qtbot.keyClick(canvas, "n")
    qtbot.keyClick(canvas, "2")
    settle(widget)
    assert page.labeller.table["labelled"].sum() == 7
    assert image.mode == "pan_zoom"
    widget.confirm = lambda question: False
    press(page, "Remove")
    viewer.layers.clear()
    press(page, "Next uncertain cell")
    assert "no longer open" in widget.message.text()
    viewer.window.remove_dock_widget(widget)
    reopened = dock(ClassifyWidget).labelling.work
    assert (len(reopened.labels.table()), reopened.unsaved) == (7, True)
