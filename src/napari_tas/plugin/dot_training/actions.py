"""Marking candidate dots in layers, and training a classifier on the marks."""

from collections.abc import Iterable, Sequence
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Points

from napari_tas.core.jobs import Job, finish
from napari_tas.fish.learning.candidates import Candidates, candidates_job
from napari_tas.fish.learning.imaging import DotImage
from napari_tas.fish.learning.label_tables import read_dot_labels
from napari_tas.fish.learning.labels import DotLabels
from napari_tas.fish.learning.model import DotModel
from napari_tas.fish.learning.settings import DotTrainingSettings
from napari_tas.fish.learning.training import train_dots_job
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.settings import FishSettings
from napari_tas.io.atomic import PathLike
from napari_tas.plugin.dot_training.marking import Marking
from napari_tas.plugin.fish.count import count_image_job
from napari_tas.plugin.fish.images import current_field
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.sources import as_layers


def dot_candidates(
    viewer: ViewerModel,
    image: Image | Sequence[Image],
    *,
    stack_axes: str | None = None,
    settings: FishSettings | None = None,
    **options: Any,
) -> Points:
    """A layer of the candidate dots in an image, with their features and any earlier verdicts.

    They are those of the image's latest `count_fish_dots`. If it has not been counted, they are
    detected now, with `options` (`FishSettings` fields).
    """
    layers = as_layers(image)
    settings = FishSettings.resolve(settings, **options)
    found = finish(layer_candidates_job(viewer, layers, stack_axes, settings))
    return Marking.of(viewer).begin(found, layers)


def mark_dots(
    viewer: ViewerModel, verdicts: str | Iterable[str], rows: Iterable[int] | None = None
) -> None:
    """Mark rows of the `dot_candidates` layer, or its selection: real, artefact or ``""``."""
    marking = Marking.of(viewer)
    marking.mark(marking.selected if rows is None else list(rows), verdicts)


def undo_dot_marks(viewer: ViewerModel) -> None:
    """Take back the latest change to the marks."""
    Marking.of(viewer).undo()


def open_dot_marks(viewer: ViewerModel, path: PathLike) -> None:
    """Add the marks of a ``.tasdots`` file or a table to the viewer's."""
    Marking.of(viewer).add(read_dot_labels(path))


def dot_labels(viewer: ViewerModel) -> DotLabels:
    """The marks of all images in this viewer, to save or export."""
    return Marking.of(viewer).labels


def train_dot_classifier(
    viewer: ViewerModel, settings: DotTrainingSettings | None = None, **options: Any
) -> DotModel:
    """Train on `dot_labels`, and give each candidate in view its probability."""
    marking = Marking.of(viewer)
    marking.trained(*finish(train_job(marking, DotTrainingSettings.resolve(settings, **options))))
    return marking.require_model()


def layer_candidates_job(
    viewer: ViewerModel, layers: Sequence[Image], stack_axes: str | None, settings: FishSettings
) -> Job[Candidates]:
    """Reads the layers now; the job that it returns can run on any thread."""
    moment = current_field(viewer, layers, stack_axes)[1].source | {"path": ""}
    counts = (
        field
        for field, used in Session.of(viewer).sources.items()
        if used[0] in layers and field.images and field.source | {"path": ""} == moment
    )
    counted = next(counts, None) or count_image_job(
        viewer, layers, None, None, stack_axes, settings
    )
    model = Marking.of(viewer).model

    def job() -> Job[Candidates]:
        field = counted if isinstance(counted, FieldReview) else (yield from counted)
        image = DotImage(field.nuclear, field.images, field.automatic.spacing, field.source)
        return (yield from candidates_job(image, field.dots)).judged(model)

    return job()


def train_job(
    marking: Marking, settings: DotTrainingSettings
) -> Job[tuple[DotModel, Candidates | None]]:
    """Reads the marks now; the job that it returns can run on any thread."""
    labels, candidates = marking.labels.snapshot(), marking.candidates

    def job() -> Job[tuple[DotModel, Candidates | None]]:
        model = yield from train_dots_job(labels, settings)
        return model, candidates and candidates.judged(model)

    return job()
