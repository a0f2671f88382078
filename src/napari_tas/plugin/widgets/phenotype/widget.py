"""The *Classify phenotypes* widget: what its four pages share."""

from typing import Any

import napari
from napari.layers import Image, Labels
from napari.utils import DirectLabelColormap
from qtpy.QtWidgets import QApplication, QScrollArea, QTabBar, QWidget

from napari_tas.core.errors import InputError
from napari_tas.phenotype.model import PhenotypeModel
from napari_tas.phenotype.settings import SetSettings
from napari_tas.plugin.phenotype.channels import covering_images
from napari_tas.plugin.phenotype.frames import Frames, results_of
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import LayerChoice, StackAxes, folded, labelled
from napari_tas.plugin.widgets.form import SettingsForm
from napari_tas.plugin.widgets.phenotype.apply import ApplyPage
from napari_tas.plugin.widgets.phenotype.channel_ticks import ChannelTicks
from napari_tas.plugin.widgets.phenotype.explore import ExplorePage
from napari_tas.plugin.widgets.phenotype.label import LabelPage
from napari_tas.plugin.widgets.phenotype.page import Page
from napari_tas.plugin.widgets.phenotype.train import TrainPage

MODEL_FILES = "Models (*.tasmodel)"


class ClassifyWidget(JobWidget):
    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(viewer)
        viewer = self.viewer
        self.model: PhenotypeModel | None = None
        self.image = LayerChoice(viewer, Image, "The open image to classify or to label.")
        self.channels = ChannelTicks(viewer, self.image)
        self.regions = LayerChoice(
            viewer,
            Labels,
            "Cells from any tool, or painted. Without them, a model of fields classifies the "
            "whole field, and otherwise cells are found automatically.",
            blank="Automatic",
            prefer=self._may_be_cells,
        )
        viewer.layers.events.inserted.connect(self._follow_new_image)
        self.image.changed.connect(self.regions.follow)
        self.stack_axes = StackAxes(self.image)
        self.form = SettingsForm(SetSettings)
        self.form.controls["features"].layout().setHorizontalSpacing(0)  # To fit a laptop's dock.

        self.training = TrainPage(self)
        self.labelling = LabelPage(self)
        self.applying = ApplyPage(self)
        self.exploring = ExplorePage(self)
        self._pages = {
            "Train": self.training,
            "Label cells": self.labelling,
            "Classify": self.applying,
            "Explore": self.exploring,
        }
        # Not a QTabWidget, in which every page is as tall as the tallest.
        self.tabs = QTabBar()
        for title, page in self._pages.items():
            self.tabs.setTabToolTip(self.tabs.addTab(title), page.__doc__)
        self.tabs.currentChanged.connect(self._turn_page)
        self._layers = labelled({"Image": self.image, "Regions": self.regions})
        self._layers.layout().addRow(self.channels)
        self._layers.layout().addRow(self.stack_axes)
        self._measuring = folded("What is measured", self.form)

        for part in (self.tabs, self._layers, self._measuring):
            self.body.addWidget(part)
        for page in self._pages.values():
            self.body.addWidget(page, stretch=1)
        self._turn_page(0)

    def show_page(self, page: Page) -> None:
        self.tabs.setCurrentIndex([*self._pages.values()].index(page))

    def scroll_to(self, part: QWidget) -> None:
        QApplication.sendPostedEvents()  # It may have just been shown, and have no place yet.
        self.findChild(QScrollArea).ensureWidgetVisible(part)

    def frames(self, *, with_regions: bool = True) -> Frames:
        regions = self.regions.layer if with_regions else None
        return Frames.of(self.channels.layers, regions, self.stack_axes.value)

    def uncover(self, frames: Frames, regions: Labels | None = None) -> None:
        """Show the image that a result is for, and hide what would lie between the two."""
        for image in covering_images(self.viewer, frames.layers):
            for layer in (image, *results_of(self.viewer, image)):
                layer.visible = False
        if not frames.source.visible:
            for layer in frames.layers:
                layer.visible = True
        if regions is not None:
            regions.visible = False

    def use_model(self, model: PhenotypeModel) -> None:
        self.model = model
        self.training.show_model(model)
        self.applying.show_model(model)

    def require_model(self) -> PhenotypeModel:
        if self.model is None:
            raise InputError("There is no model yet. Train one, label some cells, or load one.")
        return self.model

    def load_model(self) -> None:
        if path := self.ask_open("Load a model", MODEL_FILES):
            self.use_model(PhenotypeModel.load(path))
            self.say(f"Loaded {path.name}. Classify the open image, or a folder.")

    def save_model(self) -> None:
        model = self.require_model()
        if path := self.ask_save("Save the model", "phenotypes.tasmodel", MODEL_FILES):
            model.save(path)
            self.say(f"Saved {path.name}. The Batch widget and 'napari-tas predict' take it too.")

    def _follow_new_image(self, event: Any) -> None:
        if isinstance(event.value, Image):
            self.image.follow()

    def _may_be_cells(self, layer: Labels) -> bool:
        """Labels between the image and the next. Those coloured by meaning are results."""
        image, layers = self.image.layer, self.viewer.layers
        if image not in layers:
            return False
        ends = map(layers.index, covering_images(self.viewer, self.channels.layers))
        if not layers.index(image) < layers.index(layer) < min(ends, default=len(layers)):
            return False
        fits = layer.data.shape[-2:] == image.data.shape[: image.ndim][-2:]
        return fits and not isinstance(layer.colormap, DirectLabelColormap)

    def _turn_page(self, index: int) -> None:
        """Show one page, with only the choices that it uses."""
        current = [*self._pages.values()][index]
        for page in self._pages.values():
            page.setVisible(page is current)
        self._layers.setVisible(current in (self.labelling, self.applying))
        self._measuring.setVisible(current is not self.applying)
