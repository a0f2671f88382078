"""What every dock widget has: layer choices, buttons, a background job and a message line."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import napari
import pandas as pd
from napari.qt.threading import create_worker
from qtpy.QtCore import QEvent, QSize
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtWidgets import (
    QApplication,
    QFileDialog,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from napari_tas.core.errors import InputError, describe
from napari_tas.core.jobs import Job, Progress
from napari_tas.io.tables import write_table
from napari_tas.plugin.widgets.controls import confirm, row, text_label
from napari_tas.plugin.widgets.unsaved import window_of

T = TypeVar("T")


class JobWidget(QWidget):
    """A scrolling `body` above a progress bar, a Cancel button and a message."""

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        # The menu passes a proxy, which wraps each layer anew and so breaks their identity.
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        self._worker: Any = None
        self._queued: Callable[[], None] | None = None
        self._cancelled = cancelled = threading.Event()
        self.destroyed.connect(lambda: cancelled.set())

        content = QWidget()
        self.body = QVBoxLayout(content)
        self.body.setContentsMargins(2, 2, 2, 2)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setWidget(content)
        self.progress = QProgressBar()
        self.cancel_button = self.button("Cancel", "Stop the running job.", self.cancel)
        self._progress_row = row(self.progress, self.cancel_button)
        self._progress_row.hide()
        self.message = text_label()

        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 4)
        for part in (scroll, self._progress_row, self.message):
            layout.addWidget(part)
        self.setMinimumWidth(340)
        QApplication.instance().aboutToQuit.connect(self.cancel)
        self.viewer.layers.events.removing.connect(self._make_canvas_current)

    def sizeHint(self) -> QSize:
        return QSize(380, 640)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.cancel()  # This is how napari closes a dock; the widget lives on.
        super().changeEvent(event)

    @property
    def busy(self) -> bool:
        return self._worker is not None

    def say(self, text: str) -> None:
        self.message.setText(text)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show an error in the block as a plain message."""
        try:
            yield
        except Exception as error:
            self.say(f"⚠ {describe(error)}")

    def button(self, text: str, tooltip: str, action: Callable[[], object]) -> QPushButton:
        """A button whose action's errors become messages."""
        button = QPushButton(text, toolTip=tooltip)

        def click() -> None:
            with self.reporting():
                action()

        button.clicked.connect(click)
        return button

    def start(self, job: Job[T], done: Callable[[T], object], *, live: bool = False) -> None:
        """Run `job` off the GUI thread, then `done` with its result on the GUI thread.

        While another job runs, a `live` one waits and replaces any that waited before it;
        any other is refused. The job must not touch layers or widgets.
        """
        if self.busy:
            if live:
                self._queued = lambda: self.start(job, done, live=True)
            else:
                self.say("Still working. Wait, or press Cancel.")
            return

        self._cancelled.clear()
        self._done = done
        self._outcome: Future[Any] = Future()
        self._worker = create_worker(
            _into, self._outcome, job, self._cancelled, _start_thread=False, _ignore_errors=True
        )
        self._worker.finished.connect(self._finished)
        if not live:
            self._worker.yielded.connect(self._show_progress)
            self._show_progress(Progress("Starting"))
        self._worker.start()

    def cancel(self) -> None:
        if self.busy:
            self._cancelled.set()
            self._queued = None
            self.say("Cancelled.")

    def _make_canvas_current(self) -> None:
        """napari frees a layer in whichever GL context is current. In another, Mesa crashes."""
        if window := window_of(self.viewer):
            window.centralWidget().findChild(QOpenGLWidget).makeCurrent()

    def _show_progress(self, step: Progress) -> None:
        if not self._cancelled.is_set():
            self.say(f"{step.stage}…")
        self.progress.setRange(0, step.total)
        self.progress.setValue(step.done)
        self._progress_row.show()

    def _finished(self) -> None:
        self._progress_row.hide()
        self._worker, queued, self._queued = None, self._queued, None
        if not self._cancelled.is_set():  # The widget is free, so `done` may start the next job.
            self.say("")
            with self.reporting():
                self._done(self._outcome.result())
        if queued:
            queued()

    def ask_open(self, title: str, pattern: str) -> Path | None:
        return _path(QFileDialog.getOpenFileName(self, title, "", pattern)[0])

    def ask_folder(self, title: str) -> Path | None:
        return _path(QFileDialog.getExistingDirectory(self, title))

    def ask_save(self, title: str, name: str, pattern: str) -> Path | None:
        """A path to write; one typed without a suffix gets that of the suggested `name`."""
        path = _path(QFileDialog.getSaveFileName(self, title, name, pattern)[0])
        if path is None or path.suffix:
            return path
        path = path.with_suffix(Path(name).suffix)
        return None if path.exists() and not self.confirm(f"Replace {path.name}?") else path

    def export_table(self, table: pd.DataFrame | None, name: str) -> None:
        if table is None or table.columns.empty:
            raise InputError("There is no table to export yet. Make one with the other buttons.")
        if path := self.ask_save("Export the table", name, "Tables (*.csv *.parquet)"):
            write_table(table, path)
            self.say(f"Saved {path.name}.")

    def confirm(self, question: str) -> bool:
        return confirm(self, question)


def _into(outcome: Future[T], job: Job[T], cancelled: threading.Event) -> Job[None]:
    # Errors travel as results: napari's workers take any RuntimeError for a deleted widget.
    try:
        with closing(job):  # A worker that quits would leave the job's threads and files open.
            while not cancelled.is_set():
                yield next(job)
    except StopIteration as end:
        outcome.set_result(end.value)
    except Exception as error:
        outcome.set_exception(error)


def _path(text: str) -> Path | None:
    return Path(text) if text else None
