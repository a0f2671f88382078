"""A list of classes with their colours and counts."""

from collections.abc import Mapping, Sequence

from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_tas.core.colours import colour

_MOST_ROWS = 9


class ClassList(QListWidget):
    """As tall as its classes, and hidden without any."""

    def __init__(self, tooltip: str, *, keys: bool = False) -> None:
        super().__init__(toolTip=tooltip)
        self._keys = keys
        self.setStyleSheet("QListWidget { background: transparent; }")
        self.hide()

    def show_classes(self, classes: Sequence[str], counts: Mapping[str, int]) -> None:
        current = self.currentRow()
        self.clear()
        for index, name in enumerate(classes):
            swatch = QPixmap(14, 14)
            swatch.fill(QColor(colour(index)))
            icon = QIcon(swatch)
            icon.addPixmap(swatch, QIcon.Mode.Selected)
            key = f"{index + 1}   " if self._keys else ""
            QListWidgetItem(icon, f"{key}{name}  ({counts.get(name, 0)})", self)
        if self._keys:
            self.setCurrentRow(min(max(current, 0), len(classes) - 1))
        self.setFixedHeight(self.sizeHintForRow(0) * min(len(classes), _MOST_ROWS) + 8)
        self.setVisible(bool(classes))
