"""Which module reads which file. A new format is added here."""

import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from napari_tas.core.errors import InputError

if TYPE_CHECKING:
    from napari_tas.io.image import Image

_MODULES = {
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf8", ".lsm", ".svs", ".qptiff"), "tiff"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), "pictures"),
    ".zarr": "ome_zarr",
    ".nd2": "nikon",
    ".czi": "zeiss",
    ".lif": "leica",
}
# The library that a module needs, and the extra that installs it.
_EXTRAS = {"nikon": ("nd2", "nd2"), "zeiss": ("czifile", "czi"), "leica": ("liffile", "lif")}
SUFFIXES = tuple(_MODULES)


def is_image_name(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(SUFFIXES)


def open_series(path: Path) -> "list[Image]":
    """The images of a file as its library gives them: axes may be unusual, names incomplete.

    The axis S holds colour samples: grey or red, green and blue, then any transparency.
    """
    module = _MODULES.get(path.suffix.lower())
    if module is None:
        raise InputError(f"This is not a kind of image that is read ({', '.join(SUFFIXES)}).")
    if module in _EXTRAS and not find_spec(_EXTRAS[module][0]):
        library, extra = _EXTRAS[module]
        raise InputError(f'It needs {library}. Install it with: pip install "napari-tas[{extra}]"')
    return import_module(f"napari_tas.io.formats.{module}").open_series(path)
