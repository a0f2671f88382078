"""Marking candidates by click or key, in a gallery and in the viewer."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Points
from PIL import ImageColor
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QWidget

from napari_tas.core.arrays import Array
from napari_tas.fish.learning.candidates import PICTURE_SIDE, Candidates
from napari_tas.plugin.dot_training.marking import COLOURS, VERDICTS, Marking
from napari_tas.plugin.outputs import go_to
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.clicks import is_click
from napari_tas.plugin.widgets.controls import column, row, text_label
from napari_tas.plugin.widgets.gallery import Gallery

_VIEW_PIXELS = 110
_BY_BUTTON = {1: "real", 2: "artefact"}


class MarkingPanel(QWidget):
    def __init__(self, host: JobWidget, marking: Marking) -> None:
        super().__init__()
        self._host, self._marking = host, marking
        self._shown: Candidates | None = None
        self._verdicts = self._order = np.empty(0, int)
        self._layer: Points | None = None
        self._moves_view = True
        actions: dict[str, tuple[str, str, Callable[[], None]]] = {
            "r": ("Real", "Mark the chosen dots as real signals.", partial(self.mark, "real")),
            "a": ("Artefact", "Mark the chosen dots as artefacts.", partial(self.mark, "artefact")),
            "u": ("Unmark", "Remove the chosen dots' marks.", partial(self.mark, "")),
            "z": ("Undo", "Take back the last change to the marks.", self.undo),
        }
        self.buttons = {
            name: host.button(f"{name} ({key.upper()})", tip, action)
            for key, (name, tip, action) in actions.items()
        }
        # Through the buttons, whose errors become messages.
        self._keys = {
            key: lambda _, name=name: self.buttons[name].click()
            for key, (name, *_) in actions.items()
        }
        self.gallery = Gallery(
            "The candidates; after training, the least certain first, with their chance of being "
            "real. Press R or A to mark one and go on to the next.",
            side=2 * PICTURE_SIDE,
            caption_lines=2,
        )
        self.gallery.keys = dict(self._keys)
        self.gallery.chosen.connect(self._choose)
        self.tally = text_label()
        column(self.gallery, row(*self.buttons.values()), self.tally, stretch=self.gallery, on=self)

    def mark(self, verdict: str) -> None:
        rows, current = self._marking.selected, self.gallery.current
        self._marking.mark(rows, verdict)
        if verdict and current is not None and rows == [self._order[current]]:
            waiting = np.flatnonzero(self._marking.verdicts[self._order[current:]] == "")
            if len(waiting):
                self.gallery.choose(current + int(waiting[0]))
        self.gallery.setFocus()

    def undo(self) -> None:
        before = self._marking.verdicts
        self._marking.undo()
        if len(changed := np.flatnonzero(before != self._marking.verdicts)) == 1:
            self.gallery.choose(self._place(changed[0]))

    def refresh(self) -> None:
        marking = self._marking
        before, self._verdicts = self._verdicts, marking.verdicts
        if marking.candidates and marking.candidates is not self._shown:
            self._shown = marking.candidates
            self._order = marking.candidates.by_doubt(self._verdicts)
            self.gallery.show_items(len(self._order), self._picture, self._caption)
            self.gallery.choose(0)
            self.gallery.setFocus()
        else:
            for item in np.flatnonzero((before != self._verdicts)[self._order]):
                self.gallery.refresh(int(item))
        if marking.layer is not None and marking.layer is not self._layer:
            self._listen(marking.layer)
        marks = marking.labels.marks
        real, images = sum(m.verdict == "real" for m in marks), len({m.image for m in marks})
        self.tally.setText(
            f"Marked: {real} real, {len(marks) - real} artefact, in {images} "
            f"image{'s' * (images != 1)}{' (not saved)' * marking.labels.unsaved}."
        )

    def showEvent(self, event: QShowEvent) -> None:
        # Dots highlighted from a plot must not get the verdict meant for the gallery's.
        if self.gallery.current is not None:
            self._marking.select([self._order[self.gallery.current]])

    def _listen(self, layer: Points) -> None:
        self._layer = layer
        # An earlier copy of this widget may have been closed.
        layer.mouse_drag_callbacks[:] = [
            callback
            for callback in layer.mouse_drag_callbacks
            if not isinstance(getattr(callback, "__self__", None), MarkingPanel)
        ] + [self._on_press]
        for key, action in self._keys.items():
            layer.bind_key(key, action, overwrite=True)

    def _on_press(self, layer: Points, event: Any) -> Iterator[None]:
        """A click, but not a drag, gives a dot its button's verdict, or takes that back."""
        verdict = _BY_BUTTON.get(event.button)
        dot = self._marking.nearest(event.position) if len(event.dims_displayed) == 2 else None
        clicked = yield from is_click(event)
        if dot is None or not verdict or not clicked:
            return
        with self._host.reporting():
            self._marking.mark([dot], "" if self._marking.verdicts[dot] == verdict else verdict)
            self._moves_view = False
            self.gallery.choose(self._place(dot))
            self._moves_view = True
            self._marking.select([dot])

    def _choose(self, item: int) -> None:
        marking, dot = self._marking, self._order[item]
        marking.select([dot])
        if marking.layer is not None and self._moves_view:
            marking.layer.visible = True
            go_to(marking.viewer, marking.layer, marking.layer.data[dot], _VIEW_PIXELS)

    def _place(self, dot: int) -> int:
        return int(np.argmax(self._order == dot))

    def _picture(self, item: int) -> Array:
        dot = self._order[item]
        picture = self._marking.require_candidates().picture(dot)
        # Ticks at the edges point to the dot that is meant, and hide none of it.
        middle, ends = PICTURE_SIDE // 2, [0, 1, 2, -3, -2, -1]
        picture[middle, ends] = picture[ends, middle] = 200
        if verdict := self._verdicts[dot]:
            shade = ImageColor.getrgb(COLOURS[VERDICTS.index(verdict)])
            picture[:2] = picture[-2:] = picture[:, :2] = picture[:, -2:] = shade
        return picture

    def _caption(self, item: int) -> str:
        dot = self._order[item]
        cells = self._marking.require_candidates().dots.iloc[dot]
        chance = cells.get("probability", np.nan)
        said = self._verdicts[dot] or ("?" if np.isnan(chance) else f"{chance:.0%}")
        return f"{cells['probe']}\n{said}"
