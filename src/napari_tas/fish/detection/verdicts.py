"""Which peaks are dots, and which scale shows them best."""

from collections.abc import Callable

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.fish.detection.peaks import CANDIDATE_SNR, SCALES, Peaks, binning

SURE_SNR = 6.5  # noise alone passes this less than once per megapixel
DIM = 0.35  # of the typical dot
_LIKELY_SNR = 5.0
_LIKELY_NOISE_PER_PIXEL = 4e-6  # how often photon noise passes that, at the finest scale
_PROBABLE_SNR = 5.9  # enough in a channel that has dots
_CANDIDATES_PER_LIKELY = 10  # in photon noise
_HIGHEST_VALLEY, _LAST_SPECKS = 0.4, 0.6  # of the typical dot
_NEGLIGIBLE = 0.1  # of the typical dot
_HALF_BIN = 2**0.25
_PLENTY = 80  # evidence for a scale, beyond which coarser ones need no look
_AMPLE_SNR = 20.0  # of the dimmer dots, at which none is likely to be missed


def stand_out(
    peaks: Peaks, counted: Array, scale: int, area: float, sensitivity: float = 1.0
) -> Array:
    """Which of a channel's peaks are dots, judged by the `counted` ones, on `area` pixels."""
    # The channel is judged alike at any sensitivity, which then only moves the thresholds.
    judged = peaks.only(counted & ~peaks.shoulder & (peaks.snr > CANDIDATE_SNR))
    snr, sure = peaks.snr * sensitivity, judged.snr > SURE_SNR
    if not sure.any():
        return (snr > SURE_SNR) & ~peaks.shoulder
    usual = typical(judged.curvature[sure])
    strengths, strength = judged.curvature / usual, peaks.curvature / usual * sensitivity
    by_chance = _LIKELY_NOISE_PER_PIXEL * area / binning(scale) ** 2

    passed = (snr > SURE_SNR) | ((snr > _PROBABLE_SNR) & (strength > _NEGLIGIBLE))
    # Where dots crowd just above the noise, the peaks just below them are mostly dots too.
    doubtful = (judged.snr > _LIKELY_SNR) & ~sure & (strengths > DIM / 2)
    if 5 * by_chance + 2 < doubtful.sum() < sure.sum():
        passed |= (snr > _LIKELY_SNR) & (strength > DIM / 2)
    # Where dim peaks far outnumber the bright ones, they are the dots and the others are debris.
    if np.mean(strengths[sure] < DIM) <= 2 / 3:
        passed &= (strength > _NEGLIGIBLE) | (snr > 2 * SURE_SNR)
    passed &= snr > _end_of_skewed_noise(judged.snr)
    passed &= strength > _end_of_specks(strengths, judged.snr, by_chance)
    return passed & ~(peaks.shoulder & (strength < DIM))


def typical(strengths: Array) -> float:
    """A median weighted by energy, with a cap: neither many specks nor a few glares move it."""
    ordered = np.sort(strengths)
    glaring = round(max(min(0.15 * len(ordered), 5), 0.03 * len(ordered), 1))
    cap = ordered[max(len(ordered) - 1 - glaring, 0)]
    total = np.square(np.minimum(ordered, cap)).cumsum()
    return float(ordered[np.searchsorted(total, 0.499 * total[-1])])


def _end_of_skewed_noise(snr: Array) -> float:
    """The SNR up to which peaks are noise, where that has a longer tail than its pits show.

    So it is in clipped, compressed and very dark images. Such noise outnumbers the dots, and its
    count falls by a steady factor with each unit of SNR.
    """
    first, second, rest = np.histogram(snr, [4, 5, 6, np.inf])[0]
    if second < 20 or second > 0.6 * first or first + second < 3 * rest:
        return 0.0
    levels, fall = np.arange(5, 25, 0.25), second / first
    expected = second / (1 - fall) * fall ** (levels - 5)
    seen = len(snr) - np.searchsorted(np.sort(snr), levels)
    return float(levels[np.argmax(expected < np.maximum(0.1 * seen, 0.2))])


