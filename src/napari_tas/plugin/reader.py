"""Microscope files and saved layers, opened with their scale, names and colours."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import napari
import npe2
import numpy as np
import tifffile
from napari.utils.notifications import show_warning

from napari_tas.core.errors import InputError
from napari_tas.io.atomic import PathLike
from napari_tas.io.axes import UnnamedAxesError
from napari_tas.io.formats.registry import is_image_name
from napari_tas.io.image import RGB, Image, nuclear_channel
from napari_tas.io.inputs import Input
from napari_tas.io.joining import stack_alike
from napari_tas.io.names import well_position
from napari_tas.io.reading import read_labels, read_series
from napari_tas.io.settings import ReadSettings

LayerData: TypeAlias = tuple[Any, dict[str, Any], str]

LAYERS_SUFFIX = ".taslayers"
# A plate has thousands of series; each would be a layer for every channel.
MAX_SERIES = 32
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
_TIFF = (".tif", ".tiff")
_COLOURMAPS = {
    "#ff0000": "red",
    "#00ff00": "green",
    "#0000ff": "blue",
    "#00ffff": "cyan",
    "#ff00ff": "magenta",
    "#ffff00": "yellow",
    "#ffffff": "gray",
}
_BY_NAME = {"fitc": "green", "gfp": "green"} | {name: name for name in _COLOURMAPS.values()}


def get_reader(path: str | Sequence[str]) -> Callable[[Any], list[Any]] | None:
    """The npe2 hook. What napari's own reader opens just as well is left to that."""
    paths = [path] if isinstance(path, str | Path) else path
    file = Path(paths[0])
    if len(paths) == 1 and file.suffix.lower() == LAYERS_SUFFIX:
        from napari_tas.plugin.writer import saved_layers

        return lambda _: saved_layers(file)
    if len(paths) == 1 and is_image_name(file) and not _is_ordinary(file):
        return lambda _: file_layers(file)
    # In a window the user has chosen this reader, and napari would ask no other.
    if napari.current_viewer() is not None:
        files = list(map(str, paths))
        return lambda _: npe2.read(files, stack=len(files) > 1, plugin_name="napari")
    return None


def file_layers(
    source: PathLike | Input, settings: ReadSettings | None = None, well: str = ""
) -> list[LayerData]:
    """A layer for each channel of a file or a group of channel files, and any OME-Zarr labels.

    Of a file that holds a plate, `well` chooses one.
    """
    path = Path(source.path if isinstance(source, Input) else source)
    images: list[Image] = []
    try:
        images.extend(read_series(source, settings))
    except InputError as error:
        if not images:
            raise
        show_warning(str(error))
    wanted = (None, well_position(well))
    images = stack_alike(
        [each for each in images if not well or well_position(each.well) in wanted]
    )
    if len(images) > MAX_SERIES:
        show_warning(f"Opened the first {MAX_SERIES} of the {len(images)} series in {path.name}.")
    layers: list[LayerData] = []
    for index, image in enumerate(images[:MAX_SERIES]):
        name = f"{path.stem} {image.name or index}" if len(images) > 1 else path.stem
        layers += _image_layers(image, name, str(path), visible=not index)
    for name, labels in read_labels(path).items():
        levels, placed = _placed(labels, 0)
        layers.append((levels[0], placed | {"name": f"{path.stem} labels {name}"}, "labels"))
    return layers


def _is_ordinary(path: Path) -> bool:
    """Whether an image is not from microscopy software, and has no scale or axes to show."""
    if path.suffix.lower() not in _TIFF:
        return path.suffix.lower() in _PICTURES
    try:
        image = next(read_series(path))
    except UnnamedAxesError:
        return True
    except InputError:
        return False  # So that opening it says what is wrong.
    is_picture = image.axes == "YX" or (image.axes == "YXC" and image.channel_names == RGB)
    with tifffile.TiffFile(path) as tiff:
        return is_picture and not (
            image.pixel_size or image.coarser or tiff.is_imagej or tiff.is_ome
        )


def _image_layers(image: Image, name: str, path: str, visible: bool) -> Iterator[LayerData]:
    names = image.channel_names or ("",)
    for index, (channel, colormap) in enumerate(zip(names, _colormaps(image), strict=True)):
        levels, placed = _placed(image, index)
        look = {
            "name": f"{name} {channel}" if channel.isdecimal() else channel or name,
            "colormap": colormap,
            "blending": "additive" if index else "translucent_no_depth",
            "multiscale": len(levels) > 1,
            "rgb": False,
            "visible": visible,
            "metadata": {"path": path, "channel": channel or "0"},
        }
        yield levels if len(levels) > 1 else levels[0], placed | look, "image"


def _placed(image: Image, channel: int) -> tuple[list[Any], dict[str, Any]]:
    """The pyramid of one channel with its axes as (P)(T)(Z)YX, and where it lies."""
    stored = image.axes.replace("C", "")
    axes = [axis for axis in "PTZYX" if axis in stored]
    index = tuple(channel if axis == "C" else slice(None) for axis in image.axes)
    order = [stored.index(axis) for axis in axes]
    levels = [np.transpose(level[index], order) for level in (image.data, *image.coarser)]
    sizes = image.pixel_size or {}
    return levels, {
        "axis_labels": [axis.lower() for axis in axes],
        "scale": [sizes.get(axis, 1.0) for axis in axes],
        "units": ["micrometer" if axis in sizes else "pixel" for axis in axes],
    }


def _colormaps(image: Image) -> list[str]:
    names = image.channel_names
    if image.channel_colors and (len(names) < 2 or len({*image.channel_colors}) > 1):
        return [_COLOURMAPS.get(color, color) for color in image.channel_colors]
    if len(names) < 2:
        return ["gray"]
    chosen = {i: _BY_NAME[name.lower()] for i, name in enumerate(names) if name.lower() in _BY_NAME}
    if (nuclear := nuclear_channel(names)) is not None:
        chosen[nuclear] = "blue"
    free = [
        each
        for each in ("magenta", "green", "cyan", "yellow", "red")
        if each not in chosen.values()
    ]
    return [chosen.get(i) or (free.pop(0) if free else "gray") for i in range(len(names))]
