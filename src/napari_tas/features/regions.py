"""The regions of a label image, indexed so that memory follows their number, not their ids."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError
from napari_tas.core.jit import kernel
from napari_tas.core.jobs import Job, Progress, blocking
from napari_tas.features.intrinsics import WORD, changes, popcount, prefetch
from napari_tas.features.tiling import read_tiles

_ONE = np.uint64(1)
_RUNS_AHEAD = 24


@dataclass(frozen=True)
class Regions:
    """Regions in order of id, as horizontal runs of pixels. A plane has z = 0.

    Region i has ``ids[i]``, the box from ``boxes[i, 0]`` up to ``boxes[i, 1]`` (z, y, x), and
    the rows ``spans[i, 0]`` up to ``spans[i, 1]`` of `runs` (z, y, first x, length).
    """

    ids: Array
    boxes: Array
    spans: Array
    runs: Array
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def areas(self) -> Array:
        return np.add.reduceat(self.runs[:, 3], self.spans[:, 0], dtype=np.int64)

    def slices(self, index: int) -> tuple[slice, ...]:
        """The bounding box of a region."""
        return tuple(map(slice, *self.boxes[index, :, -len(self.shape) :].tolist()))

    def mask(self, index: int) -> Array:
        """A region's pixels within its bounding box."""
        first, last = self.spans[index]
        corner, end = self.boxes[index]
        mask = np.zeros(end - corner, np.int32)
        _paint(mask, self.runs[first:last], np.ones(last - first, np.int32), corner)
        return mask.reshape(mask.shape[-len(self.shape) :]) > 0

    def numbered(self) -> Array:
        """The label image with region i numbered i + 1, for libraries that need small ids."""
        numbers = np.arange(1, len(self) + 1, dtype=np.int32).repeat(np.diff(self.spans)[:, 0])
        labels = np.zeros((1, *self.shape)[-3:], np.int32)
        _paint(labels, self.runs, numbers, np.zeros(3, np.int64))
        return labels.reshape(self.shape)


def find_regions_job(labels: LazyArray) -> Job[Regions]:
    """Index the regions of a 2D or 3D label image, which may be lazy. 0 is background.

    >>> find_regions(np.array([[0, 7, 7], [4_000_000_000, 0, 0]])).areas.tolist()
    [2, 1]
    """
    parts = []
    for done, (pixels, tile, total) in enumerate(read_tiles(labels)):
        yield Progress("Finding regions", done, total)
        parts.append(_runs(pixels, [part.start for part in tile.inner]))
    ids, runs = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(ids)
    ids, runs = ids[order], runs.take(order, axis=0)
    is_first = np.ones(len(ids) + 1, bool)
    is_first[1:-1] = ids[1:] != ids[:-1]
    bounds = np.flatnonzero(is_first)
    spans = np.stack([bounds[:-1], bounds[1:]], axis=1)
    return Regions(
        _whole_numbers(ids[bounds[:-1]]), _boxes(runs, spans), spans, runs, tuple(labels.shape)
    )


find_regions = blocking(find_regions_job)


def _runs(labels: Array, origin: list[int]) -> tuple[Array, Array]:
    """The id and (z, y, first x, length) of each run of a tile."""
    flat = labels.ravel()
    # As plain bits, labels of any type need one of only four compiled kernels.
    bits = flat.view(f"u{flat.itemsize}")
    bits.flags.writeable = False
    ids, runs = _find_runs(bits, *labels.shape[-2:], *[0, *origin][-3:])
    ids = ids.view(flat.dtype)
    return (ids, runs) if ids.all() else (ids[ids != 0], runs[ids != 0])  # A float's -0.


