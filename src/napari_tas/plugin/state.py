"""Work that belongs to a viewer, and so outlasts its layers and its widgets."""

import weakref
from collections.abc import Callable
from typing import Any, Self

from napari.components import ViewerModel

_states: weakref.WeakKeyDictionary[ViewerModel, dict[type, Any]] = weakref.WeakKeyDictionary()


class ViewerState:
    """One of each subclass for each viewer. It keeps neither the viewer nor a widget alive."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = weakref.ref(viewer)
        self._listener: weakref.WeakMethod[Callable[[], object]] | None = None

    @classmethod
    def of(cls, viewer: ViewerModel) -> Self:
        own = _states.setdefault(viewer, {})
        if cls not in own:
            own[cls] = cls(viewer)
        return own[cls]

    @property
    def viewer(self) -> ViewerModel:
        return self._viewer()

    def listen(self, method: Callable[[], object]) -> None:
        """Call a widget's `method` after each change, for as long as the widget lives."""
        self._listener = weakref.WeakMethod(method)

    def changed(self) -> None:
        if listener := self._listener and self._listener():
            listener()
