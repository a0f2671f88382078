"""How well a set's classes can be told apart, on images that training has not seen."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import pandas as pd

from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job
from napari_tas.core.settings import split_list
from napari_tas.io.inputs import Input
from napari_tas.learning.classifier import TunedClassifier, class_codes
from napari_tas.learning.validation import (
    Accuracy,
    RepeatedSplits,
    Validation,
    cross_validate_job,
    repeated_splits_job,
)
from napari_tas.phenotype.sets import MeasuredSet, column_named
from napari_tas.phenotype.settings import TrainSettings

_COLUMNS_FROM_FILES = ("path", "position", "series", "time", "well")
_BATCH_COLUMNS = ("well", "plate", "compound", "sample", "field")


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The result of `evaluate`. Printing it gives a report."""

    measured: MeasuredSet
    settings: TrainSettings
    validation: Validation
    splits: RepeatedSplits | None = None

    @property
    def accuracy(self) -> float:
        """The share of all held-out images (or cells) that got their class, 0-1."""
        return self.validation.accuracy

    @property
    def confusion(self) -> pd.DataFrame:
        """Counts, with a row for each true class and a column for each predicted one."""
        classes = self.validation.classes
        return pd.DataFrame(self.validation.confusion, index=classes, columns=classes)

    @property
    def table(self) -> pd.DataFrame:
        """Each image or cell with the `prediction` and `confidence` it got while held out."""
        result = self.validation
        return self.measured.table.assign(
            prediction=result.predictions, confidence=result.confidences
        )

    @property
    def errors(self) -> pd.DataFrame:
        """The rows of `table` that got a wrong class, the most confident first."""
        table = self.table
        wrong = table[table["prediction"] != table["class"]]
        return wrong.sort_values("confidence", ascending=False, kind="stable")

    @property
    def failures(self) -> tuple[str, ...]:
        return self.measured.failures

    @property
    def headline(self) -> str:
        grouping = f", by {self.settings.group}" if self.settings.group else ""
        return (
            f"Accuracy {self.accuracy:.1%} on {len(self.measured.table)} held-out "
            f"{self.measured.unit} ({self.validation.folds} folds{grouping})."
        )

    def notes(self) -> list[str]:
        """What was left out, and what may flatter the accuracy."""
        table, notes = self.measured.table, self.measured.notes()
        if copies := int((table.groupby(self.measured.images)["path"].nunique() - 1).sum()):
            notes.append(f"{copies} files repeat another's image, and were held out with it.")
        shared = [name for name in _BATCH_COLUMNS if name in table]
        if shared and not self.settings.group:
            notes.append(
                f"Images of one {shared[0]} may lie on both sides of a split, which flatters. "
                f"To hold them out together, group by {shared[0]} (--group {shared[0]})."
            )
        return notes

    def to_dict(self) -> dict[str, Any]:
        """The figures, as ``--json`` prints them."""
        return self.validation.model_dump(exclude={"predictions", "confidences"}) | {
            "examples": len(self.measured.table),
            "unit": self.measured.unit,
            "group": self.settings.group,
            "features": list(self.measured.settings.features),
            "splits": self.splits.model_dump() if self.splits else None,
            "left_out": len(self.measured.left_out),
            "notes": self.notes(),
            "failures": list(self.failures),
        }

    def __repr__(self) -> str:
        parts = [self.headline, _per_class(self.validation, self.confusion)]
        if self.splits:
            parts += [splits_headline(self.splits), _per_class(self.splits)]
        return "\n\n".join([*parts, *self.notes()])


def check_set(items: Sequence[Input], settings: TrainSettings) -> None:
    """Refuse one class or a mistyped group before any time is spent on measuring."""
    class_codes([item.columns["class"] for item in items])
    columns = dict.fromkeys(name for item in items for name in item.columns)
    for name in split_list(settings.group or ""):
        if name.casefold() not in _COLUMNS_FROM_FILES:
            column_named(name, columns)


def evaluate_set_job(
    measured: MeasuredSet, settings: TrainSettings, executor: Executor | None = None
) -> Job[Evaluation]:
    """Cross-validate, with each image and each `settings.group` on one side of every split."""
    classes = measured.column("class").to_numpy(str)
    _refuse_lost_classes(measured)
    task = (TunedClassifier(settings.classifier), measured.values, classes)
    groups = measured.groups(settings.group)
    validation = yield from cross_validate_job(*task, groups, settings.folds, executor=executor)
    splits = None
    if settings.splits:
        splits = yield from repeated_splits_job(*task, groups, settings.splits, executor=executor)
    return Evaluation(measured, settings, validation, splits)


def splits_headline(splits: RepeatedSplits) -> str:
    return (
        f"Accuracy {splits.accuracy:.1%} (standard deviation {splits.accuracy_sd:.1%}) "
        f"over {splits.splits} random splits."
    )


def _refuse_lost_classes(measured: MeasuredSet) -> None:
    """Where too few classes are left, the cause is in the files that were not used."""
    found = set(measured.table["class"])
    for item in measured.items.values():
        if (name := item.columns["class"]) not in found and len(found) < 2:
            causes = [*measured.failures, *measured.notes()]
            raise InputError(f"No image of class '{name}' could be used. {' '.join(causes[:3])}")


def _per_class(result: Accuracy, confusion: pd.DataFrame | None = None) -> str:
    table = pd.Series(result.class_accuracy).map("{:.1%}".format).to_frame("accuracy")
    if confusion is None:
        return table.to_string()
    # Numbered columns keep the matrix narrow whatever the classes are called.
    numbers = range(1, len(confusion) + 1)
    table = table.join(confusion.set_axis([f"as {number}" for number in numbers], axis=1))
    return table.set_axis([f"{n} {name}" for n, name in enumerate(table.index, 1)]).to_string()
