"""Keeping a user's labelling and corrections when a widget or napari itself is closed."""

from collections.abc import Callable
from typing import Any, TypeVar

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QApplication, QMainWindow

from napari_tas.plugin.widgets.controls import confirm

T = TypeVar("T")


class _Keeper(QObject):
    """Lives as long as napari's window, and asks before that closes on unsaved work."""

    def __init__(self, window: QMainWindow | None) -> None:
        super().__init__(window)
        self.work: dict[str, tuple[Any, Callable[[Any], bool]]] = {}
        if window is not None:
            window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.Close:
            return False
        names = [name for name, (work, unsaved) in self.work.items() if unsaved(work)]
        if names and not confirm(watched, f"Close and lose the unsaved {' and '.join(names)}?"):
            event.ignore()
            return True
        return False


def kept_work(viewer: Any, name: str, create: Callable[[], T], unsaved: Callable[[T], bool]) -> T:
    """The one object of this `name` ("cell labels") for a viewer, made on first use.

    A reopened widget gets it back, and napari asks before it closes while `unsaved(work)`.
    """
    window = window_of(viewer)
    keeper = (window and window.findChild(_Keeper)) or _Keeper(window)
    if name not in keeper.work:
        keeper.work[name] = (create(), unsaved)
    return keeper.work[name][0]


def window_of(viewer: Any) -> QMainWindow | None:
    for window in QApplication.topLevelWidgets():
        if isinstance(window, QMainWindow) and window.menuBar() == viewer.window.main_menu:
            return window
    return None
