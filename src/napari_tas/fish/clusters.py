"""Clusters: patches in which signals run together, and how many each holds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from napari_tas.core.arrays import Array
from napari_tas.core.jobs import Job, Progress
from napari_tas.features.regions import Regions
from napari_tas.fish.detection.candidates import Candidates
from napari_tas.fish.detection.channel import TILE, Channel
from napari_tas.fish.detection.filters import blur
from napari_tas.fish.signal_unit import Unit, have_company
from napari_tas.fish.tally import regions_at

_MARGIN = 16
_WIDE, _SWOLLEN = 3.5, 1.8  # areas at half height, in single signals


class _Patch(NamedTuple):
    """Connected pixels above half a signal's height. Measures are in single signals."""

    centre: Array
    top: float
    extent: float  # of the part above half its own height
    level: float  # the mean height of that part
    light: float
    saturated: bool

    def is_cluster(self, peaks: int, seeds: int, unit: Unit) -> bool:
        """Whether it holds too much light to be just its accepted `peaks`."""
        # One signal can be bright or out of focus, and saturation widens it.
        wide = self.extent >= _WIDE * (1.5 if self.saturated else 1)
        is_group = wide or (peaks > 1 and not self.saturated)
        peaks = max(peaks, 1)
        explained = 2.5 * unit.most + (peaks - 1) * (1 + unit.most) / 2
        large = self.light >= explained and (is_group or self.light >= 7 * peaks)
        # Signals that run together add up and show as peaks, whereas haze is low and smooth.
        heaped = seeds > 0 and self.level >= (1.0 if seeds < 3 else 0.7)
        return large and (self.saturated or heaped)


def find_clusters_job(
    dots: Candidates, channel: Channel, nuclei: Regions, unit: Unit
) -> Job[Candidates]:
    """One probe's candidates, with a row added for each cluster and its members rejected."""
    reason, labels = dots["reason"], dots["label"]
    places = np.column_stack([dots.get("z", np.zeros(len(labels))), dots["y"], dots["x"]])
    seeds = (dots["height"] > unit.height / 2) & (reason != "hot pixel")
    seeds &= (reason != "autofluorescence") & (reason != "bleed-through")
    odd = (dots["size_px"] > 1.25 * unit.size) | have_company(dots, seeds, 2 * unit.size)
    suspects = labels[(seeds & (odd | (reason != ""))) | dots["saturated"]]
    is_suspect = np.isin(nuclei.ids, suspects)
    quality, order = np.column_stack([dots["snr"], dots["sharpness"]]), np.argsort(labels)
    spans = np.searchsorted(labels[order], np.column_stack([nuclei.ids, nuclei.ids + 1]))

    found: list[dict[str, Any]] = []
    for wanted in is_suspect, ~is_suspect:
        for done, (index, part, corner) in enumerate(_by_tile(channel, nuclei, wanted)):
            if done % 50 == 0:
                yield Progress("Finding clusters", done, int(wanted.sum()))
            label, rows = nuclei.ids[index], order[slice(*spans[index])]
            box = nuclei.boxes[index] - corner
            for patch, inside in _patches(part, box, label, places[rows] - corner, unit):
                members = rows[inside]
                if patch.is_cluster(np.sum(reason[members] == ""), np.sum(seeds[members]), unit):
                    reason[members] = "in cluster"
                    best = quality[members].max(axis=0, initial=0)
                    placed = patch._replace(centre=patch.centre + corner)
                    found.append(_as_dot(placed, unit, label, best, len(channel.image.shape)))
        # A saturated sheet can cover a nucleus without a peak in it, so then all need a look.
        if not any(row["saturated"] for row in found):
            break
    shared = {"probe": dots["probe"][0], "probability": np.nan}
    added = {
        name: np.array([(shared | row)[name] for row in found], dots[name].dtype) for name in dots
    }
    return Candidates.joined([dots, added])


def _by_tile(
    channel: Channel, nuclei: Regions, wanted: Array
) -> Iterator[tuple[int, Channel, Array]]:
    """The index of each `wanted` nucleus, a part of `channel` that holds it, and the part's corner.

    Neighbours share a part, so that a lazy image is not decoded once for each.
    """
    first, last = nuclei.boxes[:, 0, 1:], nuclei.boxes[:, 1, 1:]
    indices = np.flatnonzero(wanted & ((last - first).max(axis=1) <= TILE))
    tile = first[indices] // channel.tile_side @ (2**32, 1)
    for group in (indices[tile == one] for one in np.unique(tile)):
        top, left = (first[group].min(axis=0) - _MARGIN).clip(0)
        bottom, right = last[group].max(axis=0) + _MARGIN
        part = channel.loaded(np.s_[top:bottom, left:right])
        for index in group:
            yield index, part, np.array([0, top, left])


def _patches(
    channel: Channel, box: Array, label: int, places: Array, unit: Unit
) -> Iterator[tuple[_Patch, Array]]:
    """The large patches of one nucleus, each with a mask of the (n, 3) `places` that lie in it."""
    window = tuple(slice(max(start - _MARGIN, 0), stop + _MARGIN) for start, stop in box.T[1:])
    corner, pixels = np.array([0, *(span.start for span in window)]), channel.pixels(window)
    smooth = blur(np.where(pixels.saturated, pixels.values, pixels.filled), unit.size / 5)
    nucleus = np.broadcast_to(channel.read_nuclei(window) == label, smooth.shape)
    # A nucleus that is full of signal shows no background of its own.
    is_full = pixels.saturated[nucleus].mean() > 0.15
    rise = smooth - (np.quantile(smooth, 0.1) if is_full else np.median(smooth[nucleus]))
    rise /= unit.height
    patches = ndimage.label(nucleus & (rise > 0.5))[0]
    ndim, holder = len(channel.image.shape), regions_at(patches, places - corner)
    least = _SWOLLEN * unit.extent(ndim)
    for number in np.flatnonzero(np.bincount(patches.ravel())[1:] >= least) + 1:
        where = np.nonzero(patches == number)
        heights, points = rise[where], np.column_stack(where)
        top = float(heights.max())
        core = heights[heights > top / 2]
        if len(core) < least:
            continue
        middle = points[((points - points.mean(axis=0)) ** 2).sum(axis=1).argmin()] + corner
        # Of a Gaussian, this share of the light lies above the outline.
        light = heights.sum() * unit.height / unit.light(ndim) / max(1 - 0.5 / top, 0.7)
        saturated = bool(pixels.saturated[where].any())
        extent = len(core) / unit.extent(ndim)
        yield _Patch(middle, top, extent, core.mean(), light, saturated), holder == number


def _as_dot(patch: _Patch, unit: Unit, label: int, quality: Array, ndim: int) -> dict[str, Any]:
    return dict(zip("zyx"[-ndim:], patch.centre[-ndim:].astype(float), strict=True)) | {
        "label": label,
        "size_px": unit.size * patch.extent ** (1 / ndim),
        "depth_px": unit.depth,
        "height": patch.top * unit.height,
        "snr": quality[0],
        "sharpness": quality[1],
        "saturated": patch.saturated,
        "shoulder": False,
        "reason": "",
        "cluster": True,
        "signals": round(patch.light),
    }
