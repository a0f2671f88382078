"""``napari-tas train``, ``evaluate``, ``compare`` and ``class-map``."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from napari_tas.cli.console import exit_on_failures, print_json, refuse_to_replace, run, say
from napari_tas.cli.options import JsonFlag, OverwriteFlag, SchedulerOption, with_settings
from napari_tas.core.jobs import Job
from napari_tas.io.settings import ReadSettings
from napari_tas.phenotype.settings import CompareSettings, MapSettings, TrainSettings

if TYPE_CHECKING:
    from napari_tas.phenotype.comparison import Comparison
    from napari_tas.phenotype.evaluation import Evaluation

T = TypeVar("T")

app = typer.Typer()

LabelledSet = Annotated[
    Path,
    typer.Argument(
        metavar="SET", help="A folder of class folders, or a CSV with the columns path and class."
    ),
]


@app.command()
@with_settings
def train(
    source: LabelledSet,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .tasmodel file to write.")],
    settings: TrainSettings,
    as_json: JsonFlag = False,
    overwrite: OverwriteFlag = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Train a phenotype classifier, and validate it."""
    from napari_tas.phenotype.model import fit_job
    from napari_tas.phenotype.training import evaluate_job

    refuse_to_replace(output, overwrite)
    result = _run_on(scheduler, partial(evaluate_job, source, settings))
    run(fit_job(result.measured, settings, result)).save(output)
    say(f"Saved {output}. Apply it with: napari-tas predict {output} IMAGES -o predictions.csv")
    _report(result, as_json)


@app.command()
@with_settings
def evaluate(
    source: LabelledSet,
    settings: TrainSettings,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A table of what each image was called when held out."),
    ] = None,
    as_json: JsonFlag = False,
    overwrite: OverwriteFlag = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Give the cross-validated accuracy on labelled images."""
    from napari_tas.phenotype.training import evaluate_job

    refuse_to_replace(output, overwrite)
    _report(_run_on(scheduler, partial(evaluate_job, source, settings)), as_json, output)


@app.command()
@with_settings
def compare(
    source: LabelledSet,
    settings: CompareSettings,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the table of feature sets.")
    ] = None,
    as_json: JsonFlag = False,
    overwrite: OverwriteFlag = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Compare feature sets by accuracy and time, on whole fields and on cropped cells."""
    from napari_tas.phenotype.comparison import compare_job

    refuse_to_replace(output, overwrite)
    _report(_run_on(scheduler, partial(compare_job, source, settings)), as_json, output)


@app.command("class-map")
@with_settings
def class_map(
    model: Annotated[Path, typer.Argument(help="A .tasmodel file from 'train'.")],
    slide: Annotated[Path, typer.Argument(help="An image, which may be larger than memory.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The table, one row per tile.")],
    settings: MapSettings,
    reading: ReadSettings,
    overwrite: OverwriteFlag = False,
) -> None:
    """Classify each tile of a slide."""
    import pandas as pd

    from napari_tas.io.reading import read_fields
    from napari_tas.io.tables import write_table
    from napari_tas.phenotype.class_map import class_map_job
    from napari_tas.phenotype.model import PhenotypeModel

    refuse_to_replace(output, overwrite)
    loaded = PhenotypeModel.load(model)
    fields = read_fields(slide.absolute(), reading)
    table = pd.concat([run(class_map_job(loaded, field, settings)) for field in fields])
    write_table(table, output)
    typer.echo(table["prediction"].replace("", "(no class)").value_counts().to_string(header=False))


def _run_on(scheduler: str | None, job: Callable[[Executor | None], Job[T]]) -> T:
    from napari_tas.batch.cluster import executor_for

    with executor_for(scheduler) as executor:
        return run(job(executor))


def _report(result: "Evaluation | Comparison", as_json: bool, output: Path | None = None) -> None:
    from napari_tas.io.tables import write_table

    if output:
        write_table(result.table, output)
    if as_json:
        print_json(result.to_dict())
    else:
        typer.echo(result)
    exit_on_failures(result.failures)
