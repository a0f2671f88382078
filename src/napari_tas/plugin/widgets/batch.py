"""The *Batch* widget."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import napari
import pandas as pd
from qtpy.QtCore import QSize, QTimer
from qtpy.QtWidgets import QComboBox, QLineEdit, QScrollArea, QTabWidget, QVBoxLayout, QWidget

from napari_tas.batch.fish import fish_files_job
from napari_tas.batch.phenotypes import measure_files_job, predict_files_job
from napari_tas.batch.plate_results import PlateResults
from napari_tas.batch.preview import preview_rows, preview_summary
from napari_tas.batch.run import BatchResult, ResultsExistError
from napari_tas.batch.settings import (
    BatchSettings,
    FeatureBatchSettings,
    FishBatchSettings,
    PredictBatchSettings,
)
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress
from napari_tas.io.inputs import find_inputs
from napari_tas.io.saved_settings import SavedSettings
from napari_tas.plugin.batch import show_well, well_layers_job
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.batch_plate import PlatePanel
from napari_tas.plugin.widgets.controls import folded, labelled, row
from napari_tas.plugin.widgets.form import SettingsForm
from napari_tas.plugin.widgets.table import TableView

# Each command's title, its settings, and the usual name of its results.
_JOBS: dict[str, tuple[str, type[BatchSettings], str]] = {
    "features": ("Measure features", FeatureBatchSettings, "features.csv"),
    "predict": ("Classify phenotypes", PredictBatchSettings, "predictions.csv"),
    "fish": ("Count FISH dots", FishBatchSettings, "fish-results"),
}
_TABLES = "Tables (*.csv *.parquet)"
_SETTINGS = "Settings (*.json)"
_MODELS = "Models (*.tasmodel)"
_NOTES_SHOWN = 3


class BatchWidget(JobWidget):
    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(viewer)
        self.job = QComboBox(toolTip="What to do with each image.")
        for command, (title, _, _) in _JOBS.items():
            self.job.addItem(title, command)
        self.images = _line("A folder", "A folder, a file, or a CSV with a 'path' column.")
        self.output = _line("Beside the images", "A .csv or .parquet file; for FISH, a folder.")
        self.model = _line("", "A .tasmodel: of phenotypes to classify, or of dots for FISH.")
        self.plate_map = _line("None", "A CSV with a 'well' column; its other columns are joined.")
        self.scheduler = _line("This machine", "The address of a Dask scheduler to work on.")
        self.forms = {
            command: SettingsForm(settings, omit=("model", "plate_map"))
            for command, (_, settings, _) in _JOBS.items()
        }
        self.files = TableView("One row for each field, with what the file names tell.")
        self.table = TableView("The first rows of the results, or the files that failed.")
        self.plate = PlatePanel(self.viewer)
        self.plate.changed.connect(self._draw_plate)
        self.plate.well_chosen.connect(self._open_well)
        self._results: PlateResults | None = None
        self._clicks: Counter[str] = Counter()
        self._lay_out()
        self.job.currentIndexChanged.connect(self._show_job)
        self._show_job()

    def _lay_out(self) -> None:
        folder = partial(self.ask_folder, "The folder of images")
        model = partial(self.ask_open, "The model", _MODELS)
        plate_map = partial(self.ask_open, "The plate map", _TABLES)
        self._model_row = labelled({"Model": self._browsable(self.model, model)})
        paths = {
            "Job": self.job,
            "Images": self._browsable(self.images, folder),
            "Results": self._browsable(self.output, self._ask_output),
        }
        more = {"Plate map": self._browsable(self.plate_map, plate_map), "Cluster": self.scheduler}
        saving = row(
            self.button("Save settings…", "For later, or for --settings.", self.save_settings),
            self.button("Load settings…", "Settings from a widget or a run.", self.load_settings),
        )
        set_up = _page(
            *self.forms.values(), folded("Plate map and cluster", labelled(more)), saving
        )
        earlier = self.button("Open earlier results…", "Show a batch's table.", self.open_results)
        self.plate.layout().addWidget(earlier)
        self.tabs = QTabWidget()
        self.tabs.addTab(set_up, "Settings")
        self._tabs = {
            part: self.tabs.addTab(_page(part), title)
            for title, part in (
                ("Files", self.files),
                ("Results", self.table),
                ("Plate", self.plate),
            )
        }
        self.preview_button = self.button("Preview", "Show how files form fields.", self.preview)
        self.run_button = self.button("Run", "Start, or go on with a broken run.", self.run)
        self.body.addWidget(labelled(paths))
        self.body.addWidget(self._model_row)
        self.body.addWidget(row(self.preview_button, self.run_button))
        self.body.addWidget(self.tabs, stretch=1)

    def sizeHint(self) -> QSize:
        return super().sizeHint() + QSize(40, 0)  # The tabs have margins of their own.

    @property
    def command(self) -> str:
        return self.job.currentData()

    def settings(self) -> Any:
        paths = {"plate_map": self.plate_map} | (
            {"model": self.model} if self.command == "fish" else {}
        )
        return self.forms[self.command].read(**{name: _text(line) for name, line in paths.items()})

    def preview(self) -> None:
        def job(images: str, settings: BatchSettings) -> Job[tuple[pd.DataFrame, str]]:
            yield Progress("Finding the files")
            items = find_inputs(images, settings)
            return pd.DataFrame(preview_rows(items)), preview_summary(items)

        def show(found: tuple[pd.DataFrame, str]) -> None:
            self._show_table(self.files, found[0])
            self.say(found[1])

        self.start(job(self._images(), self.settings()), show)

    def run(self, overwrite: bool = False) -> None:
        images = self._images()
        source = Path(images).expanduser().absolute()
        beside = source.with_name(f"{source.stem}-{_JOBS[self.command][2]}")
        jobs: dict[str, Callable[..., Job[BatchResult]]] = {
            "features": measure_files_job,
            "predict": partial(predict_files_job, self.model.text().strip()),
            "fish": fish_files_job,
        }
        if self.command == "predict" and not _text(self.model):
            raise InputError("Choose a model first. Train one in Classify phenotypes.")
        output = _text(self.output) or beside
        options = {"overwrite": overwrite, "scheduler": _text(self.scheduler)}
        job = jobs[self.command](images, output, settings=self.settings(), **options)
        self.start(_with_results(job), partial(self._conclude, output))

    def save_settings(self) -> None:
        settings = SavedSettings.of(self.settings())
        if path := self.ask_save("Save the settings", f"{self.command}-settings.json", _SETTINGS):
            settings.save(path)
            self.say(f"Saved. In a terminal: napari-tas {self.command} … --settings {path.name}")

    def load_settings(self) -> None:
        if path := self.ask_open("Load settings", _SETTINGS):
            values = SavedSettings.load(path).settings
            fitting = [
                each for each, job in _JOBS.items() if values.keys() <= job[1].model_fields.keys()
            ]
            if not fitting:
                raise InputError(f"{path.name} is not for a batch. Choose other settings.")
            if self.command not in fitting:
                self.job.setCurrentIndex(self.job.findData(fitting[0]))
            settings = _JOBS[self.command][1].resolve(**values)
            self.forms[self.command].show_values(settings)
            self.plate_map.setText(settings.plate_map)
            if isinstance(settings, FishBatchSettings):
                self.model.setText(settings.model)
            self.say(f"Loaded {path.name}.")

    def open_results(self) -> None:
        if path := self.ask_open("The results of a batch", _TABLES):
            self.start(_call("Reading the results", PlateResults, path), self._show_results)

    def _conclude(
        self, output: object, outcome: tuple[BatchResult, PlateResults | None] | None
    ) -> None:
        if outcome is None:
            if self.confirm(f"{output} holds other results. Replace them?"):
                QTimer.singleShot(0, self._replace)
            else:
                self.say("Nothing was replaced. Choose another name under Results.")
            return
        result, results = outcome
        *notes, written = str(result).splitlines()
        message = "\n".join([*notes[:_NOTES_SHOWN], written])
        if results:
            self._show_results(results)
        if result.failures:
            parts = (failure.partition(": ") for failure in result.failures)
            failed = [{"failed": Path(file).name, "cause": cause} for file, _, cause in parts]
            self._show_table(self.table, pd.DataFrame(failed))
            message += "\n⚠ {failed}: {cause}".format_map(failed[0])
        self.say(message)

    def _replace(self) -> None:
        if self.busy:  # The job that asked has yet to hand back its thread.
            QTimer.singleShot(20, self._replace)
            return
        with self.reporting():
            self.run(overwrite=True)

    def _show_results(self, results: PlateResults) -> None:
        self._results = results
        names = results.head["path"].map(lambda path: Path(path).name)
        self._show_table(self.table, results.head.assign(path=names))
        self.plate.offer(results)
        if results.first_means is not None:
            self.plate.show_means(results.first_means)
            self.tabs.setCurrentIndex(self._tabs[self.plate])

    def _show_table(self, view: TableView, table: pd.DataFrame) -> None:
        view.show_table(table)
        self.tabs.setCurrentIndex(self._tabs[view])

    def _draw_plate(self) -> None:
        if self._results:
            chosen = self.plate.column.currentText(), self.plate.plate.currentData()
            job = _call("Reading the results", self._results.means, *chosen)
            self.start(job, self.plate.show_means, live=True)

    def _open_well(self, well: str) -> None:
        def show(layers: list[Any]) -> None:
            opened = show_well(self.viewer, layers)[0].metadata["path"]
            self.say(f"{well}: {Path(opened).name}")

        with self.reporting():
            if self._results:
                plate, field = self.plate.plate.currentData(), self._clicks[well]
                self._clicks = Counter({well: field + 1})
                job = well_layers_job(self._results, well, plate, field, self.settings())
                self.start(job, show, live=True)

    def _show_job(self) -> None:
        for command, form in self.forms.items():
            form.setVisible(command == self.command)
        self._model_row.setVisible(self.command != "features")
        self.model.setPlaceholderText("None" if self.command == "fish" else "A trained classifier")
        self.model.clear()
        self.output.clear()

    def _images(self) -> str:
        if images := _text(self.images):
            return images
        raise InputError("Choose a folder of images first.")

    def _ask_output(self) -> Path | None:
        if self.command == "fish":
            return self.ask_folder("The folder for the results")
        return self.ask_save("The table of results", _JOBS[self.command][2], _TABLES)

    def _browsable(self, line: QLineEdit, ask: Callable[[], Path | None]) -> QWidget:
        def browse() -> None:
            if path := ask():
                line.setText(str(path))

        return row(line, self.button("…", f"Browse. {line.toolTip()}", browse))


def _with_results(job: Job[BatchResult]) -> Job[tuple[BatchResult, PlateResults | None] | None]:
    """None where the job would have replaced other results."""
    try:
        result = yield from job
    except ResultsExistError:
        return None
    return result, PlateResults(result.table) if result.table else None


def _call(stage: str, function: Callable[..., Any], *arguments: Any) -> Job[Any]:
    yield Progress(stage)
    return function(*arguments)


def _line(placeholder: str, tooltip: str) -> QLineEdit:
    return QLineEdit(placeholderText=placeholder, toolTip=tooltip)


def _text(line: QLineEdit) -> str | None:
    return line.text().strip() or None


def _page(*parts: QWidget) -> QScrollArea:
    page = QScrollArea(widgetResizable=True)
    page.setWidget(QWidget())
    layout = QVBoxLayout(page.widget())
    layout.setContentsMargins(2, 4, 2, 2)
    for part in parts:
        layout.addWidget(part)
    if len(parts) > 1:
        layout.addStretch()
    return page
