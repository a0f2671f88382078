"""The eight features of Clocksin and Lerner's Table 1, for dots and for nuclei."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_tas.core.arrays import Array, LazyArray, read_plane, tiles
from napari_tas.fish.learning.crops import (
    ALL_PROBES,
    COLUMNS,
    RADIUS,
    ROWS,
    SIDE,
    Crops,
    colour_mix,
    colour_order,
    crop_batches,
)

# In the paper's order, so feature n is PAPER_FEATURES[n - 1].
PAPER_FEATURES = (
    "paper_area",
    "paper_eccentricity",
    "paper_total_intensity",
    "paper_mean_intensity",
    "paper_intensity_sd",
    "paper_max_hue",
    "paper_mean_hue",
    "paper_mean_grey",
)
# Where the hue circle is cut, in degrees: away from the objects' own colours.
BLUE, YELLOW = -120.0, 60.0
_SUMS = ["area", "y", "x", "yy", "xx", "yx", "own", "own_squared", "grey", "hued", "hue"]
_TILE = 1024
_NEIGHBOURS_IN_PLANE = np.pad(np.ones((1, 3, 3), bool), [(1, 1), (0, 0), (0, 0)])
_SURROUND = np.hypot(ROWS, COLUMNS).round() == 8


def hsi_hue(red: ArrayLike, green: ArrayLike, blue: ArrayLike, cut: float = 0.0) -> Array:
    """The HSI hue in degrees, from `cut` up to `cut` + 360. Grey has none, and gives NaN.

    >>> hsi_hue([9, 0, 0, 3], [0, 9, 0, 1], [0, 0, 9, 0]).round(2).tolist()
    [0.0, 120.0, 240.0, 19.11]
    """
    red, green, blue = (np.asarray(colour, float) for colour in (red, green, blue))
    # The same angle as the usual arccos formula, without its loss of precision near red.
    hue = np.degrees(np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue))
    hue += 360 * np.ceil((cut - hue) / 360 - 1e-12)
    return np.where((red == green) & (green == blue), np.nan, hue)


def signal_features(
    dots: pd.DataFrame,
    probes: Mapping[str, LazyArray],
    nuclear: LazyArray,
    levels: Mapping[str, float] | None = None,
) -> pd.DataFrame:
    """The eight features for each row of `dots` (``probe``, ``y``, ``x``), with its index.

    A dot's region is the connected pixels above half its height over its surround, or, with
    `levels`, those at or above its probe's level.
    """
    order = colour_order(probes)
    by_probe = None if levels is None else np.array([levels[name] for name in order])
    values = np.empty((len(dots), len(PAPER_FEATURES)))
    for rows, crops in crop_batches(dots, {name: probes[name] for name in order}, nuclear):
        values[rows] = paper_features(crops, order, by_probe)
    return pd.DataFrame(values, dots.index, PAPER_FEATURES)


def nucleus_features(
    labels: LazyArray, probes: Mapping[str, LazyArray], nuclear: LazyArray
) -> pd.DataFrame:
    """The eight features of each labelled nucleus, indexed by ``label``."""
    order = colour_order(probes)
    channels = [*(probes[name] for name in order), nuclear]
    parts = []
    for tile in tiles(labels.shape, (1, _TILE, _TILE)[-labels.ndim :]):
        plane, window = [z.start for z in tile.inner[:-2]], (tile.inner[-2], tile.inner[-1])
        ids = read_plane(labels, window, plane)
        inside = ids != 0
        y, x = np.nonzero(inside)
        values = np.array([read_plane(image, window, plane)[inside] for image in channels], float)
        region, present = pd.factorize(ids[inside])
        place = y + window[0].start, x + window[1].start
        sums = _sum_pixels(
            region, len(present), place, values[-1], colour_mix(order) @ values, YELLOW
        )
        parts.append(pd.DataFrame(sums, present))
    by_label = pd.concat(parts).groupby(level=0)
    total = by_label.sum().assign(max_hue=by_label["max_hue"].max())
    values = _from_sums({name: column.to_numpy() for name, column in total.items()})
    return pd.DataFrame(values, total.index.rename("label"), PAPER_FEATURES)


def paper_features(crops: Crops, probes: tuple[str, ...], levels: Array | None = None) -> Array:
    """(dots, 8). The plane of a dot that belongs to all probes is their mean."""
    count = len(crops.probe)
    own = crops.pixels[np.arange(count), crops.probe]
    shared = crops.probe == ALL_PROBES
    own[shared] = crops.pixels[shared, :-1].mean(axis=1)
    dot, y, x = np.nonzero(_regions(own, None if levels is None else levels[crops.probe]))
    rgb = colour_mix(probes) @ crops.pixels[dot, :, y, x].T.astype(float)
    return _from_sums(_sum_pixels(dot, count, (y, x), own[dot, y, x].astype(float), rgb, BLUE))


def _regions(own: Array, level: Array | None) -> Array:
    """In each crop, the pixels that are connected to the brightest one at its centre."""
    dot = np.arange(len(own))
    core = np.nan_to_num(own[:, RADIUS - 1 : RADIUS + 2, RADIUS - 1 : RADIUS + 2], nan=-np.inf)
    y, x = np.add(np.divmod(core.reshape(len(own), 9).argmax(axis=1), 3), RADIUS - 1)
    if level is None:
        ring = np.sort(own[:, _SURROUND])  # NaN sorts last.
        level = (own[dot, y, x] + ring[dot, np.isfinite(ring).sum(axis=1) // 2]) / 2
    bright = own >= level[:, None, None]
    bright[dot, y, x] = True
    parts = ndimage.label(bright, _NEIGHBOURS_IN_PLANE)[0].reshape(-1, SIDE, SIDE)
    return parts == parts[dot, y, x][:, None, None]


def _sum_pixels(
    region: Array, count: int, place: tuple[Array, Array], own: Array, rgb: Array, cut: float
) -> dict[str, Array]:
    """Totals over the known pixels of each region. They add up across tiles."""
    grey = rgb.mean(axis=0)
    region = np.where(np.isfinite(grey), region, count)
    y, x = (axis.astype(float) for axis in place)
    hue = hsi_hue(rgb[0], rgb[1], rgb[2], cut)
    hued = np.isfinite(hue)
    terms = None, y, x, y * y, x * x, y * x, own, own * own, grey, hued, np.where(hued, hue, 0)
    sums = {
        name: np.bincount(region, term, count + 1)[:count]
        for name, term in zip(_SUMS, terms, strict=True)
    }
    highest = np.full(count + 1, -np.inf)
    np.maximum.at(highest, region[hued], hue[hued])
    return sums | {"max_hue": highest[:count]}


def _from_sums(sums: dict[str, Array]) -> Array:
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = {name: sums[name] / sums["area"] for name in _SUMS}
        yy, xx = mean["yy"] - mean["y"] ** 2, mean["xx"] - mean["x"] ** 2
        gap = np.hypot(yy - xx, 2 * (mean["yx"] - mean["y"] * mean["x"]))
        columns = (
            sums["area"],
            np.sqrt(np.where(sums["area"] == 1, 0, 2 * gap / (yy + xx + gap)).clip(0, 1)),
            sums["own"],
            mean["own"],
            np.sqrt(np.maximum(mean["own_squared"] - mean["own"] ** 2, 0)),
            np.where(sums["hued"] > 0, sums["max_hue"], np.nan),
            sums["hue"] / sums["hued"],
            mean["grey"],
        )
    return np.column_stack(columns)
