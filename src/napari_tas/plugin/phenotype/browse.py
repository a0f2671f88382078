"""Opening the image or cell that a table's row stands for."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from napari.components import ViewerModel
from napari.layers import Layer

from napari_tas.io.inputs import Input
from napari_tas.io.settings import ReadSettings
from napari_tas.plugin.outputs import go_to
from napari_tas.plugin.phenotype.frames import AXIS_COLUMNS
from napari_tas.plugin.reader import file_layers

_IS_EXAMPLE = "napari-tas example"
_VIEW_IN_CELLS = 3


def open_example(
    viewer: ViewerModel,
    row: Mapping[str, Any],
    item: Input | None = None,
    settings: ReadSettings | None = None,
) -> list[Layer]:
    """Show the file in a row's `path`, at its frame and cell, in place of the last one shown.

    `item` is needed only where a field has one file for each channel.
    """
    opened = file_layers(item or row["path"], settings=settings)
    for layer in list(viewer.layers):
        if layer.metadata.get(_IS_EXAMPLE):
            viewer.layers.remove(layer)
    layers = [viewer.add_layer(Layer.create(*each)) for each in opened]
    for layer in layers:
        layer.metadata[_IS_EXAMPLE] = True
    first = layers[0]
    known = {name: value for name, value in row.items() if pd.notna(value)}
    *_, height, width = first.data.shape
    frame = [known.get(AXIS_COLUMNS[axis.upper()], 0) for axis in first.axis_labels[:-2]]
    centre = [known.get("y", height / 2), known.get("x", width / 2)]
    span = _VIEW_IN_CELLS * known["span"] if "label" in known else 0.8 * max(height, width)
    go_to(viewer, first, frame + centre, span)
    return layers
