"""Finding the images that the user means: files, folders, and tables of paths."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_tas.core.errors import InputError, describe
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
_SYSTEM_NAMES = (
    "__macosx",
    "$recycle.bin",
    "system volume information",
    "@eadir",
    "thumbs.db",
    ".ds_store",
)
# MetaMorph and ImageXpress put one beside each channel's file.
_THUMBNAIL = re.compile(r"_w\d.*_thumb", re.IGNORECASE)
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
    expand = _expand if len(sources) == 1 else _expand_one_of_many
    for source in sources:
        for item in expand(_absolute(source)):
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
    items = []
    if path.is_dir():
        items = _class_folders(path)
    elif not is_image_name(path):
        items = list(_listed(path, ("path", "class")))
    if not items:
        raise InputError(
            f"There are no labelled images in {source}. Give a folder with a folder of images "
            f"({', '.join(SUFFIXES)}) for each class, or a CSV with the columns path and class."
        )
    distinct: dict[str, Input] = {}
    for item in items:
        first = distinct.setdefault(item.path, item).columns["class"]
        if first != item.columns["class"]:
            raise InputError(
                f"{source} lists {item.path} as both {first} and {item.columns['class']}. "
                "Keep one of the rows."
            )
    _refuse_two_spellings(source, dict.fromkeys(item.columns["class"] for item in items))
    fields = group(list(distinct.values()), ReadSettings.resolve(settings))
    table = pd.DataFrame([{"path": item.path, **item.columns} for item in fields]).fillna("")
    return table.assign(item=pd.Series(fields, dtype=object))


def mark_as_output(folder: PathLike) -> None:
    """Keep the pictures that we write into `folder` out of later searches."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, OUTPUT_MARKER).touch()


def _refuse_two_spellings(source: PathLike, classes: Iterable[str]) -> None:
    spellings: dict[str, str] = {}
    for name in classes:
        first = spellings.setdefault(
            unicodedata.normalize("NFKC", name).casefold().rstrip("."), name
        )
        if first != name:
            raise InputError(
                f"{source} has the classes '{first}' and '{name}'. Spell them alike if they are "
                "one class, and give them distinct names if not."
            )


def _absolute(path: PathLike) -> str:
    # Links stay as the user named them: their names may carry the class or the well.
    return os.path.normpath(Path(path).expanduser().absolute())


def _is_clutter(path: str) -> bool:
    name = Path(path).name
    if name.startswith("._") or _is_by_product(name):
        return True
    if is_image_name(name):
        return False
    is_record = name.endswith((".run.json", ".run.settings.json"))
    return is_record or Path(f"{path}.run.json").exists() or Path(path, OUTPUT_MARKER).exists()


def _expand(path: str) -> Iterator[Input]:
    if path.lower().endswith(TABLE_SUFFIXES):
        yield from _listed(Path(path), ("path",))
    elif Path(path).is_dir() and not path.lower().endswith(".zarr"):
        yield from _search(path)
    else:
        yield Input(path)


def _expand_one_of_many(path: str) -> list[Input]:
    """A shell's folder/* also names notes, and what a search would skip."""
    try:
        return [] if _is_clutter(path) else list(_expand(path))
    except (InputError, OSError) as error:
        return [Input(path, fault=describe(error).replace(path, "The file", 1))]


def _search(folder: str, above: tuple[str, ...] = ()) -> Iterator[Input]:
    real = os.path.realpath(folder)
    if real in above:  # A link back to where the search came from.
        return
    try:
        with os.scandir(folder) as scan:
            is_folder = {entry.name: entry.is_dir() for entry in scan}
    except OSError as error:
        yield Input(folder, fault=f"The folder cannot be searched ({error.strerror}).")
        return
    if OUTPUT_MARKER in is_folder and above:
        return
    for name in sorted(filter(_is_visible, is_folder), key=natural_order):
        path = f"{folder.rstrip(os.sep)}{os.sep}{name}"
        if is_folder[name] and not name.lower().endswith(".zarr"):
            yield from _search(path, (*above, real))
        elif is_image_name(name):
            yield Input(path)


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and not _is_by_product(name)


def _is_by_product(name: str) -> bool:
    return name.lower() in _SYSTEM_NAMES or _THUMBNAIL.search(name) is not None


def _class_folders(folder: Path) -> list[Input]:
    labelled = []
    for item in _search(str(folder)):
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
        path = _located(table_path.parent, row.pop("path"))
        is_folder = not is_image_name(path) and Path(path).is_dir()
        for item in _search(path) if is_folder else [Input(path)]:
            yield replace(item, columns=row)


def _located(folder: Path, listed: str) -> str:
    """Tables travel: Windows has its own slash, and macOS its own spelling of accents."""
    path = _absolute(folder / listed.replace("\\", "/"))
    if path.isascii():
        return path
    spellings = (path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path))
    return next(filter(os.path.exists, spellings), path)
