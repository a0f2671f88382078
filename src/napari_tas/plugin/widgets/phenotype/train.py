"""The page that trains from labelled files, and shows what the model gets wrong."""

import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from qtpy.QtWidgets import QComboBox
from superqt import QCollapsible

from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress
from napari_tas.io.inputs import read_set
from napari_tas.io.saved_settings import SavedSettings
from napari_tas.learning.validation import Accuracy
from napari_tas.phenotype.comparison import Comparison, compare_job
from napari_tas.phenotype.evaluation import splits_headline
from napari_tas.phenotype.model import PhenotypeModel
from napari_tas.phenotype.settings import CompareSettings, SetSettings, TrainSettings
from napari_tas.phenotype.training import train_job
from napari_tas.plugin.widgets.controls import folded, labelled, row, text_label
from napari_tas.plugin.widgets.form import SettingsForm
from napari_tas.plugin.widgets.phenotype.page import ExampleGallery, Page, failure_lines
from napari_tas.plugin.widgets.plots import Plot
from napari_tas.plugin.widgets.table import TableView
from napari_tas.simulate.localisation import write_training_set

if TYPE_CHECKING:
    from napari_tas.plugin.widgets.phenotype.widget import ClassifyWidget

_COMPARED = {"features", "splits"}
_LONGEST_NAME = 16
_MOST_NUMBERED_CLASSES = 14


