"""Several images as one: scenes along P, and the files of a field along C and Z."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_tas.core.arrays import LazyArray
from napari_tas.core.errors import InputError
from napari_tas.io.formats.common import spell
from napari_tas.io.grouping import Input
from napari_tas.io.image import RGB, Image


def stack_alike(images: list[Image]) -> list[Image]:
    """One image with the axis P where all `images` have one shape and scale; otherwise `images`."""
    is_alike = len(images) > 1 and len({*map(_layout, images)}) == 1
    return [_stack(images, "P")] if is_alike and "P" not in images[0].axes else images


def join_files(images: tuple[Any, ...], item: Input, z_step: float | None) -> Image:
    """One image from those of `item`'s files."""
    if any(image.starts_in for image in images):
        return images[0]  # The files' own metadata has joined them already.
    parts = {
        file: _one_channel(image, file) for image, file in zip(images, item.files, strict=True)
    }
    kinds = {f"{part.axes} {spell(part.data.shape)}": file for file, part in parts.items()}
    if len(kinds) > 1 or (item.planes > 1 and "Z" in images[0].axes):
        shapes = "; ".join(f"{Path(file).name} is {kind}" for kind, file in kinds.items())
        raise InputError(
            f"Its files do not fit together ({shapes}). If they are not one field, "
            "give --no-group-channels or a --file-pattern."
        )
    stated = next((part.pixel_size for part in parts.values() if part.pixel_size), None)
    joined = _stack(list(parts.values()), "C")
    if item.planes > 1:
        data = joined.data.reshape(item.planes, -1, *joined.data.shape[1:])
        joined = Image(data, "Z" + joined.axes)
        stated = stated | {"Z": z_step} if stated and z_step else stated
    return replace(joined, pixel_size=stated, channel_names=item.channels, channel_colors=())


def _one_channel(image: Image, file: str) -> Image:
    if "C" not in image.axes:
        return image
    colours = np.moveaxis(image.data, image.axes.index("C"), 0)
    if len(colours) > 1 and not (image.channel_names == RGB and _is_tinted(colours)):
        raise InputError(
            f"{Path(file).name} is named like one channel of a field, but has {len(colours)}. "
            "Give --no-group-channels or a --file-pattern."
        )
    return Image(colours.max(axis=0), image.axes.replace("C", ""), image.pixel_size)


def _is_tinted(colours: LazyArray) -> bool:
    """Whether RGB is one channel in its display colour, as microscope software exports it."""
    rgb = np.asarray(colours[..., :2048, :2048], np.float32).reshape(3, -1)
    brightest = rgb.max(axis=0)
    tint = rgb @ brightest / (brightest @ brightest or 1)
    # JPEG shifts colours a little, and a scale bar may be drawn in white.
    off = np.abs(rgb - np.outer(tint, brightest)).max(axis=0) > brightest.max() / 3
    return not (off & (rgb.min(axis=0) < brightest / 2)).any()


def _layout(image: Image) -> tuple[object, ...]:
    return (
        image.axes,
        image.data.shape,
        image.data.dtype,
        image.channel_names,
        str(image.pixel_size),
    )


def _stack(images: list[Image], axis: str) -> Image:
    first = images[0]
    pyramids = [(image.data, *image.coarser) for image in images]
    data, *coarser = (np.stack(level) for level in zip(*pyramids, strict=False))
    return replace(first, data=data, axes=axis + first.axes, coarser=tuple(coarser), name="")
