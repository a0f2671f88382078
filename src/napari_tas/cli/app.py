"""The entry point: gathers the commands, and turns errors into messages."""

import atexit
import gc
import importlib
import os
import pkgutil
import sys
from typing import Annotated

import typer

from napari_tas.cli import commands
from napari_tas.cli.console import say
from napari_tas.core.errors import describe


def _print_version(asked: bool) -> None:
    if asked:
        from napari_tas.core.version import __version__

        typer.echo(__version__)
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Classify cell phenotypes and count FISH dots. Start with: napari-tas demo"""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_overview,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,  # Rich help takes longer to load than all the rest.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        app.add_typer(importlib.import_module(module.name).app)
    return app


def run_command(arguments: list[str]) -> None:
    try:
        build_app()(arguments, prog_name="napari-tas")
    except Exception as error:
        if os.environ.get("NAPARI_TAS_TRACEBACK"):
            raise
        say(f"Error: {describe(error)}")
        sys.exit(1)


def main() -> None:
    # Collecting while the libraries load, and again at exit, would take a quarter of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    run_command(sys.argv[1:])
