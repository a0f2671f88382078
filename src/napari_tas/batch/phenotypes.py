"""Features or predicted classes of many files, in one table."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from napari_tas.batch.assembly import table_job
from napari_tas.batch.models import ModelFile
from napari_tas.batch.plates import open_plate_map
from napari_tas.batch.rows import Rows, rows_of
from napari_tas.batch.run import BatchResult, Run
from napari_tas.batch.settings import BatchSettings, FeatureBatchSettings, PredictBatchSettings
from napari_tas.batch.tasks import Work
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, blocking
from napari_tas.io.atomic import PathLike
from napari_tas.io.image import FieldOfView
from napari_tas.io.inputs import find_inputs
from napari_tas.io.tables import TABLE_SUFFIXES
from napari_tas.phenotype.channels import Channels
from napari_tas.phenotype.fields import field_rows_job
from napari_tas.phenotype.settings import MeasureSettings, PredictSettings


def measure_files_job(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    overwrite: bool = False,
    scheduler: str | None = None,
    settings: FeatureBatchSettings | None = None,
    **options: Any,
) -> Job[BatchResult]:
    """Measure files, folders or a table of paths, as ``napari-tas features`` does.

    `output` is a CSV or Parquet file. A broken run goes on where it stopped. Inputs that fail
    are named in the result's `failures`, and the others are written. `options` are fields of
    `FeatureBatchSettings`, such as ``features=["tas", "haralick"]``.
    """
    settings = FeatureBatchSettings.resolve(settings, **options)
    work = _Measure(MeasureSettings.resolve(settings))
    recipe = work.settings.model_dump()
    return _table_job("features", inputs, output, work, recipe, settings, overwrite, scheduler)


def predict_files_job(
    model: PathLike,
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    overwrite: bool = False,
    scheduler: str | None = None,
    settings: PredictBatchSettings | None = None,
    **options: Any,
) -> Job[BatchResult]:
    """As `measure_files`, with the ``prediction`` and ``confidence`` of the model in a file."""
    yield Progress("Opening the model")
    from napari_tas.phenotype.model import PhenotypeModel  # Brings scikit-learn with it.

    settings = PredictBatchSettings.resolve(settings, **options)
    work = _Predict(ModelFile.of(PhenotypeModel.load, model), PredictSettings.resolve(settings))
    recipe = work.model.sha256, work.settings.model_dump()
    return (
        yield from _table_job(
            "predict", inputs, output, work, recipe, settings, overwrite, scheduler, model
        )
    )


measure_files = blocking(measure_files_job)
predict_files = blocking(predict_files_job)


class _Measure(NamedTuple):
    settings: MeasureSettings

    def __call__(self, field: FieldOfView, name: str) -> Job[dict[str, Rows]]:
        found = yield from field_rows_job(field, Channels.of(field, self.settings), self.settings)
        features = {found.names: found.values, "reason": found.reasons}
        return {"table": rows_of({**found.places, **features})}


class _Predict(NamedTuple):
    model: ModelFile
    settings: PredictSettings

    def __call__(self, field: FieldOfView, name: str) -> Job[dict[str, Rows]]:
        classified = yield from self.model.open().classify_job(field, None, self.settings)
        own = {name: each for name, each in classified.columns.items() if name not in field.source}
        return {"table": rows_of(own)}


def _table_job(
    command: str,
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    work: Work,
    recipe: object,
    settings: BatchSettings,
    overwrite: bool,
    scheduler: str | None,
    model: PathLike | None = None,
) -> Job[BatchResult]:
    path = Path(output).absolute()
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"{path} is no name for a table. End it in .csv or .parquet.")
    yield Progress("Finding the files")
    items = find_inputs(inputs, settings)
    plate_map, notes = open_plate_map(settings.plate_map, items)
    prefix, used = path.with_name(f"{path.name}.run"), (model, settings.plate_map)
    run = Run(command, items, settings, prefix=prefix, recipe=recipe, files_used=used)
    run.notes += notes
    if result := run.finished_before([path], overwrite):
        return result
    with run.opened():
        if (yield from run.work_job(work, scheduler)):
            yield from table_job(run, "table", run.work_folder / path.name, plate_map)
            run.publish([path.name])
    return run.result(path)
