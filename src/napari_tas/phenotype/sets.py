"""Measuring a set of files once, for training and for exploring."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError, describe
from napari_tas.core.jobs import Job, Progress, blocking, finish, ordered_map
from napari_tas.core.settings import split_list
from napari_tas.io.atomic import PathLike
from napari_tas.io.inputs import Input, find_inputs, read_set
from napari_tas.phenotype.channels import Channels, spell
from napari_tas.phenotype.examples import (
    SIZE_TOLERANCE,
    Examples,
    ImageKind,
    examples_job,
    fingerprints,
    labelled_fields,
)
from napari_tas.phenotype.settings import MeasureSettings, SetSettings

Inputs: TypeAlias = PathLike | Iterable[PathLike]


@dataclass(frozen=True)
class MeasuredSet:
    """One row of `table` (where it is from) and of `values` for each image or cell.

    Rows that share a number in `images` are cells, frames or copies of one image. `left_out`
    holds the rows with nothing to measure, and `failures` names each file that was not used.
    """

    table: pd.DataFrame
    values: Array
    names: tuple[str, ...]
    images: Array
    kind: ImageKind
    settings: MeasureSettings
    items: dict[str, Input] = field(default_factory=dict)
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame)
    failures: tuple[str, ...] = ()

    @property
    def unit(self) -> str:
        return "images" if self.kind.regions == "field" else "cells"

    def column(self, name: str) -> pd.Series:
        """A column of the table, in any letter case, that is filled in for every row."""
        known = {str(column).casefold(): column for column in self.table}
        if name.casefold() not in known:
            raise InputError(
                f"The set has no column '{name}'. Choose from {', '.join(known.values())}, "
                "or give a CSV with that column."
            )
        column = self.table[known[name.casefold()]]
        for path in self.table["path"][column.isna() | (column == "")]:
            raise InputError(f"{path} has no {name}. Fill in that column for every image.")
        return column

    def groups(self, group: str | None) -> Array:
        """A number for each row. Rows of one image, or with one value of `group`, share it."""
        if not group:
            return self.images
        columns = [self.column(name) for name in split_list(group)]
        return linked(self.images, self.table.groupby(columns).ngroup().to_numpy())

    def only(self, rows: Array) -> Self:
        table = self.table[rows].reset_index(drop=True)
        return replace(self, table=table, values=self.values[rows], images=self.images[rows])

    def notes(self) -> list[str]:
        """What a reader of any result from this set should know."""
        notes = []
        if len(self.left_out):
            for reason, paths in self.left_out.groupby("reason")["path"]:
                shown = ", ".join(Path(path).name for path in paths.unique()[:3])
                more = ", …" * (paths.nunique() > 3)
                notes.append(f"Left out {len(paths)} ({reason}): {shown}{more}.")
        listed = {item.columns["class"] for item in self.items.values()}
        if lost := sorted(listed - set(self.table["class"])):
            notes.append(f"No image of {', '.join(lost)} could be used, so that class is missing.")
        low, high = self.kind.pixel_sizes or (1, 1)
        if high > low * SIZE_TOLERANCE:
            notes.append(
                f"Pixel sizes range from {low:.3g} to {high:.3g} µm, and magnification changes "
                "the features. Use one magnification, or all of them in every class."
            )
        return notes


class _Field(NamedTuple):
    examples: Examples
    fingerprint: tuple[int, ...]


def measure_set_job(
    inputs: Inputs,
    *,
    executor: Executor | None = None,
    settings: MeasureSettings | None = None,
    **options: Any,
) -> Job[MeasuredSet]:
    """Measure files, folders or a table of paths once, to explore them in several ways.

    Where no table gives an image's `class`, that is the name of its folder. `options` are
    fields of `SetSettings`.
    """
    settings = SetSettings.resolve(settings, **options)
    yield Progress("Finding images")
    items = [
        replace(item, columns={"class": Path(item.path).parent.name} | item.columns)
        for item in find_inputs(inputs, settings)
    ]
    sources = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    items = _with_label_paths(items, sources[0], settings)
    return (yield from measure_items_job(items, settings, executor))


measure_set = blocking(measure_set_job)


def class_items(source: PathLike, settings: SetSettings) -> list[Input]:
    """The files of a folder of class folders, or of a table with `path` and `class`."""
    return _with_label_paths(read_set(source, settings)["item"].tolist(), source, settings)


def measure_items_job(
    items: Sequence[Input], settings: SetSettings, executor: Executor | None = None
) -> Job[MeasuredSet]:
    """Measure what can be read. Files unlike most of the others are named as failures."""
    outcomes: list[list[_Field] | str] = []
    for outcome in ordered_map(partial(_measure, settings, None), items, executor):
        outcomes.append(outcome)
        yield Progress("Measuring images", len(outcomes), len(items))
    kinds = [part.examples.kind for parts in outcomes if isinstance(parts, list) for part in parts]
    if not kinds:
        raise InputError(f"None of the {len(items)} images could be used. {outcomes[0]}")
    usual = _commonest(kinds)
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, list) and not all(p.examples.kind.fits(usual) for p in outcome):
            yield Progress("Matching channels", index, len(items))
            outcomes[index] = _measure(settings, usual, items[index])
    return _assemble(items, outcomes, usual, settings)


def linked(*keys: Array) -> Array:
    """A number for each row, shared by rows that any chain of equal keys joins."""
    from scipy.sparse import coo_array, csgraph

    rows = np.arange(len(keys[0]))
    firsts = []
    for key in keys:
        _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    links = (np.tile(rows, len(keys)), np.concatenate(firsts))
    graph = coo_array((np.ones(len(links[0])), links), shape=(len(rows), len(rows)))
    return csgraph.connected_components(graph, directed=False)[1]


def blame(path: str, error: Exception) -> str:
    """A failure's cause, after the name of its file."""
    cause = describe(error)
    return cause if path in cause else f"{path}: {cause}"


