"""Reading image files, with their axes, pixel size and channel names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_tas.core.errors import InputError, describe
from napari_tas.io.atomic import PathLike
from napari_tas.io.axes import settle
from napari_tas.io.formats.common import spell
from napari_tas.io.formats.registry import open_series
from napari_tas.io.image import RGB, FieldOfView, Image
from napari_tas.io.inputs import Input
from napari_tas.io.settings import ReadSettings


def read_image(
    path: PathLike, settings: ReadSettings | None = None, *, series: int = 0, **options: Any
) -> Image:
    """Read a TIFF, PNG, JPEG, OME-Zarr, ND2, CZI or LIF image.

    The result has `data` (a Dask array when large), `axes` (letters of PTCZYX), `pixel_size`
    (µm for each spatial axis, or None) and `channel_names`. Scenes and positions that are
    alike lie along P. Where they differ in shape or scale, `series` chooses one; `read_series`
    gives them all. `options` are fields of `ReadSettings`, such as ``axes="ZYX"``.

    >>> import numpy as np, tifffile
    >>> tifffile.imwrite("stack.tif", np.zeros((5, 8, 8), "uint16"), metadata={"axes": "ZYX"})
    >>> read_image("stack.tif", pixel_size=0.1, z_step=0.3).pixel_size
    {'Z': 0.3, 'Y': 0.1, 'X': 0.1}
    """
    images = read_series(path, settings, **options)
    if len(images) > 1 and "P" not in images[0].axes and len({*map(_layout, images)}) == 1:
        images = [_stack(images, "P")]
    if not 0 <= series < len(images):
        raise InputError(f"{path} has no series {series}. Choose from 0 to {len(images) - 1}.")
    return images[series]


def read_series(
    source: PathLike | Input, settings: ReadSettings | None = None, **options: Any
) -> list[Image]:
    """Every image of a file, or of the files that hold one channel each."""
    settings = ReadSettings.resolve(settings, **options)
    item = source if isinstance(source, Input) else Input(str(source))
    if item.fault:
        raise InputError(f"{item.path}: {item.fault}")
    if not item.channels:
        return _read_file(Path(item.path), settings)
    files = [_read_file(Path(file), settings) for file in item.files]
    with _blaming(item.path):
        if len({*map(len, files)}) > 1:
            raise InputError("Its channel files hold different numbers of positions.")
        return [_join_channels(images, item) for images in zip(*files, strict=True)]


def read_fields(
    source: PathLike | Input, settings: ReadSettings | None = None, **options: Any
) -> Iterator[FieldOfView]:
    """Each position and time point of a file, as C(Z)YX.

    A field's `source` has its `path` and, where the file has several, its `position`, the name
    of its `series` and its `time`, counted from 0.
    """
    images = read_series(source, settings, **options)
    path = source.path if isinstance(source, Input) else str(source)
    first = 0
    for image in images:
        for field in image.fields(path=path):
            if len(images) > 1:
                position = first + int(field.source.get("position", 0))
                origin: dict[str, str | int] = {"path": path, "position": position}
                origin |= {"series": image.name} if image.name else {}
                field = replace(field, source=origin | field.source | origin)
            yield field
        first += image.sizes.get("P", 1)


def _read_file(path: Path, settings: ReadSettings) -> list[Image]:
    with _blaming(path):
        if not path.stat().st_size and path.is_file():
            raise InputError("The file is empty. Copy or export it again.")
        images = [settle(image, settings) for image in open_series(path)]
        if not images:
            raise InputError("It holds no image.")
        return images


@contextmanager
def _blaming(path: PathLike) -> Iterator[None]:
    """Turn whatever a format's library raises into a message that names the file."""
    try:
        yield
    except (InputError, MemoryError) as error:
        raise InputError(f"{path}: {describe(error)}") from error
    except Exception as error:
        if isinstance(error, FileNotFoundError | PermissionError) and error.strerror:
            raise InputError(f"{path}: {error.strerror}.") from error
        raise InputError(
            f"{path}: It is truncated, damaged or not what its name says ({error}). "
            "Copy or export it again."
        ) from error


def _layout(image: Image) -> tuple[object, ...]:
    return (
        image.axes,
        image.data.shape,
        image.data.dtype,
        image.channel_names,
        str(image.pixel_size),
    )


def _stack(images: list[Image], axis: str) -> Image:
    first = images[0]
    pyramids = [(image.data, *image.coarser) for image in images]
    data, *coarser = (np.stack(level) for level in zip(*pyramids, strict=False))
    return replace(first, data=data, axes=axis + first.axes, coarser=tuple(coarser), name="")


def _join_channels(images: tuple[Image, ...], item: Input) -> Image:
    planes = [_one_channel(image, file) for image, file in zip(images, item.files, strict=True)]
    if len({(plane.axes, plane.data.shape) for plane in planes}) > 1:
        shapes = ", ".join(
            f"{name} {spell(plane.data.shape)}"
            for name, plane in zip(item.channels, planes, strict=True)
        )
        raise InputError(
            f"Its channel files differ in size ({shapes}). If they are not one field, "
            "give --no-group-channels or a --file-pattern."
        )
    stated = next((plane.pixel_size for plane in planes if plane.pixel_size), None)
    joined = _stack(planes, "C")
    return replace(joined, pixel_size=stated, channel_names=item.channels, channel_colors=())


def _one_channel(image: Image, file: str) -> Image:
    if "C" not in image.axes:
        return image
    if image.channel_names != RGB:
        raise InputError(
            f"{Path(file).name} is named like one channel of a field, but has "
            f"{image.sizes['C']}. Give --no-group-channels or a --file-pattern."
        )
    # Microscope software exports a channel tinted in its display colour.
    brightest = image.data.max(axis=image.axes.index("C"))
    return Image(brightest, image.axes.replace("C", ""), image.pixel_size)
