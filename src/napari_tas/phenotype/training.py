"""Training and validating a phenotype classifier from labelled files."""

import os
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, finish
from napari_tas.io.atomic import PathLike
from napari_tas.phenotype.cell_labels import CellLabels
from napari_tas.phenotype.evaluation import Evaluation, check_set, evaluate_set_job
from napari_tas.phenotype.measuring import class_items, measure_items_job, warn_of
from napari_tas.phenotype.model import PhenotypeModel, fit_job
from napari_tas.phenotype.sets import MeasuredSet
from napari_tas.phenotype.settings import SetSettings, TrainSettings


def train(
    source: PathLike | MeasuredSet,
    *,
    executor: Executor | None = None,
    settings: TrainSettings | None = None,
    **options: Any,
) -> PhenotypeModel:
    """Validate as `evaluate` does, then train a model on all the images.

    The model's `evaluation` holds the result of the validation.

    >>> from napari_tas.simulate.localisation import localisation_field, write_training_set
    >>> model = train(write_training_set("set", ["golgi", "vesicles"], per_class=5))
    >>> model.predict(localisation_field("golgi", seed=9).data)["prediction"].tolist()
    ['golgi']
    """
    model = finish(train_job(source, TrainSettings.resolve(settings, **options), executor))
    warn_of(model.evaluation.failures if model.evaluation else ())
    return model


def evaluate(
    source: PathLike | MeasuredSet,
    *,
    executor: Executor | None = None,
    settings: TrainSettings | None = None,
    **options: Any,
) -> Evaluation:
    """The cross-validated accuracy on a folder of class folders, or a table of `path` and `class`.

    A file of cell labels from the widget serves too. Cells, frames and copies of one image are
    always held out together. `options` are fields of `TrainSettings`, such as
    ``features=["tas"]``, ``group="well"``, ``folds=10``, ``crop=True`` or ``splits=1000``. Files
    that cannot be used are left out, named in a warning and listed in the result's `failures`.

    >>> from napari_tas.simulate.localisation import write_training_set
    >>> evaluate(write_training_set("set", ["golgi", "vesicles"], per_class=5)).accuracy
    1.0
    """
    result = finish(evaluate_job(source, TrainSettings.resolve(settings, **options), executor))
    warn_of(result.failures)
    return result


def train_job(
    source: PathLike | MeasuredSet, settings: TrainSettings, executor: Executor | None = None
) -> Job[PhenotypeModel]:
    evaluation = yield from evaluate_job(source, settings, executor)
    return (yield from fit_job(evaluation.measured, settings, evaluation))


def evaluate_job(
    source: PathLike | MeasuredSet, settings: TrainSettings, executor: Executor | None = None
) -> Job[Evaluation]:
    if not isinstance(source, MeasuredSet | str | os.PathLike):
        raise InputError(
            "Give the path of a folder of class folders, or of a CSV with the columns path and "
            "class. For arrays, put nt.FeatureExtractor in a scikit-learn Pipeline."
        )
    if not isinstance(source, MeasuredSet) and Path(source).suffix.lower() == ".json":
        source = CellLabels.load(source).measured()
    if not isinstance(source, MeasuredSet):
        yield Progress("Finding images")
        items = class_items(source, settings)
        check_set(items, settings)
        source = yield from measure_items_job(items, SetSettings.resolve(settings), executor)
    return (yield from evaluate_set_job(source, settings, executor))
