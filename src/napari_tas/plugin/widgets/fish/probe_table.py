"""The table in which channels or Points layers are ticked and named as probes."""

from collections.abc import Sequence

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from napari_tas.core.errors import InputError


class ProbeTable(QTableWidget):
    """Things to tick as probes, each with a name that can be typed over."""

    def __init__(self, heading: str) -> None:
        super().__init__(0, 2)
        self.setToolTip("Tick each probe. Click its name to change it, such as to HER2.")
        self.setHorizontalHeaderLabels([heading, "Probe name"])
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setEditTriggers(QAbstractItemView.EditTrigger.AllEditTriggers)
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setWordWrap(False)
        self.show_rows([])

    def show_rows(self, rows: Sequence[tuple[str, str, bool]]) -> None:
        """Each row is a title, a probe name and whether it is ticked."""
        self.blockSignals(True)
        self.setRowCount(len(rows))
        for index, (title, name, ticked) in enumerate(rows):
            tick = QTableWidgetItem(title)
            tick.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsUserCheckable)
            self.setItem(index, 0, tick)
            self.setItem(index, 1, QTableWidgetItem(name))
            self.tick(index, ticked)
        self.blockSignals(False)
        lines = min(max(len(rows), 2), 4) + 1
        self.setFixedHeight(lines * self.verticalHeader().defaultSectionSize() + 10)

    def tick(self, index: int, ticked: bool) -> None:
        state = Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked
        self.item(index, 0).setCheckState(state)

    def state(self, index: int) -> tuple[str, bool]:
        ticked = self.item(index, 0).checkState() == Qt.CheckState.Checked
        return self.item(index, 1).text().strip(), ticked

    def ticked(self) -> dict[str, int]:
        """The row of each probe, by name."""
        states = [self.state(index) for index in range(self.rowCount())]
        probes = {name: index for index, (name, ticked) in enumerate(states) if ticked}
        if "" in probes or len(probes) < sum(ticked for _, ticked in states):
            raise InputError("Give each ticked probe a name of its own.")
        return probes
