"""Plain statistics of the pixel values, in the image's own units.

They equal scikit-image's region properties, but leave NaN pixels out and stream by tile.
"""

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel
from napari_tas.core.jobs import Job
from napari_tas.features.plane import Plane
from napari_tas.features.regions import Patch, Regions, cut
from napari_tas.features.registry import FeatureSet
from napari_tas.features.settings import FeatureSettings
from napari_tas.features.survey import NO_PIXELS, UnmeasurableError

_NAMES = ("mean", "std", "min", "max", "total")


def _field(plane: Plane, _: FeatureSettings) -> Job[Array]:
    parts = []
    for block in plane.blocks():
        yield block.progress
        if (values := block.values()).size:
            parts.append((values.size, *_summarise(values)))
    if not parts:
        raise UnmeasurableError(NO_PIXELS)
    sizes, means, deviations, lows, highs, totals = np.array(parts).T
    mean = totals.sum() / sizes.sum()
    variance = (deviations**2 + (means - mean) ** 2) @ sizes / sizes.sum()
    return np.array([mean, np.sqrt(variance), lows.min(), highs.max(), totals.sum()])


def _regions(plane: Plane, regions: Regions, _: FeatureSettings) -> Job[Array]:
    def measure(patch: Patch) -> Array:
        rows = np.full((len(patch.boxes), len(_NAMES)), np.nan)
        for index in range(len(rows)):
            crop, inside, area = cut(patch, index)
            if area:
                rows[index] = _summarise(crop[inside.view(bool)])
        return rows

    return (yield from plane.each_region(regions, measure))


@kernel(fastmath={"reassoc", "nnan", "nsz"})
def _summarise(values: Array) -> tuple[float, float, float, float, float]:
    total, low, high = 0.0, values[0], values[0]
    for i in range(values.size):
        total += np.float64(values[i])
        low, high = min(low, values[i]), max(high, values[i])
    mean, squares = total / values.size, 0.0
    for i in range(values.size):
        squares += (values[i] - mean) * (values[i] - mean)
    return mean, np.sqrt(squares / values.size), np.float64(low), np.float64(high), total


FEATURE_SET = FeatureSet(lambda _: _NAMES, _field, _regions, NO_PIXELS)
