"""The plate heat map of the *Batch* widget."""

from pathlib import Path
from typing import Any

import napari
import numpy as np
from matplotlib.figure import Figure
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox, QVBoxLayout, QWidget

from napari_tas.batch.plate_results import PlateResults
from napari_tas.core.arrays import Array
from napari_tas.io.names import well_name
from napari_tas.plugin.widgets.controls import labelled, text_label
from napari_tas.plugin.widgets.plots import Plot

_MOST_TICKS = 12


class PlatePanel(QWidget):
    """Asks for a new heat map with `changed`, and reports a click with `well_chosen`."""

    changed = Signal()
    well_chosen = Signal(str)

    def __init__(self, viewer: "napari.Viewer") -> None:
        super().__init__()
        self.column = QComboBox(toolTip="The column whose mean in each well is shown.")
        self.plate = QComboBox(toolTip="The plate: a value of the 'plate' column, or a folder.")
        for choice in (self.column, self.plate):
            choice.setSizeAdjustPolicy(
                QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
            choice.activated.connect(lambda _: self.changed.emit())
        self.plot = Plot(viewer, "Click a well to open its image; again for its next one.", 270)
        self.plot.mpl_connect("button_press_event", self._click)
        self.hint = text_label("After a run on files that name their wells, the plate shows here.")
        self.means: Array | None = None

        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 4, 2, 2)
        for part in (labelled({"Show": self.column, "Plate": self.plate}), self.plot, self.hint):
            layout.addWidget(part)
        layout.addStretch()

    def offer(self, results: PlateResults) -> None:
        self.column.clear()
        self.plate.clear()
        self.plot.hide()
        self.column.addItems(results.columns if results.plates else [])
        for plate in results.plates:
            self.plate.addItem(Path(plate).name, plate)
        no_wells = "No wells were found in the names. Give a file pattern with {well}."
        self.hint.setText("Click a well to open its image." if results.plates else no_wells)

    def show_means(self, means: Array) -> None:
        self.means = means
        self.plot.show_drawing(lambda figure: _draw(figure, means, self.column.currentText()))

    def _click(self, event: Any) -> None:
        if event.inaxes is not None and event.inaxes.images:
            self.well_chosen.emit(well_name(round(event.ydata), round(event.xdata)))


def _draw(figure: Figure, means: Array, column: str) -> None:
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
    axes.spines[:].set_visible(False)
    figure.colorbar(picture, location="bottom", aspect=30, label=f"Mean {column}")
