"""A model's classes for an open image: for the field, for each region, or for each tile."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points

from napari_tas.core.arrays import LazyArray
from napari_tas.core.colours import colour
from napari_tas.core.jobs import Job, finish
from napari_tas.phenotype.class_map import class_map_job
from napari_tas.phenotype.model import PhenotypeModel
from napari_tas.phenotype.settings import MapSettings, PredictSettings
from napari_tas.plugin.outputs import show_output
from napari_tas.plugin.phenotype.frames import Frames, Role, show_classes
from napari_tas.plugin.sources import to_world

_CAPTION_LETTERS = 36


class LayerClasses(NamedTuple):
    """The `table` of predictions, and the label image that it describes unless it is of fields."""

    frames: Frames
    classes: list[str]
    table: pd.DataFrame
    data: LazyArray | None


def classify_phenotypes(
    viewer: ViewerModel,
    model: PhenotypeModel,
    image: Image | Sequence[Image],
    labels: Labels | None = None,
    *,
    stack_axes: str | None = None,
    settings: PredictSettings | None = None,
    **options: Any,
) -> Labels | Points:
    """Classify `image`, which is one layer or several that are its channels.

    Cells, or the regions of `labels`, give a Labels layer coloured by class. A whole field
    gives a Points layer that writes its class on the image. Either holds the table of
    predictions. `options` are fields of `PredictSettings`.
    """
    frames = Frames.of(image, labels, stack_axes)
    job = classify_frames_job(model, frames, PredictSettings.resolve(settings, **options))
    return show_classified(viewer, finish(job))


def map_classes(
    viewer: ViewerModel,
    model: PhenotypeModel,
    image: Image | Sequence[Image],
    *,
    stack_axes: str | None = None,
    settings: MapSettings | None = None,
    **options: Any,
) -> Labels:
    """A Labels layer of square tiles, coloured by class. The slide may be lazy or multiscale.

    `options` are fields of `MapSettings`, such as ``tile=512``.
    """
    frames = Frames.of(image, None, stack_axes)
    job = map_frames_job(model, frames, MapSettings.resolve(settings, **options))
    return show_map(viewer, finish(job))


def classify_frames_job(
    model: PhenotypeModel, frames: Frames, settings: PredictSettings
) -> Job[LayerClasses]:
    results = []
    for field, labels in zip(frames.fields, frames.labels, strict=True):
        results.append((yield from model.classify_job(field, labels, settings)))
    columns, regions = zip(*results, strict=True)
    if regions[0] is None:
        table = pd.concat(map(pd.DataFrame, columns), ignore_index=True)
        return LayerClasses(frames, model.legend, table, None)
    data, table = frames.regions(regions, columns)
    return LayerClasses(frames, model.legend, table, data)


def map_frames_job(
    model: PhenotypeModel, frames: Frames, settings: MapSettings
) -> Job[LayerClasses]:
    tables = []
    for field in frames.fields:
        tables.append((yield from class_map_job(model, field, settings)))
    table = pd.concat(tables, ignore_index=True)
    table.insert(table.columns.get_loc("row"), "label", np.arange(1, len(table) + 1))
    grids = table["label"].to_numpy(np.int32).reshape(len(tables), table["row"].max() + 1, -1)
    return LayerClasses(frames, model.legend, table, frames.on_layer(list(grids)))


def show_classified(viewer: ViewerModel, result: LayerClasses) -> Labels | Points:
    frames, classes, table, data = result
    if data is not None:
        return show_classes(viewer, frames.source, Role.REGIONS, data, table, classes)
    # One caption in the top left corner of each frame.
    rows = frames.on_layer([np.full((1, 1), row) for row in range(len(table))])
    shown = table.iloc[rows.ravel()].reset_index(drop=True)
    corners = np.argwhere(np.ones(rows.shape))
    layer = show_output(viewer, frames.source, Role.FIELD, Points, corners, size=0)
    layer.features, layer.visible = shown, True
    layer.text = {
        "string": [
            textwrap.fill(verdict(row), _CAPTION_LETTERS) for row in shown.to_dict("records")
        ],
        "color": [colour(classes.index(name)) if name else "white" for name in shown["prediction"]],
        "anchor": "lower_left",
        "size": 14,
    }
    return layer


def show_map(viewer: ViewerModel, result: LayerClasses) -> Labels:
    frames, classes, table, data = result
    layer = show_classes(viewer, frames.source, Role.MAP, data, table, classes)
    # One pixel for each tile, so the layer stays small however large the slide is.
    side = np.r_[np.ones(layer.ndim - 2), [table["span"].iloc[0]] * 2]
    first_centre = layer.data_to_world((side - 1) / 2)
    layer.scale = layer.scale * side
    shift = first_centre - to_world(layer)[:-1, -1]
    layer.translate = layer.translate + np.linalg.solve(layer.affine.linear_matrix, shift)
    return layer


def verdict(row: dict[str, Any]) -> str:
    """One row of predictions, in words."""
    if not row["prediction"]:
        return f"No class: {row['reason']}"
    doubt = ", but unlike any training image" if row["unfamiliar"] else ""
    confidence = "over 99%" if row["confidence"] > 0.99 else f"{row['confidence']:.0%}"
    return f"{row['prediction']} ({confidence}){doubt}"
