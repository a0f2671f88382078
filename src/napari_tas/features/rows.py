"""Feature sets on an image, as plain arrays: the step below `measure`, which needs no pandas."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.jobs import Job
from napari_tas.features.layout import Layout, arrange
from napari_tas.features.plane import Plane
from napari_tas.features.regions import Regions, find_regions_job
from napari_tas.features.registry import FeatureSet, feature_set
from napari_tas.features.settings import FeatureName, FeatureSettings
from napari_tas.features.survey import UnmeasurableError


class Rows(NamedTuple):
    """`values` (rows, features) with their `names`, each row's place, and its reason for NaN."""

    places: dict[str, Array]
    names: tuple[str, ...]
    values: Array
    reasons: list[str]


def measure_rows_job(
    image: LazyArray,
    labels: LazyArray | None = None,
    *,
    channel_axis: int | None = None,
    axes: str | None = None,
    channel_names: Sequence[str] | None = None,
    settings: FeatureSettings,
) -> Job[Rows]:
    """What `measure` puts in its table."""
    layout = arrange(image, labels, axes, channel_axis, channel_names)
    keys = layout.frames if labels is None else (*layout.frames, "label")
    places, values, reasons = [], [], []
    regions, indexed = None, None
    for frame in layout.indices():
        if layout.labels is not None and indexed != layout.label_index(frame):
            indexed = layout.label_index(frame)
            regions = yield from find_regions_job(layout.labels[indexed])
        frame_values, frame_reasons = yield from _measure_frame(layout, frame, regions, settings)
        values.append(frame_values)
        reasons += frame_reasons
        place = [np.full(len(frame_values), index) for index in frame]
        places.append(place if regions is None else [*place, regions.ids])
    return Rows(
        dict(zip(keys, map(np.concatenate, zip(*places, strict=True)), strict=True)),
        feature_names(settings.features, layout.channel_names, layout.ndim, labels is not None),
        _joined(values, axis=0),
        reasons,
    )


@functools.lru_cache(maxsize=64)
def feature_names(
    features: tuple[FeatureName, ...], channels: tuple[str, ...], ndim: int, labelled: bool
) -> tuple[str, ...]:
    """The feature columns, set by set and within a set channel by channel."""
    names = []
    for name in features:
        chosen = feature_set(name)
        once = len(channels) == 1 or (labelled and not chosen.regions_use_pixels)
        prefixes = [name] if once else [f"{name}_{channel}" for channel in channels]
        names += [f"{prefix}_{value}" for prefix in prefixes for value in chosen.names(ndim)]
    return tuple(names)


def _measure_frame(
    layout: Layout, frame: tuple[int, ...], regions: Regions | None, settings: FeatureSettings
) -> Job[tuple[Array, list[str]]]:
    parts: dict[FeatureName, list[Array]] = {name: [] for name in settings.features}
    reasons: dict[int, dict[str, None]] = {}
    for channel, channel_name in enumerate(layout.channel_names):
        plane = Plane(layout.image[(*frame, channel)])
        prefix = f"channel {channel_name}: " if len(layout.channel_names) > 1 else ""
        for name in settings.features:
            chosen = feature_set(name)
            if channel and regions is not None and not chosen.regions_use_pixels:
                continue
            values, reason = yield from _measure_set(chosen, plane, regions, settings)
            parts[name].append(values)
            for row in np.flatnonzero(np.isnan(values).any(axis=1)).tolist():
                reasons.setdefault(row, {})[prefix + reason] = None
    values = _joined([part for name in parts for part in parts[name]], axis=1)
    texts = [""] * len(values)
    for row, causes in reasons.items():
        texts[row] = "; ".join(causes)
    return values, texts


def _joined(parts: list[Array], axis: int) -> Array:
    """One part is not copied: the table of a slide's cells can take gigabytes."""
    return np.concatenate(parts, axis) if parts[1:] else parts[0]


def _measure_set(
    chosen: FeatureSet, plane: Plane, regions: Regions | None, settings: FeatureSettings
) -> Job[tuple[Array, str]]:
    """Rows of values, and the reason for any that hold NaN."""
    reason = chosen.missing
    try:
        if regions is None:
            return (yield from chosen.field(plane, settings))[None], reason
        if len(regions):
            return (yield from chosen.regions(plane, regions, settings)), reason
    except UnmeasurableError as error:
        reason = str(error)
    rows = 1 if regions is None else len(regions)
    return np.full((rows, len(chosen.names(plane.ndim))), np.nan), reason
