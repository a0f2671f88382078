"""``napari-tas demo``."""

from pathlib import Path
from typing import Annotated

import typer

from napari_tas.cli.console import run

app = typer.Typer()


@app.command()
def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")] = Path(
        "napari-tas-demo"
    ),
) -> None:
    """Run both jobs on simulated images; write tables and pictures."""
    from napari_tas.batch.demo import demo_job

    typer.echo(run(demo_job(output)))
