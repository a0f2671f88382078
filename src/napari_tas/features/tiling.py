"""How a plane or volume is divided, so that no step holds more of it than it must."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from napari_tas.core.arrays import Array, LazyArray, Tile, tiles

# At most this many pixels are worked on at once, apart from a tile's halo.
TILE_PIXELS = 2**24


def tile_shape(data: LazyArray) -> tuple[int, ...]:
    """Tiles that follow the storage: whole rows of an array in memory, chunks of a lazy one."""
    shape = data.shape
    if math.prod(shape) <= TILE_PIXELS:
        return tuple(shape)
    depth = [min(shape[0], 64)] if len(shape) == 3 else []
    area = max(TILE_PIXELS // math.prod(depth), 1)
    chunks = getattr(data, "chunksize", None) or getattr(data, "chunks", None) or (1, shape[-1])
    side = max(math.isqrt(area) // chunks[-1], 1) * chunks[-1]
    width = min(side, shape[-1], max(area // 16, 1))
    height = area // width
    return (*depth, height // chunks[-2] * chunks[-2] or height, width)


def read_tiles(data: LazyArray, halo: int = 0) -> Iterator[tuple[Array, Tile, int]]:
    """The pixels of each tile with its halo, the tile, and the number of tiles.

    A halo on all sides would decode the chunks round each tile as well. So whole chunks are
    read, once, and joined to the last rows and columns before them; a tile lags by one halo.
    """
    sizes = tile_shape(data)
    slabs = tiles(data.shape[:-2], sizes[:-2], halo) if len(sizes) > 2 else [Tile((), (), ())]
    areas = tiles(data.shape[-2:], sizes[-2:])
    edges: dict[tuple[int, int], Array] = {}
    for slab, area in itertools.product(slabs, areas):
        pixels, spans = np.asarray(data[slab.outer + area.inner]), []
        for axis, part in zip((-2, -1), area.inner, strict=True):
            key = axis, area.inner[-1].start if axis == -2 else 0
            if halo and part.start:
                pixels = np.concatenate([edges[key], pixels], axis)
            length = pixels.shape[axis]
            edges[key] = np.split(pixels, [max(length - 2 * halo, 0)], axis)[1].copy()
            first, start = part.stop - length, max(part.start - halo, 0)
            stop = part.stop if part.stop == data.shape[axis] else max(part.stop - halo, 0)
            spans.append(
                (slice(first, part.stop), slice(start, stop), slice(start - first, stop - first))
            )
        tile = Tile(
            *(depth + plane for depth, plane in zip(slab, zip(*spans, strict=True), strict=True))
        )
        yield pixels, tile, len(slabs) * len(areas)


def is_lazy(data: LazyArray) -> bool:
    return not isinstance(data, np.ndarray) or isinstance(data, np.memmap)
