"""The default method: peaks that stand out from the noise round them."""

import functools
from collections.abc import Callable

import numpy as np

from napari_tas.core.arrays import Array, Tile
from napari_tas.core.jobs import Job, Progress
from napari_tas.fish.detection.candidates import Candidates
from napari_tas.fish.detection.channel import Channel, nucleus_width, owns
from napari_tas.fish.detection.fitting import fit_dots
from napari_tas.fish.detection.peaks import FWHM, SCALES, Peaks, ScaleSpace, binning
from napari_tas.fish.detection.verdicts import SURE_SNR, choose_scale, stand_out
from napari_tas.fish.settings import DotSettings
from napari_tas.fish.tally import regions_at

_HALO = 64  # binned pixels: more than the filters, the noise window and a fit reach
_ENOUGH_FOR_A_SURVEY = 500
_NARROWEST = 1.1  # pixels: no lens draws anything as fine
_WIDEST = 18 / FWHM
_WIDEST_OF_NUCLEUS = 0.7 / FWHM
_COARSEST_OF_NUCLEUS = 0.06


class _Searched:
    """The pixels, nuclei and peaks within one window."""

    def __init__(self, channel: Channel, window: tuple[slice, ...], sensitivity: float) -> None:
        self.space = ScaleSpace(channel.pixels(window), channel.aspect, sensitivity)
        self.nuclei = channel.read_nuclei(window)
        self.diameter = nucleus_width(self.nuclei)
        self.widest = min(_WIDEST, _WIDEST_OF_NUCLEUS * self.diameter)

    def labels(self, points: Array) -> Array:
        """Without nuclei, the whole image is region 1."""
        return np.ones(len(points), int) if self.nuclei is None else regions_at(self.nuclei, points)

    def area(self, crop: tuple[slice, ...]) -> float:
        """How many pixels may hold a dot."""
        size = self.space.pixels.values[:, *crop].size
        if self.nuclei is None:
            return size
        nuclei = self.nuclei[..., crop[0], crop[1]]
        return size * int(np.count_nonzero(nuclei)) / nuclei.size

    def dot_like(self, scale: int) -> Peaks:
        """The peaks by which a scale is judged."""
        # At a scale near their own size, nuclei with a little haze pass for dots.
        suits = scale <= 1 or SCALES[scale] <= _COARSEST_OF_NUCLEUS * self.diameter
        peaks = self.space.peaks(scale if suits else 0)
        shaped = suits & ~peaks.ridge & (peaks.sigma <= self.widest)
        return peaks.only(shaped & (self.labels(peaks.centre) != 0))


def find_peaks_job(channel: Channel, settings: DotSettings) -> Job[Candidates]:
    """Every candidate, with ``z``, ``y``, ``x``, ``label``, ``reason`` and measurements."""

    # An image of one tile is then read and filtered once, for both the survey and the search.
    @functools.lru_cache(1)
    def read(*bounds: tuple[int, int]) -> _Searched:
        return _Searched(channel, tuple(slice(*span) for span in bounds), settings.dot_sensitivity)

    def search(tile: Tile) -> _Searched:
        return read(*((span.start, span.stop) for span in tile.outer))

    if settings.dot_diameter is None:
        scale = max((yield from _survey_job(channel.tiles(), search)), channel.finest)
    else:
        sigma = settings.dot_diameter / (channel.spacing or (1,))[-1] / FWHM
        scale = int(np.abs(np.log(np.divide(SCALES, 0.9 * sigma))).argmin())

    found, tables, area, tiles = [], [], 0.0, channel.tiles(_HALO * binning(scale))
    for done, tile in enumerate(tiles):
        yield Progress("Finding dots", done, len(tiles))
        searched = search(tile)
        peaks, columns = _measure(searched, tile, scale, channel.stretch)
        found.append(peaks)
        tables.append(columns)
        area += searched.area(tile.crop)
    dots = Candidates.joined(tables)
    reason = dots["reason"]
    counted = (reason == "") & (dots["label"] != 0)
    strong = stand_out(Peaks.joined(found), counted, scale, area, settings.dot_sensitivity)
    reason[(reason == "") & ~strong] = "faint"
    reason[(reason == "") & (dots["size_px"] < _NARROWEST)] = "hot pixel"
    return dots


def _survey_job(tiles: list[Tile], search: Callable[[Tile], _Searched]) -> Job[int]:
    """The scale to search at, from as many tiles as it takes to see enough dots."""
    if len(tiles) == 1:
        yield Progress("Finding the size of dots")
        return choose_scale(search(tiles[0]).dot_like, search(tiles[0]).area(tiles[0].crop))
    surveys, area, seen = [], 0.0, 0
    # Shuffled, since the first rows of a slide are often its edge.
    for done, index in enumerate(np.random.default_rng(0).permutation(len(tiles))):
        yield Progress("Finding the size of dots", done, len(tiles))
        searched = search(tiles[index])
        surveys.append([searched.dot_like(scale) for scale in range(len(SCALES))])
        area += searched.area(tiles[index].crop)
        seen += max(int(np.count_nonzero(peaks.snr > SURE_SNR)) for peaks in surveys[-1])
        if seen >= _ENOUGH_FOR_A_SURVEY:
            break
    return choose_scale(lambda scale: Peaks.joined(survey[scale] for survey in surveys), area)


def _measure(
    searched: _Searched, tile: Tile, scale: int, stretch: float
) -> tuple[Peaks, Candidates]:
    """The peaks and hot pixels that a tile owns, and their columns on the whole image's grid."""
    space = searched.space
    peaks, hot = space.peaks(scale), space.hot_pixels
    hopeless = peaks.snr < 1.25 * space.least_snr
    fit = fit_dots(space.pixels.values, peaks.centre, peaks.sigma, stretch, hopeless)
    # A dot at the rim stays in the nucleus that holds its peak.
    strayed = (searched.labels(fit.centre) == 0) & (searched.labels(peaks.centre) != 0)
    pixel = np.floor(peaks.centre + 0.5)
    centre = np.where(strayed[:, None], fit.centre.clip(pixel - 0.49, pixel + 0.49), fit.centre)
    centre, pixel = np.vstack([centre, hot.centre]), np.vstack([pixel, hot.centre.round()])
    reason = np.select([peaks.ridge, peaks.sigma > searched.widest], ["ridge", "too wide"], "")
    both, ones = Peaks.joined([peaks, hot]), np.ones(len(hot.snr))
    columns = {
        "z": centre[:, 0],
        "y": centre[:, 1] + tile.outer[0].start,
        "x": centre[:, 2] + tile.outer[1].start,
        "label": searched.labels(centre),
        "size_px": np.append(FWHM * fit.sigma, ones),
        "depth_px": np.append(FWHM * fit.sigma_z, ones),
        "height": np.append(fit.height, space.hot_heights),
        "snr": both.snr,
        "sharpness": np.append(fit.sharpness, ones),
        "saturated": space.pixels.saturated[*pixel.astype(np.intp).T],
        "shoulder": both.shoulder,
        "reason": np.append(reason, np.full(len(ones), "hot pixel")).astype(object),
    }
    owned = owns(tile, pixel)
    return both.only(owned), Candidates(columns).only(owned)
