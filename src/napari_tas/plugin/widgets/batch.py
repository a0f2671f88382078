"""The *Batch* widget."""

from functools import partial
from pathlib import Path
from typing import TypeAlias

import napari
import pandas as pd
from qtpy.QtCore import QSize, Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QPlainTextEdit, QScrollArea, QTabWidget, QWidget

from napari_tas.batch.plate_results import PlateResults
from napari_tas.batch.preview import preview_rows, preview_summary
from napari_tas.batch.run import BatchResult, ResultsExistError
from napari_tas.core.jobs import Job, Progress
from napari_tas.io.inputs import Input, find_inputs
from napari_tas.io.settings import ReadSettings
from napari_tas.plugin.batch import field_layers_job, show_field
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.batch_choices import TABLES, BatchChoices
from napari_tas.plugin.widgets.batch_plate import PlatePanel
from napari_tas.plugin.widgets.controls import column, row
from napari_tas.plugin.widgets.table import TableView

_NAME_WIDTH = 150
# None where the job would have replaced other results.
_Outcome: TypeAlias = tuple[BatchResult, PlateResults | None] | None


class BatchWidget(JobWidget):
    """Each tab but the first appears once it has something to show."""

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(viewer)
        self.choices = BatchChoices(self)
        self.files = TableView("One row for each field. Click one to open it.")
        self.files.chosen.connect(self._open_field)
        self.table = TableView("The first rows of the results.")
        self.table.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.table.setWordWrap(False)
        self.plate = PlatePanel(self, self.choices.settings)
        self.notes = QPlainTextEdit(readOnly=True, toolTip="What failed and why, and other notes.")
        self.preview_button = self.button("Preview", "Show how files form fields.", self.preview)
        self.run_button = self.button("Run", "Start, or go on with a broken run.", self.run)
        self.report_button = self.button("Open the report", "In the browser.", self._open_report)
        earlier = self.button("Open results…", "Show an earlier batch's table.", self.open_results)
        self._items: list[Input] = []
        self._report = Path()

        self._results_page = column(self.table, self.report_button, stretch=self.table)
        settings = QScrollArea(widgetResizable=True)
        settings.setWidget(self.choices.page)
        self.tabs = QTabWidget()
        self.tabs.addTab(settings, "Settings")
        for title, page in (
            ("Files", self.files),
            ("Results", self._results_page),
            ("Plate", self.plate),
            ("Notes", self.notes),
        ):
            self.tabs.setTabVisible(self.tabs.addTab(page, title), False)
        self.body.addWidget(self.choices.header)
        self.body.addWidget(row(self.preview_button, self.run_button, earlier))
        self.body.addWidget(self.tabs, stretch=1)

    def sizeHint(self) -> QSize:
        return super().sizeHint() + QSize(40, 0)  # The tabs have margins of their own.

    def preview(self) -> None:
        self.start(_preview_job(self.choices.inputs(), self.choices.settings()), self._show_preview)

    def run(self) -> None:
        # Both from the choices of now: they may change before the first job has answered.
        careful, replacing = (_run_job(self.choices.batch_job(each)) for each in (False, True))
        self.start(careful, partial(self._conclude, self.choices.results(), replacing))

    def open_results(self) -> None:
        if path := self.ask_open("The results of a batch", TABLES):
            self.start(_results_job(path), self._show_results)

    def _show_preview(self, found: tuple[list[Input], pd.DataFrame]) -> None:
        self._items, table = found
        self.files.show_table(table)
        self._offer(self.files)
        self.say(preview_summary(self._items))

    def _open_field(self, chosen: pd.Series) -> None:
        with self.reporting():
            job = field_layers_job(self._items[chosen.name], self.choices.settings())
            self.start(job, partial(show_field, self.viewer), live=True)

    def _conclude(self, output: Path, replacing: Job[_Outcome], outcome: _Outcome) -> None:
        if outcome is None:
            if self.confirm(f"{output} holds other results. Replace them?"):
                self.start(replacing, partial(self._conclude, output, replacing))
            else:
                self.say("Nothing was replaced. Choose another name under Results.")
            return
        result, results = outcome
        self._show_results(results)
        notes = [*(f"⚠ {failure}" for failure in result.failures), *result.notes]
        self.notes.setPlainText("\n\n".join(notes))
        self._offer(self.notes, bool(notes), select=bool(result.failures))
        self.say("⚠ " * bool(result.failures) + result.summary)

    def _show_results(self, results: PlateResults | None) -> None:
        self._offer(self.notes, False)
        self._offer(self._results_page, results is not None)
        self._offer(self.plate, results is not None and results.first_means is not None)
        if results:
            self.table.show_table(_in_brief(results.head))
            self.table.setColumnWidth(0, min(self.table.columnWidth(0), _NAME_WIDTH))
            self.plate.show_results(results)
            self._report = results.table.with_name("report.html")
            self.report_button.setVisible(results.table.name in ("nuclei.csv", "dots.csv"))

    def _offer(self, page: QWidget, has_content: bool = True, select: bool = True) -> None:
        self.tabs.setTabVisible(self.tabs.indexOf(page), has_content)
        if has_content and select:
            self.tabs.setCurrentWidget(page)

    def _open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._report)))


def _in_brief(table: pd.DataFrame) -> pd.DataFrame:
    """With file names for paths, and the answers in the few columns that a dock shows."""
    first = table.filter(regex=r"^(path|label|prediction|confidence|count_.*)$")
    names = table["path"].map(lambda path: Path(path).name)
    return first.assign(path=names).join(table.drop(columns=first.columns))


def _preview_job(images: Path, settings: ReadSettings) -> Job[tuple[list[Input], pd.DataFrame]]:
    yield Progress("Finding the files")
    items = find_inputs(images, settings)
    return items, pd.DataFrame(preview_rows(items))


def _run_job(batch: Job[BatchResult]) -> Job[_Outcome]:
    try:
        result = yield from batch
    except ResultsExistError:
        return None
    return result, (yield from _results_job(result.table)) if result.table else None


def _results_job(table: Path) -> Job[PlateResults]:
    yield Progress("Reading the results")
    return PlateResults(table)
