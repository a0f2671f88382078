"""Choosing the layers that are the channels of one image."""

import napari
from napari.layers import Image
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QGridLayout, QWidget

from napari_tas.plugin.phenotype.channels import channel_layers, layers_like
from napari_tas.plugin.widgets.controls import LayerChoice, follow_layer_list

_NAME_WIDTH = 135  # screen pixels; two fit side by side


class ChannelTicks(QWidget):
    """The channels of the chosen image, or the layers that could be. Empty for just one."""

    def __init__(self, viewer: "napari.Viewer", image: LayerChoice) -> None:
        super().__init__(toolTip="Tick the layers that are channels of the chosen image.")
        self._viewer, self._image = viewer, image
        self._boxes: dict[Image, QCheckBox] = {}
        self._for: Image | None = None
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(2)
        image.changed.connect(self._refresh)
        follow_layer_list(viewer, self._refresh)

    @property
    def layers(self) -> list[Image]:
        """The ticked layers, or the chosen image alone."""
        ticked = [layer for layer, box in self._boxes.items() if box.isChecked()]
        return ticked or [self._image.layer]

    def _refresh(self) -> None:
        image = self._image.layer
        # The person's own ticks stay.
        ticks = {layer: box.isChecked() for layer, box in self._boxes.items() if image is self._for}
        for box in self._boxes.values():
            box.hide()
            box.deleteLater()
        self._boxes, self._for = {}, image
        if image not in self._viewer.layers:
            return
        own = channel_layers(self._viewer, image)
        listed = own if len(own) > 1 else layers_like(self._viewer, image)
        for index, layer in enumerate(listed if len(listed) > 1 else []):
            name = self.fontMetrics().elidedText(
                layer.name, Qt.TextElideMode.ElideLeft, _NAME_WIDTH
            )
            box = QCheckBox(name.replace("&", "&&"), toolTip=self.toolTip())
            box.setChecked(ticks.get(layer, layer in own))
            self._grid.addWidget(box, *divmod(index, 2))
            self._boxes[layer] = box
