"""Which peaks are dots, and which scale shows them best."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_tas.core.arrays import Array
from napari_tas.fish.detection.peaks import SCALES

SURE_SNR = 6.5  # noise alone passes this less than once per megapixel
LIKELY_SNR = 5.0
_LIKELY_NOISE_PER_PIXEL = 2e-5  # how often photon noise passes that, at the finest scale
_DIM = 0.35  # of the typical dot's curvature
_SPECK_BAND = LIKELY_SNR * np.sqrt(2)


def stand_out(curvature: Array, snr: Array, shoulder: Array, scale: int, area: float) -> Array:
    """Which of one channel's peaks, found on `area` pixels, are too strong to be background."""
    sure = snr > SURE_SNR
    if not (sure & ~shoulder).any():
        return sure & ~shoulder
    dim = curvature < _DIM * _typical(curvature[sure & ~shoulder])
    likely = ~dim & (snr > LIKELY_SNR)
    by_chance = _LIKELY_NOISE_PER_PIXEL * area * (SCALES[0] / SCALES[scale]) ** 2
    if np.count_nonzero(likely & ~sure) > 5 * by_chance + 4:
        sure |= likely
    clear = snr >= _clear_of_specks(snr[dim & ~shoulder], np.count_nonzero(sure & ~dim))
    return sure & (~dim | (clear & ~shoulder))


def _typical(strengths: Array) -> float:
    """A median weighted by energy, with a cap: neither many specks nor one glare moves it."""
    ordered = np.sort(strengths)
    glaring = round(max(min(0.15 * len(ordered), 5), 0.03 * len(ordered), 1))
    cap = ordered[max(len(ordered) - 1 - glaring, 0)]
    total = np.square(np.minimum(ordered, cap)).cumsum()
    return float(ordered[np.searchsorted(total, 0.499 * total[-1])])


def _clear_of_specks(snr: Array, bright: int) -> float:
    """The SNR above which most dim peaks are dots.

    Unspecific specks get steadily rarer with brightness, about as 1 / SNR², so those near the
    noise tell how many brighter ones to expect. Dim true dots are a surplus over that.
    """
    near_noise = np.count_nonzero((snr > LIKELY_SNR) & (snr <= _SPECK_BAND))
    above = np.sort(snr[snr > SURE_SNR])
    if len(above) > 2 * bright and near_noise > 0.15 * len(above):
        return np.inf
    expected = 2 * near_noise * (LIKELY_SNR / above) ** 2
    surplus = np.arange(len(above), 0, -1) > 2.5 * expected
    return float(above[surplus.argmax()]) if surplus.any() else np.inf


def choose_scale(surveys: Sequence[pd.DataFrame], area: float) -> int:
    """The finest scale with a fair share of the dots, or a coarser one that finds more of them."""
    evidence = []
    for sigma, peaks in zip(SCALES, surveys, strict=True):
        fitting = peaks["snr"].to_numpy()[(peaks["sigma"] < 1.8 * sigma) & ~peaks["shoulder"]]
        evidence.append(np.log(fitting / LIKELY_SNR).clip(0, 1.5)[fitting > SURE_SNR].sum())
    scale = int(np.argmax(np.array(evidence) >= 0.2 * max(evidence)))
    found = _accepted(surveys[scale], scale, area)
    for coarser in range(scale + 1, len(SCALES)):
        more = _accepted(surveys[coarser], coarser, area)
        if len(more) <= 1.02 * len(found) or SCALES[coarser] > 1.3 * more["sigma"].median():
            break
        # More peaks are no gain if they are texture: the dots already seen must become clearer.
        if more["snr"].nlargest(len(found)).median() < 1.15 * found["snr"].median():
            break
        scale, found = coarser, more
    return scale


def _accepted(peaks: pd.DataFrame, scale: int, area: float) -> pd.DataFrame:
    curvature, snr, shoulder = (peaks[name].to_numpy() for name in ("curvature", "snr", "shoulder"))
    return peaks[stand_out(curvature, snr, shoulder, scale, area) & ~shoulder]
