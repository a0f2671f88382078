"""Choosing channels, or the user's own Labels and Points layers, as nuclei and probes."""

import re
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
    QVBoxLayout,
    QWidget,
)

from napari_tas.core.errors import InputError
from napari_tas.io.image import nuclear_channel
from napari_tas.plugin.fish.images import STAND_IN, alike, field_layers, image_layers
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.sources import layer_image, require
from napari_tas.plugin.widgets.controls import LayerChoice, StackAxes, labelled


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


class Channel(NamedTuple):
    layer: Image
    plane: int
    name: str  # The same in every field: without the part of a layer's name that its mates share.
    title: str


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
        self.image = LayerChoice(
            viewer,
            Image,
            "An RGB layer, or any one channel of the field.",
            prefer=lambda layer: STAND_IN not in layer.metadata,
        )
        self.stack_axes = StackAxes(self.image)
        self.nuclear = combo("The channel with the nuclear stain, such as DAPI.")
        self.nuclear.setPlaceholderText("choose the nuclear stain")
        self.probes = ProbeTable("Channel")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(labelled({"Image": self.image, "Nuclear stain": self.nuclear}))
        layout.addWidget(self.stack_axes)
        layout.addWidget(self.probes)
        self._group: list[Image] = []
        self.image.changed.connect(self._refresh)
        self.stack_axes.edit.textChanged.connect(self._refresh)
        self.nuclear.activated.connect(lambda index: self.probes.tick(index, False))
        viewer.layers.events.inserted.connect(self._refresh)
        viewer.layers.events.removed.connect(self._refresh)
        self._refresh()

    def chosen(self) -> Choice:
        layer_image(require(self.image.layer, Image), self.stack_axes.value)
        if self.nuclear.currentIndex() < 0:
            raise InputError("Choose the nuclear stain: no channel's name gives it away.")
        nuclear, probes = self._picked()
        if not probes:
            raise InputError("Tick at least one probe. Open its channel first if it is not listed.")
        return self._choice(nuclear, probes)

    def every_field(self) -> list[Choice]:
        """The same channels, by name, in each open field."""
        own, choices = self.chosen(), []
        nuclear, probes = self._picked()
        for group in field_layers(self._viewer):
            if any(layer in own.layers for layer in group):
                choices += [] if own in choices else [own]
                continue
            named = {channel.name: channel for channel in self._channels_of(group)}
            if missing := {nuclear.name, *(each.name for each in probes.values())} - named.keys():
                raise InputError(
                    f"'{group[0].name}' has no channel '{min(missing)}'. Close it, or count the "
                    "fields one by one."
                )
            same = {name: named[channel.name] for name, channel in probes.items()}
            choices.append(self._choice(named[nuclear.name], same))
        return choices

    def _picked(self) -> tuple[Channel, dict[str, Channel]]:
        probes = {name: self._channels[row] for name, row in self.probes.ticked().items()}
        return self._channels[self.nuclear.currentIndex()], probes

    def _choice(self, nuclear: Channel, probes: Mapping[str, Channel]) -> Choice:
        layers = list(dict.fromkeys(channel.layer for channel in (nuclear, *probes.values())))
        names = layer_image(layers, self.stack_axes.value).channel_names
        order = [(channel.layer, channel.plane) for channel in self._channels_of(layers)]

        def key(channel: Channel) -> str:
            index = order.index((channel.layer, channel.plane))
            is_clear = names.count(names[index]) == 1
            return names[index] if is_clear else str(index)

        probe = {name: key(channel) for name, channel in probes.items()}
        return Choice(layers, {"nuclear": key(nuclear), "probe": probe})

    def _channels_of(self, group: Sequence[Image]) -> list[Channel]:
        found = []
        for layer in group:
            try:
                names = layer_image(layer, self.stack_axes.value).channel_names
            except InputError:  # Its axes are not named yet, which `chosen` reports.
                continue
            for index, name in enumerate(names):
                title = f"{layer.name}: {name}" if len(names) > 1 else layer.name
                found.append(Channel(layer, index, name, title))
        short = _telling_words([channel.name for channel in found])
        return [channel._replace(name=name) for channel, name in zip(found, short, strict=True)]

    def _refresh(self) -> None:
        chosen = self.image.layer
        group = next((each for each in field_layers(self._viewer) if chosen in each), [])
        own = self._channels_of(group)
        others = [
            channel
            for layer in image_layers(self._viewer)
            if group and layer not in group and alike(layer, chosen)
            for channel in self._channels_of([layer])
        ]
        if own + others == self._channels and group == self._group:
            return
        # What the user chose also holds for the next field, if that has the same channels.
        mine = [row for row, channel in enumerate(self._channels) if channel.layer in self._group]
        states = {self._channels[row].name: self.probes.state(row) for row in mine}
        nuclear = self.nuclear.currentIndex()
        if list(states) != [channel.name for channel in own] or nuclear not in mine:
            nuclear = _likely_nuclear(own)
            states = {each.name: (each.name, row != nuclear) for row, each in enumerate(own)}
        self._channels, self._group = own + others, group
        self.nuclear.clear()
        self.nuclear.addItems([each.name for each in own] + [each.title for each in others])
        self.nuclear.setCurrentIndex(nuclear)
        self.probes.show_rows(
            [(channel.title, *states[channel.name]) for channel in own]
            + [(channel.title, channel.name, False) for channel in others]
        )


def _telling_words(names: list[str]) -> list[str]:
    """The names without the words that all of them hold, if that still tells them apart."""
    words = [re.split(r"[\s_:]+", name) for name in names]
    short = [" ".join(w for w in own if any(w not in other for other in words)) for own in words]
    return short if len(set(short) - {""}) == len(names) else names


def _likely_nuclear(channels: Sequence[Channel]) -> int:
    """By its name, or as the one layer shown in blue; -1 if neither tells."""
    named = nuclear_channel(tuple(channel.name for channel in channels))
    blue = [row for row, channel in enumerate(channels) if channel.layer.colormap.name == "blue"]
    return named if named is not None else blue[0] if len(blue) == 1 else -1


class OwnLayersChoice(QWidget):
    """A Labels layer and any Points layers. Those that are no results of ours start ticked."""

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self._points: list[Points] = []
        self.labels = LayerChoice(viewer, Labels, "The nuclei: from any tool, or painted.")
        self.probes = ProbeTable("Points layer")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(labelled({"Nuclei": self.labels}))
        layout.addWidget(self.probes)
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
