"""The page on which cells are labelled by clicking."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from napari.layers import Image
from qtpy.QtCore import Qt
from qtpy.QtGui import QHideEvent, QShowEvent
from qtpy.QtWidgets import QLineEdit

from napari_tas.core.errors import InputError
from napari_tas.phenotype.labelling import MAX_CLASSES, Labelling
from napari_tas.phenotype.model import PhenotypeModel
from napari_tas.plugin.phenotype.labeller import CellLabeller, OpenCells, open_cells_job
from napari_tas.plugin.widgets.controls import row, text_label
from napari_tas.plugin.widgets.phenotype.canvas import CanvasInput
from napari_tas.plugin.widgets.phenotype.classes import ClassList
from napari_tas.plugin.widgets.phenotype.page import Page
from napari_tas.plugin.widgets.unsaved import kept_work

if TYPE_CHECKING:
    from napari_tas.plugin.widgets.phenotype.widget import ClassifyWidget

_LABEL_FILES = "Cell labels (*.json)"


class LabelPage(Page):
    """Click a few cells of each class, and see the classes of all the others."""

    def __init__(self, host: "ClassifyWidget") -> None:
        super().__init__(host)
        self.work = kept_work(host.viewer, "cell labels", Labelling, lambda work: work.unsaved)
        self.labeller: CellLabeller | None = None
        self._regions: Any = None
        button = host.button
        self.start_button = button(
            "Label this image",
            "Measure the cells of the chosen image. Labels from earlier images and earlier "
            "segmentations are kept.",
            self.start,
        )
        self.name = QLineEdit(placeholderText="Class name", toolTip="The name of a class.")
        self.add_button = button("Add", "Add a class of this name.", self.add_class)
        self.name.returnPressed.connect(self.add_button.click)
        rename = button("Rename", "Give the chosen class this name.", self.rename_class)
        remove = button("Remove", "Remove the chosen class and its labels.", self.remove_class)
        self.classes = ClassList(
            "The class that a click gives, with its key, its labels in all images, "
            "and how many cells of this image have that class.",
            keys=True,
        )
        self.classes.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # The number keys go to the viewer.
        self.next_button = button(
            "Next uncertain cell",
            "Go to the least certain cell (key N). A number key then labels it.",
            self.next_uncertain,
        )
        self.undo_button = button("Undo", "Take back the last label (key U).", self.undo)
        self.train_button = button(
            "Make model", "Train on all labels, to save or to run on other images.", self.train
        )
        export_classes = button("Export classes…", "Save every cell's class.", self._export_classes)
        files = row(
            button("Save labels…", "Save the labels of all images.", self.save),
            button("Open labels…", "Add saved labels to those here.", self.open),
            button("Export labels…", "Save the labelled cells as a table.", self._export_labels),
        )
        self.about = text_label()
        hint = "Keys 1–9 choose a class. Click a cell to label it; Shift-click to take that back."

        keys: dict[str, Callable[[], None]] = {"N": self.next_uncertain, "U": self.undo}
        keys |= {str(n): partial(self.press, n) for n in range(1, MAX_CLASSES + 1)}
        self._input = CanvasInput(host, self.click, self._leave_name, keys)

        self.lay_out(
            self.start_button,
            row(self.name, self.add_button, rename, remove),
            self.classes,
            text_label(hint),
            row(self.next_button, self.undo_button),
            self.about,
            row(self.train_button, export_classes),
            files,
        )
        self._show_classes()

    def start(self) -> None:
        regions = self.host.regions.layer
        job = open_cells_job(self.work, self.host.frames(), self.host.form.read())
        self.host.start(job, partial(self._opened, regions))

    def add_class(self) -> None:
        self._add(self.name.text())
        self.name.clear()

    def rename_class(self) -> None:
        old, new = self._chosen_class(), self.name.text().strip()
        is_merge = new != old and new in self.work.labels.classes
        if not is_merge or self.host.confirm(f"Merge the labels of {old} into {new}?"):
            self.work.rename_class(old, new)
            self.name.clear()
            self._changed()

    def remove_class(self) -> None:
        name = self._chosen_class()
        count = self.work.labels.counts()[name]
        if not count or self.host.confirm(f"Remove {name} and lose its {count} labels?"):
            self.work.remove_class(name)
            self._changed()

    def click(self, world: tuple[float, ...], erase: bool = False) -> None:
        labeller = self._require_labeller()
        if (cell := labeller.row_at(world)) is not None:
            if not self.work.labels.classes:
                self._add("class 1")
            labeller.mark_row(cell, None if erase else self._chosen_class())
            self._predict()

    def press(self, number: int) -> None:
        """Choose a class, and give it to the cell that 'Next uncertain cell' went to."""
        if number == self.classes.count() + 1:
            self._add(f"class {number}")
        if number > self.classes.count():
            raise InputError(f"There is no class {number}. Type its name, and press Add.")
        self.classes.setCurrentRow(number - 1)
        if self.labeller and self.labeller.current is not None:
            self.labeller.mark_row(self.labeller.current, self._chosen_class())
            self._predict()

    def next_uncertain(self) -> None:
        label = self._require_labeller().next_uncertain()
        self.host.say(f"Cell {label}: press its class's number, or N for the next.")

    def undo(self) -> None:
        self.work.undo()
        self._changed()

    def train(self) -> None:
        def done(result: tuple[PhenotypeModel, str]) -> None:
            model, obstacle = result
            self.host.use_model(model)
            self.host.show_page(self.host.training)
            doubt = f" Its accuracy is not known. {obstacle}" if obstacle else ""
            self.host.say(f"The model is ready to save, or to classify other images.{doubt}")

        self.host.start(self.work.train_job(self.host.training.settings(group=None)), done)

    def save(self) -> None:
        if path := self.host.ask_save("Save the labels", "cell-labels.json", _LABEL_FILES):
            self.work.save(path)
            self._show_classes()
            self.host.say(f"Saved {path.name}.")

    def open(self) -> None:
        if path := self.host.ask_open("Open labels", _LABEL_FILES):
            self.work.open(path)
            if self.work.labels.images and self.labeller is None:
                # Labelling always crops, but the choice would carry over to training on folders.
                settings = self.work.labels.images[-1].settings
                self.host.form.show_values(settings.model_dump(exclude={"crop"}))
            self.host.say(f"Opened {path.name}. {self._advice()}")
            self._changed()

    def showEvent(self, event: QShowEvent) -> None:
        self._listen()

    def hideEvent(self, event: QHideEvent) -> None:
        self._input.stop()

    def _listen(self) -> None:
        """Clicks and keys label cells only while this page is in view."""
        if self.labeller and self.isVisible():
            images = [layer for layer in self.host.viewer.layers if isinstance(layer, Image)]
            self._input.listen([*images, *self.labeller.layers])

    def _leave_name(self) -> None:
        """Once the names are typed, a number key is to choose a class."""
        if self.name.hasFocus() and not self.name.text():
            self.setFocus()

    def _opened(self, regions: Any, opened: OpenCells) -> None:
        earlier = self.labeller.layers if self.labeller else []
        self.labeller = CellLabeller(self.host.viewer, self.work, opened)
        for layer in (*earlier, *self.labeller.layers):
            layer.visible = layer in self.labeller.layers
        for change in ("paint", "data"):
            if self._regions is not None:
                self._regions.events[change].disconnect(self._regions_changed)
            if regions is not None:
                regions.events[change].connect(self._regions_changed)
        self._regions = regions
        self.host.uncover(opened.frames, regions)
        self._listen()
        self._predict()

    def _add(self, name: str) -> None:
        name = self.work.add_class(name)
        self._show_classes()
        self.classes.setCurrentRow(self.work.labels.classes.index(name))
        self.host.say(self._advice())

    def _regions_changed(self) -> None:
        self.host.say("The regions changed. Press 'Label this image' again: your labels are kept.")

    def _changed(self) -> None:
        self._show_classes()
        if self.labeller and self.labeller.frames.source in self.host.viewer.layers:
            self.labeller.show_marks()
            self._predict()

    def _predict(self) -> None:
        labeller = self._require_labeller()

        def done(columns: list[dict[str, Any]]) -> None:
            if labeller is self.labeller:
                labeller.show_predictions(columns)
                self._show_classes()
                self._listen()
                self.host.say(self._advice())

        self._show_classes()
        self.host.start(labeller.predict_job(), done, live=True)

    def _show_classes(self) -> None:
        labels, counts = self.work.labels, self.work.labels.counts()
        remarks = {name: f"{counts[name]} labelled" for name in labels.classes}
        if self.labeller and len(cells := Counter(self.labeller.table["prediction"])) > 1:
            remarks = {name: f"{text}, {cells[name]} here" for name, text in remarks.items()}
        self.classes.show_classes(remarks)
        images = sum(bool(image.marks) for image in labels.images)
        text = f"Labels: {counts.total()}. Images: {images}." + " Not saved." * self.work.unsaved
        if idle := counts.total() - len(labels.usable()):
            text += (
                f" Kept but not in use: {idle}. Those lie on no cell or share one, or their image "
                "was measured in another way: open it and press 'Label this image'."
            )
        self.about.setText(text)

    def _advice(self) -> str:
        if self.labeller is None:
            return "Press 'Label this image'."
        if len(self.work.labels.classes) < 2:
            return "Type a name for each class and press Add, then click a few cells of each."
        if len(self.work.labels.counts()) < 2:
            return "Press a class's number, then click a few of its cells. Do so for each class."
        return "Outlines show the predicted classes. Correct wrong ones, or go to an uncertain one."

    def _chosen_class(self) -> str:
        if not self.work.labels.classes:
            raise InputError("There are no classes yet. Type a name, and press Add.")
        return self.work.labels.classes[self.classes.currentRow()]

    def _require_labeller(self) -> CellLabeller:
        if self.labeller is None:
            raise InputError("Press 'Label this image' first.")
        return self.labeller

    def _export_classes(self) -> None:
        self.host.export_table(self._require_labeller().table, "cell-classes.csv")

    def _export_labels(self) -> None:
        self.host.export_table(self.work.labels.table(), "cell-labels.csv")
