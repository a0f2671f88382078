"""What one signal of a probe looks like: the measure by which clusters are found and counted."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from napari_tas.core.arrays import Array
from napari_tas.fish.detection.candidates import Candidates
from napari_tas.fish.detection.verdicts import SURE_SNR, typical

# How much wider than the finest probe's a single signal can be, if signals stand alone or not.
_WIDEST_ALONE, _WIDEST_CROWDED = 2.2, 1.2
_DIMMEST = 0.08  # of the typical peak, which may be a cluster
_CLEAR_SNR = 8.0
_MOST_LIGHT = 5  # in usual signals: anything brighter may be a cluster


class Unit(NamedTuple):
    """A single signal's width and depth at half height in pixels, and its height."""

    size: float
    depth: float
    height: float
    most: float = 1.5  # the light of a bright one, in usual ones

    def extent(self, ndim: int) -> float:
        """Its pixels above half its height."""
        return np.pi / 4 * self.size**2 * (2 / 3 * self.depth if ndim == 3 else 1)

    def light(self, ndim: int) -> float:
        """Its sum, as that of a Gaussian."""
        return self.height * 1.133 * self.size**2 * (1.064 * self.depth if ndim == 3 else 1)


def single_signals(candidates: Mapping[str, Candidates]) -> dict[str, Unit]:
    """The unit of each probe that has signals.

    Where all of a probe's signals are clusters, the other probes show how wide one would be.
    """
    usual = {
        name: _usual_signal(dots)
        for name, dots in candidates.items()
        if (dots["reason"] == "").any()
    }
    least = min((unit.size for unit, _ in usual.values()), default=0)
    units = {}
    for name, (unit, crowded) in usual.items():
        heaped = unit.size > (_WIDEST_CROWDED if crowded else _WIDEST_ALONE) * least
        # The peaks of a heap are some two signals high.
        units[name] = Unit(least, unit.depth, unit.height / 2) if heaped else unit
    return units


def have_company(dots: Candidates, among: Array, reach: float) -> Array:
    """For each candidate, whether another of those `among` lies within `reach` pixels."""
    places, company = dots.places[among], np.zeros(len(among), bool)
    company[among] = KDTree(places).query(places, [2])[0][:, 0] <= reach
    return company


def _usual_signal(dots: Candidates) -> tuple[Unit, bool]:
    """The median of a probe's smaller signals, and whether hardly any of them stands alone."""
    size, depth, height, snr = dots["size_px"], dots["depth_px"], dots["height"], dots["snr"]
    accepted = dots["reason"] == ""
    # Beside clusters single signals look dim, so they need only stand clear of the noise.
    lit = height >= _DIMMEST * typical(height[accepted])
    singles = accepted & lit
    singles &= snr >= min(_CLEAR_SNR, np.median(snr[singles]))
    reach = 2 * np.quantile(size[singles], 0.25)
    alone = singles & ~have_company(dots, singles | (lit & (snr > SURE_SNR)), reach)
    crowded = bool(alone.sum() < 0.3 * singles.sum())
    few = crowded and alone.sum() < 3
    singles = singles if few else alone
    narrow = np.quantile(size[singles], 0.25, method="lower")
    usual = singles & (size <= 1.3 * narrow)
    # Crowded peaks stand on one another, so the lower ones are the single ones.
    level = np.quantile(height[usual], 0.25 if few else 0.5)
    unit = Unit(np.median(size[usual]), np.median(depth[usual]), level)
    lights = (height / level * (size / unit.size) ** 2)[singles]
    if lights.min() < _MOST_LIGHT and not few:
        unit = unit._replace(most=max(np.quantile(lights[lights < _MOST_LIGHT], 0.92), unit.most))
    return unit, crowded
