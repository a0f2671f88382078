"""The *Threshold adjacency (TAS)* widget."""

from functools import partial

import napari
import numpy as np
from matplotlib.figure import Figure
from napari.layers import Image, Labels
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QComboBox

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.features.settings import TasSettings
from napari_tas.plugin.adjacency import (
    RANGE_TITLES,
    Adjacency,
    adjacency_job,
    neighbour_colours,
    show_adjacency,
)
from napari_tas.plugin.sources import layer_axes, layer_image
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import LayerChoice, StackAxes, labelled
from napari_tas.plugin.widgets.form import SettingsForm
from napari_tas.plugin.widgets.plots import Plot


class AdjacencyWidget(JobWidget):
    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(viewer)
        self.image = LayerChoice(self.viewer, Image, "The image to measure.")
        self.channel = QComboBox(toolTip="The channel of the image to measure.")
        self.stack_axes = StackAxes(self.image)
        self.form = SettingsForm(TasSettings, sliders=("cutoff", "margin"))
        self.run_button = self.button("Compute", "Show the ranges and their statistics.", self.run)
        self.shown_range = QComboBox(toolTip="The range to show; μ is the mean of bright pixels.")
        self.shown_range.addItems(RANGE_TITLES)
        self.plot = Plot(self.viewer, "Each bar has the colour of its pixels in the viewer.", 270)
        self._source: Image | None = None
        self._result: Adjacency | None = None
        self._layers: list[Labels] = []
        # The plot takes longer to draw than the layers, so it waits for a slider to rest.
        self._plot_timer = QTimer(self, singleShot=True, interval=80)
        self._plot_timer.timeout.connect(self._draw_plot)

        self.body.addWidget(labelled({"Image": self.image, "Channel": self.channel}))
        self.body.addWidget(self.stack_axes)
        self.body.addWidget(self.form)
        self.body.addWidget(self.run_button)
        self.body.addWidget(labelled({"Show range": self.shown_range}))
        self.body.addWidget(self.plot)
        self.body.addStretch()

        self.image.changed.connect(self._list_channels)
        self.stack_axes.edit.textChanged.connect(self._list_channels)
        self.form.changed.connect(self._follow_settings)
        self.channel.activated.connect(self._follow_settings)
        self.shown_range.currentIndexChanged.connect(self._show_range)
        self.viewer.dims.events.current_step.connect(self._replot)
        self._list_channels()

    def run(self, live: bool = False) -> None:
        image, channel = self.image.layer, max(self.channel.currentIndex(), 0)
        job = adjacency_job(image, channel, self.stack_axes.value, self.form.read())
        self.start(job, partial(self._show, image), live=live)

    def _list_channels(self) -> None:
        self.channel.clear()
        try:
            self.channel.addItems(
                layer_image(self.image.layer, self.stack_axes.value).channel_names
            )
        except InputError:  # Compute names the cause.
            self.channel.clear()
        self.channel.setEnabled(self.channel.count() > 1)

    def _follow_settings(self) -> None:
        if self._source is not None and self._source is self.image.layer:
            with self.reporting():
                self.run(live=True)

    def _show(self, image: Image, result: Adjacency) -> None:
        layers = show_adjacency(self.viewer, image, result)
        is_new = layers != self._layers
        self._source, self._result, self._layers = image, result, layers
        self._axes = layer_axes(image, self.stack_axes.value)
        if is_new:
            self._show_range()
        self._replot()
        if all(result.reasons):
            self.say(f"No statistics: {result.reasons[0]}. Try another channel or cut-off.")
        else:
            self.say("Move a slider: the layers and the plot follow.")

    def _show_range(self) -> None:
        for index, layer in enumerate(self._layers):
            layer.visible = index == self.shown_range.currentIndex()
            if layer.visible and layer in self.viewer.layers:
                self.viewer.layers.selection.active = layer

    def _replot(self) -> None:
        self._plot_timer.start()

    def _draw_plot(self) -> None:
        if self._result is None or self._source is None or self._source not in self.viewer.layers:
            return
        position = np.rint(self._source.world_to_data(self.viewer.dims.point))
        in_view = dict(zip(self._axes, position, strict=True))
        wanted = {"position": in_view.get("P"), "time": in_view.get("T")}
        for frame, shares in zip(self._result.frames, self._result.shares, strict=True):
            if frame.items() <= wanted.items():
                self.plot.show_drawing(partial(_draw_bars, np.nan_to_num(shares)))


def _draw_bars(shares: Array, figure: Figure) -> None:
    bins = shares.shape[1]
    panels = figure.subplots(3, sharex=True, sharey=True)
    for panel, title, values in zip(panels, RANGE_TITLES, shares, strict=True):
        panel.bar(range(bins), values, color=neighbour_colours(bins))
        panel.text(0.02, 1, title, transform=panel.transAxes, va="top")
    panels[1].set_ylabel("Share of the pixels in range")
    panels[2].set(xlabel="Neighbours in range", xticks=range(0, bins, 1 if bins < 10 else 2))
