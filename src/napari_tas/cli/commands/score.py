"""``napari-tas score``, ``cutoff`` and ``assays``."""

from pathlib import Path
from typing import Annotated

import typer

from napari_tas.cli.console import exit_on_failures, print_json, refuse_to_replace
from napari_tas.cli.options import JsonFlag, OverwriteFlag, with_settings
from napari_tas.core.errors import InputError, describe
from napari_tas.fish.scoring.settings import ScoreSettings

app = typer.Typer()

Tables = Annotated[
    list[Path],
    typer.Argument(metavar="TABLE...", help="A row per nucleus, with count_<probe> columns."),
]


@app.command()
@with_settings
def score(
    tables: Tables,
    settings: ScoreSettings,
    dots: Annotated[
        Path | None, typer.Option(help="Dots for fusion assays. Default: dots.csv beside TABLE.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write SAMPLE/report.html here.")
    ] = None,
    json: JsonFlag = False,
    overwrite: OverwriteFlag = False,
) -> None:
    """Score each sample in tables of FISH counts, ours or typed."""
    from napari_tas.fish.scoring.score import score as score_table

    scores, failures = [], []
    for table in tables:
        try:
            scores += score_table(table, dots, settings=settings)
        except (InputError, OSError) as error:
            failures.append(describe(error))
    if json and scores:
        samples = [each.model_dump(mode="json") for each in scores]
        print_json((samples[0] if len(samples) == 1 else {}) | {"samples": samples})
    elif scores:
        typer.echo("\n\n".join(map(str, scores)))
    if report:
        from napari_tas.fish.report.html import report_paths, write_report

        paths = report_paths(report, [each.sample for each in scores])
        for path in paths:
            refuse_to_replace(path, overwrite)
        for path, each in zip(paths, scores, strict=True):
            write_report(path, each, settings=settings)
    exit_on_failures(dict.fromkeys(failures))


@app.command()
@with_settings
def cutoff(
    tables: Tables,
    settings: ScoreSettings,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The assay file to write (.toml).")
    ],
    overwrite: OverwriteFlag = False,
) -> None:
    """Derive a FISH assay's cut-off from the counts of normal controls."""
    from napari_tas.fish.scoring.cutoff import derive_cutoff

    refuse_to_replace(output, overwrite)
    assay = derive_cutoff(tables, settings=settings)
    assay.save(output)
    typer.echo("\n".join([*assay.describe(assay.probes), f"Use it with --assay {output}"]))


@app.command()
def assays(
    name: Annotated[str | None, typer.Argument(help="The assay to copy for editing.")] = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """List the FISH assays, or copy one to NAME.toml to make your own."""
    from napari_tas.fish.scoring.assay import built_in_assays, load_assay

    known = built_in_assays()
    if name is None:
        for key in known:
            assay = load_assay(key)
            typer.echo(f"{key:<12} {assay.title}. Roles: {', '.join(assay.probes) or 'none'}")
        return
    if name.casefold() not in known:
        raise InputError(f"There is no assay '{name}'. Choose from {', '.join(known)}.")
    original = known[name.casefold()]
    copy = Path(original.name)
    refuse_to_replace(copy, overwrite)
    copy.write_bytes(original.read_bytes())
    typer.echo(f"Edit {copy}, then use it with --assay {copy}")
