"""What commands print: results on standard output, progress and errors on standard error."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import typer

from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, finish

T = TypeVar("T")


def say(message: str) -> None:
    """A line for the person at the terminal, kept out of piped results."""
    typer.echo(message, err=True)


def print_json(result: Any) -> None:
    typer.echo(json.dumps(result, indent=1, allow_nan=False))


def run(job: Job[T]) -> T:
    """Run a job under a progress bar; a log file gets one line for each stage."""
    if not sys.stderr.isatty():
        return _run_logged(job)

    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    ) as display:
        task = display.add_task("Starting", total=None)

        def show(step: Progress) -> None:
            display.update(task, description=step.stage, completed=step.done, total=step.total or 1)

        return finish(job, show)


def _run_logged(job: Job[T]) -> T:
    stages: set[str] = set()

    def log(step: Progress) -> None:
        if step.stage not in stages:
            stages.add(step.stage)
            say(step.stage)

    return finish(job, log)


def exit_on_failures(failures: Iterable[str]) -> None:
    """Name each failure and end with status 1, once the other results are written."""
    lines = [f"Failed: {failure}" for failure in failures]
    if lines:
        say("\n".join(lines))
        raise typer.Exit(1)


def refuse_to_replace(path: Path | None, overwrite: bool) -> None:
    """Stop before any work when a result would be overwritten unasked."""
    if path and path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or add --overwrite.")
