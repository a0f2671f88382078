"""How a plane or volume is divided, so that no step holds more of it than it must."""

import math

import numpy as np

from napari_tas.core.arrays import LazyArray, Tile, tiles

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


def tiles_of(data: LazyArray, halo: int = 0) -> list[Tile]:
    return tiles(data.shape, tile_shape(data), halo)


def is_lazy(data: LazyArray) -> bool:
    return not isinstance(data, np.ndarray) or isinstance(data, np.memmap)
