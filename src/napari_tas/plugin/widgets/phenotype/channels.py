"""Choosing the layers that are the channels of one image."""

import napari
from napari.layers import Image
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListView, QListWidget, QListWidgetItem

from napari_tas.plugin.phenotype.frames import channel_layers, image_layers_like
from napari_tas.plugin.widgets.controls import LayerChoice

_LETTERS_IN_A_LINE = 44


class ChannelChoice(QListWidget):
    """The layers that fit the chosen image, with those of its file ticked. Hidden for just one."""

    def __init__(self, viewer: "napari.Viewer", image: LayerChoice) -> None:
        super().__init__(toolTip="Tick the layers that are channels of the chosen image.")
        self._viewer, self._image = viewer, image
        self._listed: list[Image] = []
        self._for: Image | None = None
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setStyleSheet("QListWidget { background: transparent; }")
        image.changed.connect(self._refresh)
        events = viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self._refresh)
        self._refresh()

    @property
    def layers(self) -> list[Image]:
        """The ticked layers, or the chosen image alone."""
        states = (self.item(index).checkState() for index in range(self.count()))
        pairs = zip(self._listed, states, strict=True)
        ticked = [layer for layer, state in pairs if state == Qt.CheckState.Checked]
        return ticked or [self._image.layer]

    def _refresh(self) -> None:
        image = self._image.layer
        listed = [] if image is None else image_layers_like(self._viewer, image)
        ticked = [] if image is None else channel_layers(self._viewer, image)
        if image is self._for:  # The person's own ticks stay.
            ticked = [layer for layer in ticked if layer not in self._listed] + self.layers
        self._listed, self._for = listed, image
        self.clear()
        for layer in listed:
            state = Qt.CheckState.Checked if layer in ticked else Qt.CheckState.Unchecked
            QListWidgetItem(layer.name, self).setCheckState(state)
        is_short = sum(len(layer.name) + 4 for layer in listed) <= _LETTERS_IN_A_LINE
        self.setFixedHeight((1 if is_short else 3) * (self.fontMetrics().height() + 4) + 4)
        if self.parent() is not None or len(listed) < 2:  # Alone, it would open as a window.
            self.setVisible(len(listed) > 1)