class TrainPage(Page):
    """Train a classifier from class folders or a CSV, and look at its errors."""

    def __init__(self, host: "ClassifyWidget") -> None:
        super().__init__(host)
        self.source: Path | None = None
        self._simulated: tempfile.TemporaryDirectory[str] | None = None
        sets = self.set_buttons(
            "A folder that holds one folder of images for each class.",
            "A table with the columns path and class, and any others to group by.",
            self.choose,
        )
        self.simulate_button = host.button(
            "Try simulated",
            "Train on simulated cells. They suit File > Open Sample > Protein localisation.",
            self.simulate,
        )
        sets.layout().addWidget(self.simulate_button)
        self.about = text_label("Choose a folder that holds one folder of images for each class.")
        self.group = QComboBox(toolTip=TrainSettings.model_fields["group"].description)
        self._grouping = labelled({"Group by": self.group})
        self._grouping.hide()
        self.form = SettingsForm(TrainSettings, omit={*SetSettings.model_fields, "group"})
        self.train_button = host.button("Train", "Validate, then train on all images.", self.train)
        save = host.button("Save model…", "Save it as a .tasmodel file.", host.save_model)
        self.classify_button = host.button(
            "Classify image", "Run the model on the open image.", self._classify
        )

        keep = host.button(
            "Save settings…", "For 'napari-tas train --settings FILE'.", self._save_settings
        )
        self.form.findChild(QCollapsible).addWidget(keep)

        self.result = text_label()
        self.matrix = Plot(
            host.viewer, "Each row is a true class: what its held-out examples were called."
        )
        self.errors = ExampleGallery(host, "The errors, most confident first. Click to open one.")

        self.compare_form = SettingsForm(
            CompareSettings, omit=TrainSettings.model_fields.keys() - _COMPARED
        )
        self.compare_button = host.button(
            "Compare", "Accuracy and time of each feature set on the chosen images.", self.compare
        )
        self.comparison = TableView("The times to measure and to crop one image are in ms.", 290)
        self.comparison_notes = text_label()
        self.comparison_notes.hide()

        self.lay_out(
            sets,
            self.about,
            self._grouping,
            row(self.train_button, save, self.classify_button),
            self.result,
            self.matrix,
            self.errors,
            self.form,
            folded("Compare feature sets", self.compare_form, self.compare_button),
            self.comparison,
            self.comparison_notes,
            stretch=self.errors,
        )

    def choose(self, source: Path) -> None:
        self.host.start(_list_job(source, self.host.form.read()), partial(self._show_set, source))

    def simulate(self) -> None:
        self._simulated = self._simulated or tempfile.TemporaryDirectory()
        folder = Path(self._simulated.name, "Simulated cells")

        def job() -> Job[pd.DataFrame]:
            yield Progress("Simulating images")
            return read_set(write_training_set(folder))

        def done(listed: pd.DataFrame) -> None:
            self._show_set(folder, listed)
            self.train()

        self.host.start(job(), done)

    def settings(self, **changes: object) -> TrainSettings:
        shown = dict(self.host.form.read()) | {"group": self.group.currentData()}
        return self.form.read(**shown | changes)

    def train(self) -> None:
        source = self._require_source()
        # The sample field mixes classes, so its model has to be one of cells.
        is_simulated = self._simulated and source.is_relative_to(self._simulated.name)
        settings = self.settings(crop=True) if is_simulated else self.settings()
        self.host.start(train_job(source, settings), self._trained)

    def compare(self) -> None:
        shared = {name: value for name, value in self.settings() if name not in _COMPARED}
        job = compare_job(self._require_source(), self.compare_form.read(**shared))
        self.host.start(job, self._show_comparison)

    def show_model(self, model: PhenotypeModel) -> None:
        evaluation, lines = model.evaluation, [f"{model}."]
        self.errors.hide()
        self.matrix.hide()
        if model.validation:
            shown = evaluation.splits if evaluation and evaluation.splits else model.validation
            self.matrix.setFixedHeight(min(90 + 18 * len(model.classes), 400))
            self.matrix.show_drawing(partial(_draw_confusion, shown))
        if evaluation:
            lines = [evaluation.headline, *failure_lines(evaluation.failures), *evaluation.notes()]
            lines += [splits_headline(evaluation.splits)] if evaluation.splits else []
            self.errors.show_rows(
                evaluation.measured,
                evaluation.errors,
                lambda error: f"{error['class']}\n→ {error['prediction']}",
            )
        self.result.setText("\n".join(lines))

    def _require_source(self) -> Path:
        if self.source is None:
            raise InputError("Choose labelled images first: press Folder, CSV or Try simulated.")
        return self.source

    def _show_set(self, source: Path, listed: pd.DataFrame) -> None:
        self.source = source
        classes = listed["class"].nunique()
        self.about.setText(f"To train on: {source.name}, {len(listed)} images, {classes} classes.")
        self.comparison.hide()
        self.comparison_notes.hide()
        self.group.clear()
        self.group.addItem("Each image alone", None)
        columns = listed.columns.difference(["path", "class", "item"], sort=False).tolist()
        for name in columns + ["plate,well"] * ({"plate", "well"} <= set(columns)):
            self.group.addItem(name, name)
        self._grouping.setVisible(bool(columns))
        self.host.say("Choose what to group by, if anything. " * bool(columns) + "Press Train.")

    def _trained(self, model: PhenotypeModel) -> None:
        self.host.use_model(model)
        errors = "Click an error to open it. " if not self.errors.isHidden() else ""
        self.host.say(f"{errors}Save the model, or classify an open image.")

    def _save_settings(self) -> None:
        settings = SavedSettings.of(self.settings())
        if path := self.host.ask_save("Save the settings", "training.json", "Settings (*.json)"):
            settings.save(path)
            self.host.say(f"Saved. Use it with: napari-tas train SET --settings {path.name}")

    def _classify(self) -> None:
        self.host.applying.classify()
        self.host.show_page(self.host.applying)

    def _show_comparison(self, comparison: Comparison) -> None:
        table = comparison.table
        shown = table[["features", "regions"]].assign(
            accuracy=table["accuracy"].map("{:.1%}".format),
            ms=table["features_ms"].round(2),
            crop=table["cropping_ms"].round(),
        )
        self.comparison.show_table(shown)
        lines = [*comparison.split_lines(), *comparison.notes, *failure_lines(comparison.failures)]
        self.comparison_notes.setText("\n".join(lines))
        self.comparison_notes.show()
        self.host.scroll_to(self.comparison)
        self.host.say("Compared. Choose feature sets under 'What is measured', then train.")


def _list_job(source: Path, settings: SetSettings) -> Job[pd.DataFrame]:
    yield Progress("Finding images")
    return read_set(source, settings)


def _draw_confusion(result: Accuracy, figure: Figure) -> None:
    """Counts on a shade of each class's share, with the accuracy per class on the right."""
    counts = np.array(result.confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    places = range(len(counts))
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    if len(counts) <= _MOST_NUMBERED_CLASSES:
        for true, called in np.argwhere(counts):
            ink = "white" if shares[true, called] > 0.5 else "black"
            axes.text(called, true, counts[true, called], ha="center", va="center", color=ink)
    names = [n if len(n) <= _LONGEST_NAME else n[: _LONGEST_NAME - 1] + "…" for n in result.classes]
    axes.set_yticks(places, [f"{name} {number}" for number, name in enumerate(names, 1)])
    axes.set_xticks(places, [str(place + 1) for place in places])
    axes.set_xlabel("predicted class")
    right = axes.secondary_yaxis("right")
    right.set_yticks(places, [f"{share:.0%}" for share in shares.diagonal()])
    right.set_ylabel("accuracy")
