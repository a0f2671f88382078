"""The default method: peaks that stand out from the noise round them."""

import functools
from collections.abc import Callable

import numpy as np
import pandas as pd

from napari_tas.core.arrays import Array, Tile
from napari_tas.core.jobs import Job, Progress
from napari_tas.fish.detection.channel import Channel, owns
from napari_tas.fish.detection.fitting import fit_dots
from napari_tas.fish.detection.peaks import FWHM, SCALES, ScaleSpace, binning
from napari_tas.fish.detection.verdicts import SURE_SNR, choose_scale, stand_out
from napari_tas.fish.settings import DotSettings
from napari_tas.fish.tally import positions, regions_at

_HALO = 64  # binned pixels: more than the filters, the noise window and a fit reach
_ENOUGH_FOR_A_SURVEY = 500
_WIDEST = 18 / FWHM
_WIDEST_OF_NUCLEUS = 0.7 / FWHM


class _Searched:
    """The pixels, nuclei and peaks within one window."""

    def __init__(self, channel: Channel, window: tuple[slice, ...], sensitivity: float) -> None:
        self.window = window
        self.space = ScaleSpace(channel.pixels(window), channel.aspect, sensitivity)
        self.nuclei = channel.read_nuclei(window)
        self.widest = _WIDEST
        if self.nuclei is not None:
            self.widest = min(_WIDEST, _WIDEST_OF_NUCLEUS * _diameter(self.nuclei))

    def labels(self, points: Array) -> Array:
        """Without nuclei, the whole image is region 1."""
        return np.ones(len(points), int) if self.nuclei is None else regions_at(self.nuclei, points)

    def area(self, crop: tuple[slice, ...]) -> float:
        """How many pixels may hold a dot."""
        size = self.space.pixels.values[:, *crop].size
        if self.nuclei is None:
            return size
        nuclei = self.nuclei[..., *crop]
        return size * int(np.count_nonzero(nuclei)) / nuclei.size

    def dot_like(self, scale: int) -> pd.DataFrame:
        peaks = self.space.peaks(scale)
        shaped = ~peaks["ridge"].to_numpy() & (peaks["sigma"].to_numpy() <= self.widest)
        return peaks[shaped & (self.labels(positions(peaks)) != 0)]


def find_peaks_job(channel: Channel, settings: DotSettings) -> Job[pd.DataFrame]:
    """Every candidate, with ``z``, ``y``, ``x``, ``label``, ``reason`` and measurements."""

    # An image of one tile is then read and filtered once, for both the survey and the search.
    @functools.lru_cache(1)
    def read(*bounds: tuple[int, int]) -> _Searched:
        return _Searched(channel, tuple(slice(*span) for span in bounds), settings.dot_sensitivity)

    def search(tile: Tile) -> _Searched:
        return read(*((span.start, span.stop) for span in tile.outer))

    if settings.dot_diameter is None:
        scale = yield from _survey_job(channel.tiles(), search)
    else:
        sigma = settings.dot_diameter / (channel.spacing or (1,))[-1] / FWHM
        scale = int(np.abs(np.log(np.divide(SCALES, 0.9 * sigma))).argmin())

    parts, area, tiles = [], 0.0, channel.tiles(_HALO * binning(scale))
    for done, tile in enumerate(tiles):
        yield Progress("Finding dots", done, len(tiles))
        searched = search(tile)
        parts.append(_measure(searched, tile, scale, channel.stretch))
        area += searched.area(tile.crop)
    dots = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    reason = dots["reason"].to_numpy(object, copy=True)
    counted = (reason == "") & (dots["label"].to_numpy() != 0)
    strong = stand_out(dots, counted, scale, area, settings.dot_sensitivity)
    reason[(reason == "") & ~strong] = "faint"
    return dots.assign(reason=reason).drop(columns="curvature")


def _survey_job(tiles: list[Tile], search: Callable[[Tile], _Searched]) -> Job[int]:
    """The scale to search at, from as many tiles as it takes to see enough dots."""
    surveys, area, seen = [], 0.0, 0
    # Shuffled, since the first rows of a slide are often its edge.
    for done, index in enumerate(np.random.default_rng(0).permutation(len(tiles))):
        yield Progress("Finding the size of dots", done, len(tiles))
        searched = search(tiles[index])
        surveys.append([searched.dot_like(scale) for scale in range(len(SCALES))])
        area += searched.area(tiles[index].crop)
        seen += max(np.count_nonzero(peaks["snr"].to_numpy() > SURE_SNR) for peaks in surveys[-1])
        if seen >= _ENOUGH_FOR_A_SURVEY:
            break
    return choose_scale([pd.concat(parts) for parts in zip(*surveys, strict=True)], area)


def _measure(searched: _Searched, tile: Tile, scale: int, stretch: float) -> dict[str, Array]:
    """The columns for the peaks and hot pixels that a tile owns, on the whole image's grid."""
    peaks, hot = searched.space.peaks(scale), searched.space.hot_pixels
    start, sigma = positions(peaks), peaks["sigma"].to_numpy()
    fit = fit_dots(searched.space.pixels.values, start, sigma, stretch)
    # A dot at the rim stays in the nucleus that holds its peak.
    strayed = (searched.labels(fit.centre) == 0) & (searched.labels(start) != 0)
    pixel = np.floor(start + 0.5)
    centre = np.where(strayed[:, None], fit.centre.clip(pixel - 0.49, pixel + 0.49), fit.centre)
    centre = np.vstack([centre, positions(hot)])
    reason = np.select([peaks["ridge"], sigma > searched.widest], ["ridge", "too wide"], "")
    ones = np.ones(len(hot))
    columns = {
        "z": centre[:, 0],
        "y": centre[:, 1] + tile.outer[0].start,
        "x": centre[:, 2] + tile.outer[1].start,
        "label": searched.labels(centre),
        "size_px": np.append(FWHM * fit.sigma, ones),
        "depth_px": np.append(FWHM * fit.sigma_z, ones),
        "height": np.append(fit.height, hot["height"]),
        "snr": np.append(peaks["snr"], hot["snr"]),
        "sharpness": np.append(fit.sharpness, ones),
        "curvature": np.append(peaks["curvature"], hot["curvature"]),
        "shoulder": np.append(peaks["shoulder"], hot["shoulder"]),
        "reason": np.append(reason, ["hot pixel"] * len(hot)).astype(object),
    }
    owned = owns(tile, np.vstack([pixel, positions(hot).round()]))
    return {name: column[owned] for name, column in columns.items()}


def _diameter(nuclei: Array) -> float:
    """A nucleus's width, from the mean length of the runs of its label along rows."""
    rows = nuclei[..., ::3, :]
    runs = np.count_nonzero((rows[..., 1:] != rows[..., :-1]) & (rows[..., 1:] != 0))
    return 4 / np.pi * int(np.count_nonzero(rows)) / runs if runs else np.inf
