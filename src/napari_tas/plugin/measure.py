"""Per-region features from an Image and a Labels layer."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from napari.layers import Image, Labels

from napari_tas.core.jobs import Job, finish
from napari_tas.features.measure import measure_job
from napari_tas.features.settings import FeatureSettings
from napari_tas.plugin.outputs import add_region_columns
from napari_tas.plugin.sources import as_layers, labels_on_grid, layer_image, require


def measure_regions(
    image: Image | Sequence[Image],
    labels: Labels,
    *,
    stack_axes: str | None = None,
    settings: FeatureSettings | None = None,
    **options: Any,
) -> Labels:
    """Measure each region of `labels` in `image`, and add the columns to its table.

    `image` is one layer, or several that are channels. `options` are `FeatureSettings` fields.
    """
    settings, labels = FeatureSettings.resolve(settings, **options), require(labels, Labels)
    add_region_columns(labels, finish(measure_layers_job(image, labels, stack_axes, settings)))
    return labels


def measure_layers_job(
    image: Image | Sequence[Image],
    labels: Labels | None,
    stack_axes: str | None,
    settings: FeatureSettings,
) -> Job[pd.DataFrame]:
    """Reads the layers now; the job can run on any thread. Without labels, the whole image."""
    source = layer_image(image, stack_axes)
    first = as_layers(image)[0]
    regions = None if labels is None else labels_on_grid(labels, first, stack_axes)
    return measure_job(
        source.data,
        regions,
        axes=source.axes,
        channel_names=source.channel_names,
        settings=settings,
    )
