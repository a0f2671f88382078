"""The features of a set of images, and which of its rows belong together."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from napari_tas.core.arrays import SIZE_TOLERANCE, Array
from napari_tas.core.errors import InputError
from napari_tas.core.settings import split_list
from napari_tas.io.inputs import Input
from napari_tas.phenotype.examples import ImageKind
from napari_tas.phenotype.settings import MeasureSettings


@dataclass(frozen=True)
class MeasuredSet:
    """One row of `table` (where it is from) and of `values` for each image or cell.

    Rows that share a number in `images` are cells, frames or copies of one image. `left_out`
    holds the rows with nothing to measure, and `failures` names each file that was not used.
    `unsampled` counts the cells beyond their file's share of the setting `most_cells`.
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
    unsampled: int = 0

    @property
    def unit(self) -> str:
        return "images" if self.kind.regions == "field" else "cells"

    def column(self, name: str) -> pd.Series:
        """A column of the table, in any letter case, that is filled in for every row."""
        column = self.table[column_named(name, self.table)]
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
        if self.unsampled:
            notes.append(
                "Crowded images gave a random sample of their cells, which leaves "
                f"{self.unsampled} unused. To use more, raise 'most cells' (--most-cells)."
            )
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


def column_named(name: str, columns: Iterable[object]) -> str:
    """The one of `columns` that has this name in any letter case."""
    known = {str(column).casefold(): str(column) for column in columns}
    if name.casefold() not in known:
        raise InputError(
            f"The set has no column '{name}'. Choose from {', '.join(known.values())}, "
            "or give a CSV with that column."
        )
    return known[name.casefold()]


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
