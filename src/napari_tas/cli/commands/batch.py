"""``napari-tas features``, ``predict``, ``fish`` and ``preview``: one job over many files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_tas.batch.settings import FeatureBatchSettings, FishBatchSettings, PredictBatchSettings
from napari_tas.cli.console import exit_on_failures, run, say
from napari_tas.cli.options import OverwriteFlag, SchedulerOption, with_settings
from napari_tas.io.settings import ReadSettings

if TYPE_CHECKING:
    from napari_tas.batch.run import BatchResult

app = typer.Typer()

Inputs = Annotated[
    list[Path],
    typer.Argument(metavar="INPUT...", help="Files, folders, or a CSV with a 'path' column."),
]
Table = Annotated[Path, typer.Option("--output", "-o", help="The table: .csv or .parquet.")]


@app.command()
@with_settings
def features(
    inputs: Inputs,
    settings: FeatureBatchSettings,
    output: Table = Path("features.csv"),
    overwrite: OverwriteFlag = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Measure TAS and other features of images; write a table."""
    from napari_tas.batch.phenotypes import measure_files_job

    job = measure_files_job(
        inputs, output, overwrite=overwrite, scheduler=scheduler, settings=settings
    )
    _conclude(run(job))


@app.command()
@with_settings
def predict(
    model: Annotated[Path, typer.Argument(help="A .tasmodel from 'napari-tas train'.")],
    inputs: Inputs,
    settings: PredictBatchSettings,
    output: Table = Path("predictions.csv"),
    overwrite: OverwriteFlag = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Classify images with a trained model; write a table."""
    from napari_tas.batch.phenotypes import predict_files_job

    job = predict_files_job(
        model, inputs, output, overwrite=overwrite, scheduler=scheduler, settings=settings
    )
    _conclude(run(job))


@app.command()
@with_settings
def fish(
    inputs: Inputs,
    settings: FishBatchSettings,
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")] = Path(
        "fish-results"
    ),
    overwrite: OverwriteFlag = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Count FISH dots in each nucleus; write tables, pictures and reports."""
    from napari_tas.batch.fish import fish_files_job

    job = fish_files_job(
        inputs, output, overwrite=overwrite, scheduler=scheduler, settings=settings
    )
    _conclude(run(job))


@app.command()
@with_settings
def preview(inputs: Inputs, settings: ReadSettings) -> None:
    """Show how files are grouped into fields, and what their names tell."""
    from napari_tas.batch.preview import preview_rows, preview_summary
    from napari_tas.io.inputs import find_inputs

    items = find_inputs(inputs, settings)
    for row in preview_rows(items):
        told = (f"  {name}: {text}" for name, text in row.items() if text and name != "files")
        typer.echo(f"{row['files']}\n{''.join(told)}")
    say(preview_summary(items))


def _conclude(result: "BatchResult") -> None:
    say(str(result))
    exit_on_failures(result.failures)