def _end_of_specks(strength: Array, snr: Array, by_chance: float) -> float:
    """The strength at the valley between unspecific specks and dots, or 0 without such specks.

    Specks are commonest near the noise and get steadily rarer with strength. Dim true dots are
    not like that: they stand clear of the noise, or are no commoner than brighter ones.
    """
    near_noise = (snr < SURE_SNR) & (strength < DIM)
    faintest = np.count_nonzero(near_noise & (snr < _LIKELY_SNR))
    if faintest < max(1.5 * _CANDIDATES_PER_LIKELY * by_chance + 3, 0.3 * near_noise.sum()):
        return 0.0
    level, ordered = float(np.median(strength[near_noise])), np.sort(strength)

    def density(at: float) -> int:
        return int(np.diff(np.searchsorted(ordered, [at / _HALF_BIN, at * _HALF_BIN]))[0])

    valley, least, of_dots = level, density(level), (density(0.7) + density(1)) / 2
    while (level := level * _HALF_BIN**0.5) < _HIGHEST_VALLEY:
        here, chance = density(level), np.sqrt(least)
        if least < 0.7 * of_dots and here >= least + 2 * chance + 2:
            break
        # A dip among dots can be chance, unless it is far below their usual density.
        if here < least - (0 if here < 0.35 * of_dots else 1.5 * chance):
            valley, least = level, here
    # Where specks are legion, the dots are too few to raise a hill beyond the valley.
    for end, legion in (valley, 0 if least < 0.7 * of_dots else 4), (_LAST_SPECKS, 6):
        below = np.count_nonzero(strength < end)
        if below > legion * (len(strength) - below) and near_noise.sum() >= 0.25 * below:
            return end
    return 0.0


def choose_scale(survey: Callable[[int], Peaks], area: float) -> int:
    """The finest scale with a fair share of the dots, or a coarser one that finds more of them.

    `survey` gives the peaks of a scale, and is asked for no more scales than needed.
    """
    evidence = [_evidence(survey(0), 0)]
    while len(evidence) < len(SCALES) and max(evidence) < _PLENTY:
        evidence.append(_evidence(survey(len(evidence)), len(evidence)))
    scale = int(np.argmax(np.array(evidence) >= 0.2 * max(evidence)))
    found = _accepted(survey(scale), scale, area)
    while scale + 1 < len(SCALES) and len(found.snr) and np.quantile(found.snr, 0.1) < _AMPLE_SNR:
        more = _accepted(survey(scale + 1), scale + 1, area)
        # A coarser scale can merge neighbours, which is worth it only where dots are lost.
        needed = len(found.snr) + 1 + len(found.snr) // 100 * 2
        if len(more.snr) < needed or SCALES[scale + 1] > 1.3 * np.median(more.sigma):
            break
        # More peaks are no gain if they are texture: the dots already seen must become clearer.
        if np.median(np.sort(more.snr)[-len(found.snr) :]) < 1.15 * np.median(found.snr):
            break
        scale, found = scale + 1, more
    return scale


def _evidence(peaks: Peaks, scale: int) -> float:
    """About one for each clear peak that is not too wide for the scale."""
    # The wider a peak, the more likely it is a lump in the haze, so the clearer it must be.
    clear = (peaks.sigma < 1.8 * SCALES[scale]) & (peaks.snr > SURE_SNR + 1.5 * scale)
    clear &= ~peaks.shoulder
    if 2 * np.sum(peaks.contrast[clear] > 0.2 * scale) < clear.sum():
        return 0.0
    return float(np.log(peaks.snr[clear] / _LIKELY_SNR).clip(0, 1.5).sum())


def _accepted(peaks: Peaks, scale: int, area: float) -> Peaks:
    return peaks.only(~peaks.shoulder & stand_out(peaks, ~peaks.shoulder, scale, area))
