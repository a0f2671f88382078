"""The base of each job's settings: one class gives its flags, its controls and its record."""

from collections.abc import Mapping
from typing import Any, Self, TypeVar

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
