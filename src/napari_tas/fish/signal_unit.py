"""What one signal of a probe looks like: the measure by which clusters are found and counted."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_tas.core.arrays import Array
from napari_tas.fish.detection.verdicts import DIM, typical
from napari_tas.fish.tally import positions

# How much wider than the finest probe's a single signal can be, if signals stand alone or not.
_WIDEST_ALONE, _WIDEST_CROWDED = 2.5, 1.2


class Unit(NamedTuple):
    """A single signal's width and depth at half height in pixels, and its height."""

    size: float
    depth: float
    height: float

    def extent(self, ndim: int) -> float:
        """Its pixels above half its height."""
        return np.pi / 4 * self.size**2 * (2 / 3 * self.depth if ndim == 3 else 1)

    def light(self, ndim: int) -> float:
        """Its sum, as that of a Gaussian."""
        return self.height * 1.133 * self.size**2 * (1.064 * self.depth if ndim == 3 else 1)


def single_signals(candidates: Mapping[str, pd.DataFrame]) -> dict[str, Unit]:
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


def have_company(dots: pd.DataFrame, among: Array, reach: float) -> Array:
    """For each candidate, whether another of those `among` lies within `reach` pixels."""
    places, company = positions(dots)[among], np.zeros(len(dots), bool)
    company[among] = KDTree(places).query(places, [2])[0][:, 0] <= reach
    return company


def _usual_signal(dots: pd.DataFrame) -> tuple[Unit, bool]:
    """The median of a probe's smaller signals, and whether hardly any of them stands alone."""
    size, depth, height = (dots[name].to_numpy() for name in ("size_px", "depth_px", "height"))
    accepted = (dots["reason"] == "").to_numpy()
    bright = height >= DIM * typical(height[accepted])
    singles = accepted & bright
    alone = singles & ~have_company(dots, bright, 2 * np.median(size[singles]))
    crowded = bool(alone.sum() < 0.3 * singles.sum())
    singles = singles if crowded else alone
    singles &= size <= 1.4 * np.quantile(size[singles], 0.25, method="lower")
    # Crowded peaks stand on one another, so the lower ones are the single ones.
    level = np.quantile(height[singles], 0.25 if crowded else 0.5)
    return Unit(np.median(size[singles]), np.median(depth[singles]), level), crowded
