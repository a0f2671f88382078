"""PNG, JPEG and BMP, whose resolution is for screens and printers and so gives no pixel size."""

import struct
from pathlib import Path

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.io.formats.common import check_block, spell
from napari_tas.io.image import Image

# A format cannot describe more pixels than this with one byte.
_MOST_PIXELS_PER_BYTE = {"PNG": 8 * 1032, "JPEG": 1024, "BMP": 1024}


def open_series(path: Path) -> list[Image]:
    with path.open("rb") as file:
        start = file.read(2)
    pixels = _read_png(path) if start == b"\x89P" else _read_other(path, is_bmp=start == b"BM")
    return [Image(pixels, "YXS"[: pixels.ndim])]


def _read_png(path: Path) -> Array:
    import imagecodecs  # Pillow would cut 16-bit colour to 8 bits.

    content = path.read_bytes()
    width, height, bits = struct.unpack_from(">IIB", content, 16)
    _check_size(path, "PNG", (height, width), 4 * max(bits // 8, 1))
    return imagecodecs.png_decode(content)


def _read_other(path: Path, is_bmp: bool) -> Array:
    # imagecodecs would fill a truncated JPEG with grey.
    from PIL.BmpImagePlugin import BmpImageFile
    from PIL.JpegImagePlugin import JpegImageFile

    with (BmpImageFile if is_bmp else JpegImageFile)(path) as picture:
        _check_size(path, "BMP" if is_bmp else "JPEG", (picture.height, picture.width), 4)
        return np.array(picture if picture.mode in ("L", "RGB") else picture.convert("RGB"))


def _check_size(path: Path, kind: str, shape: tuple[int, int], itemsize: int) -> None:
    check_block(shape, itemsize)
    if shape[0] * shape[1] > _MOST_PIXELS_PER_BYTE[kind] * path.stat().st_size:
        raise InputError(
            f"It claims {spell(shape)} pixels, more than a {kind} file of its size can hold. "
            "It is truncated or damaged: copy it again."
        )
