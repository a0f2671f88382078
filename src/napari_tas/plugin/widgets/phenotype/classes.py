"""A list of classes with their colours and counts."""

from collections.abc import Mapping

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_tas.core.colours import colour

_MOST_ROWS = 9


class ClassList(QListWidget):
    """As tall as its classes, and hidden without any."""

    def __init__(self, tooltip: str, *, keys: bool = False) -> None:
        super().__init__(toolTip=tooltip)
        self._keys = keys
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setStyleSheet("QListWidget { background: transparent; }")
        self.hide()

    def show_classes(self, classes: Mapping[str, str]) -> None:
        """Each class, in the order of the colours, with a remark such as its count."""
        current = self.currentRow()
        self.clear()
        for index, (name, remark) in enumerate(classes.items()):
            swatch = QPixmap(14, 14)
            swatch.fill(QColor(colour(index)))
            icon = QIcon(swatch)
            icon.addPixmap(swatch, QIcon.Mode.Selected)
            key = f"{index + 1}   " if self._keys else ""
            QListWidgetItem(icon, f"{key}{name}  ({remark})", self)
        if self._keys:
            self.setCurrentRow(min(max(current, 0), len(classes) - 1))
        self.setFixedHeight(self.sizeHintForRow(0) * min(len(classes), _MOST_ROWS) + 8)
        self.setVisible(bool(classes))
