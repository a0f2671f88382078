"""What the *Batch* widget asks for: the job, its paths and its settings."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from qtpy.QtWidgets import QComboBox, QLineEdit, QWidget

from napari_tas.batch.fish import fish_files_job
from napari_tas.batch.phenotypes import measure_files_job, predict_files_job
from napari_tas.batch.run import BatchResult
from napari_tas.batch.settings import (
    BatchSettings,
    FeatureBatchSettings,
    FishBatchSettings,
    PredictBatchSettings,
)
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job
from napari_tas.fish.scoring.assay import built_in_assays
from napari_tas.io.saved_settings import SavedSettings
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import column, folded, labelled, row
from napari_tas.plugin.widgets.form import SettingsForm

TABLES = "Tables (*.csv *.parquet)"
_SETTINGS = "Settings (*.json)"


class _Kind(NamedTuple):
    title: str
    settings: type[BatchSettings]
    results: str
    job: Callable[..., Job[BatchResult]]


_KINDS = {
    "features": _Kind("Measure features", FeatureBatchSettings, "features.csv", measure_files_job),
    "predict": _Kind(
        "Classify phenotypes", PredictBatchSettings, "predictions.csv", predict_files_job
    ),
    "fish": _Kind("Count FISH dots", FishBatchSettings, "fish-results", fish_files_job),
}


class BatchChoices:
    """`header` holds the job and its paths, and `page` its settings."""

    def __init__(self, host: JobWidget) -> None:
        self._host = host
        self.job = QComboBox(toolTip="What to do with each image.")
        for command, kind in _KINDS.items():
            self.job.addItem(kind.title, command)
        self.images = _Line("A folder", "A folder, a file, or a CSV with a 'path' column.")
        self.output = _Line("Beside the images", "A .csv or .parquet file; for FISH, a folder.")
        self.model = _Line("", "A .tasmodel: of phenotypes to classify, or of dots for FISH.")
        self.plate_map = _Line("None", "A CSV with a 'well' column; its other columns are joined.")
        self.scheduler = _Line("This machine", "The address of a Dask scheduler to work on.")
        self.assay = QComboBox(
            editable=True, toolTip="The scoring rule, or the path of your own assay file."
        )
        self.assay.addItems(sorted(built_in_assays(), key=lambda name: name != "counts"))
        self.forms = {
            command: SettingsForm(kind.settings, omit=("model", "plate_map", "assay"))
            for command, kind in _KINDS.items()
        }
        self._lay_out()
        self.job.currentIndexChanged.connect(self._show_job)
        self._show_job()

    def _lay_out(self) -> None:
        host = self._host
        folder = partial(host.ask_folder, "The folder of images")
        model = partial(host.ask_open, "The model", "Models (*.tasmodel)")
        plate_map = partial(host.ask_open, "The plate map", TABLES)
        self._model_row = self._browsable(self.model, model)
        self.header = labelled(
            {
                "Job": self.job,
                "Images": self._browsable(self.images, folder),
                "Results": self._browsable(self.output, self._ask_output),
                "Model": self._model_row,
                "Assay": self.assay,
            }
        )
        more = {"Plate map": self._browsable(self.plate_map, plate_map), "Cluster": self.scheduler}
        self.page = column(
            *self.forms.values(),
            folded("Plate map and cluster", labelled(more)),
            row(
                host.button("Save settings…", "For later, or for --settings.", self.save),
                host.button("Load settings…", "Settings from a widget or a run.", self.load),
            ),
        )

    @property
    def command(self) -> str:
        return self.job.currentData()

    def settings(self) -> Any:
        apart = {"plate_map": self.plate_map.path}
        if self.command == "fish":
            apart |= {"model": self.model.path, "assay": self.assay.currentText().strip()}
        return self.forms[self.command].read(**apart)

    def inputs(self) -> Path:
        if not self.images.path:
            raise InputError("Choose a folder of images first.")
        return Path(self.images.path)

    def results(self) -> Path:
        images = self.inputs()
        name = images.name if images.is_dir() else images.stem
        return Path(self.output.path or images.parent / f"{name}-{_KINDS[self.command].results}")

    def batch_job(self, overwrite: bool) -> Job[BatchResult]:
        paths: list[object] = [self.inputs(), self.results()]
        if self.command == "predict":
            if not self.model.path:
                raise InputError("Choose a model first. Train one in Classify phenotypes.")
            paths.insert(0, self.model.path)
        scheduler = self.scheduler.text().strip() or None
        job = _KINDS[self.command].job
        return job(*paths, overwrite=overwrite, scheduler=scheduler, settings=self.settings())

    def save(self) -> None:
        settings, name = SavedSettings.of(self.settings()), f"{self.command}-settings.json"
        if path := self._host.ask_save("Save the settings", name, _SETTINGS):
            settings.save(path)
            command = f"napari-tas {self.command} … --settings {path.name}"
            self._host.say(f"Saved. In a terminal: {command}")

    def load(self) -> None:
        if not (path := self._host.ask_open("Load settings", _SETTINGS)):
            return
        values = SavedSettings.load(path).settings
        fitting = [
            command
            for command in (self.command, *_KINDS)
            if values.keys() <= _KINDS[command].settings.model_fields.keys()
        ]
        if not fitting:
            raise InputError(f"{path.name} is not for a batch. Choose other settings.")
        settings = _KINDS[fitting[0]].settings.resolve(**values)
        self.job.setCurrentIndex(self.job.findData(fitting[0]))
        self.forms[self.command].show_values(settings)
        self.plate_map.setText(settings.plate_map)
        if isinstance(settings, FishBatchSettings):
            self.model.setText(settings.model)
            self.assay.setCurrentText(settings.assay)
        self._host.say(f"Loaded {path.name}.")

    def _show_job(self) -> None:
        for command, form in self.forms.items():
            form.setVisible(command == self.command)
        self.header.layout().setRowVisible(self._model_row, self.command != "features")
        self.header.layout().setRowVisible(self.assay, self.command == "fish")
        self.model.setPlaceholderText("None" if self.command == "fish" else "A trained classifier")
        self.model.clear()
        self.output.clear()

    def _ask_output(self) -> Path | None:
        if self.command == "fish":
            return self._host.ask_folder("The folder for the results")
        return self._host.ask_save("The table of results", _KINDS[self.command].results, TABLES)

    def _browsable(self, line: QLineEdit, ask: Callable[[], Path | None]) -> QWidget:
        def browse() -> None:
            if path := ask():
                line.setText(str(path))

        return row(line, self._host.button("…", f"Browse. {line.toolTip()}", browse))


class _Line(QLineEdit):
    def __init__(self, placeholder: str, tooltip: str) -> None:
        super().__init__(placeholderText=placeholder, toolTip=tooltip)

    @property
    def path(self) -> str | None:
        """Absolute, so that saved settings work from any folder."""
        text = self.text().strip().strip('"')  # Windows copies a path with quotes.
        return str(Path(text).expanduser().absolute()) if text else None
