"""Command-line flags made from settings classes."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from napari_tas.core.errors import InputError
from napari_tas.core.settings import Settings, is_expert, shape_of, split_list, split_pairs

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
OverwriteFlag = Annotated[bool, typer.Option("--overwrite", help="Replace existing results.")]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on this Dask scheduler, not on this machine."),
]

_SETTINGS_FILE = Annotated[
    Path | None,
    typer.Option("--settings", metavar="FILE", help="Saved settings. Flags take precedence."),
]


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter whose type is a `Settings` class by one flag per field.

    Also adds ``--settings FILE``. The command receives validated settings objects.
    """
    parameters = inspect.signature(command).parameters
    classes = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if isinstance(parameter.annotation, type) and issubclass(parameter.annotation, Settings)
    }
    owners = {field: settings for settings in classes.values() for field in settings.model_fields}

    @functools.wraps(command)
    def run(*, settings_file: Path | None, **arguments: Any) -> None:
        flags = {field: arguments.pop(field) for field in owners}
        values = _saved(settings_file, set(owners)) if settings_file else {}
        values |= {
            field: _parse(owners[field], field, flag)
            for field, flag in flags.items()
            if flag is not None
        }
        for name, settings in classes.items():
            own = {field: values[field] for field in settings.model_fields if field in values}
            arguments[name] = settings.resolve(**own)
        command(**arguments)

    usual_first = sorted(owners, key=lambda field: is_expert(owners[field], field))
    annotations = {"settings_file": _SETTINGS_FILE} | {f: _flag(owners[f], f) for f in usual_first}
    keyword = inspect.Parameter.KEYWORD_ONLY
    expanded = [p.replace(kind=keyword) for name, p in parameters.items() if name not in classes]
    expanded += [
        inspect.Parameter(name, keyword, default=None, annotation=annotation)
        for name, annotation in annotations.items()
    ]
    run.__signature__ = inspect.Signature(expanded)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in expanded}
    return run


def _flag(settings: type[Settings], name: str) -> Any:
    field, shape = settings.model_fields[name], shape_of(settings, name)
    text = field.description or ""
    if shape.choices:
        text += f" Choices: {', '.join(shape.choices)}."
    if field.default not in (None, (), {}, ""):
        default = ",".join(map(str, field.default)) if shape.container else field.default
        text += f" Default: {default}."
    kinds: dict[type | None, tuple[Any, str | None]] = {
        dict: (list[str], "NAME=VALUE"),
        tuple: (str, "A,B"),
        None: (shape.item, None),
    }
    kind, metavar = kinds[shape.container]
    return Annotated[kind | None, typer.Option(help=text, metavar=metavar, show_default=False)]


def _parse(settings: type[Settings], name: str, flag: Any) -> Any:
    shape = shape_of(settings, name)
    if shape.container is dict:
        return split_pairs(flag)
    if shape.choices:
        flag = flag.lower()
    return split_list(flag) if shape.container else flag


def _saved(path: Path, known: set[str]) -> dict[str, Any]:
    from napari_tas.io.saved_settings import SavedSettings

    values = SavedSettings.load(path).settings
    if foreign := sorted(values.keys() - known):
        raise InputError(f"{path} is for another job: this one has no {', '.join(foreign)}.")
    return values
