"""Clusters: patches in which signals run together, and how many each holds."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_tas.core.arrays import Array, Tile
from napari_tas.core.jobs import Job, Progress
from napari_tas.fish.detection.channel import Channel, owns
from napari_tas.fish.detection.filters import blur
from napari_tas.fish.detection.verdicts import DIM, typical
from napari_tas.fish.tally import regions_at

_HALO = 320  # the widest nucleus, so that a tile sees all of each cluster that it owns
_WIDEST_UNIT = 2.5  # a probe's single signal over that of the probe with the smallest
_WIDE, _SWOLLEN = 3.5, 2.0  # areas at half height, in single signals
_HEAPED = 1.0  # the least mean height above half maximum, in single signals
_LIGHT_IN_PATCH = 0.75  # the share of a cluster's light that lies within its outline


class Unit(NamedTuple):
    """A probe's single signal: its width and depth at half height in pixels, and its height."""

    size: float
    depth: float
    height: float

    def extent(self, ndim: int) -> float:
        """Its pixels above half its height."""
        return np.pi / 4 * self.size**2 * (2 / 3 * self.depth if ndim == 3 else 1)

    def light(self, ndim: int) -> float:
        return self.height * 1.133 * self.size**2 * (1.064 * self.depth if ndim == 3 else 1)


def single_signals(candidates: Mapping[str, pd.DataFrame]) -> dict[str, Unit]:
    """The unit of each probe that has signals.

    Where all of a probe's signals are clusters, the other probes show how wide one would be.
    """
    units = {}
    for name, dots in candidates.items():
        signals = dots[["size_px", "depth_px", "height"]].to_numpy()[dots["reason"] == ""]
        if len(signals):
            signals = signals[signals[:, 2] >= DIM * typical(signals[:, 2])]
            size = signals[:, 0]
            singles = signals[size <= 1.4 * np.quantile(size, 0.25, method="lower")]
            units[name] = Unit(*np.quantile(singles, 0.5, axis=0, method="lower").tolist())
    least = min((unit.size for unit in units.values()), default=0)
    return {
        name: unit if unit.size < _WIDEST_UNIT * least else unit._replace(size=1.2 * least)
        for name, unit in units.items()
    }


def find_clusters_job(dots: pd.DataFrame, channel: Channel, unit: Unit) -> Job[pd.DataFrame]:
    """One probe's candidates, with a row added for each cluster and its members rejected."""
    reason, found = dots["reason"].to_numpy(object, copy=True), []
    # Haze makes bright patches too, but only signals make peaks as high as a signal.
    seeds = np.isin(reason, ["", "faint", "ridge", "too wide", "classifier"])
    seeds &= dots["height"].to_numpy() > unit.height / 2
    places = np.column_stack([dots.get("z", np.zeros(len(dots))), dots["y"], dots["x"]])
    tiles = channel.tiles(_HALO)
    for done, tile in enumerate(tiles):
        yield Progress("Finding clusters", done, len(tiles))
        corner = np.array([0, *(span.start for span in tile.outer)])
        patches, table = _patches(channel, tile, unit)
        if table.empty:
            continue
        row = pd.MultiIndex.from_frame(table[["patch", "label"]]).get_indexer(
            pd.MultiIndex.from_arrays([regions_at(patches, places - corner), dots["label"]])
        )
        peaks = np.bincount(row[(dots["reason"] == "") & (row >= 0)], minlength=len(table))
        seeded = np.bincount(row[seeds & (row >= 0)], minlength=len(table)) > 0
        is_cluster = (seeded | table["saturated"].to_numpy()) & _is_cluster(table, peaks)
        members = np.append(is_cluster, False)[row]
        reason[members] = "in cluster"
        strongest = dots[["snr", "sharpness"]][members].groupby(row[members]).max()
        table = table.join(strongest)[is_cluster].fillna(0)
        table[["z", "y", "x"]] += corner
        found.append(table)
    clusters = [_as_dots(table, dots.columns) for table in found if len(table)]
    return pd.concat([dots.assign(reason=reason), *clusters], ignore_index=True)


def _is_cluster(patches: pd.DataFrame, peaks: Array) -> Array:
    """Whether a patch is too large, and holds too much light, to be just its `peaks`."""
    extent, light, peaks = patches["extent"].to_numpy(), patches["light"].to_numpy(), peaks.clip(1)
    # Saturation widens one bright signal, and hides how much light it has.
    wide = extent >= _WIDE * np.where(patches["saturated"], 1.5, 1)
    large = (wide & (light >= 2 * peaks + 2)) | ((extent >= _SWOLLEN) & (light >= 8 * peaks))
    # Signals that run together add up, whereas a patch of haze is lower than one of them.
    return large & (patches["saturated"] | (patches["level"] >= _HEAPED)).to_numpy()


