"""The gallery in which nuclei are accepted, excluded or corrected from the keyboard."""

import functools
from collections.abc import Callable, Sequence

import pandas as pd
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QGridLayout, QSpinBox, QWidget

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.scoring.assay import Assay
from napari_tas.fish.scoring.result import LACKS_A_COLOUR
from napari_tas.fish.scoring.rules import FUSED
from napari_tas.fish.scoring.table import MAX_COUNT
from napari_tas.fish.tally import COUNT_PREFIX
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import column, combo, labelled, row, text_label
from napari_tas.plugin.widgets.fish.cards import ORDERS, SIDE, Cards, ordered
from napari_tas.plugin.widgets.gallery import Gallery

_KEYS = "Keys: A accepts, X excludes, U undoes; digits set the counts, in order."


class ReviewPanel(QWidget):
    """The nuclei of one sample. Emits `visited` with the field and label of the chosen one."""

    visited = Signal(object, int)

    def __init__(self, host: JobWidget, session: Session) -> None:
        super().__init__()
        self._host, self._session = host, session
        self._cards: dict[FieldReview, Cards] = {}
        self._items: list[tuple[FieldReview, int]] = []
        self._drawn: dict[int, object] = {}  # How each item looked when it was last drawn.
        self._digits = 0
        self._every_colour = False
        self.counts: dict[str, QSpinBox] = {}

        self.order = combo("Doubt puts borderline dots, clusters and rare patterns first.")
        self.order.addItems(list(ORDERS))
        self.order.activated.connect(self._sort)
        self.gallery = Gallery(f"Click a nucleus to go there. {_KEYS}", SIDE)
        self.gallery.chosen.connect(self._visit)
        actions: dict[str, Callable[[], None]]
        actions = {"a": self.accept, "\r": self.accept, "x": self.exclude, "u": self.undo}
        actions |= {str(digit): functools.partial(self._type, digit) for digit in range(10)}
        self.gallery.keys = {key: self._on_key(action) for key, action in actions.items()}
        self.detail = text_label(_KEYS)
        buttons = row(
            host.button("✓ Accept", "Score this nucleus, and go on (A).", self.accept),
            host.button("✕ Exclude", "Leave this nucleus out, and go on (X).", self.exclude),
            host.button("Undo", "Forget what was decided for this nucleus (U).", self.undo),
        )
        boxes = QWidget()
        self._boxes = QGridLayout(boxes)
        self._boxes.setContentsMargins(0, 0, 0, 0)
        self.seen = text_label(wrap=False)
        top = row(labelled({"Sort by": self.order}), self.seen)
        column(top, self.gallery, boxes, buttons, self.detail, stretch=self.gallery, on=self)

    def show_fields(self, fields: Sequence[FieldReview], assay: Assay) -> None:
        """Follow the fields' tables. The order holds until nuclei come or go."""
        self._every_colour = assay.rule.NEEDS_EVERY_COLOUR
        names = [*fields[0].probes, *([FUSED] if assay.pairs else [])] if fields else []
        if names != list(self.counts):
            self._make_boxes(names)
        self._cards = {field: self._cards.get(field) or Cards(field) for field in fields}
        for cards in self._cards.values():
            cards.follow()
        if {(f, label) for f in fields for label in f.shapes.index.tolist()} != set(self._items):
            self._sort()
        for item, look in list(self._drawn.items()):
            if Cards.look(*self._card(item)) != look:
                self.gallery.refresh(item)
        seen = sum(cards.seen for cards in self._cards.values())
        self.seen.setText(f"{seen} of {len(self._items)} done")
        self._describe()

    def _sort(self) -> None:
        current = None if self.gallery.current is None else self._items[self.gallery.current]
        self._items, self._drawn = ordered(list(self._cards), self.order.currentText()), {}
        self.gallery.show_items(len(self._items), self._picture, self._caption)
        if current in self._items:
            self.gallery.blockSignals(True)
            self.gallery.choose(self._items.index(current))
            self.gallery.blockSignals(False)

    def accept(self) -> None:
        self._decide(excluded=False)
        self._next()

    def exclude(self) -> None:
        self._decide(excluded=True)
        self._next()

    def undo(self) -> None:
        field, label = self._current()
        self._session.show(field).undecide(label)
        self._digits = 0

    def _on_key(self, action: Callable[[], None]) -> Callable[[int], None]:
        def press(_: int) -> None:
            with self._host.reporting():
                action()

        return press

    def _current(self) -> tuple[FieldReview, int]:
        if self.gallery.current is None:
            raise InputError("Click a nucleus in the gallery first.")
        return self._items[self.gallery.current]

    def _decide(
        self, *, excluded: bool | None = None, counts: dict[str, int] | None = None
    ) -> None:
        field, label = self._current()
        self._session.show(field).decide(label, excluded=excluded, counts=counts)

    def _next(self) -> None:
        self.gallery.choose((self.gallery.current or 0) + 1)
        self.gallery.setFocus()

    def _type(self, digit: int) -> None:
        name = list(self.counts)[self._digits % len(self.counts)]
        self._digits += 1
        self._decide(counts={name: digit})

    def _set_count(self, name: str, count: int) -> None:
        with self._host.reporting():
            if count >= 0:
                self._decide(counts={name: count})

    def _visit(self, item: int) -> None:
        self._digits = 0
        self._describe()
        self.visited.emit(*self._items[item])

    def _make_boxes(self, names: Sequence[str]) -> None:
        while part := self._boxes.takeAt(0):
            part.widget().deleteLater()
        self.counts = {}
        for index, name in enumerate(names):
            box = QSpinBox(minimum=-(name == FUSED), maximum=MAX_COUNT, keyboardTracking=False)
            box.setSpecialValueText("auto" if name == FUSED else "")
            box.setToolTip("Signals in this nucleus. A count set here overrules its dots.")
            box.valueChanged.connect(functools.partial(self._set_count, name))
            self.counts[name] = box
            title = name if len(name) < 12 else f"…{name[-10:]}"
            self._boxes.addWidget(labelled({title: box}), *divmod(index, 2))

    def _describe(self) -> None:
        if self.gallery.current is None:
            self.detail.setText(f"Click a nucleus. {_KEYS}")
            return
        nucleus = Cards.row(*self._card(self.gallery.current))
        for name, box in self.counts.items():
            count = nucleus.get(name if name == FUSED else COUNT_PREFIX + name)
            box.blockSignals(True)
            box.setValue(box.minimum() if count is None or pd.isna(count) else int(count))
            box.blockSignals(False)
        reason = nucleus["excluded"]
        if self._every_colour and any(nucleus.get(COUNT_PREFIX + n) == 0 for n in self.counts):
            reason = reason or LACKS_A_COLOUR
        state = f"excluded: {reason}" if reason else "scored"
        self.detail.setText(f"Nucleus {nucleus['label']}, {state}. {_KEYS}")

    def _card(self, item: int) -> tuple[Cards, int]:
        field, label = self._items[item]
        return self._cards[field], label

    def _picture(self, item: int) -> Array:
        cards, label = self._card(item)
        self._drawn[item] = cards.look(label)
        return cards.picture(label)

    def _caption(self, item: int) -> str:
        return Cards.caption(*self._card(item))
