"""From what a file's library reports to an image whose axes, names and sizes can be trusted."""

from collections import Counter
from dataclasses import replace

import numpy as np

from napari_tas.core.errors import InputError
from napari_tas.io.formats.common import spell
from napari_tas.io.image import RGB, Image
from napari_tas.io.settings import AXES, ReadSettings

# tifffile's letters for axes that have no stated meaning, and for those that no job can use.
_UNNAMED = "QI"
_UNUSUAL = {
    "A": "an angle",
    "E": "a wavelength (lambda)",
    "H": "a lifetime or phase",
    "L": "an exposure",
    "M": "a mosaic tile",
    "N": "a loop",
    "S": "both a channel and a colour",
}


class UnnamedAxesError(InputError):
    """The file does not say what its axes are."""


def settle(image: Image, settings: ReadSettings) -> Image:
    """`image` with axes of PTCZYX only, one name for each channel, and sizes for its axes."""
    if image.data.dtype.kind not in "buif":
        raise InputError(f"Its pixels are {image.data.dtype}. Save them as integers or floats.")
    image = _named_axes(_colour_as_channels(_squeezed(image)), settings.axes)
    count = image.sizes.get("C", 1)
    if image.channel_names == RGB and count == 3 and _is_grey(image):
        image, count = _without(replace(image, channel_names=()), "C"), 1
    is_named = "C" in image.axes or any(image.channel_names[:1])
    colors = image.channel_colors[:count]
    return replace(
        image,
        pixel_size=_pixel_size(image, settings),
        channel_names=_distinct(image.channel_names, count) if is_named else (),
        channel_colors=colors if len(colors) == count else (),
    )


def _squeezed(image: Image) -> Image:
    index = tuple(
        0 if length == 1 and axis not in "CYX" else slice(None)
        for axis, length in zip(image.axes, image.data.shape, strict=True)
    )
    return _indexed(image, index) if 0 in index else image


def _colour_as_channels(image: Image) -> Image:
    if "S" not in image.axes or "C" in image.axes:
        return image
    if image.sizes["S"] < 3:
        return _without(image, "S")
    image = _indexed(image, tuple(slice(3 if axis == "S" else None) for axis in image.axes))
    return replace(image, axes=image.axes.replace("S", "C"), channel_names=RGB, channel_colors=())


def _without(image: Image, dropped: str) -> Image:
    return _indexed(image, tuple(0 if axis == dropped else slice(None) for axis in image.axes))


def _indexed(image: Image, index: tuple[int | slice, ...]) -> Image:
    axes = "".join(axis for axis, part in zip(image.axes, index, strict=True) if part != 0)
    coarser = tuple(level[index] for level in image.coarser)
    return replace(image, data=image.data[index], axes=axes, coarser=coarser)


def _named_axes(image: Image, given: str | None) -> Image:
    shape = spell(image.data.shape)
    is_plane = image.axes == "YX" or (image.axes == "YXC" and image.channel_names == RGB)
    if given and len(given) == len(image.axes) and not (is_plane and given[:2] != "YX"):
        renamed = dict(zip(image.axes, given, strict=True))
        names = image.channel_names if renamed.get("C") == "C" else ()
        sizes = {renamed.get(axis, axis): size for axis, size in (image.pixel_size or {}).items()}
        return replace(image, axes=given, pixel_size=sizes, channel_names=names)
    if given and not is_plane:
        raise InputError(
            f"The axes {given} do not fit its {shape} pixels. Give --axes (axes= in Python) "
            "one letter for each of those numbers."
        )
    if any(axis in _UNNAMED for axis in image.axes):
        examples = {3: "ZYX, CYX or TYX", 4: "ZCYX, CZYX or TCYX"}.get(len(image.axes), "TZCYX")
        raise UnnamedAxesError(
            f"It has {shape} pixels and does not say which axis is depth, channel or time. "
            f"Name them with --axes (axes= in Python, Axes in a widget), such as {examples}."
        )
    for axis in image.axes:
        if axis not in AXES or image.axes.count(axis) > 1:
            raise InputError(
                f"It has {_UNUSUAL.get(axis, 'an unusual')} axis ({axis} in {image.axes}, "
                f"{shape}). To take that as channels, depth or time, name all axes with --axes "
                f"(axes= in Python), using the letters {AXES}."
            )
    if not {*"YX"} <= {*image.axes}:
        raise InputError(
            f"It is an {image.axes[-2:][::-1]} scan with no Y axis ({image.axes}, {shape}). To "
            "take it as a plane, name its last two axes YX with --axes (axes= in Python)."
        )
    return image


def _is_grey(image: Image) -> bool:
    """Grey saved as colour. A blank image stays colour, like the others of its folder."""
    if not isinstance(image.data, np.ndarray):
        return False
    red, green, blue = np.moveaxis(image.data, image.axes.index("C"), 0)
    return all(
        np.array_equal(red[rows], green[rows]) and np.array_equal(red[rows], blue[rows])
        for rows in (slice(None, None, 32), slice(None))
    ) and bool(red.min() != red.max())


def _pixel_size(image: Image, settings: ReadSettings) -> dict[str, float] | None:
    given = {"Z": settings.z_step, "Y": settings.pixel_size, "X": settings.pixel_size}
    stated = image.pixel_size or {}
    sizes = {axis: given[axis] or stated.get(axis) for axis in "ZYX" if axis in image.axes}
    known = {axis: size for axis, size in sizes.items() if size}
    return known if known.keys() >= {*"YX"} else None


def _distinct(stated: tuple[str, ...], count: int) -> tuple[str, ...]:
    """One name for each channel: its index where the file has none, or repeats one."""
    names = [name.strip() for name in stated[:count]] + [""] * (count - len(stated))
    uses = Counter(name.casefold() for name in names)
    return tuple(
        name if name and uses[name.casefold()] == 1 else f"{name} {index}".strip()
        for index, name in enumerate(names)
    )
