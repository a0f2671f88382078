"""``napari-tas dots train``, ``analyse`` and ``paper``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_tas.cli.console import exit_on_failures, print_json, refuse_to_replace, run, say
from napari_tas.cli.options import JsonFlag, OverwriteFlag, with_settings
from napari_tas.core.settings import split_list
from napari_tas.fish.learning.settings import (
    DotSourceSettings,
    DotTrainingSettings,
    DotValidationSettings,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from napari_tas.fish.learning.labels import DotLabels

app = typer.Typer(
    name="dots", help="Train and study a classifier of FISH dots.", no_args_is_help=True
)

Labels = Annotated[
    list[Path],
    typer.Argument(
        metavar="MARKS...",
        help="Marks saved in napari (.tasdots), or CSVs with path, y, x, verdict and probe.",
    ),
]
Folder = Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")]


@app.command()
@with_settings
def train(
    labels: Labels,
    settings: DotTrainingSettings,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The .tasmodel to write. Without it: only validate."),
    ] = None,
    as_json: JsonFlag = False,
    overwrite: OverwriteFlag = False,
) -> None:
    """Learn real dots from artefacts, for: napari-tas fish --model."""
    from napari_tas.fish.learning.training import train_dots_job

    if output:
        refuse_to_replace(output, overwrite)
    marks, failures = _read(labels, settings)
    model = run(train_dots_job(marks, settings))
    if output:
        model.save(output)
        say(f"Saved {output}. Use it with: napari-tas fish IMAGES --model {output}")
    if as_json:
        result = model.validation.model_dump(exclude={"predictions", "confidences"})
        print_json(result | {"split_by": model.header.split_by})
    else:
        typer.echo(f"{model.summary()}\n\n{model.confusion().to_string(index=False)}")
    exit_on_failures(failures)


@app.command()
@with_settings
def analyse(
    labels: Labels,
    output: Folder,
    settings: DotSourceSettings,
    features: Annotated[str, typer.Option(help="paper, local, or names and numbers.")] = "paper",
    size: Annotated[int, typer.Option(help="Features in a ranked subset.")] = 3,
    overwrite: OverwriteFlag = False,
) -> None:
    """Features of marked dots: their table, densities, scatter plots and subsets by J1."""
    from napari_tas.fish.learning.experiments import rank_features
    from napari_tas.fish.learning.plots import density_figure, scatter_figure
    from napari_tas.fish.learning.training import examples_job
    from napari_tas.learning.selection import rank_subsets

    refuse_to_replace(output / "ranking.csv", overwrite)
    marks, failures = _read(labels, settings)
    examples = run(examples_job(marks, split_list(features)))
    ranking, values, classes = rank_features(examples, size), examples.features, examples.classes
    figures = {"densities": density_figure(values, classes)}
    if values.shape[1] > 1:
        best_pairs = rank_subsets(values, classes, 2)["features"][:8].tolist()
        figures["scatter"] = scatter_figure(values, classes, best_pairs)
    _write(output, {"features": examples.marks.join(values), "ranking": ranking}, figures)
    typer.echo(ranking.head(10).to_string(index=False))
    exit_on_failures(failures)


@app.command()
@with_settings
def paper(
    labels: Labels,
    output: Folder,
    settings: DotValidationSettings,
    subset: Annotated[
        list[str] | None,
        typer.Option(metavar="1,4,7", help="Features for a row of the table. Repeat for more."),
    ] = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """The FISH paper's Table 2 and Figure 4, on your marked dots."""
    from matplotlib.figure import Figure

    from napari_tas.fish.learning.experiments import paper_experiments_job
    from napari_tas.fish.learning.plots import draw_figure_4

    refuse_to_replace(output / "table_2.csv", overwrite)
    marks, failures = _read(labels, settings)
    results = run(paper_experiments_job(marks, map(split_list, subset or ()), settings))
    figure = Figure((9, 3.8), layout="constrained")
    draw_figure_4(figure, results)
    tables = results._asdict()
    say(f"Validation is split by {tables.pop('split_by')}.")
    _write(output, tables, {"figure_4": figure})
    typer.echo(results.table_2.round(3).to_string(index=False))
    exit_on_failures(failures)


def _read(paths: list[Path], settings: DotSourceSettings) -> "tuple[DotLabels, list[str]]":
    from napari_tas.fish.learning.label_tables import read_dot_labels_job

    failures: list[str] = []
    return run(read_dot_labels_job(paths, settings, failures=failures)), failures


def _write(folder: Path, tables: "dict[str, pd.DataFrame]", figures: "dict[str, Figure]") -> None:
    from napari_tas.io.atomic import atomic_path
    from napari_tas.io.inputs import mark_as_output
    from napari_tas.io.tables import write_table

    if not folder.exists():  # One that exists may hold the user's images too.
        mark_as_output(folder)
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
    for name, figure in figures.items():
        with atomic_path(folder / f"{name}.png") as draft:
            figure.savefig(draft, dpi=130)
    say(f"Wrote the tables and plots to {folder}.")
