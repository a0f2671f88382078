"""The fields in Image layers, and how results for them go back onto those layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils import DirectLabelColormap

from napari_tas.core.arrays import LazyArray
from napari_tas.core.colours import colour
from napari_tas.io.image import FieldOfView, nuclear_channel
from napari_tas.plugin.outputs import find_output, set_region_table, show_output
from napari_tas.plugin.phenotype.channels import channel_names
from napari_tas.plugin.sources import (
    as_layers,
    full_resolution,
    labels_on_grid,
    layer_axes,
    layer_fields,
)


class Role(StrEnum):
    """The layers that are made for an image, by the ends of their names."""

    FIELD = "class"
    REGIONS = "classes"
    MAP = "class map"
    CELLS = "cells to label"
    MARKS = "labelled cells"


AXIS_COLUMNS = {"P": "position", "T": "time", "Z": "z", "Y": "y", "X": "x"}
_BACKGROUND = {None: (0.6, 0.6, 0.6, 0.6), 0: (0, 0, 0, 0)}
_UNFAMILIAR_OPACITY = 0.45
_MAP_OPACITY = 0.4
_SMALL_CELL = 40  # pixels


@dataclass(frozen=True)
class Frames:
    """Each field of the channel `layers` with its regions, if any. Results lie on `source`.

    `axes` and `shape` are those along which the fields lie. `sizes` has the layer's own axes.
    """

    source: Image
    layers: list[Image]
    fields: list[FieldOfView]
    labels: list[LazyArray | None]
    axes: str
    sizes: dict[str, int]

    @classmethod
    def of(
        cls, image: Image | Sequence[Image], labels: Labels | None, stack_axes: str | None
    ) -> Self:
        fields = layer_fields(image, stack_axes)
        layers = as_layers(image)
        names = channel_names(layers, fields[0].channel_names)
        fields = [replace(field, channel_names=names) for field in fields]
        # Results are named after their source, and are seldom about the nuclear stain.
        source = layers[-1] if nuclear_channel(names) == 0 else layers[0]
        own = layer_axes(source, stack_axes)
        sizes = dict(zip(own, full_resolution(source).shape, strict=False))
        axes = "".join(axis for axis in "PT" if axis in own)
        if labels is None:
            return cls(source, layers, fields, [None] * len(fields), axes, sizes)
        regions = labels_on_grid(labels, source, stack_axes)
        theirs = (own if regions.ndim == len(own) else own.replace("C", ""))[-regions.ndim :]
        if "Z" in own and "Z" not in theirs:
            fields, axes = [plane for field in fields for plane in _planes(field)], axes + "Z"
        each = []
        for index in np.ndindex(*(sizes[axis] for axis in axes)):
            place = {"C": 0} | dict(zip(axes, index, strict=True))
            each.append(regions[tuple(place.get(axis, slice(None)) for axis in theirs)])
        return cls(source, layers, fields, each, axes, sizes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes[axis] for axis in self.axes)

    def place_of(self, row: Mapping[str, Any]) -> list[int]:
        """Where a table's row lies, along each axis of the source."""
        return [row.get(AXIS_COLUMNS.get(axis, ""), 0) for axis in self.sizes]

    def on_layer(self, parts: Sequence[LazyArray]) -> LazyArray:
        """One array from one (Z)YX part for each field, with the source's last axes."""
        axes = self.axes + "ZYX"[-parts[0].ndim :]
        data = np.stack(parts).reshape(self.shape + parts[0].shape) if self.axes else parts[0]
        own = "".join(self.sizes)
        span = own[min(map(own.index, axes)) :]
        if span == axes:
            return data
        data = data.transpose([axes.index(axis) for axis in span if axis in axes])
        data = data[tuple(slice(None) if axis in axes else None for axis in span)]
        shape = [n if a in axes else self.sizes[a] for a, n in zip(span, data.shape, strict=True)]
        return np.broadcast_to(data, shape)

    def regions(
        self, labels: Sequence[LazyArray], columns: Sequence[dict[str, Any]]
    ) -> tuple[LazyArray, pd.DataFrame]:
        """The label image and the table of all fields, from those of each.

        Frames may share an id but not a class, so in a stack each row gets an id of its own,
        and the column `region` keeps the given one.
        """
        tables = [pd.DataFrame(each).query("label > 0") for each in columns]
        table = pd.concat(tables, ignore_index=True)
        if not self.axes:
            return self.on_layer([_narrowed(labels[0], table)]), table
        firsts = np.cumsum([1, *map(len, tables)])
        parts = []
        for regions, rows, first in zip(map(np.asarray, labels), tables, firsts, strict=False):
            numbers = np.searchsorted(rows["label"], regions).astype(np.int32) + int(first)
            parts.append(np.where(regions > 0, numbers, 0))
        table.insert(table.columns.get_loc("label") + 1, "region", table["label"])
        table["label"] = np.arange(1, len(table) + 1)
        return self.on_layer([_narrowed(part, table) for part in parts]), table


def results_of(viewer: ViewerModel, source: Layer) -> list[Layer]:
    """The layers of classes that are open for an image."""
    return [layer for role in Role if (layer := find_output(viewer, source, role)) is not None]


def show_classes(
    viewer: ViewerModel,
    source: Image,
    role: Role,
    data: LazyArray,
    table: pd.DataFrame,
    classes: Sequence[str],
) -> Labels:
    """A Labels layer in which each region has the colour of its `prediction`, with the table."""
    undecided = DirectLabelColormap(color_dict=_BACKGROUND)
    opacity = _MAP_OPACITY if role is Role.MAP else 1
    layer = show_output(viewer, source, role, Labels, data, colormap=undecided, opacity=opacity)
    if role is not Role.MAP:  # Outlines leave the cells' texture in view.
        layer.contour = 1 if table["span"].median() < _SMALL_CELL else 2
    layer.visible = True
    if role is Role.REGIONS and (live := find_output(viewer, source, Role.CELLS)) is not None:
        live.visible = False
    layer.editable = False  # It may share its pixels with the user's own labels.
    colour_by_class(layer, table, classes)
    return layer


def colour_by_class(layer: Labels, table: pd.DataFrame, classes: Sequence[str]) -> None:
    """Regions without a class are grey, and unfamiliar ones are faint."""
    tints = {name: np.array(to_rgba(colour(index))) for index, name in enumerate(classes)}
    faint = {name: tint * (1, 1, 1, _UNFAMILIAR_OPACITY) for name, tint in tints.items()}
    colours = {
        label: (faint if unfamiliar else tints)[name]
        for label, name, unfamiliar in table[["label", "prediction", "unfamiliar"]].to_numpy(object)
        if name in tints
    }
    layer.colormap = DirectLabelColormap(color_dict=_BACKGROUND | colours)
    set_region_table(layer, table)


def _narrowed(labels: LazyArray, table: pd.DataFrame) -> LazyArray:
    """napari recolours 16-bit labels on the graphics card, and wider ones pixel by pixel."""
    fits = isinstance(labels, np.ndarray) and (table["label"] < 2**16).all()
    return labels.astype(np.uint16) if fits and not isinstance(labels, np.memmap) else labels


def _planes(field: FieldOfView) -> list[FieldOfView]:
    spacing = field.spacing and field.spacing[1:]
    return [
        replace(field, data=field.data[:, z], spacing=spacing, source=field.source | {"z": z})
        for z in range(field.data.shape[1])
    ]
