"""Peaks at a ladder of scales, each measured against the noise round it."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree

from napari_tas.core.arrays import Array
from napari_tas.fish.detection.filters import blur, box_mean, halve, pit_depths, sharpen, summits
from napari_tas.fish.detection.pixels import Pixels

# The Gaussian of each scale, in pixels. Every second one works on an image of half the size.
SCALES = tuple(0.8 * 2 ** (step / 2) for step in range(6))
CANDIDATE_SNR = 4.0
FWHM = 2.3548

_CELL = 4  # pixels to a side of one value of the noise map
_PIT_PER_NOISE = 0.15  # mean pit depth over the curvature's standard deviation, in white noise
_SHARPENING = 6.0
_REACH = 4.5  # filter widths at which a dot has fallen to its background, and a ridge has not
_BESIDE = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])
_RING = np.array([*2 * _BESIDE, *product((-2, 2), (-1, 1)), *product((-1, 1), (-2, 2))])
_HOT_SHARPNESS = 0.82  # a dot 1.5 pixels wide has 0.71, a lone pixel 1


def binning(scale: int) -> int:
    return 2 ** (scale // 2)


class ScaleSpace:
    """The peaks of one tile. `aspect` is a pixel's width over the distance between planes."""

    def __init__(self, pixels: Pixels, aspect: float | None, sensitivity: float = 1.0) -> None:
        self.pixels, self._aspect = pixels, aspect
        self._least_snr = CANDIDATE_SNR / max(sensitivity, 1)
        self._octaves = [(pixels.filled, pixels.known)]
        self._found: dict[int, pd.DataFrame] = {}
        self.hot_pixels = self._mend_hot_pixels()

    def peaks(self, scale: int) -> pd.DataFrame:
        """``z``, ``y``, ``x``, ``curvature``, ``snr``, ``sigma`` and ``ridge`` of each peak."""
        if scale not in self._found:
            self._found[scale] = self._search(scale)
        return self._found[scale]

    def snr_at(self, points: Array) -> Array:
        """The SNR that a peak of the finest scale has at each of (n, 3) points."""
        smooth, noise, _ = self._filter(0)
        where = points.round().astype(np.intp)
        return _shapes(smooth, where, _REACH)[0] / _noise_at(noise, where, smooth.shape)

    def _mend_hot_pixels(self) -> pd.DataFrame:
        """Take them out of the image, where any wider filter would make dots of them."""
        peaks = self.peaks(0)
        where = peaks[["z", "y", "x"]].to_numpy().round().astype(np.intp)
        filled = self.pixels.filled
        centre = filled[tuple(where.T)]
        beside = _sample(self.pixels.values, where, _BESIDE).mean(axis=0)
        rise = centre - np.median(_sample(filled, where, _RING), axis=0)
        alone = (centre - beside > _HOT_SHARPNESS * rise) & (centre - beside < 1.3 * rise)
        hot = alone & (peaks["snr"].to_numpy() > CANDIDATE_SNR + 1)
        if hot.any():
            for image in (filled, self.pixels.values):
                image[tuple(where[hot].T)] = beside[hot]
            self._found.clear()
        return peaks[hot].assign(height=rise[hot])

    def _filter(self, scale: int) -> tuple[Array, Array, Array | None]:
        """The smoothed image of a scale, its noise map, and which of its pixels are known."""
        while len(self._octaves) <= scale // 2:
            image, known = self._octaves[-1]
            self._octaves.append((halve(image), None if known is None else halve(known)))
        image, known = self._octaves[scale // 2]
        sigma = SCALES[scale % 2]
        sigma_z = 0.8 if self._aspect is None else min(1.5 * SCALES[scale] * self._aspect, 3.0)
        smooth = blur(image, sigma, sigma_z)
        # Noise of a few grey levels is skewed towards peaks, so the rounding is added to it.
        rounding = np.float32(0.15 * self.pixels.least_noise / sigma**3)
        noise = np.maximum(_noise_map(smooth, known, sigma) + rounding / 2, rounding)
        return smooth, noise, known

    def _search(self, scale: int) -> pd.DataFrame:
        smooth, noise, known = self._filter(scale)
        factor, sigma = binning(scale), SCALES[scale % 2]
        # Sharpening parts dots that touch. The curvature is twice the step down that it adds.
        gain = _SHARPENING * sigma**2
        sharp = sharpen(smooth, gain)
        where = summits(sharp, smooth, noise * np.float32(gain * self._least_snr / 2), _CELL)
        if known is not None:
            where = where[known[tuple(where.T)] >= 0.5]
        curvature, offset, variance, ridge = _shapes(smooth, where, _REACH * sigma)
        local = _noise_at(noise, where, smooth.shape)
        snr = curvature / local
        kept = np.flatnonzero(snr > self._least_snr)
        kept = kept[_stand_apart(sharp, where[kept], (2 * sigma**2 + gain / 2) * local[kept])]
        centres = where + np.insert(offset, 0, 0, axis=1)
        top = smooth[tuple(where.T)]
        shoulder = (
            top - _circle(smooth, centres, 2.5 * sigma).max(axis=0) < 0.6 * sigma**2 * curvature
        )
        # Sharpening also raises the corners of flat bright areas, where the light goes on.
        beyond = np.sort(_circle(smooth, centres, 8 * sigma), axis=0)[-3]
        kept = kept[(~shoulder | (top - beyond > 1.5 * sigma**2 * curvature))[kept]]
        y, x = ((centres[:, 1:] + 0.5) * factor - 0.5).T
        columns = {
            "z": where[:, 0].astype(float),
            "y": y.clip(0, self.pixels.values.shape[1] - 1),
            "x": x.clip(0, self.pixels.values.shape[2] - 1),
            "curvature": curvature,
            "snr": snr,
            "sigma": factor * np.sqrt(np.maximum(variance - sigma**2, 0.25)),
            "ridge": ridge,
            "shoulder": shoulder,
        }
        return pd.DataFrame({name: column[kept] for name, column in columns.items()})


def _noise_map(smooth: Array, known: Array | None, sigma: float) -> Array:
    """The standard deviation that noise and texture give the curvature, for each cell.

    Noise makes as many pits as peaks, whereas dots and edges make none. So pits measure the
    noise however many dots there are, and however bright.
    """
    pits, levels = pit_depths(smooth), _cells(smooth)
    depth = _cells(pits if known is None else pits * known)
    weight = np.ones_like(depth) if known is None else _cells(known)
    radius = round(4.6 * sigma)

    def mean(total: Array, share: Array) -> Array:
        cells = box_mean(share, radius) + 1e-9
        # Few cells give a poor estimate, so err on the high side.
        return box_mean(total, radius) / cells * (0.85 + 1.5 / (2 * radius + 1) / np.sqrt(cells))

    # Bright parts are noisier: a small nucleus must not be judged by the dark round it.
    bright = levels * box_mean(weight, radius) >= box_mean(levels * weight, radius)
    noise = np.maximum(mean(depth, weight), mean(depth * bright, weight * bright))
    return noise / np.float32(_PIT_PER_NOISE)


def _noise_at(noise: Array, where: Array, shape: tuple[int, ...]) -> Array:
    # Repeated edge pixels are averaged with fewer others, and so are noisier.
    edges = ((where == 0) | (where == np.subtract(shape, 1)))[:, 1:].sum(axis=1)
    return noise[where[:, 0], where[:, 1] // _CELL, where[:, 2] // _CELL] * 1.3**edges


def _cells(values: Array) -> Array:
    return halve(halve(values))


def _sample(image: Array, where: Array, steps: Array) -> Array:
    """The (steps, n) values at whole (y, x) steps from each point."""
    y = (where[:, 1] + steps[:, :1]).clip(0, image.shape[1] - 1)
    x = (where[:, 2] + steps[:, 1:]).clip(0, image.shape[2] - 1)
    return image[where[:, 0], y, x].astype(float)


def _circle(
    image: Array, centres: Array, radius: float, start: Array | float = 0.0, count: int = 12
) -> Array:
    """The (count, n) values on a circle round each centre, from the angle `start` on."""
    turns = start + 2 * np.pi / count * np.arange(count)[:, None]
    z, y, x = centres.T
    places = np.broadcast_arrays(z, y + radius * np.cos(turns), x + radius * np.sin(turns))
    return ndimage.map_coordinates(image, places, float, order=1, mode="nearest")


def _shapes(smooth: Array, where: Array, reach: float) -> tuple[Array, Array, Array, Array]:
    """Each summit's curvature, sub-pixel offset, Gaussian variance, and whether it is a ridge."""
    patch = _sample(smooth, where, np.array([*product((-1, 0, 1), repeat=2)])).reshape(3, 3, -1)
    top = patch[1, 1]
    down, across = 2 * top - patch[0, 1] - patch[2, 1], 2 * top - patch[1, 0] - patch[1, 2]
    twist = (patch[0, 2] + patch[2, 0] - patch[0, 0] - patch[2, 2]) / 4
    mean, spread = (down + across) / 2, np.hypot((down - across) / 2, twist)
    slope = np.array([patch[2, 1] - patch[0, 1], patch[1, 2] - patch[1, 0]]) / 2
    offset = (slope / np.maximum([down, across], 1e-30)).T.clip(-0.49, 0.49)

    steepest = np.arctan2(2 * twist, down - across) / 2
    drops = top - _circle(smooth, where, reach, steepest, 4)
    ridge = drops[1::2].max(axis=0) < 0.3 * drops[::2].mean(axis=0)

    # For a Gaussian, the drop at `reach` over the drop at one pixel depends on its width alone.
    variances = np.geomspace(0.5, 40, 64)
    ratios = np.expm1(-(reach**2) / 2 / variances) / np.expm1(-0.5 / variances)
    variance = np.interp(2 * drops[::2].mean(axis=0) / (mean + spread), ratios, variances)
    return mean - spread / 2, offset, variance, ridge


def _stand_apart(smooth: Array, where: Array, noise: Array) -> Array:
    """False for a summit with no dip, deeper than the noise, between it and a higher one."""
    pairs = KDTree(where * (0.6, 1, 1)).query_pairs(3.7, output_type="ndarray")
    heights = smooth[tuple(where.T)]
    lower = np.where(heights[pairs[:, 0]] < heights[pairs[:, 1]], *pairs.T)
    saddle = np.min([*_between(smooth, *where[pairs.T])], axis=0)
    apart = np.ones(len(where), bool)
    apart[lower[heights[lower] - saddle < noise[lower]]] = False
    return apart


def _between(smooth: Array, first: Array, second: Array) -> Iterator[Array]:
    for share in (0.3, 0.5, 0.7):
        yield ndimage.map_coordinates(smooth, (first + share * (second - first)).T, order=1)
