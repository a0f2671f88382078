"""Zeiss CZI, put together from its sub-blocks, which czifile offers in 2019 as it does now."""

import math
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import czifile
import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.io.formats import common
from napari_tas.io.image import Image

_HAS_2019_API = not hasattr(czifile, "CziImage")
# Zeiss's letters that mean something else to us: illumination and rotation are angles.
_LETTERS = str.maketrans("IRV", "AAA")
# Planes for each that is stored: a channel may be taken in only some of them.
_MOST_GAPS = 16


class _Block(NamedTuple):
    scene: int
    axes: str  # Ends in YXS, S being the colour samples.
    start: tuple[int, ...]
    shape: tuple[int, ...]
    dtype: Any
    read: Callable[[], Array]


def open_series(path: Path) -> list[Image]:
    with ExitStack() as stack:
        czi = stack.enter_context(czifile.CziFile(str(path)))
        size, header = path.stat().st_size, czi.header
        if max(header.directory_position, header.metadata_position) >= size:
            raise InputError("It is truncated. Copy it again.")
        scenes: dict[int, list[_Block]] = defaultdict(list)
        for entry in czi.filtered_subblock_directory:
            if entry.file_position >= size:
                raise InputError("It is truncated. Copy it again.")
            # Blocks that are stored smaller than they are make up the pyramid.
            if entry.stored_shape[-2] >= entry.shape[-2]:
                block = _block(czi, entry)
                scenes[block.scene].append(block)
        lock = threading.Lock()
        sources = {scene: _mosaic(scenes[scene], lock) for scene in sorted(scenes)}
        large = common.are_large(sources.values(), size)
        metadata = ElementTree.fromstring(czi.metadata() or "<none/>")
        images = []
        for scene, source in sources.items():
            first = scenes[scene][0]
            data = common.lazy(source, first.axes, first.shape) if large else source[()]
            images.append(_described(data, first.axes.translate(_LETTERS), metadata, scene))
        if large:
            weakref.finalize(lock, stack.pop_all().close)
        return images


def _block(czi: Any, entry: Any) -> _Block:
    dtype = np.dtype(entry.dtype).base
    if not _HAS_2019_API:
        axes, scene = "".join(entry.dims), entry.scene_index
        return _Block(scene, axes, entry.start, entry.shape, dtype, partial(_pixels, czi, entry))
    kept = [i for i, axis in enumerate(entry.axes) if axis != "S"]
    return _Block(
        entry.start[entry.axes.index("S")] if "S" in entry.axes else -1,
        entry.axes.replace("S", "").replace("0", "S"),
        tuple(entry.start[i] for i in kept),
        tuple(entry.shape[i] for i in kept),
        dtype,
        partial(_pixels, czi, entry),
    )


def _pixels(czi: Any, entry: Any) -> Array:
    common.check_block(entry.stored_shape, np.dtype(entry.dtype).base.itemsize)
    return (entry.data_segment() if _HAS_2019_API else entry.read_segment_data(czi)).data()


def _mosaic(blocks: list[_Block], lock: threading.Lock) -> common.Windows:
    starts = np.array([block.start for block in blocks], np.int64)
    starts -= starts.min(axis=0)
    stops = starts + [block.shape for block in blocks]
    shape = tuple(stops.max(axis=0).tolist())
    dtype = np.result_type(*{block.dtype for block in blocks})
    common.check_shape(shape, blocks[0].axes)
    if math.prod(shape[:-3]) > _MOST_GAPS * sum(math.prod(each.shape[:-3]) for each in blocks):
        raise InputError(f"It claims {common.spell(shape)} pixels and holds few. It is damaged.")

    def read(window: tuple[slice, ...]) -> Array:
        low, high = np.array([(part.start, part.stop) for part in window]).T
        pixels = np.zeros(high - low, dtype)
        for i in np.flatnonzero(((starts < high) & (stops > low)).all(axis=1)):
            with lock:
                tile = blocks[i].read().reshape(blocks[i].shape)
            common.paste(pixels, low, tile, starts[i])
        return pixels

    return common.Windows(shape, dtype, read)


def _described(data: Any, axes: str, metadata: ElementTree.Element, scene: int) -> Image:
    # Elsewhere in the XML are the channels that were set up but never taken.
    channels = metadata.findall(".//Information/Image/Dimensions/Channels/Channel")
    shown = metadata.findall(".//DisplaySetting/Channels/Channel")
    distances = metadata.findall(".//Scaling/Items/Distance")
    scenes = metadata.findall(f".//Dimensions/S/Scenes/Scene[@Index='{scene}']")
    if "C" in axes and data.shape[axes.index("C")] == 1:  # Every CZI has the axis.
        data, axes = data.squeeze(axes.index("C")), axes.replace("C", "")
    return Image(
        data,
        axes,
        common.micrometres({each.get("Id", ""): each.findtext("Value") for each in distances}, "m"),
        tuple(channel.get("Name", "") for channel in channels),
        tuple(f"#{color[-6:].lower()}" for each in shown if (color := each.findtext("Color"))),
        name="".join(each.get("Name", "") for each in scenes),
    )
