"""A grid of captioned thumbnails. Only those in view are made, so thousands stay fluid."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractListModel, QModelIndex, QSize, Qt, Signal
from qtpy.QtGui import QIcon, QImage, QKeyEvent, QPixmap
from qtpy.QtWidgets import QListView

from napari_tas.core.arrays import Array


class _Thumbnails(QAbstractListModel):
    def __init__(
        self, count: int, picture: Callable[[int], Array], caption: Callable[[int], str], side: int
    ) -> None:
        super().__init__()
        self._count, self._picture, self._caption, self._side = count, picture, caption, side
        self.icons: dict[int, QIcon] = {}

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return self._count

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        item = index.row()
        if role == Qt.ItemDataRole.DisplayRole:
            return self._caption(item)
        if role == Qt.ItemDataRole.DecorationRole:
            if item not in self.icons:
                self.icons[item] = self._icon(np.ascontiguousarray(self._picture(item)))
            return self.icons[item]
        return None

    def _icon(self, rgb: Array) -> QIcon:
        height, width = rgb.shape[:2]
        image = QImage(rgb.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        scaled = image.copy().scaled(self._side, self._side, Qt.AspectRatioMode.KeepAspectRatio)
        icon = QIcon(QPixmap.fromImage(scaled))
        # Qt would tint the selected picture, which changes the colours being judged.
        icon.addPixmap(QPixmap.fromImage(scaled), QIcon.Mode.Selected)
        return icon


class Gallery(QListView):
    """Emits `chosen` with the item's number on a click or an arrow key.

    `keys` maps typed characters to actions on the current item's number.
    """

    chosen = Signal(int)

    def __init__(self, tooltip: str, side: int = 64, caption_lines: int = 1) -> None:
        super().__init__(toolTip=tooltip)
        self.keys: dict[str, Callable[[int], object]] = {}
        self._side = side
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setIconSize(QSize(side, side))
        self._cell = QSize(side + 12, side + 10 + caption_lines * self.fontMetrics().height())
        self.setGridSize(self._cell)
        self.setMinimumHeight(2 * self._cell.height() + 8)
        self.setStyleSheet("QListView { background: transparent; }")
        self.clear()

    def show_items(
        self, count: int, picture: Callable[[int], Array], caption: Callable[[int], str]
    ) -> None:
        """Show items 0 to `count` - 1. `picture` gives an RGB uint8 array of any size."""
        self._thumbnails = _Thumbnails(count, picture, caption, self._side)
        self.setModel(self._thumbnails)

    def clear(self) -> None:
        self.show_items(0, np.zeros, str)

    @property
    def current(self) -> int | None:
        return self.currentIndex().row() if self.currentIndex().isValid() else None

    def choose(self, item: int) -> None:
        if 0 <= item < self._thumbnails.rowCount():
            self.setCurrentIndex(self._thumbnails.index(item))

    def refresh(self, item: int) -> None:
        """Ask again for one item's picture and caption."""
        self._thumbnails.icons.pop(item, None)
        self.update(self._thumbnails.index(item))

    def currentChanged(self, current: QModelIndex, previous: QModelIndex) -> None:
        super().currentChanged(current, previous)
        if current.isValid():
            self.chosen.emit(current.row())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        action = self.keys.get(event.text().lower())
        if action and self.current is not None:
            action(self.current)
        else:
            super().keyPressEvent(event)
