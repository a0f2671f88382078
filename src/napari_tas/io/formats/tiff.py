"""TIFF pixels: plain, ImageJ, OME, BigTIFF, LSM, Micro-Manager and pyramids."""

import logging
import math
import re
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_tas.core.errors import InputError
from napari_tas.io.formats import common, tiff_metadata
from napari_tas.io.formats.tiff_windows import lazy_series
from napari_tas.io.image import Image

# tifffile logs these faults and carries on, with fewer planes or with zeros in their place.
_DAMAGE = re.compile(
    r"corrupted (tag|file)|is missing|zeroed|incompletely|does not match|contains no pages"
    r"|failed to (read(?! display| comments| summary)|reshape)|invalid (page |value )?offset"
    r"|invalid circular|expected \d+ (frames|segments)|series raised",
)
_COLOUR = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
_PREVIEWS = ("thumbnail", "label", "macro", "overview")

_logged: ContextVar[list[str] | None] = ContextVar("logged", default=None)


def _divert(record: logging.LogRecord) -> bool:
    if (messages := _logged.get()) is not None:
        messages.append(record.getMessage())
    return messages is None


logging.getLogger("tifffile").addFilter(_divert)


def open_series(path: Path) -> list[Image]:
    messages: list[str] = []
    token = _logged.set(messages)
    try:
        with tifffile.TiffFile(path) as tiff:
            found = {i: each for i, each in enumerate(tiff.series) if not (i and _is_preview(each))}
            _refuse_damage(messages)
            stored = tiff.filehandle.size + sum(map(_stored_bytes, found.values()))
            large = common.are_large(found.values(), stored)
            images = [_read(tiff, index, large) for index in found]
    finally:
        _logged.reset(token)
    _refuse_damage(messages)
    return images


def _refuse_damage(messages: list[str]) -> None:
    for message in filter(_DAMAGE.search, messages):
        cause = re.sub(r"<[^>]*> ?", "", message)
        raise InputError(f"It is truncated or damaged ({cause}). Copy or export it again.")


def _is_preview(series: Any) -> bool:
    return bool(series.keyframe.is_reduced) or series.name.lower() in _PREVIEWS


def _read(tiff: Any, index: int, lazily: bool) -> Image:
    series = tiff.series[index]
    levels = (
        [lazy_series(each) for each in series.levels] if lazily else [series.asarray(maxworkers=1)]
    )
    first_file = series.keyframe.parent if not series.is_multifile else series[0].parent
    image = Image(
        levels[0],
        series.axes.replace("R", "P"),
        coarser=tuple(levels[1:]),
        starts_in="" if first_file is tiff else first_file.filehandle.name,
    )
    return _with_palette(tiff_metadata.describe(image, tiff, index), series.keyframe)


def _stored_bytes(series: Any) -> int:
    """Sees that the file holds what it claims, since a lazy read would find out too late."""
    common.check_shape(series.shape, series.axes)
    if series.dataoffset is not None:
        if series.dataoffset + series.nbytes <= series.keyframe.parent.filehandle.size:
            return int(series.nbytes)
    elif all(page is not None and _is_complete(page) for page in series):
        common.check_block(series.keyframe.chunks, series.dtype.itemsize)
        return sum(sum(page.databytecounts) for page in series)
    raise InputError(
        f"It is truncated or damaged: it claims {common.spell(series.shape)} pixels and "
        "holds fewer. Copy or export it again."
    )


def _is_complete(page: Any) -> bool:
    key, counts = page.keyframe, page.databytecounts
    end = max(map(sum, zip(page.dataoffsets, counts, strict=False)), default=0)
    # Scanners leave out empty tiles on purpose; an empty strip was never written.
    filled = key.is_tiled or all(counts)
    return filled and len(counts) >= math.prod(key.chunked) and end <= page.parent.filehandle.size


def _with_palette(image: Image, page: Any) -> Image:
    if _is_indexed_colour(page) and image.axes == "YX" and isinstance(image.data, np.ndarray):
        colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return Image(colours.astype(np.uint8)[image.data], "YXS", image.pixel_size)
    if "S" in image.axes and "C" not in image.axes and not _is_colour(image, page):
        return replace(image, axes=image.axes.replace("S", "C"))
    return image


def _is_indexed_colour(page: Any) -> bool:
    """Whether values only number colours. In a look-up table they are intensities."""
    if page.photometric != tifffile.PHOTOMETRIC.PALETTE or page.is_imagej or page.is_lsm:
        return False
    return page.bitspersample <= 8 and bool((np.diff(page.colormap.astype(int)) < 0).any())


def _is_colour(image: Image, page: Any) -> bool:
    """Whether the samples are grey or RGB with any transparency, and not stains of their own."""
    if image.sizes["S"] == 3:
        return page.photometric in _COLOUR and len(image.channel_names) != 3
    if len(page.extrasamples) != 1 or not page.extrasamples[0]:
        return False
    # Scripts often save a fourth stain in the place of transparency.
    alpha = np.asarray(image.data[tuple(-1 if a == "S" else slice(1024) for a in image.axes)])
    opaque = np.iinfo(alpha.dtype).max if alpha.dtype.kind in "ui" else 1
    return bool(np.isin(alpha, (0, opaque)).mean() > 0.9 and (alpha == opaque).mean() > 0.1)
