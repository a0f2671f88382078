"""Pixel size, channel names and colours from the many dialects of TIFF."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree

import numpy as np

from napari_tas.io.formats.common import hex_color, micrometres
from napari_tas.io.image import Image

_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "µm"}
# Screens, printers and flatbed scanners end at 1,200 dots per inch, but for a few round values.
_COARSEST_PIXEL = 20.0
_FINE_PRINT_DPI = (1440, 2400, 2880, 3600, 4800, 9600)


def describe(image: Image, tiff: Any, index: int) -> Image:
    """`image`, series `index` of `tiff`, with what the file states about it."""
    page = tiff.series[index].keyframe
    if tiff.is_lsm:
        return _from_lsm(image, tiff.lsm_metadata)
    if tiff.is_ome:
        return _from_ome(image, tiff.ome_metadata, index)
    if tiff.is_imagej:
        return _from_imagej(image, tiff.imagej_metadata, page)
    unit = _RESOLUTION_UNITS.get(page.resolutionunit)
    return replace(image, pixel_size=_from_resolution(page, unit))


def _from_resolution(page: Any, unit: str | None) -> dict[str, float]:
    sizes = {}
    for axis in "YX":
        match page.tags.valueof(f"{axis}Resolution"):
            case (pixels, length) if pixels:
                sizes[axis] = length / pixels
    sizes = micrometres(sizes, unit)
    width = sizes.get("X", _COARSEST_PIXEL)
    is_print = width >= _COARSEST_PIXEL or round(25400 / width, 1) in _FINE_PRINT_DPI
    return {} if is_print and unit in ("inch", "cm") else sizes


def _from_imagej(image: Image, metadata: dict[str, Any], page: Any) -> Image:
    unit = metadata.get("unit", _RESOLUTION_UNITS.get(page.resolutionunit))
    sizes = _from_resolution(page, unit)
    if sizes:
        sizes |= micrometres({"Z": metadata.get("spacing")}, metadata.get("zunit", unit))
    count = image.sizes.get("C", 1)
    tables = np.reshape(metadata.get("LUTs", ()), (-1, 3, 256))
    colors = tuple(hex_color(*table[:, -1]) for table in tables)
    names = _imagej_names(metadata.get("Labels"), count)
    return replace(image, pixel_size=sizes, channel_names=names, channel_colors=colors)


def _imagej_names(labels: object, count: int) -> tuple[str, ...]:
    """Slice labels name channels when they are short and repeat with them."""
    if not isinstance(labels, list) or count < 2 or labels[count:] not in ([], labels[:-count]):
        return ()
    names = tuple(labels[:count])
    return () if any(re.search(r"c:\d+/|\n|.{40}", name) for name in names) else names


def _from_lsm(image: Image, metadata: dict[str, Any]) -> Image:
    channels = metadata.get("ChannelColors", {})
    return replace(
        image,
        pixel_size=micrometres({axis: metadata[f"VoxelSize{axis}"] for axis in "ZYX"}, "m"),
        channel_names=tuple(channels.get("ColorNames", ())),
        channel_colors=tuple(hex_color(*rgba[:3]) for rgba in channels.get("Colors", ())),
    )


@lru_cache(maxsize=1)  # A plate has one description for its thousands of series.
def _ome_images(xml: str) -> list[ElementTree.Element]:
    return ElementTree.fromstring(xml).findall("{*}Image")


def _from_ome(image: Image, xml: str, index: int) -> Image:
    for element in _ome_images(xml)[index : index + 1]:
        for pixels in element.findall("{*}Pixels"):
            sizes: dict[str, float] = {}
            for axis in "ZYX":
                size = {axis: pixels.get(f"PhysicalSize{axis}")}
                sizes |= micrometres(size, pixels.get(f"PhysicalSize{axis}Unit", "µm"))
            channels = pixels.findall("{*}Channel")
            rgba = [int(color) for channel in channels if (color := channel.get("Color"))]
            return replace(
                image,
                pixel_size=sizes,
                channel_names=tuple(each.get("Name") or each.get("Fluor", "") for each in channels),
                channel_colors=tuple(f"#{color >> 8 & 0xFFFFFF:06x}" for color in rgba),
                name=element.get("Name", ""),
            )
    return image
