"""Signals of one probe that lie close together: doublets, and groups of three or more."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from napari_tas.core.arrays import Array, Spacing
from napari_tas.fish.detection.candidates import Candidates

_SIMILAR = 1.6  # the ratio of diameters up to which two signals are of similar size
_SAME_FOCUS = 0.6  # of a signal's depth; dots that the lens parts in z lie further apart


def merge_doublets(dots: Candidates, spacing: Spacing | None) -> None:
    """Among one probe's candidates, reject the fainter half of each doublet.

    Two signals of similar size, at most one diameter apart edge to edge, are a doublet. Three or
    more in such a chain are a cluster, in which each counts.
    """
    reason, cluster = dots["reason"], dots["cluster"]
    rows = np.flatnonzero((reason == "") & ~cluster)
    signals = dots.only(rows)
    size, height, shoulder = signals["size_px"], signals["height"], signals["shoulder"]
    first, second = _close_pairs(signals, spacing)
    links = coo_array((np.ones(len(first)), (first, second)), shape=(len(rows), len(rows)))
    group = connected_components(links, directed=False)[1]
    members = np.bincount(group)[group]
    cluster[rows[members > 2]] = True
    # A shoulder has no dip between it and its neighbour, so by eye they are one signal.
    alike = np.abs(np.log(size[first] / size[second])) <= np.log(_SIMILAR)
    doublet = (members[first] == 2) & (alike | shoulder[first] | shoulder[second])
    fainter = np.where(height[first] < height[second], first, second)
    reason[rows[fainter[doublet]]] = "doublet"


def _close_pairs(signals: Candidates, spacing: Spacing | None) -> tuple[Array, Array]:
    """Rows of the pairs in one nucleus whose gap is at most the smaller one's diameter."""
    places = np.column_stack([signals["y"], signals["x"]])
    size, label = signals["size_px"], signals["label"]
    first, second = KDTree(places).query_pairs(2 * size.max(initial=0), output_type="ndarray").T
    distance = np.hypot(*(places[first] - places[second]).T)
    close = label[first] == label[second]
    if "z" in signals:
        z, depth = signals["z"], signals["depth_px"]
        planes = np.abs(z[first] - z[second])
        close &= planes <= _SAME_FOCUS * (depth[first] + depth[second]) / 2
        if spacing:
            distance = np.hypot(distance, planes * spacing[0] / spacing[-1])
    close &= distance <= 2 * np.minimum(size[first], size[second])
    return first[close], second[close]
