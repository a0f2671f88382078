"""What all readers share: limits, units and lazy arrays."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError

LAZY_BYTES = 256 * 2**20
MAX_PIXELS = 2**42
MAX_PLANE_PIXELS = 2**38
MAX_PLANES = 2**24
MAX_BLOCK_BYTES = 2**31
# Blank tiles shrink about 30,000-fold under the best codec.
MAX_COMPRESSION = 50_000
# What one step of Dask reads along Y and X. Every slice costs Dask a pass over all chunks, so
# these grow with the plane.
_CHUNK_SIDES = (1024, 4096)
_CHUNKS_ALONG_A_SIDE = 64

_MICROMETRES = {
    **dict.fromkeys(("µm", "μm", "um", "\\u00b5m", "micron", "microns"), 1.0),
    **dict.fromkeys(("micrometer", "micrometre"), 1.0),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("m", "meter"), 1e6),
    **dict.fromkeys(("in", "inch"), 25400.0),
}


def micrometres(sizes: Mapping[str, Any], unit: str | None) -> dict[str, float]:
    """The usable `sizes` in µm. Without a known unit of length there are none."""
    factor = _MICROMETRES.get(str(unit).strip().lower(), 0.0)
    scaled = {axis: float(size or 0) * factor for axis, size in sizes.items()}
    return {axis: size for axis, size in scaled.items() if 0 < size < math.inf}


def hex_color(red: int, green: int, blue: int) -> str:
    return f"#{int(red):02x}{int(green):02x}{int(blue):02x}"


def spell(shape: tuple[int, ...]) -> str:
    return " × ".join(f"{length:,}" for length in shape)


def are_large(arrays: Iterable[Any], stored_bytes: int) -> bool:
    """Whether a file's `arrays` are to be read lazily. Refuses more than its bytes can hold."""
    claimed = sum(math.prod(each.shape) * np.dtype(each.dtype).itemsize for each in arrays)
    if claimed > max(LAZY_BYTES, MAX_COMPRESSION * stored_bytes):
        raise InputError(
            f"It claims {claimed / 2**30:,.1f} GiB of pixels in {stored_bytes:,} bytes, so it is "
            "truncated, damaged or empty. Copy or export it again."
        )
    return claimed > LAZY_BYTES


def check_shape(shape: tuple[int, ...], axes: str) -> None:
    """Refuse a shape that no microscope gives, before anything is allocated for it."""
    plane = math.prod(n for n, axis in zip(shape, axes, strict=True) if axis in "YX")
    pixels = math.prod(shape)
    if not pixels:
        raise InputError("It holds no pixels. Export the image again.")
    if pixels > MAX_PIXELS or plane > MAX_PLANE_PIXELS or pixels // plane > MAX_PLANES:
        raise InputError(
            f"It claims {spell(shape)} pixels, over the limit of {MAX_PLANE_PIXELS:.1e} in a "
            f"plane, {MAX_PLANES:.1e} planes or {MAX_PIXELS:.1e} in all. It is probably damaged."
        )


def check_block(shape: tuple[int, ...], itemsize: int) -> None:
    """Refuse a piece that must be unpacked at once and is too large for that."""
    if math.prod(shape) * itemsize > MAX_BLOCK_BYTES:
        raise InputError(
            f"It claims {spell(shape)} pixels in one piece, over the limit of "
            f"{MAX_BLOCK_BYTES >> 30} GiB. If it is not damaged, save it as a tiled TIFF."
        )


def lazy(source: Any, axes: str, block: tuple[int, ...]) -> LazyArray:
    """A Dask array on `source`, whose chunks hold whole stored blocks of the shape `block`."""
    import dask.array as da

    spatial = [i for i, axis in enumerate(axes) if axis in "YX"]
    mean_side = math.isqrt(math.prod(source.shape[i] for i in spatial))
    side = int(np.clip(mean_side // _CHUNKS_ALONG_A_SIDE, *_CHUNK_SIDES))
    chunks = list(block)
    for i in reversed(spatial):
        rest = math.prod(chunks[j] for j in spatial if j != i)
        wanted = side if i == spatial[-1] else side**2 // rest
        chunks[i] = max(wanted // block[i], 1) * block[i]
    meta = np.empty((0,) * len(axes), source.dtype)
    return da.from_array(source, tuple(chunks), name=False, fancy=False, meta=meta)


def paste(target: Array, target_start: Array, piece: Array, piece_start: Array) -> None:
    """Copy what `piece` shares with `target`, both placed by their first corners."""
    into, out_of = [], []
    shifts = (piece_start - target_start).tolist()
    for shift, length, room in zip(shifts, piece.shape, target.shape, strict=True):
        first, last = max(shift, 0), min(shift + length, room)
        into.append(slice(first, last))
        out_of.append(slice(first - shift, last - shift))
    target[tuple(into)] = piece[tuple(out_of)]


class Windows:
    """An array whose parts `read` gives, from one slice of step 1 for each axis."""

    def __init__(
        self, shape: tuple[int, ...], dtype: Any, read: Callable[[tuple[slice, ...]], Array]
    ) -> None:
        self.shape, self.dtype, self.ndim, self._read = shape, np.dtype(dtype), len(shape), read

    def __getitem__(self, key: tuple[int | slice, ...]) -> Array:
        window: list[slice] = []
        within: list[int | slice] = []
        for axis, length in enumerate(self.shape):
            chosen = range(length)[key[axis] if axis < len(key) else slice(None)]
            if isinstance(chosen, int):
                window.append(slice(chosen, chosen + 1))
                within.append(0)
            else:
                ends = sorted([chosen[0], chosen[-1]]) if chosen else [0, -1]
                window.append(slice(ends[0], ends[1] + 1))
                within.append(slice(None, None, chosen.step))
        return self._read(tuple(window))[tuple(within)]
