"""Counting FISH dots in layers. Each count joins the viewer's review."""

import dataclasses
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, finish
from napari_tas.fish.counting import DotClassifier, FishResult, count_dots_job, fish_channels
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.review.session import Review
from napari_tas.fish.settings import FishSettings
from napari_tas.fish.tally import regions_at, tally
from napari_tas.io.atomic import PathLike
from napari_tas.plugin.fish.images import backdrop, current_field
from napari_tas.plugin.fish.layers import FishLayers, points_on
from napari_tas.plugin.fish.origin import Origin
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.sources import (
    as_layers,
    full_resolution,
    labels_on_grid,
    path_of,
    pixel_size,
    require,
)
from napari_tas.segmentation.quality import describe_nuclei

# Larger labels of lazy images stay lazy, and cannot be painted.
_PAINTABLE_PIXELS = 2**27


def count_fish_dots(
    viewer: ViewerModel,
    image: Image | Sequence[Image],
    *,
    nuclei: Labels | None = None,
    model: DotClassifier | PathLike | None = None,
    stack_axes: str | None = None,
    settings: FishSettings | None = None,
    **options: Any,
) -> FishLayers:
    """Find nuclei and dots in one layer (RGB or with channels), or in one layer per channel.

    Returns the layers: ``.nuclei`` with the counts in its table, and ``.dots`` by probe. They
    follow edits, and a second run keeps these. Of a time series, the frame in view is counted.
    `options` are `FishSettings` fields, such as ``nuclear="DAPI", probe={"HER2": "Cy3"}``.
    """
    layers = as_layers(image)
    settings = FishSettings.resolve(settings, **options)
    field = finish(count_image_job(viewer, layers, nuclei, model, stack_axes, settings))
    session = Session.of(viewer)
    session.add(field, layers)
    return session.show(field)


def count_image_job(
    viewer: ViewerModel,
    layers: Sequence[Image],
    nuclei: Labels | None,
    model: DotClassifier | PathLike | None,
    stack_axes: str | None,
    settings: FishSettings,
    position: int | None = None,
) -> Job[FieldReview]:
    """Reads the layers now; the job that it returns can run on any thread."""
    number, field = current_field(viewer, layers, stack_axes, position)
    if len(layers) == len(field.channel_names):  # A channel may also go by its layer's name.
        short = dict(zip((layer.name for layer in layers), field.channel_names, strict=True))
        settings = FishSettings.resolve(
            settings,
            nuclear=short.get(settings.nuclear, settings.nuclear),
            probe={name: short.get(key, key) for name, key in settings.probe.items()},
        )
    nuclear, probes = fish_channels(field, settings)
    origin = Origin.of(layers, stack_axes, number, nuclear, probes)
    given = None if nuclei is None else labels_on_grid(nuclei, layers[0], stack_axes)

    def job() -> Job[FieldReview]:
        images = {name: field.data[index] for name, index in probes.items()}
        result = yield from count_dots_job(
            field.data[nuclear],
            images,
            nuclei=given,
            model=load_dot_model(model) if isinstance(model, str | os.PathLike) else model,
            pixel_size=field.spacing,
            settings=settings,
        )
        if math.prod(result.labels.shape) <= _PAINTABLE_PIXELS:
            # A copy, with room for new ids: painting must not alter the user's own labels.
            labels = np.asarray(result.labels)
            wide = np.int32 if labels.max(initial=0) < 2**30 else np.int64
            result = dataclasses.replace(result, labels=labels.astype(wide))
        review = FieldReview(result, field.source, field.data[nuclear], images)
        used = model and (Path(model).name if isinstance(model, str | Path) else "from a script")
        review.notes = {"origin": origin.model_dump(mode="json"), "model": used}
        return review

    return job()


def load_dot_model(path: PathLike) -> DotClassifier:
    # Loads scikit-learn, which counting without a model need not wait for.
    from napari_tas.fish.learning.model import DotModel

    return DotModel.load(path)


