"""The base of each job's settings: one class gives its flags, its controls and its record."""

from collections.abc import Iterable, Mapping
from types import NoneType
from typing import Any, Literal, NamedTuple, Self, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from napari_tas.core.errors import InputError

T = TypeVar("T")


class Settings(BaseModel):
    """Frozen, flat, validated settings. A job with several steps inherits from each step's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def resolve(cls, settings: "Settings | None" = None, /, **options: Any) -> Self:
        """The fields that `settings` shares with this class, overridden by keyword `options`."""
        if isinstance(settings, cls) and not options:
            return settings
        shared = {name: value for name, value in settings or () if name in cls.model_fields}
        try:
            return cls(**{**shared, **options})
        except ValidationError as error:
            raise InputError(f"Invalid setting. {explain(error)}") from None


def option(default: T, description: str, *, expert: bool = False, **limits: Any) -> T:
    """A settings field. `description` is its help and tooltip, and names its unit.

    Widgets fold `expert` fields away. `limits` are pydantic's: ``ge``, ``le``, ``title``, ...
    """
    return Field(default, description=description, json_schema_extra={"expert": expert}, **limits)


def is_expert(settings: type[Settings], name: str) -> bool:
    extra = settings.model_fields[name].json_schema_extra
    return isinstance(extra, Mapping) and bool(extra["expert"])


def explain(error: ValidationError) -> str:
    """The first few faults of a validation, each with its place."""
    faults = []
    for fault in error.errors()[:3]:
        place = ".".join(map(str, fault["loc"]))
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            message = "there is no such name"
        faults.append(f"{place}: {message}" if place else message)
    return "; ".join(faults)


class Shape(NamedTuple):
    """What kind of flag or control a field needs."""

    container: type | None  # tuple, dict, or None for a single value
    item: type  # bool, int, float or str
    choices: tuple[str, ...]
    optional: bool


def shape_of(settings: type[Settings], name: str) -> Shape:
    annotation: Any = settings.model_fields[name].annotation
    optional = NoneType in get_args(annotation)
    if optional:
        annotation = next(part for part in get_args(annotation) if part is not NoneType)
    container = get_origin(annotation) if get_origin(annotation) in (tuple, dict) else None
    item = get_args(annotation)[0] if container else annotation
    choices = get_args(item) if get_origin(item) is Literal else ()
    return Shape(container, item if item in (bool, int, float) else str, choices, optional)


def split_list(text: str) -> tuple[str, ...]:
    """``"a, b"`` as typed for a field with several values."""
    return tuple(part.strip() for part in text.split(",") if part.strip())


def split_pairs(texts: Iterable[str]) -> dict[str, str]:
    """``"NAME=VALUE"`` items as typed for a mapping."""
    pairs: dict[str, str] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise InputError(f"'{text}' is not of the form NAME=VALUE.")
        if name in pairs:
            raise InputError(f"'{name}' is given twice. Use each name once.")
        pairs[name] = value
    return pairs
