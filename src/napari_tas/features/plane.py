"""One channel of one field, read tile by tile or region by region."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError
from napari_tas.core.jit import kernel
from napari_tas.core.jobs import Job, Progress
from napari_tas.features import tiling
from napari_tas.features.regions import Patch, Regions

# The pixel values that become 0 and 255. None leaves pixels as they are.
Scale = tuple[float, float] | None

# The largest part of a lazy image that is loaded in one piece.
MAX_LOADED_PIXELS = 2**27
_REGIONS_PER_STEP = 1024
_ONLY_STEP = Progress("Measuring", 0, 1)


class Block(NamedTuple):
    """A tile with its halo. It owns ``pixels[crop]``, which lies at `inner` in the plane.

    `valid` is False at NaN and infinite pixels, and is None when there are none.
    """

    pixels: Array
    valid: Array | None
    crop: tuple[slice, ...]
    inner: tuple[slice, ...]
    progress: Progress

    def values(self) -> Array:
        """The valid pixels that the tile owns, as a flat array."""
        owned = self.pixels[self.crop]
        return owned.ravel() if self.valid is None else owned[self.valid[self.crop]]

    def owned(self) -> Array:
        """A mask of the pixels that the tile owns."""
        mask = np.zeros(self.pixels.shape, bool)
        mask[self.crop] = True
        return mask


class Plane:
    """A 2D plane or a 3D volume of any size and number type, in memory or lazy.

    Pixels come out contiguous, writable and in native byte order, so that a kernel is compiled
    once for each number type. They may be the caller's own: never write to them. An image that
    fits in one tile is read and mapped only once.
    """

    def __init__(self, data: LazyArray) -> None:
        self.data = data
        self.shape: tuple[int, ...] = data.shape
        self.ndim = len(self.shape)
        self.size = math.prod(self.shape)
        self.is_tiled = self.size > tiling.TILE_PIXELS
        self._whole: dict[Scale, Block] = {}

    def whole(self, scale: Scale = None) -> Block:
        """All pixels at once. A lazy image above `MAX_LOADED_PIXELS` is refused."""
        if scale not in self._whole:
            if scale:
                block = self.whole()
                block = block._replace(pixels=to_bytes(block.pixels, scale))
            else:
                everything = tuple(map(slice, (0, 0, 0), self.shape))
                pixels, valid = self._read(everything, None)
                block = Block(pixels, valid, everything, everything, _ONLY_STEP)
            self._whole[scale] = block
        return self._whole[scale]

    def blocks(self, scale: Scale = None, halo: int = 0) -> Iterator[Block]:
        """Tiles that cover the plane once. Jobs yield each one's `progress`."""
        if not self.is_tiled:
            yield self.whole(scale)
            return
        for done, (pixels, tile, total) in enumerate(tiling.read_tiles(self.data, halo)):
            progress = Progress("Measuring tiles", done, total)
            yield Block(*prepare(pixels, scale), tile.crop, tile.inner, progress)

    def each_region(
        self, regions: Regions, measure: Callable[[Patch], Array], scale: Scale = None
    ) -> Job[Array]:
        """One row for each region, from `measure`, which gives the rows of a patch."""
        values, done = np.empty(0), 0
        for members, pixels, valid, origin in self._neighbourhoods(regions, scale):
            flags = np.empty((0,) * self.ndim, np.uint8) if valid is None else valid.view(np.uint8)
            for first in range(0, len(members), _REGIONS_PER_STEP):
                yield Progress("Measuring regions", done, len(regions))
                chosen = members[first : first + _REGIONS_PER_STEP]
                boxes, spans = regions.boxes[chosen], regions.spans[chosen]
                rows = measure(Patch(pixels, flags, origin, boxes, spans, regions.runs))
                values = values if done else np.empty((len(regions), rows.shape[1]))
                values[chosen] = rows
                done += len(chosen)
        return values

    def _neighbourhoods(
        self, regions: Regions, scale: Scale
    ) -> Iterator[tuple[Array, Array, Array | None, Array]]:
        """The regions that start in each tile, with the pixels that they cover together."""
        if not self.is_tiled:
            block = self.whole(scale)
            yield np.arange(len(regions)), block.pixels, block.valid, np.zeros(3, np.int64)
            return
        places = regions.boxes[:, 0] // (1, *tiling.tile_shape(self.data))[-3:]
        tile = np.ravel_multi_index(tuple(places.T), tuple(places.max(axis=0) + 1))
        order = np.argsort(tile, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(tile[order])) + 1):
            start, stop = regions.boxes[members, 0].min(0), regions.boxes[members, 1].max(0)
            window = tuple(map(slice, start.tolist(), stop.tolist()))[-self.ndim :]
            yield members, *self._read(window, scale), start

    def _read(self, window: tuple[slice, ...], scale: Scale) -> tuple[Array, Array | None]:
        if self.is_tiled and tiling.is_lazy(self.data):
            refuse_huge(math.prod(part.stop - part.start for part in window))
        return prepare(np.asarray(self.data[window]), scale)


def prepare(pixels: Array, scale: Scale) -> tuple[Array, Array | None]:
    """The `pixels` and `valid` of a `Block`."""
    pixels, valid = native(pixels), None
    if pixels.dtype.kind == "f":
        finite = np.isfinite(pixels)
        valid = None if finite.all() else finite
    return to_bytes(pixels, scale), valid


def refuse_huge(pixels: int) -> None:
    if pixels > MAX_LOADED_PIXELS:
        raise InputError(
            f"This measurement needs {pixels:,} pixels in memory at once; the limit is "
            f"{MAX_LOADED_PIXELS:,}. Measure smaller regions, or choose the feature set 'tas'."
        )


def native(pixels: Array) -> Array:
    """The same values in a form that kernels take. A boolean mask becomes 0 and 255."""
    kind, size = pixels.dtype.kind, pixels.dtype.itemsize
    if kind == "b":
        pixels = pixels * np.uint8(255)
    elif kind == "f" and size not in (4, 8):
        pixels = pixels.astype(np.float32 if size < 4 else np.float64)
    if pixels.flags.carray and pixels.dtype.isnative:
        return pixels
    return pixels.astype(pixels.dtype.newbyteorder("="), order="C")


def to_bytes(pixels: Array, scale: Scale) -> Array:
    """Native pixels mapped linearly from `scale` to 0-255, rounded. Invalid pixels become 0."""
    if scale is None:
        return pixels
    mapped = np.empty(pixels.shape, np.uint8)
    _map(pixels.ravel(), scale[0], 255 / (scale[1] - scale[0]), mapped.ravel())
    return mapped


@kernel()
def _map(pixels: Array, low: float, gain: float, mapped: Array) -> None:
    for i in range(pixels.size):
        # Just over a half, so that exact halves round alike in an image and its float32 copy.
        level = (pixels[i] - low) * gain + 0.5001
        level = level if 0 < level < np.inf else 0.0
        mapped[i] = np.int32(level if level < 255 else 255.0)
