"""Small controls that the widgets share."""

from collections.abc import Callable
from typing import Any

import napari
from napari.layers import Layer
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import (
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMessageBox,
    QSizePolicy,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible


def row(*widgets: QWidget) -> QWidget:
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def column(*parts: QWidget, stretch: QWidget | None = None, on: QWidget | None = None) -> QWidget:
    """`parts` one above the other, `on` a widget or a new one. Spare room goes to `stretch`."""
    holder = QWidget() if on is None else on
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(2, 4, 2, 2)
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(part, stretch=int(part is stretch))
    if stretch is None:
        layout.addStretch(1)
    return holder


def tabs(pages: dict[str, QWidget]) -> QTabWidget:
    """`pages` under their titles. The whole is as tall as the page in view, not the tallest."""
    book = QTabWidget()

    def fit() -> None:
        for index in range(book.count()):
            policy = QSizePolicy.Policy
            tall = policy.Preferred if index == book.currentIndex() else policy.Ignored
            book.widget(index).setSizePolicy(policy.Preferred, tall)

    for title, page in pages.items():
        book.addTab(page, title)
    book.currentChanged.connect(fit)
    fit()
    return book


def labelled(controls: dict[str, QWidget]) -> QWidget:
    """Controls one above the other, each after its name."""
    holder = QWidget()
    layout = QFormLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for name, control in controls.items():
        layout.addRow(text_label(name, wrap=False), control)
    return holder


def folded(title: str, *widgets: QWidget) -> QCollapsible:
    """A section that opens on a click."""
    # Arrows as text: the built-in icons stay black in the dark theme.
    section = QCollapsible(f"▸ {title}", expandedIcon=" ", collapsedIcon=" ")
    section.toggled.connect(lambda is_open: section.setText(f"{'▾' if is_open else '▸'} {title}"))
    section.toggleButton().setToolTip(f"Show or hide: {title.lower()}.")
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.content().layout().setContentsMargins(0, 2, 0, 2)
    for widget in widgets:
        section.addWidget(widget)
    return section


def combo(tooltip: str) -> QComboBox:
    """A list whose long entries do not widen the dock."""
    box = QComboBox(toolTip=tooltip)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


def text_label(text: str = "", wrap: bool = True) -> QLabel:
    """A label that never reads a file or class name as HTML."""
    label = QLabel(text, wordWrap=wrap, textFormat=Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def confirm(parent: QWidget, question: str) -> bool:
    buttons = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, "napari-tas", question, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setStandardButtons(buttons.Yes | buttons.No)
    box.setDefaultButton(buttons.No)
    return box.exec() == buttons.Yes


def follow_layer_list(viewer: "napari.Viewer", refresh: Callable[[], None]) -> None:
    """Call `refresh` now, and whenever a layer is added, removed or renamed."""
    events = viewer.layers.events
    for event in (events.inserted, events.removed, events.renamed):
        event.connect(refresh)
    refresh()


class LayerChoice(QComboBox):
    """The open layers of one kind. Until the user picks one, it follows the newest that fits.

    With `blank`, that text is the first entry and stands for no layer.
    """

    changed = Signal()

    def __init__(
        self,
        viewer: "napari.Viewer",
        kind: type[Layer],
        tooltip: str,
        *,
        blank: str | None = None,
        prefer: Callable[[Layer], bool] = lambda layer: True,
    ) -> None:
        super().__init__(toolTip=tooltip)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._viewer, self._kind, self._blank, self._prefer = viewer, kind, blank, prefer
        self._layers: list[Layer | None] = []
        self._picked = False
        self.activated.connect(self._pick)
        follow_layer_list(viewer, self._refresh)

    @property
    def layer(self) -> Any:
        return self._layers[self.currentIndex()] if self._layers else None

    @layer.setter
    def layer(self, layer: Layer | None) -> None:
        self.setCurrentIndex(self._layers.index(layer))
        self._pick()

    def follow(self) -> None:
        """Forget the user's pick."""
        self._picked = False
        self._refresh()

    def _pick(self) -> None:
        self._picked = True
        self.changed.emit()

    def _refresh(self) -> None:
        before = self.layer
        found = [layer for layer in self._viewer.layers if isinstance(layer, self._kind)]
        self._layers = [None, *found] if self._blank else list(found)
        self._picked = self._picked and before in self._layers
        preferred = [layer for layer in found if self._prefer(layer)]
        fallback = found[-1] if found and not self._blank else None
        wanted = before if self._picked else preferred[-1] if preferred else fallback
        self.clear()
        self.addItems([self._blank if layer is None else layer.name for layer in self._layers])
        if self._layers:
            self.setCurrentIndex(self._layers.index(wanted))
        if self.layer is not before:
            self.changed.emit()


class StackAxes(QWidget):
    """Asks what the axes of a stack are. It shows only while a stack is chosen."""

    def __init__(self, image: LayerChoice) -> None:
        super().__init__()
        self._image = image
        self.edit = QLineEdit(
            placeholderText="From the layer; else Z, T, TZ, …",
            toolTip="One letter for each axis before Y and X, in order: Z (depth), T (time), "
            "C (channel), P (position).",
        )
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(labelled({"Stack axes": self.edit}))
        image.changed.connect(self._follow)
        if not self._is_stack():
            self.hide()

    @property
    def value(self) -> str | None:
        return self.edit.text().strip() or None

    def _is_stack(self) -> bool:
        return self._image.layer is not None and self._image.layer.ndim > 2

    def _follow(self) -> None:
        self.setVisible(self._is_stack())
        if self._is_stack() and str(self._image.layer.axis_labels[0]).isalpha():
            self.edit.clear()  # What was typed for another stack must not overrule this one's file.
