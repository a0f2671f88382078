"""Edits of a table of dots. Its ``edit`` column marks rows as added or removed by hand."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_tas.core.arrays import Array
from napari_tas.fish.tally import positions

ADDED, REMOVED = "added", "removed"
OUTSIDE = "outside nuclei"
# In pixels: how far a point may drift in a layer's arithmetic, and a dot between two detections.
_SAME_POINT, _SAME_DOT = 1e-3, 3.0


def counted(dots: pd.DataFrame, probe: str) -> Array:
    """Which rows are the accepted dots of `probe`."""
    return (dots["probe"] == probe).to_numpy() & dots["accepted"].to_numpy()


def with_points(dots: pd.DataFrame, probe: str, points: Array) -> pd.DataFrame:
    """`dots` in which the accepted rows of `probe` are `points`, in their order."""
    own = counted(dots, probe)
    before = dots[own].reset_index(drop=True)
    rows = _nearest(positions(before), points, _SAME_POINT)
    is_new = rows < 0
    gone = before[~np.isin(np.arange(len(before)), rows) & (before["edit"] != ADDED).to_numpy()]
    if len(points) == len(before):
        # A move: the dot keeps its measurements, and a cluster its count.
        moved = np.flatnonzero(is_new & ~np.isin(np.arange(len(before)), rows))
        rows[moved] = moved
    after = before.reindex(rows).reset_index(drop=True)
    blank: dict[str, int | str] = dict.fromkeys(dots.select_dtypes(["bool", "integer"]), 0)
    blank |= {"probe": probe, "reason": "", "accepted": 1, "signals": 1}
    for name, value in blank.items():
        after[name] = np.where(rows < 0, value, after[name].to_numpy())
    after[[axis for axis in "zyx" if axis in dots]] = points
    after["edit"] = np.where(is_new, ADDED, after["edit"].to_numpy())
    gone = gone.assign(edit=REMOVED, reason="removed by hand", accepted=False, signals=0)
    return pd.concat([dots[~own], gone, after.astype(dots.dtypes.to_dict())], ignore_index=True)


def with_edits_of(dots: pd.DataFrame, earlier: pd.DataFrame) -> pd.DataFrame:
    """A new detection's `dots`, with what was added to and removed from an `earlier` one.

    A new dot gives way to an edit only if that is nearer than any dot that the user left alone.
    """
    edits = earlier[earlier["edit"] != ""]
    kept = np.ones(len(dots), bool)
    live = (dots["accepted"] | (dots["reason"] == OUTSIDE)).to_numpy()
    for probe in edits["probe"].unique():
        seen = earlier[
            counted(earlier, probe) | earlier.index.isin(edits.index[edits["probe"] == probe])
        ]
        rows = np.flatnonzero(live & (dots["probe"] == probe).to_numpy())
        old, new = positions(seen), positions(dots)[rows]
        nearest = _nearest(old, new, _SAME_DOT)
        mutual = (nearest >= 0) & (_nearest(new, old, _SAME_DOT)[nearest] == np.arange(len(rows)))
        kept[rows[mutual & (seen["edit"] != "").to_numpy()[nearest]]] = False
    return pd.concat([dots[kept], edits.filter(dots.columns)], ignore_index=True)


def _nearest(known: Array, points: Array, within: float) -> Array:
    """For each of `points`, the row of the nearest `known` point, or -1."""
    distances, rows = KDTree(known).query(points, distance_upper_bound=within)
    return np.where(np.isfinite(distances), rows, -1)
