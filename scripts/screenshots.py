"""Remake docs/images/ from a real napari window, on simulated images.

On headless Linux: xvfb-run -a -s '-screen 0 1366x768x24' python scripts/screenshots.py
"""

import tempfile
import time
from pathlib import Path

import napari
from PIL import Image
from qtpy.QtWidgets import QApplication, QPushButton

import napari_tas as nt

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def open_widget(name, sample=None):
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    if sample:
        viewer.open_sample("napari-tas", sample)
    widget = viewer.window.add_plugin_dock_widget("napari-tas", name)[1]
    settle(widget)
    return viewer, widget


def settle(widget):
    """Let the widget's job end, and then its timers and drawing."""
    until = time.monotonic() + 1
    while time.monotonic() < until:
        QApplication.processEvents()
        time.sleep(0.02)
        if widget.busy:
            until = time.monotonic() + 1


def press(widget, text):
    buttons = widget.findChildren(QPushButton)
    next(button for button in buttons if button.text() == text and button.isVisible()).click()
    settle(widget)


def shoot(viewer, widget, name, zoom=1):
    viewer.reset_view()
    viewer.scene.camera.zoom *= zoom
    settle(widget)
    window = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False))
    window.convert("RGB").save(IMAGES / f"{name}.webp", quality=88)


def adjacency():
    viewer, widget = open_widget("Threshold adjacency (TAS)", "localisation")
    press(widget, "Compute")
    shoot(viewer, widget, "tas", zoom=2)


def classify():
    viewer, widget = open_widget("Classify phenotypes", "localisation")
    press(widget, "Try simulated")
    press(widget, "Classify image")
    shoot(viewer, widget, "classify")


def fish():
    viewer, widget = open_widget("Count FISH dots", "fish")
    press(widget, "Count")
    widget.tabs.setCurrentWidget(widget.review)
    shoot(viewer, widget, "fish", zoom=2)


def dot_training():
    viewer, widget = open_widget("Train dot classifier", "artefacts")
    press(widget, "Find candidates")
    shoot(viewer, widget, "dot-training", zoom=3)


def batch():
    viewer, widget = open_widget("Batch")
    with tempfile.TemporaryDirectory() as folder:
        plate = Path(folder, "plate")
        plate.mkdir()
        for seed in range(24):
            row, column = divmod(seed, 6)
            field = nt.localisation_field([("golgi", "vesicles")[column > 2]], seed, (256, 256))
            field.save(plate / f"{'ABCD'[row]}{column + 1:02}_s1.tif")
        widget.choices.images.setText(str(plate))
        widget.choices.forms["features"].show_values({"features": ("tas",)})
        press(widget, "Run")
        widget.tabs.setCurrentWidget(widget.plate)
        viewer.open(plate / "B02_s1.tif", plugin="napari-tas")
        widget.choices.images.setText(plate.name)
        widget.say("")
        shoot(viewer, widget, "batch")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    for scene in (adjacency, classify, fish, dot_training, batch):
        scene()
        napari.current_viewer().close()
