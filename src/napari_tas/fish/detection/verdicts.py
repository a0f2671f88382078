"""Which peaks are dots, and which scale shows them best."""

from collections.abc import Callable

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.fish.detection.peaks import SCALES, Peaks

SURE_SNR = 6.5  # noise alone passes this less than once per megapixel
DIM = 0.35  # of the typical dot
_LIKELY_SNR = 5.0
_LIKELY_NOISE_PER_PIXEL = 4e-6  # how often photon noise passes that, at the finest scale
_NEAR_NOISE_SNR = 7.0
_NEGLIGIBLE = 0.1  # of the typical dot
_HALF_BIN = 2**0.25
_PLENTY = 80  # evidence for a scale, beyond which coarser ones need no look
_AMPLE_SNR = 50.0  # a dot a sixth as bright is then still sure


def stand_out(
    peaks: Peaks, counted: Array, scale: int, area: float, sensitivity: float = 1.0
) -> Array:
    """Which of a channel's peaks are dots, judged by the `counted` ones, on `area` pixels."""
    snr, shoulder = peaks.snr * sensitivity, peaks.shoulder
    sure, counted = snr > SURE_SNR, counted & ~shoulder
    if not (sure & counted).any():
        return sure & ~shoulder
    strength = peaks.curvature / typical(peaks.curvature[sure & counted])
    dim, likely = strength < DIM, snr > _LIKELY_SNR

    # Where dots crowd just above the noise, the peaks just below them are mostly dots too.
    by_chance = _LIKELY_NOISE_PER_PIXEL * area * (SCALES[0] / SCALES[scale]) ** 2
    doubtful = likely & ~sure & (strength > DIM / 2)
    if 5 * by_chance + 2 < np.count_nonzero(counted & doubtful) < np.count_nonzero(counted & sure):
        sure |= doubtful
    negligible = (strength < _NEGLIGIBLE) & (snr < 2 * _NEAR_NOISE_SNR)
    if np.count_nonzero(counted & sure & negligible) <= 2 * np.count_nonzero(counted & sure & ~dim):
        sure &= ~negligible
    valley = _end_of_specks(strength[counted & likely], snr[counted & likely])
    return sure & (strength * sensitivity > valley) & ~(dim & shoulder)


def typical(strengths: Array) -> float:
    """A median weighted by energy, with a cap: neither many specks nor a few glares move it."""
    ordered = np.sort(strengths)
    glaring = round(max(min(0.15 * len(ordered), 5), 0.03 * len(ordered), 1))
    cap = ordered[max(len(ordered) - 1 - glaring, 0)]
    total = np.square(np.minimum(ordered, cap)).cumsum()
    return float(ordered[np.searchsorted(total, 0.499 * total[-1])])


def _end_of_specks(strength: Array, snr: Array) -> float:
    """The strength at the valley between unspecific specks and dots, or 0 without such specks.

    Specks are commonest near the noise and get steadily rarer with strength. Dim true dots are
    not like that: they stand clear of the noise, or are no commoner than brighter ones.
    """
    near_noise = (snr < _NEAR_NOISE_SNR) & (strength < DIM)
    if not near_noise.any():
        return 0.0
    level, ordered = float(np.median(strength[near_noise])), np.sort(strength)

    def density(at: float) -> int:
        return int(np.diff(np.searchsorted(ordered, [at / _HALF_BIN, at * _HALF_BIN]))[0])

    valley, first, least = level, density(level), density(level)
    while (level := level * _HALF_BIN) < 0.5 and density(level) < least + 2 * np.sqrt(least) + 3:
        if density(level) < least:
            valley, least = level, density(level)
    falls = first - least >= 2 * np.sqrt(first)
    is_tail = near_noise.sum() >= 0.2 * np.count_nonzero(strength < valley)
    return valley if falls and is_tail else 0.0


def choose_scale(survey: Callable[[int], Peaks], area: float) -> int:
    """The finest scale with a fair share of the dots, or a coarser one that finds more of them.

    `survey` gives the peaks of a scale, and is asked for no more scales than needed.
    """
    evidence = [_evidence(survey(0), 0)]
    while len(evidence) < len(SCALES) and max(evidence) < _PLENTY:
        evidence.append(_evidence(survey(len(evidence)), len(evidence)))
    scale = int(np.argmax(np.array(evidence) >= 0.2 * max(evidence)))
    found = _accepted(survey(scale), scale, area)
    while scale + 1 < len(SCALES) and len(found.snr) and np.median(found.snr) < _AMPLE_SNR:
        more = _accepted(survey(scale + 1), scale + 1, area)
        if len(more.snr) <= 1.02 * len(found.snr) or SCALES[scale + 1] > 1.3 * np.median(
            more.sigma
        ):
            break
        # More peaks are no gain if they are texture: the dots already seen must become clearer.
        if np.median(np.sort(more.snr)[-len(found.snr) :]) < 1.15 * np.median(found.snr):
            break
        scale, found = scale + 1, more
    return scale


def _evidence(peaks: Peaks, scale: int) -> float:
    """About one for each clear peak that is not too wide for the scale."""
    snr = peaks.snr[(peaks.sigma < 1.8 * SCALES[scale]) & ~peaks.shoulder]
    # The wider a peak, the more likely it is a lump in the haze, so the clearer it must be.
    return float(np.log(snr[snr > SURE_SNR + 1.5 * scale] / _LIKELY_SNR).clip(0, 1.5).sum())


def _accepted(peaks: Peaks, scale: int, area: float) -> Peaks:
    return peaks.only(~peaks.shoulder & stand_out(peaks, ~peaks.shoulder, scale, area))
