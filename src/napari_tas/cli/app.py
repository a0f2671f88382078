"""The entry point: gathers the commands, and turns errors into messages."""

import atexit
import gc
import importlib
import os
import pkgutil
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from napari_tas.cli import commands
from napari_tas.cli.console import say
from napari_tas.core.errors import describe

_SECTIONS = {
    "Start here": ("demo", "preview"),
    "Phenotypes": ("features", "train", "evaluate", "predict"),
    "FISH": ("fish", "score"),
}


class _Overview(TyperGroup):
    """Lists the main commands by job, above the rest, and cuts no summary short."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        main = {name for names in _SECTIONS.values() for name in names}
        rest = [name for name in self.commands if name not in main]
        for title, names in {**_SECTIONS, "More": rest}.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{name:10}", self.commands[name].get_short_help_str(200)) for name in names]
                )


def _print_version(asked: bool) -> None:
    if asked:
        from napari_tas.core.version import __version__

        typer.echo(__version__)
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Classify cell phenotypes and count FISH dots."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=_Overview,
        callback=_root,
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
