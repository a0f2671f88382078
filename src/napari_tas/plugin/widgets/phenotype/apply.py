"""The page that runs a model on the open image, on a slide's tiles, or on a folder."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from napari_tas.core.errors import InputError
from napari_tas.io.inputs import Input
from napari_tas.io.settings import ReadSettings
from napari_tas.phenotype.model import PhenotypeModel, Predictions
from napari_tas.phenotype.pictures import row_name
from napari_tas.phenotype.settings import ApplySettings, MapSettings
from napari_tas.plugin.outputs import go_to, require_open
from napari_tas.plugin.phenotype.browse import open_example
from napari_tas.plugin.phenotype.classify import (
    LayerClasses,
    classify_frames_job,
    map_frames_job,
    show_classified,
    show_map,
    verdict,
)
from napari_tas.plugin.phenotype.frames import Frames
from napari_tas.plugin.widgets.controls import row, text_label
from napari_tas.plugin.widgets.form import SettingsForm
from napari_tas.plugin.widgets.phenotype.classes import ClassList
from napari_tas.plugin.widgets.phenotype.page import Page, failure_lines
from napari_tas.plugin.widgets.table import TableView

if TYPE_CHECKING:
    from napari_tas.plugin.widgets.phenotype.widget import ClassifyWidget

_FIRST_COLUMNS = ["file", "label", "prediction", "confidence", "unfamiliar"]
_VIEW_IN_CELLS = 4
_TRAINED_ON_FIELDS = "This model learnt from whole fields. For cells, train with 'Crop to cells'."


class ApplyPage(Page):
    """Run a trained or loaded model on the open image, or on a folder."""

    def __init__(self, host: "ClassifyWidget") -> None:
        super().__init__(host)
        self.predictions: pd.DataFrame | None = None
        self._shown: Frames | dict[str, Input] = {}
        self.about = text_label("No model yet. Train one, label some cells, or load one.")
        self.form = SettingsForm(MapSettings)
        self.classify_button = host.button(
            "Classify image", "A class for the field, or for each cell or region.", self.classify
        )
        self.map_button = host.button(
            "Class map", "A class for each tile of the open slide.", self.map
        )
        folder = host.button(
            "Classify folder…", "Classify every image in a folder.", self._ask_folder
        )
        load = host.button("Load model…", "Open a .tasmodel file.", host.load_model)
        save = host.button("Save model…", "Save it as a .tasmodel file.", host.save_model)
        self.export_button = host.button(
            "Export CSV…",
            "Save the table of predictions.",
            lambda: host.export_table(self.predictions, "predictions.csv"),
        )
        self.legend = ClassList("The colour of each class, and how many were given it.")
        self.table = TableView("Click a row to see its image or cell.", height=150)
        self.table.chosen.connect(self._go_to)

        self.lay_out(
            self.about,
            row(self.classify_button, self.map_button, folder),
            row(load, save, self.export_button),
            self.form,
            self.legend,
            self.table,
            stretch=self.table,
        )

    def show_model(self, model: PhenotypeModel) -> None:
        self.about.setText(f"{model}.")
        self.predictions = None  # They would pass for this model's results.
        self.legend.hide()
        self.table.hide()

    def classify(self) -> None:
        model, frames = self.host.require_model(), self.host.frames()
        regions = self.host.regions.layer

        def done(result: LayerClasses) -> None:
            show_classified(self.host.viewer, result)
            self.host.uncover(frames, regions)
            self._show(result.table, result.classes, frames)
            if result.data is not None and model.header.images.regions == "field":
                self.host.say(f"{self.host.message.text()} {_TRAINED_ON_FIELDS}")

        self.host.start(classify_frames_job(model, frames, self.form.read()), done)

    def map(self) -> None:
        model, frames = self.host.require_model(), self.host.frames(with_regions=False)

        def done(result: LayerClasses) -> None:
            show_map(self.host.viewer, result)
            self.host.uncover(frames)
            self._show(result.table, result.classes, frames)

        self.host.start(map_frames_job(model, frames, self.form.read()), done)

    def classify_folder(self, folder: Path) -> None:
        model = self.host.require_model()
        settings = ApplySettings.resolve(
            self.form.read(), **self._reading().model_dump(include=set(ReadSettings.model_fields))
        )

        def done(result: Predictions) -> None:
            self._show(result.table, model.legend, {item.path: item for item in result.items})
            self.host.say("\n".join([self.host.message.text(), *failure_lines(result.failures)]))

        self.host.start(model.predict_files_job(folder, settings), done)

    def _reading(self) -> ReadSettings:
        return ReadSettings.resolve(self.host.form.read())

    def _ask_folder(self) -> None:
        self.host.require_model()
        if folder := self.host.ask_folder("Classify every image in a folder"):
            self.classify_folder(folder)

    def _show(
        self, table: pd.DataFrame, classes: list[str], shown: Frames | dict[str, Input]
    ) -> None:
        if table.empty:
            raise InputError("There are no cells. Choose other regions, or classify the field.")
        self.predictions, self._shown = table, shown
        counts = table["prediction"].value_counts()
        self.legend.show_classes({name: str(counts.get(name, 0)) for name in classes})
        if not isinstance(shown, Frames):
            table = table.assign(file=[Path(path).name for path in table["path"]])
        first = [name for name in _FIRST_COLUMNS if name in table]
        self.table.show_table(table[first + table.columns.difference(first, sort=False).tolist()])
        self.host.say(_summary(table))

    def _go_to(self, chosen: pd.Series) -> None:
        example, viewer = chosen.to_dict(), self.host.viewer
        with self.host.reporting():
            if not isinstance(self._shown, Frames):
                open_example(viewer, example, self._shown[example["path"]], self._reading())
            elif "span" in example:
                require_open(viewer, self._shown.source)
                place = self._shown.place_of(example)
                go_to(viewer, self._shown.source, place, _VIEW_IN_CELLS * example["span"])
            self.host.say(f"{row_name(example)}: {verdict(example)}.")


def _summary(table: pd.DataFrame) -> str:
    if len(table) == 1:
        return f"{verdict(table.iloc[0].to_dict())}. Open another image, or classify a folder."
    none, unfamiliar = (table["prediction"] == "").sum(), table["unfamiliar"].sum()
    parts = [f"Classified {len(table) - none} of {len(table)}."]
    if none:
        parts.append("The column 'reason' says why some have no class.")
    if unfamiliar:
        parts.append(f"Check the {unfamiliar} unlike anything in training ('unfamiliar').")
    return " ".join([*parts, "Export CSV saves the table."])
