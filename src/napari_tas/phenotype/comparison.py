"""The TAS paper's Tables 1 and 2, for any labelled set."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, blocking, finish
from napari_tas.io.atomic import PathLike
from napari_tas.learning.validation import RepeatedSplits
from napari_tas.phenotype.channels import Channels
from napari_tas.phenotype.evaluation import check_set, evaluate_set_job, splits_headline
from napari_tas.phenotype.examples import labelled_fields
from napari_tas.phenotype.fields import field_rows_job, find_cells_job
from napari_tas.phenotype.measuring import class_items, measure_items_job
from napari_tas.phenotype.sets import MeasuredSet
from napari_tas.phenotype.settings import CompareSettings, SetSettings, TrainSettings

# The paper, too, takes these of single cells only.
_CELLS_ONLY = {"zernike", "shape"}
_TIMED_IMAGES = 8


@dataclass(frozen=True, repr=False)
class Comparison:
    """Printing it gives both tables.

    `table` has one row for each feature set on fields and on cells: its `accuracy`, and the
    milliseconds that one image takes to measure (`features_ms`) and to crop (`cropping_ms`).
    `splits` is the accuracy per class of the first row, over many random splits.
    """

    table: pd.DataFrame
    splits: RepeatedSplits | None
    notes: list[str]
    failures: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "sets": self.table.to_dict("records"),
            "splits": self.splits.model_dump() if self.splits else None,
            "notes": self.notes,
            "failures": self.failures,
        }

    def split_lines(self) -> list[str]:
        if self.splits is None:
            return []
        first = self.table.iloc[0]
        title = f"{first['features']} on {first['regions']}: {splits_headline(self.splits)}"
        return [title, *(f"{v:7.1%}  {name}" for name, v in self.splits.class_accuracy.items())]

    def __repr__(self) -> str:
        formats = {"accuracy": "{:.1%}".format}
        table = self.table.to_string(index=False, formatters=formats, float_format="%.2f")
        return "\n".join([table, "", *self.split_lines(), *self.notes])


def compare_job(
    source: PathLike,
    settings: CompareSettings | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Job[Comparison]:
    """Validate several feature sets on whole fields and on cropped cells, and time them.

    `source` is as for `evaluate`, and `options` are fields of `CompareSettings`.
    """
    settings = CompareSettings.resolve(settings, **options)
    plans = {regions: sets for regions, sets in _plans(settings) if sets}
    if not plans:
        raise InputError("These feature sets need single cells. Compare with --regions cells.")
    items = class_items(source, settings)
    check_set(items, settings)
    rows: list[dict[str, Any]] = []
    splits, notes, failures = None, [], []
    for regions, sets in plans.items():
        # Each image is read, cropped and measured once, for all the sets together.
        everything = _settings_for(settings, regions, [name for names in sets for name in names])
        try:
            measured = yield from measure_items_job(items, everything, executor)
            for names in sets:
                yield Progress(f"Validating {'+'.join(names)} on {regions}")
                repeats = 0 if rows else settings.splits
                checks = TrainSettings.resolve(settings, features=names, splits=repeats)
                result = yield from evaluate_set_job(_with_only(measured, names), checks, executor)
                row: dict[str, Any] = {"features": "+".join(names), "regions": regions}
                row |= {"examples": len(measured.table), "accuracy": result.accuracy}
                rows.append(row | _milliseconds(measured, _settings_for(settings, regions, names)))
                splits = splits or result.splits
        except InputError as error:
            if not rows:
                raise
            failures.append(f"The comparison on {regions}: {error}")
        else:
            notes += result.notes()
            failures += measured.failures
    return Comparison(
        pd.DataFrame(rows), splits, list(dict.fromkeys(notes)), list(dict.fromkeys(failures))
    )


compare = blocking(compare_job)


def _plans(settings: CompareSettings) -> Iterator[tuple[str, list[tuple[str, ...]]]]:
    sets = [SetSettings.resolve(features=each.split("+")).features for each in settings.features]
    if settings.regions != "cells":
        yield "fields", [names for names in sets if _CELLS_ONLY.isdisjoint(names)]
    if settings.regions != "field":
        yield "cells", list(sets)


def _settings_for(settings: CompareSettings, regions: str, features: Sequence[str]) -> SetSettings:
    whole = {"crop": False, "interphase_only": False, "labels_column": None}
    cropping = {"crop": True} if regions == "cells" else whole
    return SetSettings.resolve(settings, features=features, **cropping)


def _with_only(measured: MeasuredSet, sets: tuple[str, ...]) -> MeasuredSet:
    columns = [i for i, name in enumerate(measured.names) if name.partition("_")[0] in sets]
    names = tuple(measured.names[column] for column in columns)
    return replace(measured, values=measured.values[:, columns], names=names)


def _milliseconds(measured: MeasuredSet, settings: SetSettings) -> dict[str, float]:
    """Median times on a few images from across the set, which leaves out compiling."""
    paths = measured.table["path"].unique()
    times = []
    for path in paths[:: max(len(paths) // _TIMED_IMAGES, 1)]:
        field, labels = next(labelled_fields(measured.items[path], settings))
        channels, cropping = Channels.of(field, settings), 0.0
        if labels is None and settings.crop:
            labels, cropping = _timed(partial(find_cells_job, field, channels, settings))
        _, measuring = _timed(partial(field_rows_job, field, channels, settings, labels))
        times.append({"features_ms": measuring, "cropping_ms": cropping})
    return pd.DataFrame(times).median().to_dict()


def _timed(job: Callable[[], Job[Any]]) -> tuple[Any, float]:
    start = time.perf_counter()
    return finish(job()), 1000 * (time.perf_counter() - start)
