"""A trained phenotype classifier, with all that it needs to classify new images."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, finish, ordered_map
from napari_tas.core.version import versions
from napari_tas.features.layout import arrange, as_array
from napari_tas.io.atomic import PathLike
from napari_tas.io.documents import Document
from napari_tas.io.image import FieldOfView, Image
from napari_tas.io.inputs import Input, find_inputs
from napari_tas.io.reading import read_fields
from napari_tas.io.settings import ReadSettings
from napari_tas.learning.classifier import TunedClassifier
from napari_tas.learning.model_file import read_model, write_model
from napari_tas.learning.validation import Validation
from napari_tas.phenotype.evaluation import Evaluation
from napari_tas.phenotype.examples import ImageKind, comparable_examples_job
from napari_tas.phenotype.measuring import Inputs, blame, warn_of
from napari_tas.phenotype.sets import MeasuredSet
from napari_tas.phenotype.settings import ApplySettings, PredictSettings, SetSettings, TrainSettings


class ModelHeader(Document):
    """The JSON part of a phenotype model's file."""

    KIND: ClassVar[str] = "phenotype model"

    classes: list[str]
    images: ImageKind
    settings: TrainSettings
    validation: Validation | None
    versions: dict[str, str]
    legend: list[str] = Field(default_factory=list)


class Classified(NamedTuple):
    """The predictions for one field, and the regions that they are for, if any."""

    columns: dict[str, Any]
    labels: LazyArray | None


class Predictions(NamedTuple):
    """The `table` for some `items`. A file that failed has a row, and a line of `failures`."""

    table: pd.DataFrame
    items: list[Input]
    failures: list[str]


