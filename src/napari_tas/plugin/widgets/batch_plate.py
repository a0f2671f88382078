"""The plate heat map of the *Batch* widget."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from qtpy.QtWidgets import QWidget

from napari_tas.batch.plate_results import PlateResults
from napari_tas.core.arrays import Array
from napari_tas.core.jobs import Job, Progress
from napari_tas.io.names import well_name
from napari_tas.io.settings import ReadSettings
from napari_tas.plugin.batch import show_field, well_layers_job
from napari_tas.plugin.reader import LayerData
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import column, combo, labelled, text_label
from napari_tas.plugin.widgets.plots import Plot

_MOST_TICKS = 12
_HINT = "Click a well to open its image, and again for its next one."


class PlatePanel(QWidget):
    """The mean of a column in each well. Its jobs run on `host`, and read files by `reading`."""

    def __init__(self, host: JobWidget, reading: Callable[[], ReadSettings]) -> None:
        super().__init__()
        self._host, self._reading = host, reading
        self._clicks: Counter[str] = Counter()
        self.column = combo("The column whose mean in each well is shown.")
        self.plate = combo("The plate: a value of the 'plate' column, or a folder.")
        for choice in (self.column, self.plate):
            choice.activated.connect(self._update)
        self.plot = Plot(host.viewer, _HINT, 270)
        self.plot.mpl_connect("button_press_event", self._click)
        choices = labelled({"Show": self.column, "Plate": self.plate})
        column(choices, self.plot, text_label(_HINT), on=self)

    def show_results(self, results: PlateResults) -> None:
        if results.first_means is None:
            return
        self._results = results
        self.column.clear()
        self.column.addItems(results.columns)
        self.plate.clear()
        for plate in results.plates:
            self.plate.addItem(Path(plate).name, plate)
        self._show_means((results.first_means, results.columns[0]))

    def _update(self) -> None:
        job = _means_job(self._results, self.column.currentText(), self.plate.currentData())
        self._host.start(job, self._show_means, live=True)

    def _show_means(self, found: tuple[Array, str]) -> None:
        self.means = found[0]
        self.plot.show_drawing(lambda figure: _draw(figure, *found))

    def _click(self, event: Any) -> None:
        if event.inaxes is None or not event.inaxes.images:
            return
        well = well_name(round(event.ydata), round(event.xdata))
        field = self._clicks[well]
        self._clicks = Counter({well: field + 1})

        def show(layers: list[LayerData]) -> None:
            opened = show_field(self._host.viewer, layers)[0].metadata["path"]
            self._host.say(f"{well}: {Path(opened).name}")

        with self._host.reporting():
            plate = self.plate.currentData()
            job = well_layers_job(self._results, well, plate, field, self._reading())
            self._host.start(job, show, live=True)


def _means_job(results: PlateResults, name: str, plate: str) -> Job[tuple[Array, str]]:
    yield Progress("Reading the results")
    return results.means(name, plate), name


def _draw(figure: Figure, means: Array, name: str) -> None:
    axes = figure.add_subplot()
    rows, columns = means.shape
    picture = axes.imshow(means, cmap="viridis")
    step = -(-columns // _MOST_TICKS)
    axes.set_xticks(range(0, columns, step), map(str, range(1, columns + 1, step)))
    axes.set_yticks(range(0, rows, step), [well_name(row, 0)[:-2] for row in range(0, rows, step)])
    axes.set_xticks(np.arange(columns + 1) - 0.5, minor=True)
    axes.set_yticks(np.arange(rows + 1) - 0.5, minor=True)
    axes.grid(which="minor", color="#808080", linewidth=0.5)
    axes.tick_params(which="both", length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set(visible=True, color="#808080", linewidth=0.5)
    figure.colorbar(picture, location="bottom", aspect=30, label=f"Mean {name}")
