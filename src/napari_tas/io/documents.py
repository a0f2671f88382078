"""Versioned JSON: the envelope of everything that users store."""

import json
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from napari_tas.core.errors import InputError
from napari_tas.core.settings import explain
from napari_tas.io.atomic import PathLike, atomic_path

MAX_DOCUMENT_BYTES = 256 * 2**20


class Document(BaseModel):
    """A stored record. Subclasses set `KIND`; a change of layout raises `VERSION`."""

    model_config = ConfigDict(extra="forbid", defer_build=True, ser_json_inf_nan="constants")

    KIND: ClassVar[str]
    VERSION: ClassVar[int] = 1

    def to_json(self) -> str:
        envelope = {"format": f"napari-tas {self.KIND}", "version": self.VERSION}
        return json.dumps(envelope | self.model_dump(mode="json"), indent=1, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str | bytes, name: str) -> Self:
        """Parse `text`; errors call it `name`."""
        content = parse_envelope(text, name)
        kind, version = content.pop("format").removeprefix("napari-tas "), content.pop("version")
        if kind != cls.KIND:
            raise InputError(f"{name} is a {kind} file. Choose a {cls.KIND} file.")
        if version > cls.VERSION:
            raise InputError(f"{name} comes from a newer napari-tas. Upgrade to open it.")
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            raise InputError(f"{name} is damaged ({explain(error)}).") from None

    def save(self, path: PathLike) -> None:
        with atomic_path(path) as draft:
            draft.write_text(self.to_json() + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        file = Path(path)
        if file.stat().st_size > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"{file} is over {MAX_DOCUMENT_BYTES >> 20} MB: not a {cls.KIND} file."
            )
        return cls.from_json(file.read_bytes(), str(file))


def parse_envelope(text: str | bytes, name: str) -> dict[str, Any]:
    """The JSON object in `text`, known to have a ``format`` and a ``version``."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged or is not a napari-tas file ({error}).") from None
    match content:
        case {"format": str(kind), "version": int()} if kind.startswith("napari-tas "):
            return dict(content)
    raise InputError(f"{name} is not a napari-tas file: it names no format and version.")
