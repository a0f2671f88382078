"""Clicks on the canvas and key presses, lent to a page for as long as it wants them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.clicks import is_click


class CanvasInput:
    """Calls `click(world, erase)` on a click, `hover()` on a move, and `keys` by their names."""

    def __init__(
        self,
        host: JobWidget,
        click: Callable[[tuple[float, ...], bool], None],
        hover: Callable[[], None],
        keys: Mapping[str, Callable[[], None]],
    ) -> None:
        self._host, self._click, self._hover, self._keys = host, click, hover, keys
        self._owners: list[Any] = []

    def listen(self, layers: Sequence[Any]) -> None:
        """The keys also work while one of `layers` is selected, in place of napari's modes."""
        self.stop()
        viewer = self._host.viewer
        viewer.mouse_drag_callbacks.append(self._on_press)
        viewer.mouse_move_callbacks.append(self._on_move)
        self._owners = [viewer, *layers]
        for owner in self._owners:
            for key, action in self._keys.items():
                owner.bind_key(key, partial(self._on_key, action), overwrite=True)

    def stop(self) -> None:
        if self._owners:
            self._host.viewer.mouse_drag_callbacks.remove(self._on_press)
            self._host.viewer.mouse_move_callbacks.remove(self._on_move)
        while self._owners:
            owner = self._owners.pop()
            for key in self._keys:
                owner.bind_key(key, None)

    def _on_key(self, action: Callable[[], None], _: object) -> None:
        with self._host.reporting():
            action()

    def _on_move(self, viewer: Any, event: Any) -> None:
        self._hover()

    def _on_press(self, viewer: Any, event: Any) -> Iterator[None]:
        erase = "Shift" in event.modifiers or event.button == 2
        clicked = yield from is_click(event)
        is_painting = getattr(viewer.layers.selection.active, "mode", "pan_zoom") != "pan_zoom"
        if clicked and not is_painting:
            with self._host.reporting():
                self._click(event.position, erase)