@kernel()
def _find_runs(
    flat: Array, height: int, width: int, z0: int, y0: int, x0: int
) -> tuple[Array, Array]:
    """`_runs` of unsigned integers, in a tile that starts at (z0, y0, x0)."""
    # Bit i is set where a run ends with pixel i.
    ends = np.zeros(flat.size // WORD + 1, np.uint64)
    whole = max(flat.size - 1, 0) // WORD
    for word in range(whole):
        ends[word] = changes(flat, word * WORD + 1)
    for i in range(whole * WORD, flat.size - 1):
        ends[whole] |= np.uint64(flat[i] != flat[i + 1]) << np.uint64(i % WORD)
    for i in range(width - 1, flat.size, width):
        ends[i // WORD] |= _ONE << np.uint64(i % WORD)
    most = 0
    for bits in ends:
        most += popcount(bits)
    ids, runs = np.empty(most, flat.dtype), np.empty((most, 4), np.int32)
    found = start = z = y = x = 0
    for word in range(len(ends)):
        bits = ends[word]
        while bits:
            length = word * WORD + popcount(bits ^ (bits - _ONE)) - start
            bits &= bits - _ONE
            ids[found], runs[found, 3] = flat[start], length
            runs[found, 0], runs[found, 1], runs[found, 2] = z0 + z, y0 + y, x0 + x
            found += flat[start] != 0
            start, x = start + length, x + length
            if x == width:
                z, y, x = z + (y + 1) // height, (y + 1) % height, 0
    return ids[:found], runs[:found]


def _whole_numbers(ids: Array) -> Array:
    if ids.dtype.kind == "f" and not (np.isfinite(ids) & (ids == np.floor(ids))).all():
        raise InputError("Labels must be whole numbers. Were the image and the labels swapped?")
    if len(ids) and ids[0] < 0:
        raise InputError(f"Labels must not be negative, but one is {ids[0]}. Background is 0.")
    return ids if ids.dtype == np.uint64 and (ids >> 63).any() else ids.astype(np.int64)


@kernel()
def _boxes(runs: Array, spans: Array) -> Array:
    boxes = np.empty((len(spans), 2, 3), np.int64)
    for index in range(len(spans)):
        for axis in range(3):
            low = high = runs[spans[index, 0], axis]
            for run in range(spans[index, 0], spans[index, 1]):
                low = min(low, runs[run, axis])
                high = max(high, runs[run, axis] + (runs[run, 3] if axis == 2 else 1))
            boxes[index, 0, axis], boxes[index, 1, axis] = low, high
    return boxes


@kernel()
def _paint(labels: Array, runs: Array, values: Array, corner: Array) -> None:
    for i in range(len(runs)):
        row = labels[runs[i, 0] - corner[0], runs[i, 1] - corner[1], runs[i, 2] - corner[2] :]
        for x in range(runs[i, 3]):
            row[x] = values[i]


class Patch(NamedTuple):
    """A part of an image, which starts at `origin` (z, y, x), with regions that lie within it.

    `valid` is 0 at NaN and infinite pixels, and has no elements when there are none.
    """

    pixels: Array
    valid: Array
    origin: Array
    boxes: Array
    spans: Array
    runs: Array


@kernel()
def cut(patch: Patch, index: int) -> tuple[Array, Array, int]:
    """A region's bounding box with 0 outside it, its uint8 mask, and its area.

    NaN pixels count as outside. This can be called from Python and from other kernels.
    """
    pixels, valid, origin, boxes, spans, runs = patch
    z0, y0, x0 = boxes[index, 0, 0], boxes[index, 0, 1], boxes[index, 0, 2]
    height, width = boxes[index, 1, 1] - y0, boxes[index, 1, 2] - x0
    shape = _box_shape(pixels, boxes[index, 1, 0] - z0, height, width)
    crop, inside, area = np.zeros(shape, pixels.dtype), np.zeros(shape, np.uint8), 0
    for run in range(spans[index, 0], spans[index, 1]):
        z, y, x, length = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        source = _start(pixels, origin, runs, run)
        # Each run lies in another row, and waiting for memory would take most of the time.
        prefetch(pixels, _start(pixels, origin, runs, min(run + _RUNS_AHEAD, len(runs) - 1)))
        target = ((z - z0) * height + y - y0) * width + x - x0
        if valid.size:
            # Every store is unconditional: LLVM miscompiles masked ones here for AVX-512.
            for step in range(length):
                kept = valid.flat[source + step]
                crop.flat[target + step] = (
                    pixels.flat[source + step] if kept else pixels.dtype.type(0)
                )
                inside.flat[target + step] = kept
                area += kept
        else:
            for step in range(length):
                crop.flat[target + step] = pixels.flat[source + step]
                inside.flat[target + step] = 1
            area += length
    return crop, inside, area


@kernel(forceinline=True)
def _start(pixels: Array, origin: Array, runs: Array, run: int) -> int:
    """The flat index of a run's first pixel."""
    row = (runs[run, 0] - origin[0]) * pixels.shape[-2] + runs[run, 1] - origin[1]
    return row * pixels.shape[-1] + runs[run, 2] - origin[2]


@kernel()
def _box_shape(pixels: Array, depth: int, height: int, width: int) -> tuple[int, ...]:
    if pixels.ndim == 2:
        return height, width
    return depth, height, width
