"""Label images as TIFF that any image program opens at the right scale."""

from collections.abc import Iterator

import numpy as np
import tifffile

from napari_tas.core.arrays import Array, LazyArray, Spacing
from napari_tas.io.atomic import PathLike, atomic_path

_TILE = 1024


def write_labels(path: PathLike, labels: LazyArray, spacing: Spacing | None = None) -> None:
    """Write YX or ZYX `labels` as compressed OME-TIFF; lazy ones go tile by tile."""
    axes = "ZYX"[-labels.ndim :]
    sizes = {f"PhysicalSize{axis}": size for axis, size in zip(axes, spacing or (), strict=False)}
    in_memory = isinstance(labels, np.ndarray)
    # Fiji opens 32-bit integers as floats.
    dtype = np.uint16 if in_memory and labels.max(initial=0) < 2**16 else labels.dtype
    with atomic_path(path) as draft:
        tifffile.imwrite(
            draft,
            labels.astype(dtype, copy=False) if in_memory else _tiles(labels),
            shape=labels.shape,
            dtype=dtype,
            tile=None if in_memory else (_TILE, _TILE),
            bigtiff=not in_memory,
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            maxworkers=1,
            ome=True,
            # Without a random identifier, the same labels give the same bytes.
            metadata={"axes": axes, "UUID": "00000000-0000-0000-0000-000000000000", **sizes},
        )


def _tiles(labels: LazyArray) -> Iterator[Array]:
    *depth, height, width = labels.shape
    for plane in np.ndindex(*depth):
        for y in range(0, height, _TILE):
            for x in range(0, width, _TILE):
                yield np.asarray(labels[(*plane, slice(y, y + _TILE), slice(x, x + _TILE))])