def _patches(channel: Channel, tile: Tile, unit: Unit) -> tuple[Array, pd.DataFrame]:
    """A tile's patches above half a signal's height, and the large ones that it owns.

    The table has a row for each patch and nucleus, with ``extent`` and ``light`` in signals.
    """
    pixels = channel.pixels(tile.outer)
    image, saturated = pixels.filled, pixels.saturated
    image[saturated] = pixels.values[saturated]
    nuclei = np.broadcast_to(channel.read_nuclei(tile.outer), image.shape)
    inside = np.flatnonzero(nuclei)
    labels = nuclei.ravel()[inside]
    smooth = blur(image, unit.size / 5).ravel()[inside]
    rise = smooth - _backgrounds(labels, smooth, saturated.ravel()[inside])
    bright = rise > unit.height / 2
    inside, labels, rise = inside[bright], labels[bright], rise[bright]
    mask = np.zeros(image.shape, bool)
    mask.ravel()[inside] = True
    patches = ndimage.label(mask if len(mask) > 1 else mask[0])[0].reshape(mask.shape)
    patch, ndim = patches.ravel()[inside], 3 if len(mask) > 1 else 2

    top = np.zeros(patch.max(initial=0) + 1, rise.dtype)
    np.maximum.at(top, patch, rise)
    core = rise > top[patch] / 2
    large = (np.bincount(patch, core)[patch] >= _SWOLLEN * unit.extent(ndim)) & (
        top[patch] > 0.8 * unit.height
    )
    if not large.any():
        return patches, pd.DataFrame()
    z, y, x = np.unravel_index(inside[large], mask.shape)
    parts = pd.DataFrame({"z": z, "y": y, "x": x, "patch": patch[large], "label": labels[large]})
    parts = parts.assign(rise=rise[large], core=core[large], saturated=saturated[z, y, x])
    table = _summarise(parts.assign(level=parts["rise"].where(parts["core"]) / unit.height))
    table["size_px"] = unit.size * (table["core"] / unit.extent(ndim)) ** (1 / ndim)
    table["extent"] = table["core"] / unit.extent(ndim)
    table["light"] /= _LIGHT_IN_PATCH * unit.light(ndim)
    return patches, table[owns(tile, table[["z", "y", "x"]].to_numpy())].reset_index(drop=True)


def _backgrounds(labels: Array, values: Array, saturated: Array) -> Array:
    """For each pixel, the median of its nucleus.

    A nucleus with saturated pixels may be full of signal, so it gets no more than the usual.
    """
    if not len(labels):
        return values
    # Runs of one label are looked up once, and every fifth pixel is enough for a median.
    starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
    sample = np.append(
        np.arange(0, len(labels), 5), starts[pd.Index(labels[starts]).duplicated() == 0]
    )
    median = pd.Series(values[sample]).groupby(labels[sample]).median()
    full = median.index.isin(labels[saturated])
    dark = (
        pd.Series(values[sample]).groupby(labels[sample]).quantile(0.25).median()
        if full.any()
        else 0
    )
    level = np.where(full, np.minimum(median, dark), median)
    return level[median.index.get_indexer(labels[starts])].repeat(
        np.diff(starts, append=len(labels))
    )


def _summarise(pixels: pd.DataFrame) -> pd.DataFrame:
    """A row for each patch and nucleus, placed on its pixel nearest to its centroid."""
    groups = pixels.groupby(["patch", "label"])
    off_centre = ((pixels[["z", "y", "x"]] - groups[["z", "y", "x"]].transform("mean")) ** 2).sum(
        axis=1
    )
    middle = pixels.loc[off_centre.groupby(groups.ngroup()).idxmin(), ["z", "y", "x"]]
    table = groups.agg(
        height=("rise", "max"),
        light=("rise", "sum"),
        core=("core", "sum"),
        level=("level", "mean"),
        saturated=("saturated", "any"),
    ).reset_index()
    return table.join(middle.reset_index(drop=True).astype(float))


def _as_dots(clusters: pd.DataFrame, columns: pd.Index) -> pd.DataFrame:
    signals = clusters["light"].round().astype(int)
    extra = {"depth_px": np.nan, "shoulder": False, "reason": "", "cluster": True}
    dots = clusters.assign(signals=signals, **extra).astype({"height": float})
    return dots[columns.intersection(dots.columns)]
