"""Choosing channels, or the user's own Labels and Points layers, as nuclei and probes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import napari
from napari.layers import Image, Labels, Points
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QHeaderView,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from napari_tas.core.errors import InputError
from napari_tas.plugin.fish.channels import Channel, channels_of, likely_nuclear
from napari_tas.plugin.fish.images import STAND_IN, alike, composites, field_layers
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.sources import layer_axes, require
from napari_tas.plugin.widgets.controls import LayerChoice, StackAxes, column, labelled


def combo(tooltip: str) -> QComboBox:
    """A list whose long entries do not widen the dock."""
    box = QComboBox(toolTip=tooltip)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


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
        self.setRowCount(len(rows))
        for index, (title, name, ticked) in enumerate(rows):
            tick = QTableWidgetItem(title)
            tick.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsUserCheckable)
            self.setItem(index, 0, tick)
            self.setItem(index, 1, QTableWidgetItem(name))
            self.tick(index, ticked)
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


class Choice(NamedTuple):
    """The layers of a field, and the `FishSettings` fields that pick its channels."""

    layers: list[Image]
    channels: dict[str, Any]


class ChannelChoice(QWidget):
    """An image, its nuclear channel and its probes. Channels of other layers can be ticked too."""

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self._channels: list[Channel] = []
        self._group: list[Image] = []
        self._stain = 0  # Its row among the channels.
        self.image = LayerChoice(
            viewer,
            Image,
            "An RGB layer, or any one channel of the field.",
            prefer=lambda layer: STAND_IN not in layer.metadata,
        )
        self.stack_axes = StackAxes(self.image)
        self.nuclear = combo("The channel with the nuclear stain, such as DAPI.")
        self.probes = ProbeTable("Channel")
        named = labelled({"Image": self.image, "Nuclear stain": self.nuclear})
        column(named, self.stack_axes, self.probes, on=self).layout().setContentsMargins(0, 0, 0, 0)
        self.image.changed.connect(self._refresh)
        self.stack_axes.edit.textChanged.connect(self._refresh)
        self.nuclear.activated.connect(self._pick_stain)
        events = viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self._follow_layers)
        self._refresh()

    def chosen(self) -> Choice:
        layer_axes(require(self.image.layer, Image), self.stack_axes.value)
        nuclear, probes = self._picked()
        if not probes:
            raise InputError("Tick at least one probe. Open its channel first if it is not listed.")
        return self._choice(nuclear, probes)

    def every_field(self) -> tuple[list[Choice], list[str]]:
        """The same channels, by name, in each open field; and why any field is left out."""
        own, choices, faults = self.chosen(), [], []
        nuclear, probes = self._picked()
        copies = composites(self._viewer)
        for group in field_layers(self._viewer):
            named = {channel.name: channel for channel in self._channels_of(group)}
            missing = {nuclear.name, *(each.name for each in probes.values())} - named.keys()
            if group[0] in copies:
                faults.append(f"{group[0].name}: its channel files hold the same field.")
            elif any(layer in own.layers for layer in group):
                choices += [] if own in choices else [own]
            elif missing:
                faults.append(f"{group[0].name}: it has no channel '{min(missing)}'.")
            else:
                same = {name: named[channel.name] for name, channel in probes.items()}
                choices.append(self._choice(named[nuclear.name], same))
        return choices, faults

    def _picked(self) -> tuple[Channel, dict[str, Channel]]:
        probes = {name: self._channels[row] for name, row in self.probes.ticked().items()}
        return self._channels[self._stain], probes

    def _choice(self, nuclear: Channel, probes: Mapping[str, Channel]) -> Choice:
        layers = list(dict.fromkeys(channel.layer for channel in (nuclear, *probes.values())))
        names = {each.title: each.name for each in channels_of(layers, self.stack_axes.value)}
        probe = {name: names[channel.title] for name, channel in probes.items()}
        return Choice(layers, {"nuclear": names[nuclear.title], "probe": probe})

    def _channels_of(self, group: Sequence[Image]) -> list[Channel]:
        try:
            return channels_of(group, self.stack_axes.value)
        except InputError:  # Its axes are not named yet, which `chosen` reports.
            return []

    def _pick_stain(self, row: int) -> None:
        self.probes.tick(self._stain, self._channels[self._stain].layer in self._group)
        self.probes.tick(row, False)
        self._stain = row

    def _follow_layers(self, event: Any) -> None:
        if isinstance(getattr(event, "value", None) or self._viewer.layers[event.index], Image):
            self._refresh()

    def _refresh(self) -> None:
        chosen, groups = self.image.layer, field_layers(self._viewer)
        group = next((each for each in groups if chosen in each), [])
        own, others = self._channels_of(group), []
        names = [channel.name for channel in own]
        for other in groups if own else ():
            found = self._channels_of(other)
            # With the same channels it is another field, not more of this one.
            if [channel.name for channel in found] != names and alike(other[0], chosen):
                others += found
        if own + others == self._channels and group == self._group:
            return
        # What the user chose also holds for the next field, if that has the same channels.
        mine = [row for row, channel in enumerate(self._channels) if channel.layer in self._group]
        states = {self._channels[row].name: self.probes.state(row) for row in mine}
        if own and (list(states) != names or self._stain not in mine):
            self._stain = likely_nuclear(own, self.stack_axes.value)
            states = {name: (name, row != self._stain) for row, name in enumerate(names)}
        self._channels, self._group = own + others, group
        self.nuclear.clear()
        self.nuclear.addItems(names + [each.title for each in others])
        self.nuclear.setCurrentIndex(self._stain)
        self.probes.show_rows(
            [(channel.title, *states[channel.name]) for channel in own]
            + [(channel.title, channel.name, False) for channel in others]
        )


class OwnLayersChoice(QWidget):
    """A Labels layer and any Points layers. Those that are no results of ours start ticked."""

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self._points: list[Points] = []
        self.labels = LayerChoice(viewer, Labels, "The nuclei: from any tool, or painted.")
        self.probes = ProbeTable("Points layer")
        column(labelled({"Nuclei": self.labels}), self.probes, on=self)
        events = viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self.refresh)
        self.refresh()

    def chosen(self) -> dict[str, Points]:
        return {name: self._points[row] for name, row in self.probes.ticked().items()}

    def refresh(self) -> None:
        shown = Session.of(self._viewer).shown.values()
        notes = [layer for each in shown for layer in (each.counts, each.rejected)]
        found = [layer for each in shown if not each.borrowed for layer in each.dots.values()]
        states = {
            (layer, self.probes.item(row, 0).text()): self.probes.state(row)
            for row, layer in enumerate(self._points)
        }
        self._points = [
            layer
            for layer in self._viewer.layers
            if isinstance(layer, Points) and layer not in notes
        ]
        usual = {layer: (layer.name, layer not in found) for layer in self._points}
        self.probes.show_rows(
            [(each.name, *states.get((each, each.name), usual[each])) for each in self._points]
        )
