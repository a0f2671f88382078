"""Which of the open layers are the channels of one image."""

from collections.abc import Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image

from napari_tas.io.grouping import Input
from napari_tas.plugin.sources import file_of, grouped_files, require, same_grid


def channel_layers(viewer: ViewerModel, image: Image) -> list[Image]:
    """The layers from the file of `image`, or from its other channels' files, itself among them."""
    alike, origin = layers_like(viewer, require(image, Image)), file_of(image)
    if not origin:  # napari adds up the layers into which it splits an array's channels.
        loose = [layer for layer in alike if not file_of(layer)]
        return loose if all(layer.blending == "additive" for layer in loose[1:]) else [image]
    files = next(item.files for item in _grouped(alike) if origin in item.files)
    found = [layer for file in files for layer in alike if file_of(layer) == file]
    known = {(file_of(layer), layer.metadata.get("channel")) for layer in found}
    # The file may be open twice, or hold several series.
    return [image] if len(known) < len(found) and "channel" in image.metadata else found


def layers_like(viewer: ViewerModel, image: Image) -> list[Image]:
    """The layers that could be channels beside `image`. Those known by number are in order."""
    if image.rgb:
        return [image]
    alike = [
        layer
        for layer in viewer.layers
        if isinstance(layer, Image) and layer.data.shape == image.data.shape
        if same_grid(layer, image)
    ]
    numbers = {layer: str(layer.metadata.get("channel", "")) for layer in alike}
    return sorted(alike, key=lambda layer: int(numbers[layer]) if numbers[layer].isdecimal() else 0)


def channel_names(layers: Sequence[Image], shown: tuple[str, ...]) -> tuple[str, ...]:
    """The channels' names as reading their files gives them, where layers are named otherwise."""
    if len(shown) == 1 and "channel" not in layers[0].metadata:
        return ("0",)
    for item in _grouped(layers):
        if len(item.files) == len(item.channels) == len(layers) == len(shown):
            return tuple(item.channels[item.files.index(file_of(layer))] for layer in layers)
    return shown


def covering_images(viewer: ViewerModel, channels: Sequence[Image]) -> list[Image]:
    """The layers of other files that lie at the same place above an image's `channels`."""
    image = next(layer for layer in channels if layer in viewer.layers)
    own = [*channels, *channel_layers(viewer, image)]
    return [
        layer
        for layer in viewer.layers[viewer.layers.index(image) :]
        if isinstance(layer, Image) and file_of(layer) and layer not in own
        if np.allclose(layer.translate[-2:], image.translate[-2:])
    ]


def _grouped(layers: Sequence[Image]) -> list[Input]:
    return grouped_files(dict.fromkeys(filter(None, map(file_of, layers))))
