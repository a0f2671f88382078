"""One job over many inputs, begun or resumed, whose results appear only when they are whole."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from napari_tas.batch.journal import Journal
from napari_tas.batch.preview import grouping_note
from napari_tas.batch.record import RunRecord, digest, file_digest, fingerprint
from napari_tas.batch.scheduling import outcomes
from napari_tas.batch.tasks import (
    OUT_OF_SPACE,
    FieldResult,
    Outcome,
    Task,
    Work,
    Worker,
    open_for_parts,
    own_versions,
    printable,
)
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress
from napari_tas.core.settings import Settings
from napari_tas.io.atomic import PathLike
from napari_tas.io.inputs import Input
from napari_tas.io.saved_settings import SavedSettings
from napari_tas.io.settings import ReadSettings


class ResultsExistError(InputError):
    """Going on would replace results, and that was not asked for."""


@dataclass(frozen=True)
class BatchResult:
    """`table` is the main table, or None when every input failed. `failures` name their causes."""

    table: Path | None
    inputs: int
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        failed = f", apart from {len(self.failures):,} that failed" * bool(self.failures)
        return f"The results are in {self.table}{failed}." if self.table else "Nothing was written."

    def __str__(self) -> str:
        return "\n".join([*self.notes, self.summary])


class Run:
    """A result is kept under a key of all that it depends on, so old and new never mix.

    `prefix` starts the names of the record and the work folder. `recipe` is whatever changes a
    field's result; `files_used` are the model, plate map and assay, where there are any.
    """

    def __init__(
        self,
        command: str,
        items: Sequence[Input],
        settings: Settings,
        *,
        prefix: Path,
        recipe: object,
        files_used: Iterable[PathLike | None] = (),
    ) -> None:
        self.items, self.settings = items, settings
        self.folder = prefix.parent
        self.work_folder = self.folder / f".{prefix.name}.unfinished"
        self.failures: dict[str, list[str]] = {}
        self.notes = [note] if (note := grouping_note(items)) else []
        self._record_path = prefix.with_name(f"{prefix.name}.json")
        self._reading = ReadSettings.resolve(settings)
        self._record = RunRecord(
            command=command,
            settings=SavedSettings.of(settings).settings,
            versions=own_versions(),
            sha256_of_files_used={str(file): file_digest(file) for file in files_used if file},
            state="",
            inputs=len(items),
        )
        common = digest(command, recipe, own_versions(), self._reading.model_dump())
        self._keys = [
            digest(common, item.channels, item.fault, [(f, fingerprint(f)) for f in item.files])
            for item in items
        ]
        self._parts: dict[str, int] = {}
        self._paths = {item.path for item in items}
        self._with_rows = 0
        self._old: RunRecord | None = None
        with suppress(InputError, OSError):
            self._old = RunRecord.load(self._record_path)

    def finished_before(self, outputs: Sequence[Path], overwrite: bool) -> BatchResult | None:
        """The result, if this very run has made it. Refuses to replace any other unasked."""
        for path in outputs:
            if path.exists() and not path.is_file():
                raise InputError(f"{path} is not a file that can be written. Choose another name.")
        existing = [path for path in outputs if path.exists() and path.stat().st_size]
        old = self._old
        if old is None and self._record_path.exists():
            existing.append(self._record_path)
        if overwrite or not existing:
            return None
        if old is None or old.state != self._state(old.failures) or not self._unedited(old):
            raise ResultsExistError(
                f"{existing[0]} exists, and is not what these inputs and settings gave. "
                "Choose another name, or add --overwrite."
            )
        is_whole = all((self.folder / name).exists() for name in old.other_files)
        if (
            self.work_folder.exists()
            or old.failures
            or len(existing) < len(outputs)
            or not is_whole
        ):
            return None
        return BatchResult(outputs[0], old.inputs, [], ["Already up to date.", *old.notes])

    def _unedited(self, old: RunRecord) -> bool:
        tables = {self.folder / name: sha for name, sha in old.sha256_of_tables.items()}
        return all(file_digest(path) == sha for path, sha in tables.items() if path.is_file())

    def _state(self, failed: Mapping[str, object]) -> str:
        """Without the inputs that failed: mending or removing one continues the same run."""
        kept = zip(self._keys, self.items, strict=True)
        rows = [
            digest(key, item.columns) for key, item in kept if printable(item.path) not in failed
        ]
        return digest(self._record.settings, self._record.sha256_of_files_used, rows)

    @contextmanager
    def opened(self) -> Iterator["Run"]:
        """Open the journal. It is removed at the end, unless it can spare a later run some work."""
        try:
            self.work_folder.mkdir(parents=True, exist_ok=True)
            with Journal(self.work_folder / "journal") as self._journal:
                yield self
        except OSError as error:
            if error.errno not in OUT_OF_SPACE:
                raise
            raise InputError(
                f"Cannot write to {self.folder}: {error.strerror}. Finished results are kept. "
                "Make room, and run the same command again to go on."
            ) from error
        if not (self.failures and self._with_rows):
            shutil.rmtree(self.work_folder, ignore_errors=True)

    def work_job(self, work: Work, scheduler: str | None) -> Job[bool]:
        """Do what the journal lacks. Returns whether any input gave a result."""
        worker = Worker(work, self._reading, own_versions())
        first = [Task(item, key) for item, key in zip(self.items, self._keys, strict=True)]
        yield from self._tasks_job("Working through the files", first, worker, scheduler)
        later = [
            Task(task.item, task.key, part)
            for task in first
            for part in range(1, self._parts.get(task.key, 1))
        ]
        try:
            yield from self._tasks_job("Working through the fields", later, worker, scheduler)
        finally:
            open_for_parts.cache_clear()
        order = (printable(item.path) for item in self.items)
        self.failures = {
            path: sorted(self.failures[path]) for path in order if path in self.failures
        }
        return self._with_rows > 0

    def _tasks_job(
        self, stage: str, tasks: list[Task], worker: Worker, scheduler: str | None
    ) -> Job[None]:
        todo = []
        for task in tasks:
            stored = (
                Outcome.decode(self._journal[task.name]) if task.name in self._journal else None
            )
            if stored is None or stored.faults:
                todo.append(task)
            else:
                self._count(task, stored)
        done = len(tasks) - len(todo)
        if done:
            stage = f"{stage}, resuming after {done:,}"
        if len(todo) == 1 and not scheduler:  # On this thread, where its own progress shows.
            self._store(todo[0], (yield from worker.job(todo[0])))
        elif todo:
            yield Progress(stage, done, len(tasks))
            with outcomes(worker, todo, scheduler) as arriving:
                for finished in arriving:
                    if finished:
                        self._store(*finished)
                        done += 1
                    yield Progress(stage, done, len(tasks))

    def _store(self, task: Task, payload: bytes) -> None:
        self._journal.add(task.name, payload)
        self._count(task, Outcome.decode(payload))

    def _count(self, task: Task, outcome: Outcome) -> None:
        faults, path = outcome.faults, printable(task.item.path)
        if outcome.continues and outcome.continues not in self._paths:
            faults = [f"{path} continues {outcome.continues}. Give that file as well."]
        if faults:
            self.failures.setdefault(path, []).extend(faults)
        if outcome.parts > 1:
            self._parts[task.key] = outcome.parts
        self._with_rows += bool(outcome.fields)

    def fields(self, indices: Iterable[int] | None = None) -> Iterator[tuple[Input, FieldResult]]:
        """The finished fields of all inputs or of some, in their fixed order, read from disk."""
        for index in range(len(self.items)) if indices is None else indices:
            item, key = self.items[index], self._keys[index]
            for part in range(self._parts.get(key, 1)):
                for result in Outcome.decode(self._journal[Task(item, key, part).name]).fields:
                    yield item, result

    def publish(self, tables: Sequence[str], other_files: Sequence[str] = ()) -> None:
        """Move `tables` from the work folder into place, after the record that vouches for them."""
        for name in self._old.other_files if self._old else ():
            (self.folder / name).unlink(missing_ok=True)
        known = {
            "state": self._state(self.failures),
            "failures": self.failures,
            "notes": self.notes,
            "sha256_of_tables": {name: file_digest(self.work_folder / name) for name in tables},
            "other_files": list(other_files),
        }
        self._record.model_copy(update=known).save(self._record_path)
        SavedSettings.of(self.settings).save(self._record_path.with_suffix(".settings.json"))
        for name in tables:
            (self.work_folder / name).replace(self.folder / name)

    def result(self, table: Path) -> BatchResult:
        failures = [fault for faults in self.failures.values() for fault in faults]
        return BatchResult(
            table if self._with_rows else None, len(self.items), failures, self.notes
        )
