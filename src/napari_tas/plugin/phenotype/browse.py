"""Opening the image or cell that a table's row stands for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image, Layer

from napari_tas.io.inputs import Input
from napari_tas.io.settings import ReadSettings
from napari_tas.phenotype.pictures import is_cell
from napari_tas.plugin.outputs import go_to
from napari_tas.plugin.phenotype.frames import AXIS_COLUMNS, results_of
from napari_tas.plugin.reader import file_layers

_IS_EXAMPLE = "napari-tas example"
_VIEW_IN_CELLS = 3
_FIELD_IN_VIEW = 0.8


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
    for earlier in [layer for layer in viewer.layers if layer.metadata.get(_IS_EXAMPLE)]:
        # Its classes would otherwise seem to be those of the next image.
        for layer in (*results_of(viewer, earlier), earlier):
            viewer.layers.remove(layer)
    stem = Path(row["path"]).stem
    layers = [Layer.create(*each) for each in opened]
    for layer in layers:
        layer.name = layer.name if layer.name.startswith(stem) else f"{stem} {layer.name}"
        layer.metadata[_IS_EXAMPLE] = True
        if isinstance(layer, Image) and layer.dtype == np.uint8 and not layer.multiscale:
            # napari shows 8 bits on their full range, in which a dim cell is black.
            layer.contrast_limits = 0, max(int(layer.data.max()), 1)
        viewer.add_layer(layer)
    first = layers[0]
    *_, height, width = first.data.shape
    place, span = {"y": height / 2, "x": width / 2}, _FIELD_IN_VIEW * max(height, width)
    if is_cell(row):
        place, span = {}, _VIEW_IN_CELLS * row["span"]
    known = {name: value for name, value in row.items() if pd.notna(value)} | place
    go_to(viewer, first, [known.get(AXIS_COLUMNS[a.upper()], 0) for a in first.axis_labels], span)
    return layers
