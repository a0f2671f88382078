"""Which axes of an array are space, channels and time, and how labels lie on them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from napari_tas.core.arrays import LazyArray
from napari_tas.core.errors import InputError
from napari_tas.io.image import RGB

_COLUMNS = {"P": "position", "T": "time", "Z": "z"}
_UNNAMED = "?"


class Layout(NamedTuple):
    """An image ordered as frames, channels, space, with labels that broadcast over the frames.

    `frames` names the leading axes, as they appear in a table.
    """

    image: LazyArray
    labels: LazyArray | None
    frames: tuple[str, ...]
    channel_names: tuple[str, ...]

    @property
    def ndim(self) -> int:
        return len(self.image.shape) - len(self.frames) - 1

    def indices(self) -> Iterator[tuple[int, ...]]:
        return np.ndindex(self.image.shape[: len(self.frames)])

    def label_index(self, frame: tuple[int, ...]) -> tuple[int, ...]:
        sizes = () if self.labels is None else self.labels.shape[: -self.ndim]
        return tuple(index % size for index, size in zip(frame, sizes, strict=False))


def as_array(data: LazyArray, what: str = "image") -> LazyArray:
    """`data` as an array of real numbers with at least 2 axes, left lazy if it is."""
    if hasattr(data, "dims"):  # xarray transposes by name.
        data = data.data
    if not (hasattr(data, "shape") and isinstance(getattr(data, "dtype", None), np.dtype)):
        data = np.asarray(data)
    if data.dtype.kind not in "uifb":
        hint = " Read a file with read_image first." if data.dtype.kind in "UO" else ""
        raise InputError(f"The {what} must hold real numbers, not {data.dtype}.{hint}")
    if len(data.shape) < 2 or 0 in data.shape:
        raise InputError(f"The {what} must have rows and columns, but has shape {data.shape}.")
    return data


def may_be_colour(shape: tuple[int, ...]) -> bool:
    return len(shape) > 2 and shape[-1] in (2, 3, 4) and min(shape[-3:-1]) >= 16


def arrange(
    image: LazyArray,
    labels: LazyArray | None,
    axes: str | None,
    channel_axis: int | None,
    channel_names: Sequence[str] | None,
) -> Layout:
    """Put the axes in order, or say which option would settle them."""
    image = _sliceable(as_array(image))
    labels = None if labels is None else _sliceable(as_array(labels, "labels"))
    shape = tuple(image.shape)
    axes = _name_axes(shape, None if labels is None else tuple(labels.shape), axes, channel_axis)
    colour = axes[-1] == "C" and shape[-1] == 3
    others = [i for i, axis in enumerate(axes) if axis != "C"]
    space = [axes.index(axis) for axis in "ZYX" if axis in axes]
    if labels is not None:
        labels = _match(labels, [shape[i] for i in others], [axes[i] for i in others])
        if "Z" in axes and labels.shape[others.index(space[0])] < shape[space[0]]:
            space = space[1:]
    frames = [i for i in others if i not in space]
    if labels is not None and frames + space != others:
        labels = labels.transpose([others.index(i) for i in frames + space])
    if "C" not in axes:
        image, axes = image[..., None], axes + "C"
    order = [*frames, axes.index("C"), *space]
    image = image.transpose(order)
    names = _name_channels(image.shape[len(frames)], channel_names, colour)
    return Layout(image, labels, tuple(_COLUMNS.get(axes[i], f"axis_{i}") for i in frames), names)


def _name_axes(
    shape: tuple[int, ...], labelled: tuple[int, ...] | None, axes: str | None, channel: int | None
) -> str:
    if channel is not None and not -len(shape) <= channel < len(shape):
        raise InputError(f"channel_axis={channel} is not an axis of an image of shape {shape}.")
    if axes is not None:
        return _checked(axes.upper(), shape, channel)
    if channel is None and may_be_colour(shape):
        if labelled and labelled[-2:] == shape[-3:-1]:
            channel = -1
        elif labelled != shape:
            raise InputError(
                f"An image of shape {shape} may be colour or a volume. "
                "Pass channel_axis=-1 for colour, or axes='ZYX' for a volume."
            )
    count = len(shape) - (channel is not None)
    space = min(count, 3 if labelled is None else len(labelled), 3)
    if count < 2 or (count > 3 and (labelled is None or len(labelled) > 3)):
        raise InputError(
            f"The axes of an image of shape {shape} are not clear. "
            "Name them with axes=, such as axes='TCZYX', or pass the right channel_axis."
        )
    letters = [*_UNNAMED * (count - space), *"ZYX"[-space:]]
    if channel is not None:
        letters.insert(channel % len(shape), "C")
    return "".join(letters)


def _checked(axes: str, shape: tuple[int, ...], channel: int | None) -> str:
    if not (len(axes) == len({*axes}) == len(shape) and {*"YX"} <= {*axes} <= {*"PTCZYX"}):
        raise InputError(
            f"axes='{axes}' does not fit an image of shape {shape}. Give one letter of PTCZYX "
            "(position, time, channel, space) for each axis, with Y and X among them."
        )
    if channel is not None and axes[channel] != "C":
        raise InputError(f"channel_axis={channel} contradicts axes='{axes}'. Give only axes.")
    return axes


def _match(labels: LazyArray, sizes: list[int], axes: list[str]) -> LazyArray:
    """The labels with one axis for each of the image's, of length 1 where they are shared."""
    for spanned in ("PTZYX" + _UNNAMED, "ZYX", "YX", "PTYX", "TZYX"):
        own = [(axis, size) for axis, size in zip(axes, sizes, strict=True) if axis in spanned]
        if len(own) == len(labels.shape) and all(
            length == size or (length == 1 and axis not in "YX")
            for length, (axis, size) in zip(labels.shape, own, strict=True)
        ):
            return labels[tuple(slice(None) if a in spanned else None for a in axes)]
    raise InputError(
        f"Labels of shape {tuple(labels.shape)} do not lie on an image of shape {tuple(sizes)}. "
        "Give labels on the image's own grid, and channel_axis if the image has channels."
    )


def _name_channels(count: int, names: Sequence[str] | None, colour: bool) -> tuple[str, ...]:
    if not names:
        return RGB if colour else tuple(map(str, range(count)))
    if len(names) != count:
        raise InputError(f"There are {len(names)} channel names for {count} channels.")
    if len({*names}) < count:
        return tuple(f"{name}_{index}" for index, name in enumerate(names))
    return tuple(names)


def _sliceable(data: LazyArray) -> LazyArray:
    """`data` in a form that stays lazy when it is indexed or transposed, as Zarr does not."""
    if hasattr(data, "transpose"):
        return data
    import dask.array

    return dask.array.from_array(data, chunks=getattr(data, "chunks", None) or "auto", name=False)
