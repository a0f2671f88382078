"""Choosing the image, its nuclear stain and its probes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import napari
from napari.layers import Image
from qtpy.QtWidgets import QWidget

from napari_tas.core.errors import InputError
from napari_tas.plugin.fish.channels import Channel, channels_of, likely_nuclear
from napari_tas.plugin.fish.images import alike, composites, field_layers, image_layers
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.sources import layer_axes, require
from napari_tas.plugin.widgets.controls import LayerChoice, StackAxes, column, combo, labelled
from napari_tas.plugin.widgets.fish.probe_table import ProbeTable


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
        self._remembered = Session.of(viewer).channel_choices
        self.image = LayerChoice(
            viewer,
            Image,
            "An RGB layer, or any one channel of the field.",
            prefer=lambda layer: layer.visible,
        )
        self.stack_axes = StackAxes(self.image)
        self.nuclear = combo("The channel with the nuclear stain, such as DAPI.")
        self.probes = ProbeTable("Channel")
        named = labelled({"Image": self.image, "Nuclear stain": self.nuclear})
        column(named, self.stack_axes, self.probes, on=self).layout().setContentsMargins(0, 0, 0, 0)
        self.image.changed.connect(self._refresh)
        self.stack_axes.edit.textChanged.connect(self._refresh)
        self.nuclear.activated.connect(self._pick_stain)
        self.probes.itemChanged.connect(self._remember)
        viewer.layers.events.connect(self._follow_layers)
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
        before, self._stain = self._stain, row
        self.probes.tick(before, self._channels[before].layer in self._group)
        self.probes.tick(row, False)
        self._remember()

    def _remember(self) -> None:
        """What the user chose holds for any field with the same channels, in any widget."""
        mine = [row for row, channel in enumerate(self._channels) if channel.layer in self._group]
        if self._stain in mine:
            names = tuple(self._channels[row].name for row in mine)
            self._remembered[names] = self._stain, [self.probes.state(row) for row in mine]

    def _follow_layers(self, event: Any) -> None:
        if event.type == "visible" and not any(layer.visible for layer in self._group):
            # Another field has come into view.
            for layer in [each for each in image_layers(self._viewer) if each.visible][-1:]:
                self.image.setCurrentText(layer.name)
                self._refresh()
        elif event.type == "name" or (
            event.type in ("inserted", "removed") and isinstance(event.value, Image)
        ):
            self._refresh()

    def _refresh(self) -> None:
        chosen, groups = self.image.layer, field_layers(self._viewer)
        group = next((each for each in groups if chosen in each), [])
        own, others = self._channels_of(group), []
        names = tuple(channel.name for channel in own)
        for other in groups if own else ():
            found = self._channels_of(other)
            # With the same channels it is another field, not more of this one.
            if tuple(channel.name for channel in found) != names and alike(other[0], chosen):
                others += found
        if own + others == self._channels and group == self._group:
            return
        self._channels, self._group = own + others, group
        if names in self._remembered:
            self._stain, states = self._remembered[names]
        else:
            self._stain = likely_nuclear(own, self.stack_axes.value) if own else 0
            states = [(name, row != self._stain) for row, name in enumerate(names)]
        self.nuclear.clear()
        self.nuclear.addItems([*names, *(each.title for each in others)])
        self.nuclear.setCurrentIndex(self._stain)
        self.probes.show_rows(
            [(channel.title, *state) for channel, state in zip(own, states, strict=True)]
            + [(channel.title, channel.name, False) for channel in others]
        )
