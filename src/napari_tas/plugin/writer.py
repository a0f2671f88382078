"""Image, Labels and Points layers saved with their tables and looks, to reopen whole."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Layer
from napari.utils.colormaps import Colormap, CyclicLabelColormap, DirectLabelColormap
from pydantic_core import to_jsonable_python

from napari_tas.io.atomic import PathLike
from napari_tas.io.layer_files import StoredLayer, read_layers, write_layers
from napari_tas.plugin.reader import LAYERS_SUFFIX, LayerData
from napari_tas.plugin.sources import file_of

_PLACE = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
_COMMON = (*_PLACE, "name", "metadata", "opacity", "blending", "visible")
_MARKS = ("size", "symbol", "shown", "face_color", "border_color", "border_width")
# Only these are stored, and only these are taken from a file.
_KEPT = {
    "image": (*_COMMON, "rgb", "colormap", "contrast_limits", "gamma"),
    "labels": (*_COMMON, "colormap"),
    "points": (*_COMMON, *_MARKS, "border_width_is_relative", "ndim", "text"),
}


def save_layers(path: PathLike, layers: Sequence[Layer]) -> Path:
    """Save layers in one ``.taslayers`` file, as File > Save does. ``viewer.open`` reads it."""
    return Path(_write(str(path), [layer.as_layer_data_tuple() for layer in layers], layers))


def write(path: str, layers: list[LayerData]) -> list[str]:
    """The npe2 hook."""
    viewer = napari.current_viewer()
    return [_write(path, layers, viewer.layers if viewer else ())]


def _write(path: str, layers: list[LayerData], originals: Iterable[Layer]) -> str:
    if not path.lower().endswith(LAYERS_SUFFIX):
        path += LAYERS_SUFFIX
    stored = [_stored(*layer) for layer in layers]
    # napari leaves a layer's contour and file out of what it hands to a writer.
    for layer, original in itertools.product(stored, originals):
        if original.name == layer.look["name"]:
            layer.look["contour"] = getattr(original, "contour", 0)
            if file := file_of(original):
                layer.look["metadata"]["path"] = file
    write_layers(path, stored)
    return path


def saved_layers(path: PathLike) -> list[LayerData | Layer]:
    """What napari adds. Labels drawn as outlines come ready made, as no argument sets that."""
    opened: list[LayerData | Layer] = []
    for stored in read_layers(path):
        layer: Any = (stored.data, _restored(stored), stored.kind)
        if stored.look.get("contour"):
            layer = Layer.create(*layer)
            layer.contour = stored.look["contour"]
        opened.append(layer)
    return opened


def _stored(data: Any, state: dict[str, Any], kind: Any) -> StoredLayer:
    look = {name: state[name] for name in _KEPT[kind]}
    colormap = look.pop("colormap", None)
    if kind == "image":
        look["colormap"] = {name: colormap[name] for name in ("name", "colors", "controls")}
    elif isinstance(colormap, DirectLabelColormap):
        look["colormap"] = list(colormap.color_dict.items())
    elif kind == "labels":
        look["colormap"] = {"colors": colormap.colors}
    if kind == "points" and not len(data):
        look = {name: value for name, value in look.items() if name not in _MARKS}
    table = state["features"] if "features" in state and state["features"].shape[1] else None
    plain = to_jsonable_python(look, fallback=_plain)
    return StoredLayer(kind, data[0] if state.get("multiscale") else data, plain, table)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _restored(layer: StoredLayer) -> dict[str, Any]:
    look = {name: value for name, value in layer.look.items() if name in _KEPT[layer.kind]}
    if "colormap" in look:
        look["colormap"] = _colormap(layer.kind, look["colormap"])
    return look if layer.table is None else look | {"features": layer.table}


def _colormap(kind: str, stored: Any) -> Any:
    if isinstance(stored, list):
        return DirectLabelColormap(color_dict=dict(stored))
    return (Colormap if kind == "image" else CyclicLabelColormap)(**stored)
