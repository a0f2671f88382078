"""``napari-tas typical``, ``similar``, ``cluster`` and ``difference``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_tas.cli.commands.batch import Inputs
from napari_tas.cli.console import exit_on_failures, print_json, refuse_to_replace, run, say
from napari_tas.cli.options import JsonFlag, OverwriteFlag, with_settings
from napari_tas.phenotype.settings import ClusterSettings, DifferenceSettings, SetSettings

if TYPE_CHECKING:
    import pandas as pd

    from napari_tas.phenotype.sets import MeasuredSet

app = typer.Typer()

Output = Annotated[Path | None, typer.Option("--output", "-o", help="Save the whole table.")]
Top = Annotated[int, typer.Option(min=1, help="How many of the first ranks to print.")]


@app.command()
@with_settings
def typical(
    inputs: Inputs,
    settings: SetSettings,
    by: Annotated[
        str | None,
        typer.Option(help="Rank within each value of this column; 'class' is each folder."),
    ] = None,
    top: Top = 1,
    output: Output = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Find the most typical image of a set."""
    from napari_tas.phenotype.exploring import most_typical

    refuse_to_replace(output, overwrite)
    measured = _measure(inputs, settings)
    _report_ranks(measured, most_typical(measured, by), top, output, by)


@app.command()
@with_settings
def similar(
    like: Annotated[Path, typer.Argument(metavar="IMAGE", help="The image to compare with.")],
    inputs: Inputs,
    settings: SetSettings,
    top: Top = 10,
    output: Output = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Rank images by their likeness to one image."""
    from napari_tas.phenotype.exploring import most_similar

    refuse_to_replace(output, overwrite)
    measured = _measure(inputs, settings)
    _report_ranks(measured, most_similar(measured, like), top, output)


@app.command()
@with_settings
def cluster(
    inputs: Inputs,
    clustering: ClusterSettings,
    settings: SetSettings,
    output: Output = None,
    page: Annotated[
        Path | None,
        typer.Option("--map", help="Save an HTML map on which a click shows the image."),
    ] = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Cluster images without labels, and lay them out on a 2D map."""
    import pandas as pd

    from napari_tas.phenotype.exploring import cluster_job
    from napari_tas.phenotype.pictures import write_map_job

    refuse_to_replace(output, overwrite)
    refuse_to_replace(page, overwrite)
    measured = _measure(inputs, settings)
    table = run(cluster_job(measured, clustering))
    if page:
        run(write_map_job(measured, table, page))
    _report(measured, table, output, pd.crosstab(table["class"], table["cluster"]).to_string())


@app.command()
@with_settings
def difference(
    inputs: Inputs, test: DifferenceSettings, settings: SetSettings, as_json: JsonFlag = False
) -> None:
    """Test whether two conditions differ, by permuting their images or wells."""
    from napari_tas.phenotype.difference import difference_job

    measured = _measure(inputs, settings)
    result = run(difference_job(measured, test))
    print_json(result.model_dump()) if as_json else typer.echo(result)
    exit_on_failures(measured.failures)


def _measure(inputs: list[Path], settings: SetSettings) -> "MeasuredSet":
    from napari_tas.phenotype.measuring import measure_set_job

    measured = run(measure_set_job(inputs, settings=settings))
    for note in measured.notes():
        say(note)
    return measured


def _report_ranks(
    measured: "MeasuredSet",
    table: "pd.DataFrame",
    top: int,
    output: Path | None,
    by: str | None = None,
) -> None:
    part = by and measured.column(by).name
    wanted = (part, "rank", "distance", "path", "position", "time", "label")
    first = table[table["rank"] <= top].filter(dict.fromkeys(wanted))
    _report(measured, table, output, first.to_string(index=False, float_format="%.3f"))


def _report(measured: "MeasuredSet", table: "pd.DataFrame", output: Path | None, text: str) -> None:
    from napari_tas.io.tables import write_table

    if output:
        write_table(table, output)
    typer.echo(text)
    exit_on_failures(measured.failures)
