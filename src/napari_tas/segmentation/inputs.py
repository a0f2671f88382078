"""Checks on the images and pixel sizes that callers give."""

import numpy as np

from napari_tas.core.arrays import LazyArray, Spacing
from napari_tas.core.errors import InputError
from napari_tas.features.layout import as_array, may_be_colour


def one_channel(image: LazyArray, what: str) -> LazyArray:
    """`image` as a YX or ZYX array, left lazy if it is."""
    image = as_array(image, what)
    if len(image.shape) > 3 or may_be_colour(image.shape):
        raise InputError(
            f"The {what} has shape {tuple(image.shape)}, but must be one channel, as YX or ZYX. "
            "Pass one channel, such as image[..., 2] for the blue of RGB."
        )
    return image


def same_grid(other: LazyArray, nuclear: LazyArray, what: str) -> None:
    if tuple(other.shape) != tuple(nuclear.shape):
        raise InputError(
            f"The {what} has shape {tuple(other.shape)} and the nuclear image has "
            f"{tuple(nuclear.shape)}. Give both on the same grid."
        )


def as_spacing(pixel_size: float | Spacing | None, ndim: int) -> Spacing | None:
    """One size in µm for each axis."""
    if pixel_size is None:
        return None
    sizes = np.ravel(pixel_size)
    usable = sizes.dtype.kind in "iuf" and (np.isfinite(sizes) & (sizes > 0)).all()
    if not usable or len(sizes) not in (1, ndim):
        raise InputError(
            f"pixel_size={pixel_size!r} does not fit an image with {ndim} axes. "
            "Give one positive size in µm, or one for each axis."
        )
    return tuple(np.broadcast_to(sizes, ndim).astype(float).tolist())
