"""The unit of a batch: one input, or one part of a large one, turned into rows."""

import dataclasses
import errno
import functools
import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from pydantic_core import from_json, to_json

from napari_tas.batch.rows import Rows
from napari_tas.core.errors import InputError, describe
from napari_tas.core.jobs import Job, Progress, finish
from napari_tas.core.version import versions
from napari_tas.io.image import FieldOfView
from napari_tas.io.inputs import Input
from napari_tas.io.reading import ContinuationError, read_fields
from napari_tas.io.settings import ReadSettings

# A file that is read lazily, such as a whole plate, is shared out in at most this many parts.
MAX_PARTS = 128
OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

own_versions = functools.cache(versions)


class Work(Protocol):
    """What a job does to one field. It travels to workers, so it holds only paths and settings."""

    def __call__(self, field: FieldOfView, name: str) -> Job[dict[str, Rows]]:
        """Rows for each of the job's tables. `name` is unique to this state of this field."""


@dataclass(frozen=True, slots=True)
class Task:
    item: Input = dataclasses.field(compare=False)  # The key stands for it.
    key: str
    part: int = 0

    @property
    def name(self) -> str:
        return f"{self.key}.{self.part}"


class FieldResult(NamedTuple):
    name: str
    source: dict[str, str | int]  # Without the path.
    tables: dict[str, Rows]


class Outcome(NamedTuple):
    """What came of a task. `parts` is how many tasks its input needs in all."""

    fields: list[FieldResult]
    faults: list[str]
    parts: int = 1
    continues: str = ""

    def encode(self) -> bytes:
        return to_json(self)

    @classmethod
    def decode(cls, payload: bytes) -> "Outcome":
        fields, *rest = from_json(payload)
        results = [
            FieldResult(name, source, {table: Rows(*rows) for table, rows in tables.items()})
            for name, source, tables in fields
        ]
        return cls(results, *rest)


@dataclass(frozen=True)
class Worker:
    """Runs tasks. A fault of the input becomes part of the outcome; a full disk is raised."""

    work: Work
    reading: ReadSettings
    versions: dict[str, str]

    def __call__(self, task: Task, stop: threading.Event | None = None) -> bytes:
        def check(_: Progress) -> None:
            if stop and stop.is_set():
                raise CancelledError

        return finish(self.job(task), check)

    def job(self, task: Task) -> Job[bytes]:
        if own_versions() != self.versions:
            raise InputError(
                f"A worker has {own_versions()}, and this machine {self.versions}. "
                "Install the same versions on both."
            )
        try:
            opener = open_for_parts if task.part else _open
            fields, fault = opener(Task(task.item, task.key), self.reading)
        except ContinuationError as error:
            return Outcome([], [], continues=error.first_file).encode()
        # The first part has named the series that cannot be used.
        faults = [fault] if fault and not (task.part and fields) else []
        is_lazy = any(not isinstance(field.data, np.ndarray) for field in fields)
        parts = min(len(fields), MAX_PARTS) if is_lazy else 1
        results = []
        for index in range(*(len(fields) * end // parts for end in (task.part, task.part + 1))):
            name, field = f"{task.key}-{index}", fields[index]
            source = {column: value for column, value in field.source.items() if column != "path"}
            yield Progress("Reading")
            try:
                results.append(FieldResult(name, source, (yield from self.work(field, name))))
            except Exception as error:
                if isinstance(error, OSError) and error.errno in OUT_OF_SPACE:
                    raise
                place = "".join(f", {column} {value}" for column, value in source.items())
                faults.append(printable(f"{task.item.path}{place}: {describe(error)}"))
        return Outcome(results, faults, parts).encode()


def _open(task: Task, reading: ReadSettings) -> tuple[list[FieldOfView], str]:
    """The fields that can be used, and why any others cannot."""
    fields: list[FieldOfView] = []
    try:
        fields.extend(read_fields(task.item, reading))
    except ContinuationError:
        raise
    except InputError as error:
        return fields, printable(str(error))
    return fields, ""


# Opening a plate takes seconds, which its many parts should not each pay.
open_for_parts = functools.lru_cache(maxsize=2)(_open)


def printable(text: str) -> str:
    """`text` without the stray bytes that a file's name may hold."""
    return text.encode(errors="replace").decode()
