"""From napari layers to arrays with axes. Always the full resolution, and lazy if the layer is."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError
from napari_tas.io.grouping import Input, group
from napari_tas.io.image import RGB, FieldOfView, Image
from napari_tas.io.settings import ReadSettings
from napari_tas.plugin.reader import LAYERS_SUFFIX

L = TypeVar("L", bound=Layer)

_AXIS_NAMES = {
    "P": ("p", "position", "scene"),
    "T": ("t", "time", "frame"),
    "C": ("c", "channel"),
    "Z": ("z", "depth", "plane"),
}


def require(layer: Any, kind: type[L]) -> L:
    """`layer`, or a plain message when it is missing or of another kind."""
    wanted = f"{'an' if kind is ImageLayer else 'a'} {kind.__name__} layer"
    if layer is None:
        hint = " Open a file, or try File > Open Sample." if kind is ImageLayer else ""
        raise InputError(f"Choose {wanted} first.{hint}")
    if not isinstance(layer, kind):
        raise InputError(f"'{getattr(layer, 'name', layer)}' is not {wanted}. Choose another.")
    return layer


def as_layers(layers: L | Sequence[L]) -> list[L]:
    return list(layers) if isinstance(layers, Sequence) else [layers]


def file_of(layer: Layer) -> str:
    """The image file of a layer, or "". A file of saved layers may hold several samples."""
    path = str(layer.metadata.get("path") or layer.source.path or "")
    return "" if path.lower().endswith(LAYERS_SUFFIX) else path


def path_of(layer: Layer) -> str:
    """What the ``path`` column of a result says of a layer."""
    return file_of(layer) or layer.name


def grouped_files(files: Iterable[str]) -> list[Input]:
    """Files joined into fields, as the command line joins them by default."""
    return group([Input(file) for file in files], ReadSettings())


def full_resolution(layer: Layer) -> LazyArray:
    data = layer.data[0] if layer.multiscale else layer.data
    return data if isinstance(data, np.ndarray | da.Array) else da.from_array(data)


def layer_axes(layer: Layer, stack_axes: str | None = None) -> str:
    """A letter of PTCZYX for each of the layer's `ndim` axes.

    Axes before Y and X are named by `stack_axes`, such as ``"T"`` or ``"TZ"``, or else by the
    layer's axis labels. They are never guessed: time or colour is not depth.
    """
    extra = layer.ndim - 2
    labels = [str(label).casefold() for label in layer.axis_labels[:extra]]
    named = [axis for label in labels for axis, names in _AXIS_NAMES.items() if label in names]
    axes = stack_axes.upper().removesuffix("YX") if stack_axes and extra else "".join(named)
    if len(axes) != extra or len(set(axes) & _AXIS_NAMES.keys()) != extra:
        raise InputError(
            f"'{layer.name}' has shape {full_resolution(layer).shape} and unnamed axes. Set "
            f"'Stack axes' (stack_axes) to {extra} of Z (depth), T (time), C (channel) and "
            "P (position), in order."
        )
    return axes + "YX"


def layer_image(layers: Layer | Sequence[Layer], stack_axes: str | None = None) -> Image:
    """The image in one layer, or in several layers that are its channels.

    The channel axis comes first. Channels are named after their layers, or red, green and blue.
    """
    layers = as_layers(layers)
    first = require(layers[0] if layers else None, ImageLayer)
    axes = layer_axes(first, stack_axes).replace("C", "")
    planes: list[LazyArray] = []
    names: list[str] = []
    for layer in layers:
        data, own_names = _channels_first(require(layer, ImageLayer), stack_axes)
        if planes and (data.shape[1:] != planes[0].shape[1:] or not same_grid(layer, first)):
            raise InputError(
                f"'{layer.name}' and '{first.name}' differ in size, scale or position. "
                "Choose channels of one image."
            )
        planes.append(data)
        prefix = f"{layer.name} " if len(layers) > 1 and len(own_names) > 1 else ""
        names += [prefix + name for name in own_names]
    data = planes[0] if len(planes) == 1 else np.concatenate(planes)
    return Image(data, "C" + axes, pixel_size(first, stack_axes), tuple(names))


def layer_fields(
    layers: Layer | Sequence[Layer], stack_axes: str | None = None
) -> list[FieldOfView]:
    """Each position and time point of `layer_image`, traced back to its file or layer."""
    image = layer_image(layers, stack_axes)
    return list(image.fields(path=path_of(as_layers(layers)[0])))


def labels_on_grid(labels: Labels, image: ImageLayer, stack_axes: str | None = None) -> LazyArray:
    """The labels on the image's pixel grid, resampled by nearest pixel if the grids differ.

    Labels with fewer axes than the image lie on its last axes, and keep their own `ndim`.
    """
    data = full_resolution(require(labels, Labels))
    axes = layer_axes(image, stack_axes)
    with_channels = labels.ndim == len(axes)
    own = [i for i, axis in enumerate(axes) if with_channels or axis != "C"][-labels.ndim :]
    shape = tuple(full_resolution(image).shape[i] for i in own)
    mismatch = InputError(
        f"'{labels.name}' {data.shape} does not lie on '{image.name}' {shape}. "
        "Choose labels of this image, or give both layers the same scale and position."
    )
    if len(own) != labels.ndim:
        raise mismatch
    kept = [*own, image.ndim]
    to_labels = np.linalg.inv(to_world(labels)) @ to_world(image)[np.ix_(kept, kept)]
    steps, offsets = np.diag(to_labels)[:-1], to_labels[:-1, -1]
    if not np.allclose(to_labels[:-1, :-1], np.diag(steps), atol=1e-6):
        raise mismatch
    for axis, (length, step, offset) in enumerate(zip(shape, steps, offsets, strict=True)):
        index = np.floor(np.arange(length) * step + offset + 0.5).astype(np.intp)
        # Pyramid levels round their sizes, so one pixel of either grid may be missing.
        slack = 0 if np.isclose(step, 1) else np.ceil(max(abs(step), 1))
        if abs(index.min()) > slack or abs(data.shape[axis] - 1 - index.max()) > slack:
            raise mismatch
        if slack:
            data = np.take(data, index.clip(0, data.shape[axis] - 1), axis=axis)
    return data


def _channels_first(layer: ImageLayer, stack_axes: str | None) -> tuple[LazyArray, Sequence[str]]:
    data, axes = full_resolution(layer), layer_axes(layer, stack_axes)
    if layer.rgb:
        if "C" in axes:
            raise InputError(f"'{layer.name}' is RGB, so none of its other axes is C.")
        return np.moveaxis(data[..., :3], -1, 0), RGB
    if "C" in axes:
        data = np.moveaxis(data, axes.index("C"), 0)
        return data, [str(index) for index in range(len(data))]
    return data[None], [layer.metadata.get("channel", layer.name)]


def pixel_size(layer: Layer, stack_axes: str | None) -> dict[str, float] | None:
    """Only a layer with units of length has one: a bare scale may be mere zoom."""
    sizes = {
        axis: float((abs(scale) * unit).to("micrometer").magnitude)
        for axis, scale, unit in zip(
            layer_axes(layer, stack_axes), layer.scale, layer.units, strict=True
        )
        if axis in "ZYX" and unit.is_compatible_with("micrometer")
    }
    return sizes or None


def to_world(layer: Layer) -> Array:
    """The homogeneous matrix from pixels to the world."""
    origin = np.array(layer.data_to_world(np.zeros(layer.ndim)))
    matrix = np.eye(layer.ndim + 1)
    matrix[:-1, :-1] = np.transpose(
        [layer.data_to_world(step) - origin for step in np.eye(layer.ndim)]
    )
    matrix[:-1, -1] = origin
    return matrix


def same_grid(one: Layer, other: Layer) -> bool:
    return one.ndim == other.ndim and np.allclose(to_world(one), to_world(other))
