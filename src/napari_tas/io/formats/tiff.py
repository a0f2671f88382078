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

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError
from napari_tas.io.formats import common, tiff_metadata
from napari_tas.io.image import RGB, Image

# tifffile logs these faults and carries on, with fewer planes or with zeros in their place.
_DAMAGE = re.compile(
    r"corrupt|missing|failed to (read|reshape)|invalid (page |value )?offset|zeroed"
    r"|does not match|contains no pages|invalid circular",
)
_PREVIEWS = ("thumbnail", "label", "macro", "overview")
# Blank tiles shrink about 30,000-fold under the best codec.
_MOST_BYTES_PER_STORED_BYTE = 50_000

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
            found = list(enumerate(tiff.series))
            _refuse_damage(messages)
            images = [_read(tiff, i, each) for i, each in found if not (i and _is_preview(each))]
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


def _read(tiff: Any, index: int, series: Any) -> Image:
    common.check_shape(series.shape, series.axes)
    large = common.is_large(series.shape, series.dtype) or series.is_pyramidal
    _check_stored(series)
    levels = [_lazy(level) for level in series.levels] if large else [series.asarray(maxworkers=1)]
    image = Image(levels[0], series.axes.replace("R", "P"), coarser=tuple(levels[1:]))
    return _with_colour(tiff_metadata.describe(image, tiff, index), series.keyframe)


def _check_stored(series: Any) -> None:
    """See that the file holds what it claims, since a lazy read would find out too late."""
    key = series.keyframe
    if series.dataoffset is not None:
        stored = key.parent.filehandle.size - series.dataoffset
        complete = stored >= series.nbytes
    else:
        pages = list(series)
        complete = all(page is not None and _is_complete(page) for page in pages)
        stored = sum(sum(page.databytecounts) for page in pages) if complete else 0
        common.check_block(key.chunks, series.dtype.itemsize)
    if not complete or series.nbytes > _MOST_BYTES_PER_STORED_BYTE * stored:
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


def _lazy(series: Any) -> LazyArray:
    if series.dataoffset is None:
        import zarr

        stored = zarr.open_array(series.aszarr(level=0, multiscales=False), mode="r")
        return common.lazy(stored, series.axes, stored.chunks)

    file, offset, shape = series.keyframe.parent, series.dataoffset, series.shape
    path, dtype = file.filehandle.path, series.dtype.newbyteorder(file.byteorder)

    def read(window: tuple[slice, ...]) -> Array:
        # A map that stayed open would count every page that it ever touched as our memory.
        return np.array(np.memmap(path, dtype, "r", offset, shape)[window], series.dtype)

    block = tuple(n if axis == "S" else 1 for n, axis in zip(shape, series.axes, strict=True))
    return common.lazy(common.Windows(shape, series.dtype, read), series.axes, block)


def _with_colour(image: Image, page: Any) -> Image:
    """Turn palettes and colour samples into channels."""
    if _is_indexed_colour(page) and image.axes == "YX" and isinstance(image.data, np.ndarray):
        colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return Image(colours.astype(np.uint8)[image.data], "YXC", image.pixel_size, RGB)
    if "S" not in image.axes or "C" in image.axes:
        return image
    axis = image.axes.index("S")
    image = replace(image, axes=image.axes.replace("S", "C"))
    if page.extrasamples and page.extrasamples[-1] and _is_transparency(image, axis):
        opaque = (slice(None),) * axis + (slice(-1),)
        coarser = tuple(level[opaque] for level in image.coarser)
        image = replace(image, data=image.data[opaque], coarser=coarser)
    if image.sizes["C"] == 3 and len(image.channel_names) != 3 and page.photometric in (2, 6):
        return replace(image, channel_names=RGB, channel_colors=())
    return image


def _is_indexed_colour(page: Any) -> bool:
    """Whether values only number colours. In a look-up table they are intensities."""
    if page.photometric != tifffile.PHOTOMETRIC.PALETTE or page.is_imagej or page.is_lsm:
        return False
    return page.bitspersample <= 8 and bool((np.diff(page.colormap.astype(int)) < 0).any())


def _is_transparency(image: Image, axis: int) -> bool:
    """Whether the last sample is a mask: scripts often save a fourth stain in its place."""
    corner = tuple(-1 if i == axis else slice(1024) for i in range(len(image.axes)))
    alpha = np.asarray(image.data[corner])
    opaque = np.iinfo(alpha.dtype).max if alpha.dtype.kind in "ui" else 1
    return bool(np.isin(alpha, (0, opaque)).mean() > 0.9 and (alpha == opaque).mean() > 0.1)
