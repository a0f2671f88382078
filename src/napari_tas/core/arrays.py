"""Array types, and tiles for images that are larger than memory."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A NumPy, Dask or Zarr array. Slice it first, then call np.asarray.
LazyArray: TypeAlias = Any
# Micrometres per pixel along (z,) y and x.
Spacing: TypeAlias = tuple[float, ...]
# Pixel sizes within this ratio count as the same magnification.
SIZE_TOLERANCE = 1.1


def middle(image: LazyArray, side: int, step: int = 1) -> tuple[slice, slice]:
    """The YX window of at most `side` pixels each way that stands for an image of any size."""
    y, x = (slice(max((n - side) // 2, 0), (n + side) // 2, step) for n in image.shape[-2:])
    return y, x


def projection(pixels: Array) -> Array:
    return np.fmax.reduce(pixels) if pixels.ndim == 3 else pixels


def read_plane(image: LazyArray, window: tuple[slice, ...], plane: Iterable[int] = ()) -> Array:
    """A YX window of an image: of one `plane` of a stack, or else of its projection."""
    return projection(np.asarray(image[(*plane, ..., *window)]))


class Tile(NamedTuple):
    """Read `outer`; the tile owns `inner`, which is `crop` within what was read."""

    outer: tuple[slice, ...]
    inner: tuple[slice, ...]
    crop: tuple[slice, ...]


def tiles(shape: tuple[int, ...], size: int | tuple[int, ...], halo: int = 0) -> list[Tile]:
    """Tiles whose inner parts cover `shape` once, each read with a `halo` of pixels round it."""
    sizes = (size,) * len(shape) if isinstance(size, int) else size
    per_axis = [_spans(length, step, halo) for length, step in zip(shape, sizes, strict=True)]
    return [Tile(*zip(*spans, strict=True)) for spans in itertools.product(*per_axis)]


def _spans(length: int, step: int, halo: int) -> list[tuple[slice, slice, slice]]:
    spans = []
    for start in range(0, length, step):
        stop = min(start + step, length)
        first = max(start - halo, 0)
        outer = slice(first, min(stop + halo, length))
        spans.append((outer, slice(start, stop), slice(start - first, stop - first)))
    return spans