def count_in_layers(
    viewer: ViewerModel, labels: Labels, points: Sequence[Points] | Mapping[str, Points]
) -> FishLayers:
    """Count any Points layers in the regions of any Labels layer, and keep following both.

    Each layer is a probe of its own name, unless `points` maps other names to the layers.
    """
    named = dict(points) if isinstance(points, Mapping) else {layer.name: layer for layer in points}
    field = finish(count_layers_job(viewer, labels, named))
    session = Session.of(viewer)
    session.add(field, [labels])
    return session.follow(field, labels, named)


def count_layers_job(
    viewer: ViewerModel, labels: Labels, points: Mapping[str, Points]
) -> Job[FieldReview]:
    """Reads the layers now; the job that it returns can run on any thread."""
    data = full_resolution(require(labels, Labels))
    if not points:
        raise InputError("Tick at least one Points layer, or add one and place dots in it.")
    for layer in (labels, *(require(each, Points) for each in points.values())):
        timed = {"t", "time", "frame"} & {str(name).casefold() for name in layer.axis_labels}
        if timed or not labels.ndim <= layer.ndim <= 3:
            raise InputError(
                f"'{layer.name}' has {layer.ndim} axes and '{labels.name}' {labels.ndim}. Use "
                "YX or ZYX layers of one time point, with points on every axis of the labels."
            )
    if len({layer.ndim for layer in points.values()}) > 1:
        raise InputError("Some Points layers are flat and some are 3D. Tick only one kind.")
    places = {name: points_on(layer, labels) for name, layer in points.items()}
    if lost := [name for name, where in places.items() if not np.isfinite(where).all()]:
        raise InputError(f"Some points of '{lost[0]}' have no position (NaN). Remove them.")
    signals = {name: _signals(layer) for name, layer in points.items()}
    sizes = pixel_size(labels, "Z" if labels.ndim == 3 else None) or {}
    axes = "ZYX"[-next(iter(points.values())).ndim :]
    spacing = tuple(sizes[axis] for axis in axes) if sizes.keys() >= {*axes} else None
    image = backdrop(viewer, labels)
    source = {"path": path_of(labels)}
    notes = {"origin": Origin.of([labels]).model_dump(mode="json")}

    def job() -> Job[FieldReview]:
        yield Progress("Counting")
        tables = [
            pd.DataFrame(where, columns=list(axes.lower())).assign(
                probe=name,
                label=regions_at(data, where),
                accepted=True,
                reason="",
                signals=signals[name],
            )
            for name, where in places.items()
        ]
        dots = pd.concat(tables, ignore_index=True)
        table = describe_nuclei(data, None, spacing and spacing[-data.ndim :])
        result = FishResult(
            data, dots, tally(table, dots, places), tuple(places), FishSettings(), spacing
        )
        review = FieldReview(result, source, image)
        review.notes = notes
        return review

    return job()


def _signals(points: Points) -> Array | int:
    """A point is one signal, but the clusters in our own layers keep their estimates."""
    ours = {"cluster", "signals"} <= set(points.features)
    return points.features["signals"].to_numpy(int) if ours else 1


def fish_review(viewer: ViewerModel) -> Review:
    """Every field counted in this viewer: score, report, export or save them through it."""
    return Session.of(viewer).review


def open_fish_review(viewer: ViewerModel, path: PathLike) -> list[FishLayers]:
    """Resume a saved review in place of the viewer's, opening its images where they are found."""
    session = resume(viewer, Review.load(path), Path(path).parent)
    return [session.show(field) for field in session.review.fields]


def resume(viewer: ViewerModel, review: Review, folder: Path) -> Session:
    """Make `review` the viewer's. Images that have moved are also looked for in `folder`."""
    session = Session.of(viewer)
    sources = {field: Origin.reopen(viewer, field, folder) for field in review.fields}
    for field in list(session.review.fields):
        session.remove(field)
    session.review.fields, session.review.settings = review.fields, review.settings
    session.sources.update(sources)
    session.changed()
    return session
