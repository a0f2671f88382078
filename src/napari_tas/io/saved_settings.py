"""Settings in a file, as widgets save them and commands read them with ``--settings``."""

from typing import Any, ClassVar, Self

from napari_tas.core.settings import Settings
from napari_tas.io.documents import Document


class SavedSettings(Document):
    """The fields of one or more settings classes, side by side."""

    KIND: ClassVar[str] = "settings"

    settings: dict[str, Any]

    @classmethod
    def of(cls, *parts: Settings) -> Self:
        dumps = [part.model_dump(mode="json") for part in parts]
        return cls(settings={name: value for dump in dumps for name, value in dump.items()})
