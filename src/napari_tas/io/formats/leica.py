"""Leica LIF."""

import threading
import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError
from napari_tas.io.formats import common
from napari_tas.io.image import Image

# Mosaic tiles are positions. Leica's loops and slices of time have no letter of ours.
_LETTERS = str.maketrans("MλΛLNQ", "PEENNN")
_COLOURS = {
    "Red": "#ff0000",
    "Green": "#00ff00",
    "Blue": "#0000ff",
    "Cyan": "#00ffff",
    "Magenta": "#ff00ff",
    "Yellow": "#ffff00",
}


def open_series(path: Path) -> list[Image]:
    with ExitStack() as stack:
        lif = stack.enter_context(liffile.LifFile(path))
        stored = [each for each in lif.images if not each.is_flim]
        size = path.stat().st_size
        if any(each.memory_block.offset + each.nbytes > size for each in stored):
            raise InputError("It is truncated. Copy it again.")
        if not common.are_large(stored, size):
            return [_described(each.asarray(), each) for each in stored]
        lock = threading.Lock()
        weakref.finalize(lock, stack.pop_all().close)
        return [_described(_lazy(each, lock), each) for each in stored]


def _axes(stored: Any) -> str:
    return "".join(name[0] for name in stored.dims).translate(_LETTERS)


def _lazy(stored: Any, lock: threading.Lock) -> LazyArray:
    outer = stored.ndim - len(stored.frames.frame_dims)

    def read(window: tuple[slice, ...]) -> Array:
        pixels = np.empty([part.stop - part.start for part in window], stored.dtype)
        for index in np.ndindex(pixels.shape[:outer]):
            at = {stored.dims[axis]: window[axis].start + i for axis, i in enumerate(index)}
            with lock:
                pixels[index] = stored.frame(**at)[window[outer:]]
        return pixels

    frame = (1,) * outer + stored.shape[outer:]
    common.check_block(frame, stored.itemsize)
    return common.lazy(common.Windows(stored.shape, stored.dtype, read), _axes(stored), frame)


def _described(data: LazyArray, stored: Any) -> Image:
    places = {axis: stored.coords.get(axis, ()) for axis in "ZYX"}
    steps = {axis: abs(at[1] - at[0]) for axis, at in places.items() if len(at) > 1}
    channels = stored.xml_element.findall("./Data/Image/ImageDescription/Channels/*")
    return Image(
        data,
        _axes(stored),
        common.micrometres(steps, "m"),
        tuple(map(str, stored.coords.get("C", ()))),
        tuple(_COLOURS.get(channel.get("LUTName"), "#ffffff") for channel in channels),
        name=stored.path,
    )