def warn_of(failures: Iterable[str]) -> None:
    """Tell a Python caller what commands print and widgets show."""
    if lines := "\n".join(failures):
        warnings.warn(f"These files were not used:\n{lines}", stacklevel=3)


def _with_label_paths(items: list[Input], table: PathLike, settings: SetSettings) -> list[Input]:
    """Label images are listed as the images are: relative to the table."""
    name, folder = settings.labels_column, Path(table).absolute().parent
    return [
        replace(item, columns=item.columns | {name: str(folder / item.columns[name])})
        if name and item.columns.get(name)
        else item
        for item in items
    ]


def _measure(settings: SetSettings, usual: ImageKind | None, item: Input) -> list[_Field] | str:
    try:
        measured = []
        for view, labels in labelled_fields(item, settings):
            channels = Channels.of(view, settings)
            if usual:
                channels = channels.ordered_like(usual.channels)
            examples = finish(examples_job(view, channels, settings, labels))
            if usual and not examples.kind.fits(usual):
                raise InputError(
                    f"It is {_spell(examples.kind)}, but most of the set is {_spell(usual)}. "
                    "Remove it, or choose channels that all images have with --channels."
                )
            rows = examples.rows._replace(labels=None, values=examples.rows.values.astype("f4"))
            measured.append(
                _Field(examples._replace(rows=rows), fingerprints(view, channels.measured))
            )
        return measured
    except Exception as error:  # One bad file must not cost the others.
        return blame(item.path, error)


def _spell(kind: ImageKind) -> str:
    return f"{kind.ndim}D with {spell([kind.channels.names[i] for i in kind.channels.measured])}"


def _commonest(kinds: list[ImageKind]) -> ImageKind:
    layouts = Counter(kind.layout for kind in kinds)
    names = Counter(kind.channels for kind in kinds)
    return max(kinds, key=lambda kind: (layouts[kind.layout], names[kind.channels]))


def _assemble(
    items: Sequence[Input],
    outcomes: list[list[_Field] | str],
    usual: ImageKind,
    settings: SetSettings,
) -> MeasuredSet:
    records: list[dict[str, Any]] = []
    fields: list[Examples] = []
    places: dict[object, int] = {}
    keys = []
    for item, outcome in zip(items, outcomes, strict=True):
        for examples, fingerprint in outcome if isinstance(outcome, list) else ():
            fields.append(examples)
            columns = examples.origin | {"reason": examples.rows.reasons}
            for values in zip(*columns.values(), strict=True):
                row = dict(zip(columns, values, strict=True))
                records.append({"path": item.path} | item.columns | row)
                place = (item.path, row.get("position"))
                keys.append(
                    [places.setdefault(k, len(places)) for k in (place, fingerprint or place)]
                )
    table, usable = pd.DataFrame(records), np.concatenate([part.usable for part in fields])
    if not usable.any():
        cause = table["reason"].mode()[0] if len(table) else "the label images are empty"
        raise InputError(f"Nothing could be measured in this set: {cause}. Check the channels.")
    kinds = [part.kind for part in fields if part.usable.any()]
    typical = replace(usual, side=int(np.median([kind.side for kind in kinds])), blank=())
    return MeasuredSet(
        table=table[usable].drop(columns="reason").reset_index(drop=True),
        values=np.concatenate([part.rows.values[part.usable] for part in fields]),
        names=fields[0].rows.names,
        images=linked(*np.array(keys)[usable].T),
        kind=reduce(ImageKind.merged_with, dict.fromkeys(kinds), typical),
        settings=settings,
        items={item.path: item for item in items},
        left_out=table[~usable].reset_index(drop=True),
        failures=tuple(outcome for outcome in outcomes if isinstance(outcome, str)),
    )
