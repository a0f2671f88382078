"""The gallery in which nuclei are accepted, excluded or corrected from the keyboard."""

import functools
from collections.abc import Callable, Sequence

import pandas as pd
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QGridLayout, QSpinBox, QWidget

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.fish.report.painter import Painter
from napari_tas.fish.review.doubt import doubt
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.scoring.assay import Assay
from napari_tas.fish.scoring.rules import FUSED
from napari_tas.fish.scoring.score import LACKS_A_COLOUR
from napari_tas.fish.tally import COUNT_PREFIX, patterns
from napari_tas.plugin.fish.layers import captions
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import column, labelled, row, text_label
from napari_tas.plugin.widgets.fish.parts import combo
from napari_tas.plugin.widgets.gallery import Gallery

_SIDE = 100
_KEYS = "Keys: A accepts, X excludes, U undoes; digits set the counts, in order."
_MARKS = {"": "", "accepted": "✓ ", "corrected": "✎ "}
_ORDERS = {"doubt": ["seen", "left_out", "sure"], "pattern": ["left_out", "pattern"], "field": []}


class ReviewPanel(QWidget):
    """The nuclei of one sample. Emits `visited` with the field and label of the chosen one."""

    visited = Signal(object, int)

    def __init__(self, host: JobWidget, session: Session) -> None:
        super().__init__()
        self._host, self._session = host, session
        self._fields: Sequence[FieldReview] = ()
        self._items: list[tuple[FieldReview, int]] = []
        self._painters: dict[FieldReview, Painter] = {}
        self._tables: dict[FieldReview, tuple[pd.DataFrame, pd.DataFrame]] = {}
        self._drawn: set[int] = set()
        self._digits = 0
        self._every_colour = False
        self.counts: dict[str, QSpinBox] = {}

        self.order = combo("Doubt puts borderline dots, clusters and rare patterns first.")
        self.order.addItems(list(_ORDERS))
        self.order.activated.connect(self.sort)
        self.gallery = Gallery(f"Click a nucleus to go there. {_KEYS}", _SIDE)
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
        self._fields = fields
        if {(f, label) for f in fields for label in f.shapes.index.tolist()} != set(self._items):
            self._painters, self._tables = {}, {}
            self.sort()
        for item in self._drawn:
            self.gallery.refresh(item)
        self._drawn = set()
        seen = sum(int(field.result.nuclei["review"].ne("").sum()) for field in fields)
        self.seen.setText(f"{seen} of {len(self._items)} done")
        self._describe()

    def sort(self) -> None:
        current = None if self.gallery.current is None else self._items[self.gallery.current]
        self._items = []
        if self._fields:
            table = pd.concat([_sort_keys(field) for field in self._fields], ignore_index=True)
            table = table.sort_values(_ORDERS[self.order.currentText()], kind="stable")
            self._items = list(zip(table["field"], table["label"], strict=True))
        self._drawn = set()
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
            box = QSpinBox(minimum=-(name == FUSED), maximum=999, keyboardTracking=False)
            box.setSpecialValueText("auto" if name == FUSED else "")
            box.setToolTip("Signals in this nucleus. A count set here overrules its dots.")
            box.valueChanged.connect(functools.partial(self._set_count, name))
            self.counts[name] = box
            self._boxes.addWidget(labelled({name[-8:]: box}), *divmod(index, 2))

    def _describe(self) -> None:
        if self.gallery.current is None:
            self.detail.setText(f"Click a nucleus. {_KEYS}")
            return
        nucleus = self._row(self.gallery.current)
        for name, box in self.counts.items():
            count = nucleus.get(name if name == FUSED else COUNT_PREFIX + name)
            box.blockSignals(True)
            box.setValue(box.minimum() if pd.isna(count) else int(count))
            box.blockSignals(False)
        reason = nucleus["excluded"]
        if self._every_colour and (nucleus.filter(regex=f"^{COUNT_PREFIX}") == 0).any():
            reason = reason or LACKS_A_COLOUR
        state = f"excluded: {reason}" if reason else "scored"
        self.detail.setText(f"Nucleus {nucleus['label']}, {state}. {_KEYS}")

    def _row(self, item: int) -> pd.Series:
        field, label = self._items[item]
        if field not in self._tables or self._tables[field][0] is not field.nuclei:
            table = field.nuclei.assign(pattern=patterns(field.nuclei, field.probes))
            table = table.assign(caption=captions(table)).set_index("label", drop=False)
            self._tables[field] = field.nuclei, table
        table = self._tables[field][1]
        # A nucleus that was just painted away is still asked for, until the gallery follows.
        return table.loc[label] if label in table.index else table.iloc[0]

    def _picture(self, item: int) -> Array:
        field = self._items[item][0]
        if field not in self._painters:
            self._painters[field] = Painter(field.nuclear, field.images, field.dots, field.probes)
        self._drawn.add(item)
        return self._painters[field].nucleus(field.labels, self._row(item), field.dots, _SIDE)

    def _caption(self, item: int) -> str:
        nucleus = self._row(item)
        return ("✕ " if nucleus["excluded"] else _MARKS[nucleus["review"]]) + nucleus["caption"]


def _sort_keys(field: FieldReview) -> pd.DataFrame:
    nuclei = field.result.nuclei
    return pd.DataFrame(
        {
            "field": field,
            "label": nuclei["label"],
            "seen": nuclei["review"] != "",
            "left_out": nuclei["excluded"] != "",
            "sure": -doubt(nuclei, field.dots),
            "pattern": list(
                nuclei[[COUNT_PREFIX + p for p in field.probes]].itertuples(False, None)
            ),
        }
    )
