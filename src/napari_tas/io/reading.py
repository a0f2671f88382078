"""Reading image files, with their axes, pixel size and channel names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_tas.core.errors import InputError, describe
from napari_tas.io.atomic import PathLike
from napari_tas.io.axes import settle
from napari_tas.io.formats.registry import open_series
from napari_tas.io.image import FieldOfView, Image
from napari_tas.io.inputs import Input
from napari_tas.io.joining import join_files, stack_alike
from napari_tas.io.names import well_name, well_position
from napari_tas.io.settings import ReadSettings


class ContinuationError(InputError):
    """The file holds later planes of an image that starts in another file."""

    def __init__(self, path: str, first_file: str) -> None:
        super().__init__(f"{path} continues {first_file}. Give that file as well.")
        self.first_file = first_file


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
    default) and `read_series` gives them all.
    `options` are fields of `ReadSettings`, such as ``axes="ZYX"``.

    >>> import numpy as np, tifffile
    >>> tifffile.imwrite("stack.tif", np.zeros((5, 8, 8), "uint16"), metadata={"axes": "ZYX"})
    >>> read_image("stack.tif", pixel_size=0.1, z_step=0.3).pixel_size
    {'Z': 0.3, 'Y': 0.1, 'X': 0.1}
    """
    found = _read(Input(str(path)), ReadSettings.resolve(settings, **options))
    images = [each for each in found if isinstance(each, Image)]
    if series is None and len(images) == len(found):
        return stack_alike(images)[0]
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
        raise ContinuationError(item.path, str(Path(item.path).with_name(images[0].starts_in)))
    first = 0
    for image in found:
        if isinstance(image, Image) and not image.starts_in:
            for field in image.fields(path=item.path):
                yield _placed(field, image, first) if len(found) > 1 or image.well else field
        first += image.sizes.get("P", 1) if isinstance(image, Image) else 1
    _raise_faults(found)


def read_labels(path: PathLike) -> dict[str, Image]:
    """The label images that an OME-Zarr holds, by name, at the scale nearest to its image's."""
    if Path(path).suffix.lower() != ".zarr":
        return {}
    from napari_tas.io.formats.ome_zarr import open_labels

    with blaming(path):
        return {
            name: settle(each, ReadSettings()) for name, each in open_labels(Path(path)).items()
        }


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
        raise type(faults[0])(f"{faults[0]}{more}")


def _read(item: Input, settings: ReadSettings) -> list[Image | InputError]:
    if item.fault:
        raise InputError(f"{item.path}: {item.fault}")
    first = _read_file(Path(item.path), settings)
    if not item.channels:
        return first
    files = [first, *(_read_file(Path(file), settings) for file in item.more_files)]
    for found in files:
        _raise_faults(found)
    with blaming(item.path):
        if len({*map(len, files)}) > 1:
            raise InputError("Its channel files hold different numbers of positions.")
        return [join_files(images, item, settings.z_step) for images in zip(*files, strict=True)]


def _read_file(path: Path, settings: ReadSettings) -> list[Image | InputError]:
    with blaming(path):
        if not path.stat().st_size and not path.is_dir():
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
            found.append(type(error)(f"{path}{series}: {error}"))
    return found


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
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
