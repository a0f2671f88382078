"""Nuclei as runs of pixels: small enough to keep, compare and store for any label image."""

import numpy as np
import pandas as pd

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.features.regions import find_regions
from napari_tas.fish.tally import regions_at
from napari_tas.segmentation.quality import AREA_FACTOR, BORDER, TOO_LARGE, TOO_SMALL

RUN_COLUMNS = ["label", "z", "y", "x", "length"]
# A nucleus whose size changes by less than this share was only brushed against.
_RETOUCHED = 0.1


def runs_of(labels: LazyArray) -> Array:
    """One row of `RUN_COLUMNS` for each horizontal run of labelled pixels."""
    regions = find_regions(labels)
    ids = regions.ids.repeat(regions.spans[:, 1] - regions.spans[:, 0])
    return np.column_stack([ids.astype(np.int64), regions.runs])


def paint_runs(labels: Array, runs: Array) -> None:
    volume = labels if labels.ndim == 3 else labels[None]
    for label, z, y, x, length in runs.tolist():
        volume[z, y, x : x + length] = label


def runs_with(runs: Array, ids: pd.Index | Array, invert: bool = False) -> Array:
    return runs[np.isin(runs[:, 0], np.asarray(ids), invert=invert)]


def geometry(runs: Array, shape: tuple[int, ...]) -> pd.DataFrame:
    """By label: the centre ``z``, ``y``, ``x``, the ``top`` row, ``pixels``, and if ``cut`` off."""
    label, z, y, x, length = runs.T
    rows, ids = pd.factorize(label)
    pixels = np.bincount(rows, length)
    middles = {"z": z, "y": y, "x": x + (length - 1) / 2}
    centre = {axis: np.bincount(rows, at * length) / pixels for axis, at in middles.items()}
    edge = (y == 0) | (y == shape[-2] - 1) | (x == 0) | (x + length == shape[-1])
    top = np.full(len(ids), shape[-2])
    np.minimum.at(top, rows, y)
    cut = np.bincount(rows, edge) > 0
    return pd.DataFrame({**centre, "top": top, "pixels": pixels, "cut": cut}, ids)


def changed(before: pd.DataFrame, after: pd.DataFrame) -> pd.Index:
    """The labels that are new, gone or reshaped between two `geometry` tables."""
    one, other = before.align(after, axis=0)
    return one.index[(one.to_numpy(float) != other.to_numpy(float)).any(axis=1)]


def exclusions(drawn: pd.DataFrame, field: pd.DataFrame, before: pd.DataFrame, ndim: int) -> Array:
    """Why each `drawn` nucleus of a `field` is not scored. All three are `geometry` tables.

    One that hardly differs from how it was `before` keeps the ``excluded`` that it had then.
    """
    whole = field.loc[~field["cut"], "pixels"]
    size = (drawn["pixels"] / whole.median()) ** (2 / ndim)
    earlier = before.reindex(drawn.index)
    retouched = (drawn["pixels"] / earlier["pixels"] - 1).abs() < _RETOUCHED
    return np.select(
        [drawn["cut"], retouched, size < 1 / AREA_FACTOR, size > AREA_FACTOR],
        [BORDER, earlier["excluded"].to_numpy(object), TOO_SMALL, TOO_LARGE],
        "",
    )


def transplant(labels: Array, runs: Array, erased: Array, painted: Array) -> None:
    """Put `painted` nuclei into `labels`, whose own are `runs`.

    Those that lie mostly where the user erased or painted make way, and pass on their ids.
    """
    by_hand = np.zeros(labels.shape, bool)
    paint_runs(by_hand, np.concatenate([erased, painted]))
    covered = pd.Series(labels[by_hand]).value_counts()
    pixels = geometry(runs, labels.shape)["pixels"]
    replaced = pixels.index[covered.reindex(pixels.index, fill_value=0) > pixels / 2]
    drawn = geometry(painted, labels.shape)
    under = regions_at(labels, drawn[["z", "y", "x"]].to_numpy())
    # A painted nucleus keeps its id, unless the one in its place leaves an id that is free.
    inherits = np.isin(under, replaced.difference(drawn.index)) & ~drawn.index.isin(replaced)
    ids = pd.Series(np.where(inherits, under, drawn.index), drawn.index)
    taken = ids.duplicated() | ids.isin(pixels.index.difference(replaced))
    highest = max(runs[:, 0].max(initial=0), painted[:, 0].max(initial=0))
    ids[taken] = highest + 1 + np.arange(taken.sum())
    paint_runs(labels, runs_with(runs, replaced) * [0, 1, 1, 1, 1])
    paint_runs(labels, np.column_stack([ids[painted[:, 0]], painted[:, 1:]]))
