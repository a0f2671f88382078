"""The ``.tasmodel`` container: a ZIP of one JSON header and plain ``.npy`` arrays."""

import io
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import TypeVar

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.io.atomic import PathLike, atomic_path
from napari_tas.io.documents import Document, parse_envelope

D = TypeVar("D", bound=Document)

MAX_UNPACKED_BYTES = 2**30
_HEADER = "model.json"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    RuntimeError,
    SyntaxError,
    TokenError,
    ValueError,
)


def write_model(path: PathLike, header: Document, arrays: dict[str, Array]) -> None:
    """Write a model atomically."""
    if sum(array.nbytes for array in arrays.values()) > MAX_UNPACKED_BYTES:
        raise InputError("The model is over 1 GiB and could not be opened. Train on fewer rows.")
    with atomic_path(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_HEADER, header.to_json())
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, np.asarray(array), (1, 0), allow_pickle=False)


def read_model(path: PathLike, header_type: type[D]) -> tuple[D, dict[str, Array]]:
    """The header and arrays of a model. Nothing in the file is ever run."""
    with _opened(path) as archive:
        header = header_type.from_json(archive.read(_HEADER), str(path))
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return header, {name.removesuffix(".npy"): _array(archive.read(name)) for name in names}


def model_kind(path: PathLike) -> str:
    """The `KIND` of a model's header."""
    with _opened(path) as archive:
        envelope = parse_envelope(archive.read(_HEADER), str(path))
    return envelope["format"].removeprefix("napari-tas ")


@contextmanager
def _opened(path: PathLike) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to over 1 GiB, the limit for a model.")
            yield archive
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except (*_DAMAGE, OSError) as error:
        raise InputError(f"{path} is damaged or is not a napari-tas file ({error}).") from None


def _array(content: bytes) -> Array:
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    # NumPy allocates the claimed shape before it reads.
    if math.prod(shape) * dtype.itemsize > len(content):
        raise ValueError("an array is shorter than its stated shape")
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)
