"""Training a dot classifier on marked dots, with its accuracy on images that it has not seen."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, blocking
from napari_tas.core.version import versions
from napari_tas.fish.learning.crops import ALL_PROBES, BATCH, Crops
from napari_tas.fish.learning.features import feature_names, measure_crops
from napari_tas.fish.learning.imaging import Imaging
from napari_tas.fish.learning.label_tables import read_dot_labels_job
from napari_tas.fish.learning.labels import DotLabels
from napari_tas.fish.learning.model import NETWORKS, Classifier, DotModel, DotModelHeader
from napari_tas.fish.learning.settings import DotSourceSettings, DotTrainingSettings
from napari_tas.io.atomic import PathLike
from napari_tas.learning.classifier import TunedClassifier
from napari_tas.learning.folds import FOLDS
from napari_tas.learning.validation import cross_validate_job

LabelSource: TypeAlias = DotLabels | PathLike | Iterable[PathLike]


class Examples(NamedTuple):
    """Marked dots with their features. Classes are verdicts with colours, as in ``real red``."""

    imaging: Imaging
    marks: pd.DataFrame
    features: pd.DataFrame

    @property
    def classes(self) -> Array:
        return np.asarray((self.marks["verdict"] + " " + self.marks["probe"]).str.strip(), str)

    def split(self, classes: Array, folds: int | None) -> tuple[Literal["image", "dot"], Array]:
        """What validation keeps together: images, unless a class is marked in only one."""
        least = min(folds or FOLDS, FOLDS)
        real = int((self.marks["verdict"] == "real").sum())
        if min(real, len(classes) - real) < least:
            raise InputError(
                f"Mark at least {least} real dots and {least} artefacts first. "
                f"So far: {real} real, {len(classes) - real} artefact."
            )
        if self.marks["image"].groupby(classes).nunique().min() > 1:
            return "image", self.marks["image"].to_numpy()
        return "dot", np.arange(len(classes))


def examples_job(
    source: LabelSource, features: Sequence[str | int], reading: DotSourceSettings | None = None
) -> Job[Examples]:
    """The `features` of the marked dots: ``local``, ``paper``, names or the paper's numbers."""
    labels = (
        source
        if isinstance(source, DotLabels)
        else (yield from read_dot_labels_job(source, reading))
    )
    imaging, marks, crops = labels.imaging, labels.table(), labels.crops()
    names = feature_names(features, imaging.probes)
    shared = crops.probe == ALL_PROBES
    if shared.any() and not shared.all():
        raise InputError("Some marked dots name their probe and some do not. Name it for all.")
    parts = []
    for start in range(0, len(marks), BATCH):
        yield Progress("Measuring the marked dots", start, len(marks))
        batch = Crops(*(part[start : start + BATCH] for part in crops))
        parts.append(measure_crops(batch, imaging.probes, names))
    return Examples(imaging, marks, pd.DataFrame(np.concatenate(parts), columns=names))


def train_dots_job(
    labels: LabelSource, settings: DotTrainingSettings | None = None, **options: Any
) -> Job[DotModel]:
    """Train on `DotLabels`, ``.tasdots`` files or tables (see `read_dot_labels`).

    The model's `validation` has the accuracy and the confusion matrix. `options` are fields of
    `DotTrainingSettings`, such as ``dot_classifier="hierarchical", dot_features=(1, 4, 7)``.
    """
    settings = DotTrainingSettings.resolve(settings, **options)
    is_network = settings.dot_classifier in NETWORKS
    features = settings.dot_features or ["paper" if is_network else "local"]
    examples = yield from examples_job(labels, features, settings)
    verdicts = np.asarray(examples.marks["verdict"], str)
    classes, table = examples.classes if is_network else verdicts, examples.features.to_numpy()
    split_by, groups = examples.split(classes, settings.folds)

    classifier = _untrained(settings)
    validation = yield from cross_validate_job(classifier, table, classes, groups, settings.folds)
    yield Progress("Training")
    if isinstance(classifier, TunedClassifier):
        yield from classifier.fit_job(table, classes, groups)
    else:
        classifier.fit(table, classes)
    header = DotModelHeader(
        settings=settings,
        imaging=examples.imaging,
        by_probe=bool((examples.marks["probe"] != "").all()),
        features=tuple(examples.features),
        classes=tuple(classifier.classes_),
        images=examples.marks["image"].nunique(),
        split_by=split_by,
        validation=validation,
        versions=versions(),
    )
    return DotModel(header, classifier)


train_dots = blocking(train_dots_job)


def _untrained(settings: DotTrainingSettings) -> Classifier:
    match settings.dot_classifier:
        case "simple" | "hierarchical" as strategy:
            return NETWORKS[strategy](epochs=settings.epochs)
        case name:
            return TunedClassifier(name)
