"""Models for workers, which get a file's name and open it once."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from napari_tas.batch.record import file_digest
from napari_tas.core.errors import InputError
from napari_tas.io.atomic import PathLike


class ModelFile(NamedTuple):
    load: Callable[[str], Any]
    path: str
    sha256: str

    @classmethod
    def of(cls, load: Callable[[str], Any], path: PathLike) -> "ModelFile":
        """Opens the model now, so that a wrong file stops the run before it starts."""
        file = cls(load, str(Path(path).absolute()), file_digest(path))
        file.open()
        return file

    def open(self) -> Any:
        return _open(self)


@lru_cache(maxsize=2)
def _open(file: ModelFile) -> Any:
    if file_digest(file.path) != file.sha256:
        raise InputError(f"{file.path} was replaced during the run. Run again.")
    return file.load(file.path)
