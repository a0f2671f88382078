"""An image with named axes, and the fields of view that it holds."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from napari_tas.core.arrays import LazyArray, Spacing
from napari_tas.core.errors import InputError

RGB = ("red", "green", "blue")
_NUCLEAR_WORDS = ("dapi", "hoechst", "draq", "nucle", "h2b", "dna")
_FIELD_AXES = {"P": "position", "T": "time"}


@dataclass(frozen=True)
class FieldOfView:
    """One position at one time: what every job works on.

    `data` is CYX or CZYX, and may be lazy. `source` traces a result row back to its origin.
    """

    data: LazyArray
    channel_names: tuple[str, ...]
    spacing: Spacing | None = None
    source: dict[str, str | int] = field(default_factory=dict)

    def channel_index(self, channel: str | int) -> int:
        """The index of a channel given by name, in any letter case, or by index from 0."""
        wanted = str(channel).strip().casefold()
        names = [name.casefold() for name in self.channel_names]
        if isinstance(channel, str) and wanted in names:
            return names.index(wanted)
        if wanted.isdecimal() and int(wanted) < len(names):
            return int(wanted)
        listed = ", ".join(f"{index} ({name})" for index, name in enumerate(self.channel_names))
        raise InputError(f"There is no channel '{channel}'. Choose from {listed}.")

    def channel(self, channel: str | int) -> LazyArray:
        return self.data[self.channel_index(channel)]


@dataclass(frozen=True)
class Image:
    """Pixels in their own order, with one letter of PTCZYX for each axis (P is position).

    `pixel_size` maps spatial axes to micrometres, and is None when the file states none.
    `channel_colors` are ``#rrggbb``, and `coarser` holds the lower levels of a large pyramid.
    `name` and `well` tell the series of one file apart. `starts_in` is the file with the first
    plane, where the image spans several files and this one was not read from the first.
    """

    data: LazyArray
    axes: str
    pixel_size: dict[str, float] | None = None
    channel_names: tuple[str, ...] = ()
    channel_colors: tuple[str, ...] = ()
    coarser: tuple[LazyArray, ...] = ()
    name: str = ""
    well: str = ""
    starts_in: str = ""

    @property
    def sizes(self) -> dict[str, int]:
        """The length of each axis."""
        return dict(zip(self.axes, self.data.shape, strict=True))

    def fields(self, **source: str | int) -> Iterator[FieldOfView]:
        """Each position and time point, with `source` and their indices as its origin."""
        outer = [axis for axis in _FIELD_AXES if axis in self.axes]
        spatial = [axis for axis in "ZYX" if axis in self.axes]
        data, axes = (
            (self.data, self.axes) if "C" in self.axes else (self.data[None], "C" + self.axes)
        )
        data = data.transpose([axes.index(axis) for axis in (*outer, "C", *spatial)])
        names = self.channel_names or tuple(map(str, range(data.shape[len(outer)])))
        sizes = self.pixel_size or {}
        spacing = tuple(sizes[axis] for axis in spatial) if sizes.keys() >= {*spatial} else None
        for index in np.ndindex(data.shape[: len(outer)]):
            origin = {_FIELD_AXES[axis]: i for axis, i in zip(outer, index, strict=True)}
            yield FieldOfView(data[index], names, spacing, source | origin)


def nuclear_channel(names: tuple[str, ...]) -> int | None:
    """The index of the nuclear stain, when a usual name gives it away; blue for RGB."""
    folded = [name.casefold() for name in names]
    for word in _NUCLEAR_WORDS:
        found = [index for index, name in enumerate(folded) if word in name]
        if len(found) == 1:
            return found[0]
    return folded.index("blue") if "blue" in folded else None
