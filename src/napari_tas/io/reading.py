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
from napari_tas.io.names import well_name, well_position
from napari_tas.io.settings import ReadSettings


class ContinuationError(InputError):
    """The file holds later planes of an image that starts in another file."""


def read_image(
    path: PathLike,
    settings: ReadSettings | None = None,
    *,
    series: int | None = None,
    **options: Any,
) -> Image:
    """Read a TIFF, PNG, JPEG, OME-Zarr, ND2, CZI or LIF image.

    The result has `data` (a Dask array when large), `axes` (letters of PTCZYX), `pixel_size`
    (µm for each spatial axis, or None) and `channel_names`. Scenes and positions that are
    alike lie along P. Where they differ in shape or scale, `series` chooses one (the first by
    default) and `read_series` gives them all. `options` are fields of `ReadSettings`, such as ``axes="ZYX"``.

    >>> import numpy as np, tifffile
    >>> tifffile.imwrite("stack.tif", np.zeros((5, 8, 8), "uint16"), metadata={"axes": "ZYX"})
    >>> read_image("stack.tif", pixel_size=0.1, z_step=0.3).pixel_size
    {'Z': 0.3, 'Y': 0.1, 'X': 0.1}
    """
    found = _read(Input(str(path)), ReadSettings.resolve(settings, **options))
    images = [each for each in found if isinstance(each, Image)]
    is_alike = len(images) == len(found) > 1 and len({*map(_layout, images)}) == 1
    if series is None and is_alike and "P" not in images[0].axes:
        return _stack(images, "P")
    if not 0 <= (series or 0) < len(found):
        raise InputError(f"{path} has no series {series}. Choose from 0 to {len(found) - 1}.")
    chosen = found[series or 0]
    if isinstance(chosen, InputError):
        raise chosen
    return chosen


def read_series(
    source: PathLike | Input, settings: ReadSettings | None = None, **options: Any
) -> Iterator[Image]:
    """Every image of a file, or of the files that hold one channel each.

    A series that cannot be used, such as a wavelength scan, is refused after the others.
    """
    found = _read(_as_input(source), ReadSettings.resolve(settings, **options))
    yield from (each for each in found if isinstance(each, Image))
    _raise_faults(found)


def read_fields(
    source: PathLike | Input, settings: ReadSettings | None = None, **options: Any
) -> Iterator[FieldOfView]:
    """Each position and time point of a file, as C(Z)YX.

    A field's `source` has its `path` and, where the file has several, its `position`, the name
    of its `series` and its `time`, counted from 0. An image that spans several files belongs
    to the first of them.
    """
    item = _as_input(source)
    found = _read(item, ReadSettings.resolve(settings, **options))
    images = [each for each in found if isinstance(each, Image)]
    if images and all(image.starts_in for image in images):
        raise ContinuationError(f"{item.path} continues {images[0].starts_in}. Give that file.")
    first = 0
    for image in found:
        if isinstance(image, Image) and not image.starts_in:
            for field in image.fields(path=item.path):
                yield _placed(field, image, first) if len(found) > 1 else field
        first += image.sizes.get("P", 1) if isinstance(image, Image) else 1
    _raise_faults(found)


def _as_input(source: PathLike | Input) -> Input:
    return source if isinstance(source, Input) else Input(str(source))


def _placed(field: FieldOfView, image: Image, first: int) -> FieldOfView:
    position = first + int(field.source.get("position", 0))
    origin = {"path": field.source["path"], "position": position}
    if image.name:
        origin["series"] = image.name
    if well := well_position(image.well):
        origin["well"] = well_name(*well)
    return replace(field, source=origin | field.source | origin)


def _raise_faults(found: list[Image | InputError]) -> None:
    if faults := [each for each in found if isinstance(each, InputError)]:
        more = f" {len(faults) - 1} more of its series cannot be used." * (len(faults) > 1)
        raise InputError(f"{faults[0]}{more}")


def _read(item: Input, settings: ReadSettings) -> list[Image | InputError]:
    if item.fault:
        raise InputError(f"{item.path}: {item.fault}")
    first = _read_file(Path(item.path), settings)
    if not item.channels:
        return first
    files = [first, *(_read_file(Path(file), settings) for file in item.more_files)]
    for found in files:
        _raise_faults(found)
    with _blaming(item.path):
        if len({*map(len, files)}) > 1:
            raise InputError("Its channel files hold different numbers of positions.")
        return [_join_channels(images, item) for images in zip(*files, strict=True)]


def _read_file(path: Path, settings: ReadSettings) -> list[Image | InputError]:
    with _blaming(path):
        if not path.stat().st_size and path.is_file():
            raise InputError("The file is empty. Copy or export it again.")
        images = open_series(path)
        if not images:
            raise InputError("It holds no image.")
    found: list[Image | InputError] = []
    for index, image in enumerate(images):
        try:
            found.append(settle(image, settings))
        except InputError as error:
            series = f", series {index} {image.name}".rstrip() if len(images) > 1 else ""
            found.append(InputError(f"{path}{series}: {error}"))
    return found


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


def _join_channels(images: tuple[Any, ...], item: Input) -> Image:
    if any(image.starts_in for image in images):
        return images[0]  # The files' own metadata has joined them already.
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
    if image.sizes["C"] > 1 and image.channel_names != RGB:
        raise InputError(
            f"{Path(file).name} is named like one channel of a field, but has "
            f"{image.sizes['C']}. Give --no-group-channels or a --file-pattern."
        )
    # Microscope software exports a channel tinted in its display colour.
    brightest = image.data.max(axis=image.axes.index("C"))
    return Image(brightest, image.axes.replace("C", ""), image.pixel_size)
