"""The *Measure regions* widget."""

import napari
import pandas as pd
from napari.layers import Image, Labels

from napari_tas.features.settings import FeatureSettings
from napari_tas.plugin.measure import measure_layers_job
from napari_tas.plugin.outputs import add_region_columns, require_open
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import LayerChoice, StackAxes, labelled, row
from napari_tas.plugin.widgets.form import SettingsForm
from napari_tas.plugin.widgets.table import TableView


class MeasureWidget(JobWidget):
    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(viewer)
        self.image = LayerChoice(self.viewer, Image, "The image whose pixels are measured.")
        self.labels = LayerChoice(
            self.viewer,
            Labels,
            "The regions: from any tool, or painted.",
            blank="None: the whole image",
            prefer=lambda layer: " TAS " not in layer.name,
        )
        self.stack_axes = StackAxes(self.image)
        self.form = SettingsForm(FeatureSettings)
        self.run_button = self.button("Measure", "Put a feature table on the labels.", self.run)
        self.export_button = self.button("Export CSV…", "Save the table.", self.export)
        self.table = TableView("One row for each region. Click a row to select its label.")
        self.table.chosen.connect(self._select)
        self._measured: pd.DataFrame | None = None

        self.body.addWidget(labelled({"Image": self.image, "Regions": self.labels}))
        self.body.addWidget(self.stack_axes)
        self.body.addWidget(self.form)
        self.body.addWidget(row(self.run_button, self.export_button))
        self.body.addWidget(self.table, stretch=1)
        self.body.addStretch()

    def run(self) -> None:
        image, labels = self.image.layer, self.labels.layer
        job = measure_layers_job(image, labels, self.stack_axes.value, self.form.read())
        self.start(job, lambda table: self._show(image, labels, table))

    def export(self) -> None:
        self.export_table(self._measured, "regions.csv")

    def _show(self, image: Image, labels: Labels | None, table: pd.DataFrame) -> None:
        if labels is not None:
            require_open(self.viewer, labels)
            add_region_columns(labels, table)
        self._measured = table
        self.table.show_table(table)
        if labels is None:
            self.say("Measured the whole image. For a row per cell, choose a Labels layer.")
        elif table.empty:
            self.say(f"'{labels.name}' has no regions. Paint some, or choose other labels.")
        else:
            self.say(
                f"Measured {table['label'].nunique()} regions of '{labels.name}' in "
                f"'{image.name}'. Export CSV saves the table."
            )

    def _select(self, region: pd.Series) -> None:
        if self.labels.layer is not None and "label" in region:
            self.labels.layer.selected_label = int(region["label"])
