"""Any part of a large TIFF, read from just the tiles or strips that it touches."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.io.formats import common


def lazy_series(series: Any) -> LazyArray:
    if series.dataoffset is not None:
        return _contiguous(series)
    pages = _Pages(series)
    if not pages.fill_last_axes:
        common.check_block(series.shape, series.dtype.itemsize)
        return series.asarray()
    return common.lazy(
        common.Windows(series.shape, series.dtype, pages.read), series.axes, pages.block
    )


def _contiguous(series: Any) -> LazyArray:
    file, offset, shape, dtype = (
        series.keyframe.parent,
        series.dataoffset,
        series.shape,
        series.dtype,
    )
    path, stored = file.filehandle.path, dtype.newbyteorder(file.byteorder)

    def read(window: tuple[slice, ...]) -> Array:
        # A map that stayed open would count every page that it ever touched as our memory.
        return np.array(np.memmap(path, stored, "r", offset, shape)[window], dtype)

    block = tuple(n if axis == "S" else 1 for n, axis in zip(shape, series.axes, strict=True))
    return common.lazy(common.Windows(shape, dtype, read), series.axes, block)


class _Pages:
    """A series as a grid of pages, each with tifffile's five axes: sample, Z, Y, X, sample."""

    def __init__(self, series: Any) -> None:
        key = self._key = series.keyframe
        self._pages, self._shape, self._decode = list(series), series.shape, key.decode
        tile = (key.tiledepth, key.tilelength, key.tilewidth)
        strip = (1, key.rowsperstrip, key.imagewidth)
        self._segment = np.array((1, *(tile if key.is_tiled else strip), key.shaped[4]))
        # Axes of length one come and go between a page and its series.
        long = [axis for axis, length in enumerate(series.shape) if length > 1]
        in_page = [axis for axis, length in enumerate(key.shaped) if length > 1]
        self._outer = long[: len(long) - len(in_page)]
        self._inner = dict(zip(long[len(self._outer) :], in_page, strict=False))
        lengths = [series.shape[axis] for axis in self._inner]
        self.fill_last_axes = lengths == [key.shaped[axis] for axis in in_page]
        self.block = tuple(
            int(self._segment[self._inner[axis]]) if axis in self._inner else 1
            for axis in range(len(series.shape))
        )

    def read(self, window: tuple[slice, ...]) -> Array:
        low, high = np.zeros(5, int), np.ones(5, int)
        for axis, page_axis in self._inner.items():
            low[page_axis], high[page_axis] = window[axis].start, window[axis].stop
        numbers = np.arange(len(self._pages)).reshape([self._shape[axis] for axis in self._outer])
        wanted = numbers[tuple(window[axis] for axis in self._outer)].ravel()
        pixels = np.zeros((len(wanted), *(high - low)), self._key.dtype)
        for number, part in zip(wanted, pixels, strict=True):
            self._fill(part, self._pages[number], low, high)
        return pixels.reshape([part.stop - part.start for part in window])

    def _fill(self, part: Array, page: Any, low: Array, high: Array) -> None:
        grid = -(-np.array(self._key.shaped) // self._segment)
        touched = itertools.product(*map(range, low // self._segment, -(-high // self._segment)))
        tables = {"jpegtables": page.jpegtables, "jpegheader": self._key.jpegheader}
        with Path(page.parent.filehandle.path).open("rb") as file:
            for place in touched:
                index = int(np.ravel_multi_index(place, grid))
                if count := page.databytecounts[index]:
                    file.seek(page.dataoffsets[index])
                    segment = self._decode(file.read(count), index, **tables)[0]
                    common.paste(part, low, segment[None], self._segment * place)
