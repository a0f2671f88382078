"""Which sample each nucleus belongs to. Two samples are never pooled."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

import pandas as pd

from napari_tas.core.errors import InputError
from napari_tas.fish.scoring.settings import ScoreSettings
from napari_tas.fish.scoring.table import header, refuse_rows, text

_FILE_COLUMNS = ("path", "file", "filename", "image")
_SUBJECTS = ("sample", "patient", "case", "specimen", "accession", "subject", "donor")


def sample_names(
    paths: Iterable[str], pattern: str | None = None, default: str = "sample"
) -> list[str]:
    """For each file, its folder's name, or the first group of `pattern` in its name or path.

    Folders of one name are told apart by their paths. A bare file name gets `default`.

    >>> sample_names(["run/anna/1.tif", "run/anna/2.tif", "run/ben/1.tif"])
    ['anna', 'anna', 'ben']
    """
    files = [PurePosixPath(str(path).replace("\\", "/")) for path in paths]
    if pattern:
        return [_matched(pattern, file) for file in files]
    folders = {file.parent for file in files}
    uses = Counter(folder.name or default for folder in folders)
    names = {each: each.name or default for each in folders}
    names = {each: name if uses[name] == 1 else str(each) for each, name in names.items()}
    return [names[file.parent] for file in files]


def _matched(pattern: str, file: PurePosixPath) -> str:
    try:
        found = re.search(pattern, file.name) or re.search(pattern, str(file))
    except re.error as error:
        raise InputError(f"The sample pattern is no regular expression ({error}).") from None
    if not found or not (name := found[1 if found.re.groups else 0]):
        raise InputError(f"The sample pattern '{pattern}' finds nothing in {file}. Correct it.")
    return name


def samples_of(table: pd.DataFrame, settings: ScoreSettings, default: str) -> "pd.Series[str]":
    """The sample of each row: by pattern, else by the sample column, else by folder."""
    column = header(settings.sample_column)
    if column in table and not settings.sample_pattern:
        names = text(table[column])
        if (names != "").any():
            refuse_rows(names, names == "", f"'{column}' is empty. Name the sample in every row")
            return names
    elif column != "sample" and not settings.sample_pattern:
        raise InputError(f"There is no column '{column}'. Choose from {', '.join(table)}.")
    if file := next((name for name in _FILE_COLUMNS if name in table), None):
        paths = text(table[file])
        if paths.str.contains(r"[/\\]").any():
            refuse_rows(paths, paths == "", f"'{file}' is empty. Name the image in every row")
        files = paths.unique()
        found = sample_names(files, settings.sample_pattern, default)
        names = paths.map(dict(zip(files, found, strict=True)))
    elif settings.sample_pattern:
        raise InputError("A sample pattern needs a 'path' column. Add one, or a 'sample' column.")
    else:
        names = pd.Series(default, table.index)
    if not settings.sample_pattern:
        _refuse_pooling(
            table, names, _SUBJECTS if "path" in table else (*_SUBJECTS, "slide", "folder")
        )
    return names


def _refuse_pooling(table: pd.DataFrame, samples: pd.Series, words: tuple[str, ...]) -> None:
    """Stop if a column that is named like a sample would divide one of `samples`."""
    for name in (name for name in table if name.startswith(words)):
        values = text(table[name])
        if values.mask(values == "").groupby(samples.to_numpy()).nunique().gt(1).any():
            raise InputError(
                f"The column '{name}' has several values, and samples are never pooled. Add "
                f"--sample-column '{name}' to score each, or add a 'sample' column."
            )