@dataclass(frozen=True, repr=False)
class PhenotypeModel:
    """Made by `train` and opened by `load_model`. Only a fresh one has its `evaluation`."""

    header: ModelHeader
    classifier: TunedClassifier
    evaluation: Evaluation | None = None

    @property
    def classes(self) -> list[str]:
        return self.header.classes

    @property
    def legend(self) -> list[str]:
        """The classes in the order of their colours, which stay as they were in labelling."""
        return list(dict.fromkeys([*self.header.legend, *self.classes]))

    @property
    def settings(self) -> TrainSettings:
        return self.header.settings

    @property
    def validation(self) -> Validation | None:
        """Accuracy, accuracy per class and confusion matrix, on held-out images."""
        return self.header.validation

    def save(self, path: PathLike) -> None:
        """Write a ``.tasmodel`` file: versioned JSON and plain arrays."""
        write_model(path, self.header, self.classifier.to_arrays())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        header, arrays = read_model(path, ModelHeader)
        return cls(header, TunedClassifier.from_arrays(arrays, header.classes))

    def predict(
        self,
        images: Inputs | LazyArray | Image | Sequence[LazyArray],
        labels: LazyArray | None = None,
        *,
        channel_axis: int | None = None,
        channel_names: Sequence[str] | None = None,
        settings: PredictSettings | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Classify files, folders, a table of paths, an array or a list of arrays.

        Gives one row for each field, or for each cell if the model was trained on cells or
        `labels` are given: where it is from, `prediction`, `confidence`, `unfamiliar` (unlike
        anything in training), the `reason` where there is no class, and each class's
        probability. An array is taken to have the axes of the training images, with its
        channels first or last. `options` are fields of `PredictSettings` and `ReadSettings`.
        """
        chosen = ApplySettings.resolve(settings, **options)
        is_many = isinstance(images, list | tuple | Iterator | pd.Series)
        sources: list[Any] = list(images) if is_many else [images]  # type: ignore[arg-type]
        if all(isinstance(source, str | os.PathLike) for source in sources):
            table, _, failures = finish(self.predict_files_job(sources, chosen, labels))
            warn_of(failures)
            return table
        tables = []
        for index, source in enumerate(sources):
            image = self._as_image(source, channel_axis, channel_names, chosen)
            for field in image.fields(image=index) if is_many else image.fields():
                tables.append(self.predict_field(field, _frame(labels, field), chosen))
        return pd.concat(tables, ignore_index=True)

    def predict_files_job(
        self, inputs: Inputs, settings: ApplySettings, labels: LazyArray | None = None
    ) -> Job[Predictions]:
        items = find_inputs(inputs, settings)
        tables, failures = [], []
        outcomes = ordered_map(partial(self._predict_file, settings, labels), items)
        for done, (item, outcome) in enumerate(zip(items, outcomes, strict=True), start=1):
            if isinstance(outcome, str):
                failures.append(outcome)
                nothing = np.zeros((1, self.classifier.n_features_in_))
                columns = class_columns(self.classifier, nothing, np.zeros(1, bool), [outcome])
                outcome = [pd.DataFrame({"path": [item.path]} | columns)]
            tables += outcome
            yield Progress("Classifying", done, len(items))
        if len(failures) == len(items):
            raise InputError(failures[0])
        return Predictions(pd.concat(tables, ignore_index=True), items, failures)

    def predict_field(
        self,
        field: FieldOfView,
        labels: LazyArray | None = None,
        settings: PredictSettings | None = None,
    ) -> pd.DataFrame:
        """The rows of `predict` for one field."""
        return pd.DataFrame(finish(self.classify_job(field, labels, settings)).columns)

    def classify_job(
        self,
        field: FieldOfView,
        labels: LazyArray | None = None,
        settings: PredictSettings | None = None,
    ) -> Job[Classified]:
        """The columns of `predict_field`, with progress, and the cells that were found."""
        examples = yield from comparable_examples_job(
            self.header.images, self.settings, field, labels, PredictSettings.resolve(settings)
        )
        rows = examples.rows
        classes = class_columns(self.classifier, rows.values, examples.usable, rows.reasons)
        return Classified(examples.origin | classes, rows.labels)

    def __repr__(self) -> str:
        accuracy = (
            f"accuracy {self.validation.accuracy:.1%}" if self.validation else "not validated"
        )
        return f"Model of {', '.join(self.classes)} ({accuracy})"

    def _predict_file(
        self, settings: ApplySettings, labels: LazyArray | None, item: Input
    ) -> list[pd.DataFrame] | str:
        try:
            fields = read_fields(item, settings)
            return [self.predict_field(field, _frame(labels, field), settings) for field in fields]
        except Exception as error:  # One bad file must not cost the others.
            return blame(item.path, error)

    def _as_image(
        self, source: Any, channel_axis: int | None, names: Sequence[str] | None, read: ReadSettings
    ) -> Image:
        if isinstance(source, Image):
            return source
        data, kind = as_array(source), self.header.images
        if channel_axis is None and read.axes is None and data.ndim == kind.ndim + 1:
            counts = (len(kind.channels.names), len(kind.channels.used), 2, 3)
            ends = (axis for count in counts for axis in (-1, 0) if data.shape[axis] == count)
            channel_axis = next(ends, None)
        layout = arrange(data, None, read.axes, channel_axis, names)
        axes = "".join(frame[0].upper() for frame in layout.frames) + "C" + "ZYX"[-layout.ndim :]
        sizes = {"Z": read.z_step, "Y": read.pixel_size, "X": read.pixel_size}
        known = {axis: size for axis, size in sizes.items() if size}
        unnamed = tuple(map(str, range(len(layout.channel_names))))
        return Image(layout.image, axes, known, layout.channel_names if names else unnamed)


def fit_job(
    measured: MeasuredSet,
    settings: TrainSettings,
    evaluation: Evaluation | None = None,
    legend: Sequence[str] = (),
) -> Job[PhenotypeModel]:
    """Train on every row of a set."""
    classifier = yield from TunedClassifier(settings.classifier).fit_job(
        measured.values, measured.column("class").to_numpy(str), measured.groups(settings.group)
    )
    measuring = measured.settings.model_dump(include=set(SetSettings.model_fields))
    header = ModelHeader(
        classes=classifier.classes_.tolist(),
        images=measured.kind,
        settings=TrainSettings.resolve(settings, **measuring),
        validation=evaluation.validation if evaluation else None,
        versions=versions(),
        legend=list(legend),
    )
    return PhenotypeModel(header, classifier, evaluation)


def class_columns(
    classifier: TunedClassifier, values: Array, usable: Array, reasons: Iterable[str]
) -> dict[str, Any]:
    """The columns of a prediction. Rows that are not `usable` get no class."""
    if values.shape[1] != classifier.n_features_in_:
        raise InputError(
            f"The model was trained on {classifier.n_features_in_} features, but this image gives "
            f"{values.shape[1]}. Classify fields or cells as in training, or train again with "
            "this version."
        )
    probabilities = np.where(usable[:, None], classifier.predict_proba(values), np.nan)
    return {
        "prediction": np.where(usable, classifier.classes_[probabilities.argmax(axis=1)], ""),
        "confidence": probabilities.max(axis=1),
        "unfamiliar": usable & classifier.is_unfamiliar(values),
        "reason": ["" if used else reason for used, reason in zip(usable, reasons, strict=True)],
    } | {
        f"probability_{name}": p
        for name, p in zip(classifier.classes_, probabilities.T, strict=True)
    }


def _frame(labels: LazyArray | None, field: FieldOfView) -> LazyArray | None:
    """The labels of one field: its own frame of them, or the same for all."""
    if labels is None:
        return None
    labels = as_array(labels, "labels")
    frame = [field.source[name] for name in ("position", "time") if name in field.source]
    return labels[tuple(frame)] if labels.ndim == field.data.ndim - 1 + len(frame) else labels
