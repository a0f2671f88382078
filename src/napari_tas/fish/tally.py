"""Counts per region from any label image and any points, and the patterns that they form."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError

COUNT_PREFIX = "count_"


def positions(table: pd.DataFrame) -> Array:
    """The (n, 2) or (n, 3) pixel coordinates in a table of dots or nuclei."""
    return np.column_stack([table[axis].to_numpy(float) for axis in "zyx" if axis in table])


def regions_at(labels: LazyArray, points: ArrayLike) -> Array:
    """The label under each of (n, d) points, in pixels; 0 off the image.

    Labels with fewer axes than the points apply to every plane.
    """
    points = np.asarray(points, float)
    if not points.size:
        return np.zeros(0, np.int64)
    if points.ndim != 2 or points.shape[1] < labels.ndim:
        raise InputError(
            f"Points of shape {points.shape} do not fit labels with {labels.ndim} axes. "
            "Give one row per point, with a coordinate for each axis of the labels."
        )
    nearest = np.floor(points[:, -labels.ndim :] + 0.5)
    inside = ((nearest >= 0) & (nearest < labels.shape)).all(axis=1)
    found = np.zeros(len(points), np.int64)
    if inside.any():
        index = tuple(nearest[inside].astype(np.intp).T)
        pointwise: LazyArray = getattr(labels, "vindex", labels)
        found[inside] = np.asarray(pointwise[index])
    return found


def sum_by_region(ids: ArrayLike, regions: ArrayLike, signals: ArrayLike = 1) -> Array:
    """For each of `ids`, the total of `signals` over the points whose region it is."""
    index = pd.Index(np.asarray(ids))
    rows = index.get_indexer(np.asarray(regions))
    weights = np.broadcast_to(np.asarray(signals, float), rows.shape)
    return np.bincount(rows + 1, weights, minlength=len(index) + 1)[1:].astype(np.int64)


def tally(nuclei: pd.DataFrame, dots: pd.DataFrame, probes: Iterable[str]) -> pd.DataFrame:
    """`nuclei` with ``count_<probe>`` from the ``probe``, ``label`` and ``signals`` of `dots`."""
    regions, signals = dots["label"].to_numpy(), dots["signals"].to_numpy()
    counts = {}
    for probe in probes:
        own = (dots["probe"] == probe).to_numpy()
        counts[COUNT_PREFIX + probe] = sum_by_region(nuclei["label"], regions[own], signals[own])
    return nuclei.assign(**counts)


def count_points(labels: Array, points: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """One row per region of `labels`: its ``label``, and ``count_<name>`` for each set of points.

    >>> count_points(np.array([[1, 1, 0, 7]]), {"red": [[0, 0], [0, 1]]})["count_red"].tolist()
    [2, 0]
    """
    ids = region_ids(labels)
    counts = {
        COUNT_PREFIX + name: sum_by_region(ids, regions_at(labels, where))
        for name, where in points.items()
    }
    return pd.DataFrame({"label": ids, **counts})


def region_ids(labels: Array) -> Array:
    """The sorted labels in use, without 0."""
    flat = np.ravel(labels)
    # Sorting only the first pixel of each run is some fifty times quicker than np.unique.
    ids = np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[:1]))
    return ids[ids != 0].astype(np.int64)


def probes_of(nuclei: pd.DataFrame) -> list[str]:
    """The probes that a table holds counts for."""
    return [name.removeprefix(COUNT_PREFIX) for name in nuclei if name.startswith(COUNT_PREFIX)]


def scored(nuclei: pd.DataFrame) -> pd.DataFrame:
    """The rows that are not excluded."""
    return nuclei[nuclei["excluded"].fillna("") == ""] if "excluded" in nuclei else nuclei


def patterns(nuclei: pd.DataFrame, probes: Sequence[str] | None = None) -> pd.Series:
    """Each nucleus's counts as text: ``2R2G``, or ``4 HER2, 2 CEP17`` for other than colours."""
    probes = probes_of(nuclei) if probes is None else probes
    initials = [probe[:1].upper() for probe in probes]
    colours = {"red", "green", "blue", "aqua", "orange", "yellow", "cyan", "magenta"}
    if all(probe.casefold() in colours for probe in probes):
        names, joint = initials, ""
    else:
        names, joint = [("×" if p[0].isdigit() else " ") + p for p in probes], ", "
    rows = nuclei[[COUNT_PREFIX + probe for probe in probes]].to_numpy().tolist()
    texts = [joint.join(f"{n}{name}" for n, name in zip(row, names, strict=True)) for row in rows]
    return pd.Series(texts, nuclei.index, str, name="pattern")
