"""Which open layers make up a field."""

import dataclasses
import difflib
from collections.abc import Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer

from napari_tas.core.arrays import LazyArray
from napari_tas.core.errors import InputError
from napari_tas.fish.report.styles import probe_styles
from napari_tas.fish.review.field import FieldReview
from napari_tas.io.image import FieldOfView, nuclear_channel
from napari_tas.plugin.fish.channels import channels_of
from napari_tas.plugin.sources import (
    file_of,
    full_resolution,
    grouped_files,
    layer_axes,
    layer_fields,
    path_of,
    same_grid,
)

STAND_IN = "stand-in"
_MOMENTS = {"P": "position", "T": "time"}


def image_layers(viewer: ViewerModel) -> list[Image]:
    return [
        layer
        for layer in viewer.layers
        if isinstance(layer, Image) and STAND_IN not in layer.metadata
    ]


def alike(one: Layer, other: Layer) -> bool:
    """Whether two layers have the same pixels in the same place."""
    shapes = [full_resolution(layer).shape[: layer.ndim] for layer in (one, other)]
    return shapes[0] == shapes[1] and same_grid(one, other)


def field_layers(viewer: ViewerModel) -> list[list[Image]]:
    """The open images, grouped into fields.

    An RGB layer is a field, as are the layers of one file, and channel files that the command
    line would join. Any other layer goes with the nuclear stain on its grid whose name is most
    like its own; without one, all on a grid are a field.
    """
    fields: list[list[Image]] = []
    for layer in image_layers(viewer):
        mates = (f for f in fields if path_of(f[0]) == path_of(layer) and alike(f[0], layer))
        if not layer.rgb and (field := next(mates, None)):
            field.append(layer)
        else:
            fields.append([layer])
    loose = [field for field in fields if len(field) == 1 and not field[0].rgb]
    _join_channel_files(loose)
    _join_by_likeness([field for field in loose if len(field) == 1])
    # Files come in the command line's order, and other layers in the viewer's.
    order = viewer.layers.index
    return [f if f[0].source.path else sorted(f, key=order) for f in fields if f]


def composites(viewer: ViewerModel) -> list[Image]:
    """The colour images that show again what open channel files hold."""
    layers = {_file_name(layer): layer for layer in image_layers(viewer)}
    return [layers[item.path] for item in grouped_files(layers) if item.composite]


def _file_name(layer: Image) -> str:
    return (layer.source.path and file_of(layer)) or f"{path_of(layer)}.tif"


def _join_channel_files(loose: list[list[Image]]) -> None:
    by_file = {_file_name(field[0]): field for field in loose}
    for item in grouped_files(by_file):
        host = by_file[item.path]
        mates = [by_file[file] for file in item.more_files]
        host += [mate.pop() for mate in mates if alike(host[0], mate[0])]


def _join_by_likeness(loose: list[list[Image]]) -> None:
    stains = [field for field in loose if nuclear_channel((field[0].name,)) is not None]
    for field in [field for field in loose if field not in stains]:
        layer = field[0]
        hosts = [host for host in stains if alike(host[0], layer)]
        hosts = hosts or [next(host for host in loose if host and alike(host[0], layer))]
        host = max(
            hosts, key=lambda f: difflib.SequenceMatcher(None, f[0].name, layer.name).ratio()
        )
        if host is not field:
            host.append(field.pop())


def positions_of(layer: Image, stack_axes: str | None) -> Sequence[int | None]:
    """The stage positions that a layer holds, or just None."""
    axes = layer_axes(layer, stack_axes)
    return range(layer.level_shapes[0][axes.index("P")]) if "P" in axes else [None]


def current_field(
    viewer: ViewerModel,
    layers: Sequence[Image],
    stack_axes: str | None,
    position: int | None = None,
) -> tuple[int, FieldOfView]:
    """The time point in view, at the position in view or given, and its number in the layers."""
    fields = layer_fields(layers, stack_axes)
    axes = layer_axes(layers[0], stack_axes)
    if "Z" in axes[:-3]:
        raise InputError(
            f"'{layers[0].name}' has axes {axes}, so results could not lie on it. Right-click "
            "the layer and split it, or transpose it so that Z comes just before Y."
        )
    point = np.round(layers[0].world_to_data(viewer.dims.point)) if len(fields) > 1 else []
    wanted = {
        name: np.clip(point[axes.index(axis)], 0, layers[0].level_shapes[0][axes.index(axis)] - 1)
        for axis, name in _MOMENTS.items()
        if axis in axes and len(point)
    }
    if position is not None and "position" in wanted:
        wanted["position"] = position
    number = next(n for n, field in enumerate(fields) if wanted.items() <= field.source.items())
    names = tuple(channel.name for channel in channels_of(layers, stack_axes))
    return number, dataclasses.replace(fields[number], channel_names=names)


def moment_axes(layer: Layer, field: FieldReview) -> dict[int, int]:
    """The field's position and time point, by the axis of the layer that it was counted in."""
    moment = {axis: field.source[name] for axis, name in _MOMENTS.items() if name in field.source}
    if not moment or STAND_IN in layer.metadata:
        return {}
    axes = layer_axes(layer, field.notes["origin"]["stack_axes"])
    return {axes.index(axis): int(at) for axis, at in moment.items()}


def blend_channels(layers: Sequence[Layer], field: FieldReview) -> None:
    """Colour a field's plain grey layers like their dots: in grey, the top one hides the rest."""
    probes = field.notes["origin"]["probes"]
    if len(layers) != len(probes) + 1 or any(map(_is_styled, layers)):
        return
    styles = probe_styles(field.probes)
    colours = {probes[name]: style.colour for name, style in styles.items()}
    for index, layer in enumerate(layers):
        layer.colormap, layer.blending = colours.get(index, "blue"), "additive"


def _is_styled(layer: Image) -> bool:
    return layer.rgb or layer.colormap.name != "gray" or layer.blending == "additive"


def backdrop(viewer: ViewerModel, labels: Labels) -> LazyArray | None:
    """For pictures of the user's own regions: the brightest channel of the image in view."""
    for field in reversed(field_layers(viewer)):
        if alike(field[0], labels) and any(layer.visible for layer in field):
            planes = [full_resolution(layer) for layer in field]
            return planes[0][..., :3].max(axis=-1) if field[0].rgb else np.stack(planes).max(axis=0)
    return None
