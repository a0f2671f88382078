"""Which open layers make up a field, and finding them again for a saved review."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from pydantic import BaseModel

from napari_tas.core.arrays import LazyArray
from napari_tas.core.errors import InputError
from napari_tas.fish.report.painter import probe_styles
from napari_tas.fish.review.field import FieldReview, fingerprint
from napari_tas.io.image import FieldOfView, nuclear_channel
from napari_tas.plugin.sources import full_resolution, layer_axes, layer_fields, same_grid

STAND_IN = "stand-in"
_MOMENTS = {"P": "position", "T": "time"}


def path_of(layer: Layer) -> str:
    return layer.source.path or layer.metadata.get("path") or layer.name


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

    An RGB layer is a field, as are the layers of one file. Any other layer joins the nuclear
    stain on its grid whose name is most like its own; without one, all on a grid are a field.
    """
    groups: list[list[Image]] = []
    for layer in image_layers(viewer):
        mates = (g for g in groups if path_of(g[0]) == path_of(layer) and alike(g[0], layer))
        if not layer.rgb and (group := next(mates, None)):
            group.append(layer)
        else:
            groups.append([layer])
    loose = [group for group in groups if len(group) == 1 and not group[0].rgb]
    stains = [group for group in loose if nuclear_channel((group[0].name,)) is not None]
    for group in loose:
        (layer,) = group[:1]
        if group in stains:
            continue
        hosts = [host for host in stains if alike(host[0], layer)]
        hosts = hosts or [next(host for host in loose if host and alike(host[0], layer))]
        host = max(
            hosts, key=lambda g: difflib.SequenceMatcher(None, g[0].name, layer.name).ratio()
        )
        if host is not group:
            host.append(group.pop())
    return [group for group in groups if group]


def current_field(
    viewer: ViewerModel, layers: Sequence[Image], stack_axes: str | None
) -> tuple[int, FieldOfView]:
    """The position and time point in view, and its number among those of the layers."""
    fields = layer_fields(layers, stack_axes)
    axes = layer_axes(layers[0], stack_axes)
    if "Z" in axes[:-3]:
        raise InputError(
            f"'{layers[0].name}' has axes {axes}, so results could not lie on it. Right-click "
            "the layer and split it, or transpose it so that Z comes just before Y."
        )
    point = np.round(layers[0].world_to_data(viewer.dims.point)) if len(fields) > 1 else []
    in_view = {
        name: np.clip(point[axes.index(axis)], 0, layers[0].level_shapes[0][axes.index(axis)] - 1)
        for axis, name in _MOMENTS.items()
        if axis in axes and len(point)
    }
    return next(each for each in enumerate(fields) if in_view.items() <= each[1].source.items())


def moment_axes(layer: Layer, field: FieldReview) -> dict[int, int]:
    """The field's position and time point, by the axis of the layer that it was counted in."""
    moment = {axis: field.source[name] for axis, name in _MOMENTS.items() if name in field.source}
    if not moment or STAND_IN in layer.metadata:
        return {}
    axes = layer_axes(layer, field.notes["origin"]["stack_axes"])
    return {axes.index(axis): int(at) for axis, at in moment.items()}


def blend_channels(layers: Sequence[Layer], field: FieldReview) -> None:
    """Colour a field's plain grey layers like their dots: in grey, the top one hides the rest."""
    origin = Origin.model_validate(field.notes["origin"])
    if len(layers) != len(origin.probes) + 1 or any(map(_is_styled, layers)):
        return
    styles = probe_styles(field.probes)
    colours = {origin.probes[name]: style.colour for name, style in styles.items()}
    for index, layer in enumerate(layers):
        layer.colormap, layer.blending = colours.get(index, "blue"), "additive"


def _is_styled(layer: Image) -> bool:
    return layer.rgb or layer.colormap.name != "gray" or layer.blending == "additive"


def backdrop(viewer: ViewerModel, labels: Labels) -> LazyArray | None:
    """For pictures of the user's own regions: the brightest channel of the image in view."""
    for group in reversed(field_layers(viewer)):
        if alike(group[0], labels) and any(layer.visible for layer in group):
            planes = [full_resolution(layer) for layer in group]
            return planes[0][..., :3].max(axis=-1) if group[0].rgb else np.stack(planes).max(axis=0)
    return None


class _Source(BaseModel):
    name: str
    path: str | None
    reader: str | None


class Origin(BaseModel):
    """The layers and channels that a field was counted in."""

    layers: list[_Source]
    stack_axes: str | None
    number: int
    nuclear: int | None
    probes: dict[str, int]

    @classmethod
    def of(
        cls,
        layers: Sequence[Layer],
        stack_axes: str | None = None,
        number: int = 0,
        nuclear: int | None = None,
        probes: dict[str, int] | None = None,
    ) -> Self:
        sources = [
            _Source(name=layer.name, path=layer.source.path, reader=layer.source.reader_plugin)
            for layer in layers
        ]
        return cls(
            layers=sources,
            stack_axes=stack_axes,
            number=number,
            nuclear=nuclear,
            probes=probes or {},
        )

    @classmethod
    def reopen(cls, viewer: ViewerModel, field: FieldReview, folder: Path) -> Sequence[Layer]:
        """The field's layers, which give it its pixels; or else an empty stand-in."""
        try:
            return cls.model_validate(field.notes["origin"])._reopen(viewer, field, folder)
        except (LookupError, OSError, ValueError):
            shape = field.labels.shape
            if "z" in field.dots and len(shape) == 2:
                shape = (int(np.max(field.dots["z"].to_numpy(), initial=0)) + 2, *shape)
            name = f"{Path(str(field.source['path'])).name} (not found)"
            blank = np.broadcast_to(np.uint8(0), shape)
            return [Image(blank, name=name, rgb=False, visible=False, metadata={STAND_IN: True})]

    def _reopen(self, viewer: ViewerModel, field: FieldReview, folder: Path) -> Sequence[Layer]:
        layers = [_find(viewer, source, folder) for source in self.layers]
        if self.nuclear is None:
            if layers[0].ndim != 2 + ("z" in field.dots):
                raise LookupError(layers[0].name)
            field.nuclear = backdrop(viewer, layers[0])
            return layers
        data = layer_fields(layers, self.stack_axes)[self.number].data
        images = {name: data[self.probes[name]] for name in field.probes}
        if {name: fingerprint(image) for name, image in images.items()} != field.fingerprints:
            raise LookupError("The pixels are not those that were counted.")
        field.nuclear, field.images = data[self.nuclear], images
        return layers


def _find(viewer: ViewerModel, source: _Source, folder: Path) -> Layer:
    """The open layer of this file and name. napari adds [1] to a name that is taken."""
    if source.path is None:
        return viewer.layers[source.name]
    file = Path(source.path)
    file = file if file.exists() else folder / file.name
    layers = [layer for layer in viewer.layers if layer.source.path in (source.path, str(file))]
    if not layers and file.exists():
        layers = viewer.open(file, plugin=source.reader)
    by_name = {layer.name: layer for layer in layers}
    return by_name[difflib.get_close_matches(source.name, by_name, 1, 0)[0]]
