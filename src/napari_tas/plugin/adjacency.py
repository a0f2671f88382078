"""Threshold adjacency statistics as three Labels layers."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from napari.components import ViewerModel
from napari.layers import Image, Labels
from napari.utils.colormaps import DirectLabelColormap

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, finish
from napari_tas.features.adjacency import neighbour_labels_job
from napari_tas.features.measure import feature_columns, measure_job
from napari_tas.features.settings import FeatureSettings, TasSettings
from napari_tas.features.survey import UnmeasurableError, byte_scale
from napari_tas.features.tas import RANGES, single_plane
from napari_tas.io.image import FieldOfView
from napari_tas.plugin.outputs import set_region_table, show_output
from napari_tas.plugin.sources import full_resolution, layer_axes, layer_fields, require

RANGE_TITLES = ("μ ± margin", "≥ μ − margin", "≥ μ")


class Adjacency(NamedTuple):
    """`labels` is (range, *layer shape); `shares` is (frame, range, neighbour count)."""

    labels: list[LazyArray]
    shares: Array
    frames: list[dict[str, str | int]]
    reasons: list[str]


def threshold_adjacency(
    viewer: ViewerModel,
    image: Image,
    *,
    channel: str | int | None = None,
    stack_axes: str | None = None,
    settings: TasSettings | None = None,
    **options: Any,
) -> list[Labels]:
    """A Labels layer for each range, in which a white pixel's label is its neighbour count + 1.

    Each layer's table holds its nine statistics in `share` (one column for each frame of a
    series). An RGB layer needs a `channel`. `options` are fields of `TasSettings`.
    """
    job = adjacency_job(image, channel, stack_axes, TasSettings.resolve(settings, **options))
    return show_adjacency(viewer, image, finish(job))


def adjacency_job(
    image: Image, channel: str | int | None, stack_axes: str | None, settings: TasSettings
) -> Job[Adjacency]:
    """Reads the layer now; the job that it returns can run on any thread."""
    fields = layer_fields(require(image, Image), stack_axes)
    names = fields[0].channel_names
    if channel is None and len(names) > 1:
        raise InputError(f"'{image.name}' has the channels {', '.join(names)}. Choose a channel.")
    axes, shape = layer_axes(image, stack_axes), full_resolution(image).shape[: image.ndim]
    return _measure(fields, fields[0].channel_index(channel or 0), axes, shape, settings)


def show_adjacency(viewer: ViewerModel, image: Image, result: Adjacency) -> list[Labels]:
    counts = np.arange(result.shares.shape[-1])
    names = [
        "_".join(["share", *(f"{k}_{v}" for k, v in frame.items())]) for frame in result.frames
    ]
    colormap = _colormap(len(counts))
    layers = []
    for index, name in enumerate(RANGES):
        style = {"colormap": colormap, "opacity": 1.0, "visible": index == 0}
        layer = show_output(viewer, image, f"TAS {name}", Labels, result.labels[index], **style)
        if len(getattr(layer.colormap, "color_dict", ())) != len(colormap.color_dict):
            layer.colormap = colormap
        shares = dict(zip(names, result.shares[:, index], strict=True))
        set_region_table(layer, pd.DataFrame({"label": counts + 1, "neighbours": counts} | shares))
        layers.append(layer)
    return layers


def neighbour_colours(bins: int) -> Array:
    """RGBA from dark (no white neighbour) to bright (all)."""
    return colormaps["viridis"](np.linspace(0.1, 1, bins))


def _colormap(bins: int) -> DirectLabelColormap:
    colours: dict[int | None, Array] = dict.fromkeys((None, 0), np.zeros(4))
    colours.update(enumerate(neighbour_colours(bins), start=1))
    return DirectLabelColormap(color_dict=colours)


def _measure(
    fields: list[FieldOfView], channel: int, axes: str, shape: tuple[int, ...], tas: TasSettings
) -> Job[Adjacency]:
    spatial = "ZYX" if "Z" in axes else "YX"
    labels, rows = [], []
    for done, field in enumerate(fields):
        yield Progress("Measuring", done, len(fields))
        plane, scale = field.data[channel], None
        with suppress(UnmeasurableError):  # Found once for both steps. The row gives the reason.
            scale = yield from byte_scale(single_plane(plane, spatial), tas.intensity_range)
        settings = FeatureSettings.resolve(tas, features=("tas",), intensity_range=scale)
        labels.append((yield from neighbour_labels_job(plane, settings, axes=spatial)))
        rows.append((yield from measure_job(plane, axes=spatial, settings=settings)))
    table = pd.concat(rows)
    return Adjacency(
        [_on_layer_axes([frame[index] for frame in labels], axes, shape) for index in range(3)],
        table[feature_columns(table)].to_numpy().reshape(len(fields), 3, -1),
        [{k: v for k, v in field.source.items() if k != "path"} for field in fields],
        table["reason"].tolist(),
    )


def _on_layer_axes(frames: list[LazyArray], axes: str, shape: tuple[int, ...]) -> LazyArray:
    """Frames, in the order of their fields, as one array that shows on every channel."""
    order = [axis for axis in "CPTZYX" if axis in axes]
    sizes = [1 if axis == "C" else shape[axes.index(axis)] for axis in order]
    data = (np.stack(frames) if len(frames) > 1 else frames[0]).reshape(sizes)
    data = data.transpose([order.index(axis) for axis in axes])
    return np.broadcast_to(data, shape) if "C" in axes else data
