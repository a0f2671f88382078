"""Peaks at a ladder of scales, each measured against the noise round it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_tas.core.arrays import Array
from napari_tas.fish.detection.filters import blur, circles, halve, summits
from napari_tas.fish.detection.noise import CELL, LocalNoise
from napari_tas.fish.detection.pixels import Pixels
from napari_tas.fish.detection.spikes import are_clumps, meet_by_chance

# The Gaussian of each scale, in pixels. Every second one works on an image of half the size.
SCALES = tuple(0.8 * 2 ** (step / 2) for step in range(6))
FWHM = 2.3548

CANDIDATE_SNR = 4.0
_SHARPENING = 6.0
_REACH = 4.5  # filter widths at which a dot has fallen to its background, and a ridge has not
_HOT_SHARPNESS = 0.82  # a dot 1.5 pixels wide has 0.71, a lone pixel 1
_HOT_SNR = 7.0
_BLINDING_SNR = 15.0  # from here on, a hot pixel can hide a dot beside it
_VARIANCES = np.geomspace(0.5, 40, 64)
_BESIDE = np.array([[-1], [0], [1]])


def binning(scale: int) -> int:
    return 2 ** (scale // 2)


class Peaks(NamedTuple):
    """One row per peak, in pixels of the tile."""

    centre: Array  # (n, 3)
    curvature: Array
    snr: Array
    sigma: Array
    contrast: Array  # the height, over the rise of its surroundings from the image's dark level
    ridge: Array
    shoulder: Array  # no maximum of the smoothed image, since it leans on a neighbour

    def only(self, rows: Array) -> "Peaks":
        return Peaks(*(column[rows] for column in self))

    @staticmethod
    def joined(parts: Iterable["Peaks"]) -> "Peaks":
        return Peaks(*map(np.concatenate, zip(*parts, strict=True)))


class _Shapes(NamedTuple):
    """What the 3×3 pixels and a cross of four points round each summit tell."""

    centre: Array
    top: Array
    base: Array
    curvature: Array  # the mean of the two principal ones, weighted 3 : 1 towards the weaker
    variance: Array  # of the Gaussian with the same cross-section
    ridge: Array


class ScaleSpace:
    """The peaks of one tile. `aspect` is a pixel's width over the distance between planes."""

    def __init__(self, pixels: Pixels, aspect: float | None, sensitivity: float = 1.0) -> None:
        self.pixels, self._aspect = pixels, aspect
        self.least_snr = CANDIDATE_SNR / max(sensitivity, 1)
        self._octaves = [(pixels.filled, pixels.known)]
        self._found: dict[int, Peaks] = {}
        self._with_spikes: Array | None = None
        self.hot_pixels, self.hot_heights = self._mend_hot_pixels()

    def peaks(self, scale: int) -> Peaks:
        if scale not in self._found:
            self._found[scale] = self._search(scale)
        return self._found[scale]

    def snr_at(self, points: Array) -> Array:
        """The SNR that a peak of the finest scale has at each of (n, 3) points."""
        smooth, noise, _ = self._filter(0)
        where = points.round().astype(np.intp)
        shapes = _shapes(smooth, where, SCALES[0])
        return shapes.curvature / noise.at(where, shapes.base, shapes.top)

    def _mend_hot_pixels(self) -> tuple[Peaks, Array]:
        """Take them out of the image, where any wider filter would make dots of them."""
        found, filled = self.peaks(0), self.pixels.filled
        # A lone pixel looks no wider than the filter, so the wide peaks need no look.
        rows = np.flatnonzero((found.snr > _HOT_SNR) & (found.sigma < 1.5 * SCALES[0]))
        where = found.centre[rows].round().astype(np.intp)
        top = filled[tuple(where.T)]
        beside = _patches(self.pixels.values, where)[1::2].mean(axis=0)
        rise = top - np.median(circles(filled, where, 2.5), axis=0)
        hot = (top - beside > _HOT_SHARPNESS * rise) & (top - beside < 1.3 * rise)
        if meet_by_chance(int(hot.sum()), filled.size):
            self._with_spikes = filled.copy()
        for image in (filled, self.pixels.values):
            image[tuple(where[hot].T)] = beside[hot]
        self._found[0] = found.only(np.delete(np.arange(len(found.snr)), rows[hot]))
        if self._with_spikes is not None or (found.snr[rows[hot]] > _BLINDING_SNR).any():
            self._found.clear()
        return found.only(rows[hot]), rise[hot]

    def _filter(self, scale: int) -> tuple[Array, LocalNoise, Array | None]:
        """The smoothed image of a scale, its noise, and which of its pixels are known."""
        while len(self._octaves) <= scale // 2:
            image, known = self._octaves[-1]
            self._octaves.append((halve(image), None if known is None else halve(known)))
        image, known = self._octaves[scale // 2]
        sigma = SCALES[scale % 2]
        smooth = blur(image, sigma, self._sigma_z(scale))
        return smooth, LocalNoise(smooth, known, sigma, self.pixels.least_noise), known

    def _sigma_z(self, scale: int) -> float:
        return 0.8 if self._aspect is None else min(1.5 * SCALES[scale] * self._aspect, 3.0)

    def _are_clumps(self, scale: int, where: Array, base: Array) -> Array:
        """Which peaks are only spikes that met by chance."""
        if (image := self._with_spikes) is None:
            return np.zeros(len(where), bool)
        for _ in range(scale // 2):
            image = halve(image)
        if len(image) > 1:
            image = ndimage.gaussian_filter1d(image, self._sigma_z(scale), axis=0)
        return are_clumps(image, where, base)

    def _search(self, scale: int) -> Peaks:
        smooth, noise, known = self._filter(scale)
        factor, sigma = binning(scale), SCALES[scale % 2]
        # Sharpening parts dots that touch. The curvature is twice the step down that it adds.
        gain = _SHARPENING * sigma**2
        least = noise.lower_bound() * np.float32(gain * self.least_snr / 2)
        sharp, where = summits(smooth, gain, least, CELL)
        if known is not None:
            where = where[known[tuple(where.T)] >= 0.5]
        shapes = _shapes(smooth, where, sigma)
        local = noise.at(where, shapes.base, shapes.top)
        kept = np.flatnonzero(shapes.curvature > self.least_snr * local)
        kept = kept[~self._are_clumps(scale, where[kept], shapes.base[kept])]
        kept = kept[_stand_apart(sharp, where[kept], (2 * sigma**2 + gain / 2) * local[kept])]
        centre, top, base, curvature, variance, ridge = (column[kept] for column in shapes)

        least_height = sigma**2 * curvature
        shoulder = top - circles(smooth, centre, 2.5 * sigma).max(axis=0) < 0.6 * least_height
        # Sharpening also raises the corners of flat bright areas, where the light goes on.
        beyond = np.sort(circles(smooth, centre[shoulder], 8 * sigma), axis=0)[-3]
        corner = shoulder.copy()
        corner[shoulder] = top[shoulder] - beyond < 1.5 * least_height[shoulder]
        centre[:, 1:] = (centre[:, 1:] + 0.5) * factor - 0.5
        centre = centre.clip(0, np.subtract(self.pixels.values.shape, 1))
        width = factor * np.sqrt(np.maximum(variance - sigma**2, 0.25))
        contrast = (top - base) / np.maximum(base - noise.dark, local[kept])
        peaks = Peaks(centre, curvature, curvature / local[kept], width, contrast, ridge, shoulder)
        return peaks.only(~corner)


def _patches(image: Array, where: Array) -> Array:
    """The (9, n) pixels round each point, row by row."""
    _, height, width = image.shape
    rows = where[:, 0] * height + (where[:, 1] + _BESIDE).clip(0, height - 1)
    columns = (where[:, 2] + _BESIDE).clip(0, width - 1)
    return image.take(rows[:, None] * width + columns).reshape(9, -1).astype(float)


def _shapes(smooth: Array, where: Array, sigma: float) -> _Shapes:
    patch = _patches(smooth, where).reshape(3, 3, -1)
    top, reach = patch[1, 1], _REACH * sigma
    down, across = 2 * top - patch[0, 1] - patch[2, 1], 2 * top - patch[1, 0] - patch[1, 2]
    twist = (patch[0, 2] + patch[2, 0] - patch[0, 0] - patch[2, 2]) / 4
    mean, spread = (down + across) / 2, np.sqrt(((down - across) / 2) ** 2 + twist**2)
    slope = np.array([patch[2, 1] - patch[0, 1], patch[1, 2] - patch[1, 0]]) / 2
    centre = where.astype(float)
    centre[:, 1:] += (slope / np.maximum([down, across], 1e-30)).T.clip(-0.49, 0.49)

    steepest = np.arctan2(2 * twist, down - across) / 2
    drops = top - circles(smooth, where, reach, 4, steepest)
    steep = drops[::2].mean(axis=0)
    ridge = drops[1::2].max(axis=0) < 0.3 * steep
    # For a Gaussian, the drop at `reach` over the drop at one pixel depends on its width alone.
    ratios = np.expm1(-(reach**2) / 2 / _VARIANCES) / np.expm1(-0.5 / _VARIANCES)
    variance = np.interp(2 * steep / np.maximum(mean + spread, 1e-30), ratios, _VARIANCES)
    median_drop = (drops.sum(axis=0) - drops.max(axis=0) - drops.min(axis=0)) / 2
    return _Shapes(centre, top, top - median_drop, mean - spread / 2, variance, ridge)


def _stand_apart(image: Array, where: Array, noise: Array) -> Array:
    """False for a summit with no dip, deeper than the noise, between it and a higher one."""
    tree = KDTree(where * (0.6, 1, 1), balanced_tree=False, compact_nodes=False)
    pairs = tree.query_pairs(3.7, output_type="ndarray")
    heights, (first, second) = image[tuple(where.T)], where[pairs.T]
    lower = np.where(heights[pairs[:, 0]] < heights[pairs[:, 1]], *pairs.T)
    between = first.T[:, None] + np.array([[0.3], [0.5], [0.7]]) * (second - first).T[:, None]
    saddle = ndimage.map_coordinates(image, between, order=1).min(axis=0)
    apart = np.ones(len(where), bool)
    apart[lower[heights[lower] - saddle < noise[lower]]] = False
    return apart
