"""A read-only view of a DataFrame that draws only the cells in sight."""

from typing import Any

import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtWidgets import QTableView


class _Cells(QAbstractTableModel):
    def __init__(self, table: pd.DataFrame) -> None:
        super().__init__()
        self.table = table

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.table)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return self.table.shape[1]

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = self.table.iat[index.row(), index.column()]
        if pd.isna(value):
            return ""
        return f"{value:.4g}" if pd.api.types.is_float(value) else str(value)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return str(self.table.columns[section])
        return None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < self.table.shape[1]:
            self.beginResetModel()
            ascending = order == Qt.SortOrder.AscendingOrder
            self.table = self.table.sort_values(self.table.columns[column], ascending=ascending)
            self.endResetModel()


class TableView(QTableView):
    """Hidden until it has a table. Emits `chosen` with the clicked row, as a Series."""

    chosen = Signal(object)

    def __init__(self, tooltip: str, height: int = 180) -> None:
        super().__init__(toolTip=tooltip)
        self.setMinimumHeight(height)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.horizontalHeader().setResizeContentsPrecision(5)
        self.setSortingEnabled(True)
        self.clicked.connect(lambda index: self.chosen.emit(self._cells.table.iloc[index.row()]))
        self.hide()

    def show_table(self, table: pd.DataFrame) -> None:
        self._cells = _Cells(table)
        self.setModel(self._cells)
        for column in range(min(table.shape[1], 40)):
            self.resizeColumnToContents(column)
        self.show()
