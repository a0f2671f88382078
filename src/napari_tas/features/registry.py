"""What a feature set is.

To add one, list its name in `FeatureName`, and define `FEATURE_SET` in a module of that name. The
module is imported when its set is first measured.
"""

import functools
import importlib
from collections.abc import Callable
from typing import NamedTuple

from napari_tas.core.arrays import Array
from napari_tas.core.jobs import Job
from napari_tas.features.plane import Plane
from napari_tas.features.regions import Regions
from napari_tas.features.settings import FeatureName, FeatureSettings


class FeatureSet(NamedTuple):
    """How to measure one channel. Either job may raise `UnmeasurableError` for a blank plane.

    Attributes:
        names: The names of the values in 2 or 3 dimensions, without the set's prefix.
        field: The values of a whole plane, shape (values,).
        regions: The values of one or more regions, shape (regions, values).
        missing: The reason that is given for a row with NaN values.
        regions_use_pixels: False if regions have the same values in every channel.
    """

    names: Callable[[int], tuple[str, ...]]
    field: Callable[[Plane, FeatureSettings], Job[Array]]
    regions: Callable[[Plane, Regions, FeatureSettings], Job[Array]]
    missing: str
    regions_use_pixels: bool = True


@functools.cache
def feature_set(name: FeatureName) -> FeatureSet:
    return importlib.import_module(f"napari_tas.features.{name}").FEATURE_SET
