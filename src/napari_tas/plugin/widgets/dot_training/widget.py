"""The *Train dot classifier* widget."""

import napari
from qtpy.QtWidgets import QWidget

from napari_tas.fish.learning.candidates import Candidates
from napari_tas.fish.learning.label_tables import read_dot_labels_job
from napari_tas.fish.learning.labels import SUFFIX, DotLabels
from napari_tas.fish.learning.model import DotModel
from napari_tas.fish.learning.settings import DotSourceSettings, DotTrainingSettings
from napari_tas.fish.settings import FishSettings
from napari_tas.plugin.dot_training.actions import layer_candidates_job, train_job
from napari_tas.plugin.dot_training.marking import Marking
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import column, folded, row, tabs, text_label
from napari_tas.plugin.widgets.dot_training.analysis import ComparisonPanel, PlotsPanel
from napari_tas.plugin.widgets.dot_training.marking import MarkingPanel
from napari_tas.plugin.widgets.fish.choices import ChannelChoice
from napari_tas.plugin.widgets.form import SettingsForm
from napari_tas.plugin.widgets.table import TableView
from napari_tas.plugin.widgets.unsaved import kept_work

_GUESSING = "The model is not yet better than guessing."


class TrainDotsWidget(JobWidget):
    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(viewer)
        self.marking = kept_work(
            self.viewer, "dot marks", lambda: Marking.of(self.viewer), lambda m: m.labels.unsaved
        )
        self.marker = MarkingPanel(self, self.marking)
        mark_page = self._mark_page()
        self.plots = PlotsPanel(self, self.marking)
        self.comparison = ComparisonPanel(self, self.marking, self.form)
        self.tabs = tabs(
            {"Mark and train": mark_page, "Plots": self.plots, "Compare": self.comparison}
        )
        self.tabs.currentChanged.connect(self._refresh)
        self.body.addWidget(self.tabs)
        self.marking.listen(self._refresh)
        self._refresh()
        self._show_model()
        if self.marking.candidates is None:
            self.say("Open a FISH image and press Find candidates, or open saved marks.")

    def _mark_page(self) -> QWidget:
        self.channels = ChannelChoice(self.viewer)
        self._channels_section = folded("Image and channels", self.channels)
        self._channels_section.expand(animate=False)
        self.find_button = self.button(
            "Find candidates",
            "Show the candidate dots of the image; those of Count FISH dots if it was counted "
            "there. Marks made before are kept.",
            self.find_candidates,
        )
        files = row(
            self.button(
                "Open…", "Add saved marks, or a CSV of path, y, x, verdict.", self.open_marks
            ),
            self.button("Save…", "Save the marks with their pixels.", self.save_marks),
            self.button("Export…", "Write the marks as a table.", self.export_marks),
            self.button("Clear", "Start anew. Undo brings the marks back.", self.clear_marks),
        )
        self.train_button = self.button(
            "Train", "Learn from all marks, validate by image, and sort the gallery.", self.train
        )
        save = self.button("Save model…", "Save it for Count FISH dots.", self.save_model)
        self.accuracy = text_label()
        self.confusion = TableView("Held-out dots: as marked (rows), and as called (columns).")
        self.form = SettingsForm(DotTrainingSettings, omit=DotSourceSettings.model_fields)
        return column(
            self._channels_section,
            self.find_button,
            self.marker,
            files,
            row(self.train_button, save),
            self.accuracy,
            self.confusion,
            self.form,
            stretch=self.marker,
        )

    def find_candidates(self) -> None:
        self._channels_section.expand(animate=False)  # A fault would have to be mended there.
        layers, channels = self.channels.chosen()
        axes, settings = self.channels.stack_axes.value, FishSettings.resolve(**channels)

        def show(candidates: Candidates) -> None:
            self._channels_section.collapse(animate=False)
            self.marking.begin(candidates, layers)
            self.say(
                f"{len(candidates.dots)} candidates in {layers[0].name}. Press R or A for each, or "
                "click dots in the viewer: left for real, right for artefact. Then press Train."
            )

        self.start(layer_candidates_job(self.viewer, layers, axes, settings), show)

    def train(self) -> None:
        def show(result: tuple[DotModel, Candidates | None]) -> None:
            self.marking.trained(*result)
            self._show_model()
            self.say(_advice(*result))

        self.start(train_job(self.marking, self.form.read()), show)

    def save_model(self) -> None:
        model = self.marking.require_model()
        if not model.beats_guessing and not self.confirm(f"{_GUESSING} Save and use it anyway?"):
            return
        if path := self.ask_save("Save the dot model", "dots.tasmodel", "Models (*.tasmodel)"):
            model.save(path)
            session = Session.of(self.viewer)
            session.model = path
            session.changed()
            if self.marking.layer is not None:
                self.marking.layer.visible = False
            self.say(f"Saved {path.name}, and chose it in Count FISH dots. Press Count there.")

    def open_marks(self) -> None:
        def add(labels: DotLabels) -> None:
            self.marking.add(labels)
            self.say(f"Added {len(labels)} marks. Press Train, or find candidates to mark more.")

        if path := self.ask_open("Open marks", f"Marks (*{SUFFIX} *.csv *.tsv *.parquet)"):
            self.start(read_dot_labels_job(path), add)

    def save_marks(self) -> None:
        labels = self.marking.labels.require_marks()
        if path := self.ask_save("Save the marks", f"marks{SUFFIX}", f"Marks (*{SUFFIX})"):
            labels.save(path)
            self.marker.refresh()
            self.say(f"Saved {path.name}. Open it to go on, or give it to napari-tas dots train.")

    def export_marks(self) -> None:
        self.export_table(self.marking.labels.require_marks().table(), "marks.csv")

    def clear_marks(self) -> None:
        labels = self.marking.labels.require_marks()
        if not labels.unsaved or self.confirm(f"Clear {len(labels)} marks that are not saved?"):
            labels.clear()
            self.marking.refresh()
            self.say("The marks are cleared. Undo brings them back.")

    def _refresh(self) -> None:
        self.marker.refresh()
        if self.tabs.currentWidget() is self.plots:
            self.plots.refresh()

    def _show_model(self) -> None:
        model = self.marking.model
        self.accuracy.setVisible(model is not None)
        if model is not None:
            self._channels_section.collapse(animate=False)
            self.accuracy.setText(model.summary())
            self.confusion.show_table(model.confusion())
            rows = len(model.validation.classes) + 1
            self.confusion.setFixedHeight(rows * self.confusion.rowHeight(0) + 20)


def _advice(model: DotModel, judged: Candidates | None) -> str:
    if not model.beats_guessing:
        return f"{_GUESSING} Check the marks, mark more, and train again."
    text = f"The model is {model.validation.accuracy:.0%} correct"
    # A model of few marks can be right on those and still accept far too much.
    if judged is not None and "probability" in judged.dots:
        before = judged.dots["accepted"].sum()
        text += f" and accepts {judged.likely.sum()} dots here (the count had {before})"
    return f"{text}. Mark the least certain and train again, or save it."
