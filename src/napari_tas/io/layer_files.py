"""Layers with their tables in one file: a Zarr hierarchy in a ZIP archive."""

from collections.abc import Sequence
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
import zarr
from pydantic import BaseModel
from zarr.storage import ZipStore

from napari_tas.core.arrays import LazyArray, tiles
from napari_tas.core.errors import InputError
from napari_tas.io.atomic import PathLike, atomic_path
from napari_tas.io.documents import Document
from napari_tas.io.formats import common
from napari_tas.io.reading import blaming

Kind = Literal["image", "labels", "points"]
_CHUNK_SIDE = 1024


class StoredLayer(NamedTuple):
    """`look` holds plain values only: placement, colours and the like."""

    kind: Kind
    data: LazyArray
    look: dict[str, Any]
    table: pd.DataFrame | None = None


class _Entry(BaseModel):
    kind: Kind
    look: dict[str, Any]
    has_table: bool


class _Contents(Document):
    KIND: ClassVar[str] = "layers"

    layers: list[_Entry]


def write_layers(path: PathLike, layers: Sequence[StoredLayer]) -> None:
    contents = _Contents(
        layers=[
            _Entry(kind=kind, look=look, has_table=table is not None)
            for kind, _, look, table in layers
        ]
    )
    with atomic_path(path) as draft, ZipStore(draft, mode="w") as store:
        root = zarr.create_group(store, zarr_format=3, attributes={"contents": contents.to_json()})
        for index, layer in enumerate(layers):
            _store(root, f"data{index}", layer.data)
            if layer.table is not None:
                _store(root, f"table{index}", np.frombuffer(layer.table.to_parquet(), np.uint8))


def read_layers(path: PathLike) -> list[StoredLayer]:
    """The layers of a file; large ones are lazy."""
    with blaming(path), ExitStack() as stack:
        store = ZipStore(path, mode="r")
        stack.enter_context(store)
        root = zarr.open_group(store, mode="r", zarr_format=3)
        contents = _Contents.from_json(str(root.attrs["contents"]), "It")
        names = [f"data{index}" for index in range(len(contents.layers))]
        names += [f"table{index}" for index, each in enumerate(contents.layers) if each.has_table]
        arrays = {name: root[name] for name in names}
        for array in arrays.values():
            common.check_block(array.chunks, array.dtype.itemsize)
            # Every chunk is written, so a missing one is damage and not background.
            if array.nchunks_initialized != array.nchunks:
                raise InputError("It is truncated or damaged. Copy or save it again.")
        large = common.are_large(arrays.values(), Path(path).stat().st_size)
        layers = []
        for index, entry in enumerate(contents.layers):
            data, stored = arrays[f"data{index}"], arrays.get(f"table{index}")
            if large and entry.kind != "points" and data.nbytes > common.LAZY_BYTES:
                data = common.lazy(data, "YX".rjust(data.ndim, "Q"), data.chunks)
            else:
                data = data[...]
            table = None if stored is None else pd.read_parquet(BytesIO(stored[...].tobytes()))
            layers.append(StoredLayer(entry.kind, data, entry.look, table))
        if large:
            stack.pop_all()  # The lazy layers go on reading.
        return layers


def _store(root: Any, name: str, data: LazyArray) -> None:
    chunks: list[int] = []
    room = _CHUNK_SIDE**2
    for length in reversed(data.shape):
        chunks.insert(0, max(min(length, room, _CHUNK_SIDE if data.ndim > 1 else room), 1))
        room //= chunks[0]
    array = root.create_array(
        name, shape=data.shape, dtype=data.dtype, chunks=chunks, config={"write_empty_chunks": True}
    )
    for tile in tiles(data.shape, tuple(chunks)):
        array[tile.inner] = np.asarray(data[tile.inner])
