"""Any feature sets on any image, as a table."""

import functools
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from napari_tas.core.arrays import LazyArray
from napari_tas.core.jobs import Job, blocking
from napari_tas.features.rows import Rows, measure_rows_job
from napari_tas.features.settings import FeatureName, FeatureSettings
from napari_tas.io.image import Image

_PREFIXES = tuple(f"{name}_" for name in get_args(FeatureName))


def measure_job(
    image: LazyArray | Image,
    labels: LazyArray | None = None,
    *,
    channel_axis: int | None = None,
    axes: str | None = None,
    channel_names: Sequence[str] | None = None,
    settings: FeatureSettings | None = None,
    **options: Any,
) -> Job[pd.DataFrame]:
    """Measure feature sets on a whole field, or on each region of a label image.

    Args:
        image: An array, in memory or lazy, or the result of `read_image`. Without `axes`, it is
            a plane (y, x) or a volume (z, y, x), apart from `channel_axis`.
        labels: Regions on the image's grid, with 0 for background. Labels with fewer axes than
            the image are applied to each of its planes or volumes.
        channel_axis: The axis of channels or colours. Each is measured by itself.
        axes: One letter of PTCZYX for each axis. Positions and times get rows of their own.
        channel_names: Used in column names when there are several channels.
        settings: A `FeatureSettings`. Its fields can be given as keywords too, above all
            ``features=["tas", "haralick"]``.

    Returns:
        One row for each field or region: where it is (`position`, `time`, `z`, `label`, as they
        apply), columns named ``<set>_[<channel>_]<value>``, and `reason`, which says why values
        are NaN and is otherwise empty.

    >>> image = np.zeros((9, 9), np.uint8)
    >>> image[3:6, 3:6] = 100
    >>> measure(image, (image > 0) * 7, features=["tas"])[["label", "tas_band_8"]].round(3)
       label  tas_band_8
    0      7       0.111
    """
    settings = FeatureSettings.resolve(settings, **options)
    if isinstance(image, Image):
        image, axes, channel_names = (
            image.data,
            axes or image.axes,
            channel_names or image.channel_names,
        )
    rows = yield from measure_rows_job(
        image,
        labels,
        channel_axis=channel_axis,
        axes=axes,
        channel_names=channel_names,
        settings=settings,
    )
    return to_table(rows)


measure = blocking(measure_job)


def feature_columns(table: pd.DataFrame) -> list[str]:
    """The columns of a table that hold features, in order."""
    return [name for name in table.columns if name.startswith(_PREFIXES)]


def to_table(rows: Rows) -> pd.DataFrame:
    """Rows as a table. It is built from blocks: adding columns takes longer than a crop's TAS."""
    first, count = len(rows.places), len(rows.names)
    blocks = [(key[None], np.array([i])) for i, key in enumerate(rows.places.values())]
    blocks.append((rows.values.T, np.arange(first, first + count)))
    blocks.append((_texts(tuple(rows.reasons)), np.array([first + count])))
    columns = _columns(tuple(rows.places), rows.names).view()
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(len(rows.values)), columns)


def _texts(texts: tuple[str, ...]) -> Any:
    return _ONE_EMPTY.copy() if texts == ("",) else pd.array(texts, dtype="str")


_ONE_EMPTY = pd.array([""], dtype="str")


@functools.lru_cache(maxsize=64)
def _columns(keys: tuple[str, ...], names: tuple[str, ...]) -> pd.Index:
    return pd.Index([*keys, *names, "reason"])
