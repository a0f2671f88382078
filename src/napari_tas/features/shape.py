"""The size and form of regions, in pixels, from scikit-image."""

import math

import numpy as np
from skimage.measure import regionprops

from napari_tas.core.arrays import Array
from napari_tas.core.jobs import Job, Progress
from napari_tas.features.plane import Plane, refuse_huge
from napari_tas.features.regions import Regions
from napari_tas.features.registry import FeatureSet
from napari_tas.features.settings import FeatureSettings
from napari_tas.features.survey import BLANK, byte_scale
from napari_tas.features.tas import isodata

_PLANE = (
    "area",
    "perimeter",
    "diameter",
    "major_axis",
    "minor_axis",
    "eccentricity",
    "solidity",
    "extent",
)
_VOLUME = ("volume", "diameter", "major_axis", "minor_axis", "extent")
_PROPERTIES = {
    "volume": "area",
    "diameter": "equivalent_diameter_area",
    "major_axis": "axis_major_length",
    "minor_axis": "axis_minor_length",
}


def _field(plane: Plane, settings: FeatureSettings) -> Job[Array]:
    """The shape of all that is above the isodata threshold: in a crop, the cell."""
    refuse_huge(plane.size)
    scale = yield from byte_scale(plane, settings.intensity_range)
    threshold = yield from isodata(plane, scale)
    return np.array(_describe(plane.whole(scale).pixels >= threshold))


def _regions(plane: Plane, regions: Regions, _: FeatureSettings) -> Job[Array]:
    rows = []
    for index in range(len(regions)):
        if index % 256 == 0:
            yield Progress("Measuring shapes", index, len(regions))
        refuse_huge(math.prod(part.stop - part.start for part in regions.slices(index)))
        rows.append(_describe(regions.mask(index)))
    return np.array(rows, float)


def _describe(mask: Array) -> list[float]:
    (region,) = regionprops(mask.view(np.uint8))
    return [getattr(region, _PROPERTIES.get(name, name)) for name in _names(mask.ndim)]


def _names(ndim: int) -> tuple[str, ...]:
    return _PLANE if ndim == 2 else _VOLUME


FEATURE_SET = FeatureSet(_names, _field, _regions, BLANK, regions_use_pixels=False)
