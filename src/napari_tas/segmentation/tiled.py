"""Labelling an image of any size tile by tile, so that each object is found once."""

import math
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from napari_tas.core.arrays import Array, LazyArray, Tile, projection, read_plane, tiles
from napari_tas.core.jobs import Job, Progress, ordered_map
from napari_tas.segmentation.scaling import Levels

# A tile is at most this many objects wide, which bounds the memory of the network.
TILE_DIAMETERS = 48
_HALO_DIAMETERS = 3
_TILE_VOXELS = 2**24
_SURVEY_SIDE = 2048
_SURVEY_PIXELS = 2**16
# Larger label images are kept in a temporary file.
_VOXELS_IN_MEMORY = 2**26


class Survey(NamedTuple):
    """What all tiles share: the image's levels, and its tiles from the brightest down."""

    levels: Levels
    windows: list[tuple[slice, ...]]


def through(window: tuple[slice, ...]) -> tuple[Any, ...]:
    """The index of a window, through all planes."""
    return (..., *window)


def read(image: LazyArray, window: tuple[slice, ...]) -> Array:
    return np.asarray(image[through(window)])


def survey_job(image: LazyArray) -> Job[Survey]:
    """One pass over the projection of a YX or ZYX image."""
    side = min(_SURVEY_SIDE, _largest_side(image.shape))
    windows = [tile.inner for tile in tiles(image.shape[-2:], side)]
    step = max(math.isqrt(math.prod(image.shape[-2:]) // _SURVEY_PIXELS), 1)
    samples, light, maximum = [], [], -math.inf
    for done, window in enumerate(windows):
        yield Progress("Surveying the image", done, len(windows))
        plane = read_plane(image, window)
        known = plane[np.isfinite(plane)] if plane.dtype.kind == "f" else plane
        maximum = max(maximum, float(known.max())) if known.size else maximum
        samples.append(plane[::step, ::step].flatten())
        light.append(_spread(samples[-1]))
    order = np.argsort(light, kind="stable")[::-1]
    return Survey(Levels.of(np.concatenate(samples), maximum), [windows[i] for i in order])


def _spread(sample: Array) -> float:
    known = sample[np.isfinite(sample)].astype(np.float64)
    return float(abs(known - known.mean()).sum()) if known.size else 0.0


def _largest_side(shape: tuple[int, ...]) -> int:
    return math.isqrt(_TILE_VOXELS // math.prod(shape[:-2])) + 1


def no_labels(shape: tuple[int, ...]) -> Array:
    if math.prod(shape) <= _VOXELS_IN_MEMORY:
        return np.zeros(shape, np.int32)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.int32, "w+", shape=tuple(shape))


def tiles_for(shape: tuple[int, ...], diameter: float) -> list[Tile]:
    """YX tiles with room round them for objects of this `diameter`."""
    halo = math.ceil(_HALO_DIAMETERS * diameter)
    side = max(min(round(TILE_DIAMETERS * diameter), _largest_side(shape)), 2 * halo)
    counts = [math.ceil(max(length - 2 * halo, 1) / side) for length in shape[-2:]]
    sides = tuple(math.ceil(length / n) for length, n in zip(shape[-2:], counts, strict=True))
    return tiles(shape[-2:], sides, halo)


def label_by_tile_job(
    shape: tuple[int, ...], find: Callable[[tuple[slice, ...]], Array], diameter: float, stage: str
) -> Job[Array]:
    """Join what `find` labels in each window, numbered from 1 without gaps.

    `find` gives labels of the window's shape, or YX labels that hold for every plane.
    """
    parts = tiles_for(shape, diameter)
    labels, count = no_labels(shape), 0
    yield Progress(stage, 0, len(parts))
    windows = [tile.outer for tile in parts]
    results = ordered_map(find, windows) if len(parts) > 1 else map(find, windows)
    for done, (tile, found) in enumerate(zip(parts, results, strict=True), 1):
        count += _add_new(labels[through(tile.outer)], found, tile.crop, count)
        yield Progress(stage, done, len(parts))
    return labels


def _add_new(canvas: Array, found: Array, own: tuple[slice, ...], count: int) -> int:
    """Paint the objects that reach the tile's `own` part and that no tile has painted yet.

    Owning objects by their centres would lose or double some: two tiles see an object slightly
    differently, and can disagree on which side of the seam its centre lies.
    """
    added = 0
    for old, box in enumerate(ndimage.find_objects(found), 1):
        if box is None or any(
            span.stop <= part.start or span.start >= part.stop
            for span, part in zip(box[-2:], own, strict=True)
        ):
            continue
        mask = found[box] == old
        painted = canvas[through(box)]
        unpainted = mask & ((painted if painted.ndim == mask.ndim else projection(painted)) == 0)
        if 2 * np.count_nonzero(unpainted) > np.count_nonzero(mask):
            added += 1
            np.copyto(painted, count + added, where=unpainted)
    return added
