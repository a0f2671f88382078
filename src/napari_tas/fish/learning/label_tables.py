"""Reading marked dots from saved labels, or from a table of positions and verdicts."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from napari_tas.core.errors import InputError, describe
from napari_tas.core.jobs import Job, Progress, blocking
from napari_tas.fish.counting import fish_channels
from napari_tas.fish.learning.imaging import DotImage
from napari_tas.fish.learning.labels import SUFFIX, DotLabels
from napari_tas.fish.learning.settings import DotSourceSettings
from napari_tas.fish.settings import FishSettings
from napari_tas.io.atomic import PathLike
from napari_tas.io.formats.registry import is_image_name
from napari_tas.io.image import FieldOfView
from napari_tas.io.inputs import Input, find_inputs
from napari_tas.io.reading import read_fields
from napari_tas.io.settings import ReadSettings
from napari_tas.io.tables import numbers, read_table

_VERDICTS = {
    **dict.fromkeys(("real", "true", "yes", "1", "1.0"), "real"),
    **dict.fromkeys(("artefact", "artifact", "false", "no", "0", "0.0"), "artefact"),
}
_FIELD_COLUMNS = ("position", "time")


def read_dot_labels_job(
    paths: PathLike | Iterable[PathLike],
    settings: DotSourceSettings | None = None,
    *,
    failures: list[str] | None = None,
    **options: Any,
) -> Job[DotLabels]:
    """The marks in ``.tasdots`` files and in tables, added up.

    A table has ``path``, ``y``, ``x`` and ``verdict`` (real or artefact; rows without are left
    out), and may have ``probe``, ``z``, ``position`` and ``time``. Its images are read. One
    that cannot be used raises an error, or is described in `failures` if that list is given.
    """
    settings = DotSourceSettings.resolve(settings, **options)
    labels = DotLabels()
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if str(path).lower().endswith((SUFFIX, ".tasmodel")):
            labels.add(DotLabels.load(path))
            continue
        found, faults = yield from _table_labels_job(Path(path), settings)
        if faults and (failures is None or not found):
            raise InputError(faults[0])
        if failures is not None:
            failures += faults
        labels.add(found)
    return labels


read_dot_labels = blocking(read_dot_labels_job)


def _table_labels_job(file: Path, settings: DotSourceSettings) -> Job[tuple[DotLabels, list[str]]]:
    reading, channels = ReadSettings.resolve(settings), FishSettings.resolve(settings)

    @cache
    def inputs_in(folder: Path) -> dict[Path, Input]:
        """A path may name one of several files that hold a channel each."""
        files = [path for path in folder.iterdir() if is_image_name(path.name)]
        return {Path(name): item for item in find_inputs(files, reading) for name in item.files}

    labels, faults = DotLabels(), []
    images = _read_rows(file).groupby("path", sort=False)
    for done, (name, rows) in enumerate(images):
        yield Progress("Reading the marked dots", done, len(images))
        path = Path(os.path.normpath(file.absolute().parent / name.replace("\\", "/")))
        try:
            item = inputs_in(path.parent).get(path, path) if path.exists() else path
            for field, dots in _by_field(rows, list(read_fields(item, reading))):
                image = DotImage.of_field(field, *fish_channels(field, channels))
                labels.mark(image, _spelt_as(image.probes, dots), dots["verdict"])
        except (InputError, OSError) as error:
            faults.append(f"{file}, line {rows.index[0]} ({name}): {describe(error)}")
    return labels, faults


def _read_rows(file: Path) -> pd.DataFrame:
    """The rows that have a verdict, with numbers as numbers."""
    table = read_table(
        file, ("path", "y", "x", "verdict"), optional=("probe", "z", *_FIELD_COLUMNS)
    )
    table = table[table["verdict"] != ""]
    if table.empty:
        raise InputError(f"{file} marks no dot. Write real or artefact in its verdict column.")
    verdicts = table["verdict"].str.lower().map(_VERDICTS)
    for line, word in table["verdict"][verdicts.isna()].items():
        raise InputError(f"{file}, line {line}: the verdict is '{word}'. Write real or artefact.")
    numeric = {n: numbers(table, n, file) for n in ("z", "y", "x", *_FIELD_COLUMNS) if n in table}
    table = table.assign(verdict=verdicts, **numeric)
    for line in table.index[(table["path"] == "") | table[["y", "x"]].isna().any(axis=1)]:
        raise InputError(f"{file}, line {line}: the path, y or x is empty. Fill it in.")
    return table


def _spelt_as(probes: Iterable[str], dots: pd.DataFrame) -> pd.DataFrame:
    """`dots` with their probes in the letter case of the image's."""
    if "probe" not in dots:
        return dots
    spelling = {name.casefold(): name for name in probes}
    return dots.assign(probe=dots["probe"].str.casefold().map(spelling).fillna(dots["probe"]))


def _by_field(
    rows: pd.DataFrame, fields: list[FieldOfView]
) -> Iterable[tuple[FieldOfView, pd.DataFrame]]:
    """The rows of one file, shared out among its positions and time points."""
    placed = 0
    for field in fields:
        own = rows
        for column in _FIELD_COLUMNS if len(fields) > 1 else ():
            if column in field.source:
                own = own[own.reindex(columns=[column])[column] == field.source[column]]
        if len(own):
            placed += len(own)
            yield field, own.dropna(axis="columns", how="all")
    if placed < len(rows):
        raise InputError(
            f"The file has {len(fields)} fields. Say which one each dot is in, with the columns "
            "position and time, counted from 0."
        )
