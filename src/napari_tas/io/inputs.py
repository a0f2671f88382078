"""Finding the images that the user means: files, folders, and tables of paths."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_tas.core.errors import InputError
from napari_tas.io.atomic import PathLike
from napari_tas.io.formats.registry import SUFFIXES, is_image_name
from napari_tas.io.grouping import Input as Input
from napari_tas.io.grouping import group
from napari_tas.io.names import natural_order
from napari_tas.io.settings import ReadSettings
from napari_tas.io.tables import TABLE_SUFFIXES, read_table

if TYPE_CHECKING:
    import pandas as pd

# A folder that holds a file of this name has our results in it, and is not searched.
OUTPUT_MARKER = ".napari-tas-output"
_SYSTEM_FOLDERS = ("__macosx", "$recycle.bin", "system volume information", "@eadir")
_KNOWN_COLUMNS = ("class", "sample", "plate", "well", "site")


def find_inputs(
    inputs: PathLike | Iterable[PathLike], settings: ReadSettings | None = None, **options: Any
) -> list[Input]:
    """The fields in files, folders (searched recursively) and tables with a `path` column.

    Paths come back absolute, each once, in a fixed order. Hidden files and our own results are
    skipped. A file that is missing is returned all the same, so that reading it names the fault.
    """
    settings = ReadSettings.resolve(settings, **options)
    sources = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    found: dict[str, Input] = {}
    for source in sources:
        for item in _expand(_absolute(source)):
            found.setdefault(item.path, item)
    if not found:
        raise InputError(
            f"There are no images in {', '.join(map(str, sources)) or 'the input'}. "
            f"Choose files that end in {', '.join(SUFFIXES)}, or a folder with them."
        )
    return group(list(found.values()), settings)


def read_set(source: PathLike, settings: ReadSettings | None = None) -> "pd.DataFrame":
    """Labelled images, from a folder of class folders or a table with `path` and `class`.

    One row for each field's files: `path`, `class`, any other columns as text, and `item`,
    which is what `read_fields` takes.
    """
    import pandas as pd

    path = Path(_absolute(source))
    items = _class_folders(path) if path.is_dir() else list(_listed(path, ("path", "class")))
    if not items:
        raise InputError(
            f"There are no labelled images in {source}. Put the images of each class in a "
            "folder of their own within it, or give a CSV with the columns path and class."
        )
    distinct: dict[str, Input] = {}
    for item in items:
        first = distinct.setdefault(item.path, item).columns["class"]
        if first != item.columns["class"]:
            raise InputError(
                f"{source} lists {item.path} as both {first} and {item.columns['class']}. "
                "Keep one of the rows."
            )
    fields = group(list(distinct.values()), ReadSettings.resolve(settings))
    table = pd.DataFrame([{"path": item.path, **item.columns} for item in fields]).fillna("")
    return table.assign(item=pd.Series(fields, dtype=object))


def mark_as_output(folder: PathLike) -> None:
    """Keep the pictures that we write into `folder` out of later searches."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, OUTPUT_MARKER).touch()


def _absolute(path: PathLike) -> str:
    # Links stay as the user named them: their names may carry the class or the well.
    return os.path.normpath(Path(path).expanduser().absolute())


def _expand(path: str) -> Iterator[Input]:
    if path.lower().endswith(TABLE_SUFFIXES):
        yield from _listed(Path(path), ("path",))
    elif Path(path).is_dir() and not is_image_name(path):
        yield from _search(path, set())
    else:
        yield Input(path)


def _search(folder: str, visited: set[str]) -> Iterator[Input]:
    real = os.path.realpath(folder)
    if real in visited:
        return
    is_given = not visited
    visited.add(real)
    try:
        with os.scandir(folder) as scan:
            is_folder = {entry.name: entry.is_dir() for entry in scan}
    except OSError as error:
        yield Input(folder, fault=f"The folder cannot be searched ({error.strerror}).")
        return
    if OUTPUT_MARKER in is_folder and not is_given:
        return
    for name in sorted(filter(_is_visible, is_folder), key=natural_order):
        path = f"{folder.rstrip(os.sep)}{os.sep}{name}"
        if is_folder[name] and not name.lower().endswith(".zarr"):
            yield from _search(path, visited)
        elif is_image_name(name):
            yield Input(path)


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _SYSTEM_FOLDERS


def _class_folders(folder: Path) -> list[Input]:
    labelled = []
    for item in _search(str(folder), set()):
        parts = Path(item.path).relative_to(folder).parts
        if len(parts) > 1:
            labelled.append(replace(item, columns={"class": parts[0]}))
    return labelled


def _listed(table_path: Path, required: tuple[str, ...]) -> Iterator[Input]:
    table = read_table(table_path, required, optional=_KNOWN_COLUMNS)
    for line, row in zip(table.index, table.to_dict("records"), strict=True):
        for name in required:
            if not row[name]:
                raise InputError(f"{table_path}, line {line}: the {name} is empty. Fill it in.")
        # Tables travel between Windows and other systems.
        path = _absolute(table_path.parent / row.pop("path").replace("\\", "/"))
        is_folder = not is_image_name(path) and Path(path).is_dir()
        for item in _search(path, set()) if is_folder else [Input(path)]:
            yield replace(item, columns=row)
