"""Counting in Labels and Points layers from any tool."""

from collections.abc import Callable

from napari.layers import Labels, Points
from qtpy.QtWidgets import QTableWidgetItem, QWidget

from napari_tas.fish.review.field import FieldReview
from napari_tas.plugin.fish.count import count_layers_job
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import (
    LayerChoice,
    column,
    follow_layer_list,
    labelled,
    text_label,
)
from napari_tas.plugin.widgets.fish.probe_table import ProbeTable


class OwnLayersPanel(QWidget):
    """Calls `counted` with the new field. Other tools' Points layers start ticked, or else ours."""

    def __init__(
        self, host: JobWidget, session: Session, counted: Callable[[list[FieldReview]], object]
    ) -> None:
        super().__init__()
        self._host, self._session, self._counted = host, session, counted
        self._points: list[Points] = []
        self._edited: dict[str, tuple[str, bool]] = {}  # The rows that the user changed.
        self.labels = LayerChoice(host.viewer, Labels, "The nuclei: from any tool, or painted.")
        self.probes = ProbeTable("Points layer")
        self.probes.itemChanged.connect(self._remember)
        self.count_button = host.button("Count", "Count the points per region.", self.count)
        hint = text_label(
            "Count Points layers from any tool in the regions of any Labels layer. The counts "
            "then follow as you add, move or delete points, or paint."
        )
        column(hint, labelled({"Nuclei": self.labels}), self.probes, self.count_button, on=self)
        follow_layer_list(host.viewer, self.refresh)

    def count(self) -> None:
        labels = self.labels.layer
        points = {name: self._points[row] for name, row in self.probes.ticked().items()}

        def done(field: FieldReview) -> None:
            self._session.add(field, [labels], self._host.confirm)
            self._session.follow(field, labels, points)
            self._counted([field])

        self._host.start(count_layers_job(self._host.viewer, labels, points), done)

    def refresh(self) -> None:
        shown = self._session.shown.values()
        notes = [layer for each in shown for layer in (each.counts, each.rejected)]
        found = [layer for each in shown if not each.borrowed for layer in each.dots.values()]
        self._points = [
            layer
            for layer in self._host.viewer.layers
            if isinstance(layer, Points) and layer not in notes
        ]
        usual = [each for each in self._points if each not in found]
        usual = usual or [each for each in found if each.visible]
        self.probes.show_rows(
            [(p.name, *self._edited.get(p.name, (p.name, p in usual))) for p in self._points]
        )

    def _remember(self, item: QTableWidgetItem) -> None:
        self._edited[self._points[item.row()].name] = self.probes.state(item.row())
