"""Which channels play which part, and where they lie in another image."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_tas.core.arrays import middle
from napari_tas.core.errors import InputError
from napari_tas.io.image import RGB, FieldOfView, nuclear_channel
from napari_tas.phenotype.settings import MeasureSettings

_FINGERPRINT_SIDE = 2048


@dataclass(frozen=True)
class Channels:
    """The `names` of an image's channels, and the indices of those in use.

    A name that is a number is no name: that channel is known by its position alone.
    """

    names: tuple[str, ...]
    measured: tuple[int, ...]
    nuclear: int | None = None

    def __post_init__(self) -> None:
        if not self.measured or not all(0 <= index < len(self.names) for index in self.used):
            raise ValueError("the channels in use are not among the named ones")

    @classmethod
    def of(cls, field: FieldOfView, settings: MeasureSettings) -> Self:
        names = field.channel_names
        measured = tuple(dict.fromkeys(map(field.channel_index, settings.channels)))
        nuclear = nuclear_channel(names) if settings.finds_cells else None
        if settings.nuclear is not None:
            nuclear = field.channel_index(settings.nuclear)
        return cls(names, measured or tuple(range(len(names))), nuclear)

    @property
    def used(self) -> tuple[int, ...]:
        extra = () if self.nuclear is None or self.nuclear in self.measured else (self.nuclear,)
        return (*self.measured, *extra)

    @property
    def used_names(self) -> tuple[str, ...]:
        return tuple(self.names[index] for index in self.used)

    def find_in(self, field: FieldOfView, stand_ins: Sequence[str] = ()) -> Self:
        """The same channels in another image, or a message that names the difference."""
        names, wanted = field.channel_names, self.used_names
        if stand_ins and len(stand_ins) != len(wanted):
            raise InputError(f"The model needs {spell(wanted)}. Give as many to use_channels.")
        if stand_ins:
            return self._moved(names, [field.channel_index(name) for name in stand_ins])
        folded = [name.casefold() for name in names]
        if all(not name.isdecimal() and name.casefold() in folded for name in wanted):
            return self._moved(names, [folded.index(name.casefold()) for name in wanted])
        is_grey = len(wanted) == 1 and wanted[0].isdecimal()
        if is_grey and (stain := sole_stain(field)) is not None:
            return self._moved(names, [stain])
        places = self.used if len(names) == len(self.names) else range(len(names))
        if len(places) == len(wanted) and all(
            map(_may_be_same, wanted, (names[i] for i in places))
        ):
            return self._moved(names, places)
        raise InputError(
            f"The model needs {spell(wanted)}, but this image has {spell(names)}. Choose an image "
            "like those in training, or name the channels that stand for the model's with "
            "--use-channels (use_channels= in Python, 'Use channels' in the widget)."
        )

    def only(self, index: int) -> Self:
        return replace(self, measured=(index,), nuclear=index if index == self.nuclear else None)

    def ordered_like(self, other: "Channels") -> Self:
        """With each measured channel that `other` has too in the place that it has there."""
        if len(self.measured) != len(other.measured):
            return self
        wanted = [other.names[index].casefold() for index in other.measured]
        own = {self.names[index].casefold(): index for index in self.measured}
        shared = {name: own[name] for name in wanted if name in own and not name.isdecimal()}
        rest = (index for index in self.measured if index not in shared.values())
        order = [shared[name] if name in shared else next(rest) for name in wanted]
        return replace(self, measured=tuple(order))

    def merged_with(self, other: "Channels") -> Self:
        """Without the names that differ, as where each class is stained for another protein."""
        names = list(self.names)
        for own, theirs in zip(self.used, other.used, strict=False):
            if not _may_be_same(names[own], other.names[theirs]):
                names[own] = str(own)
        return replace(self, names=tuple(names))

    def _moved(self, names: tuple[str, ...], places: Sequence[int]) -> Self:
        place = dict(zip(self.used, places, strict=True))
        nuclear = None if self.nuclear is None else place[self.nuclear]
        # Our names go with them, as a name may tell which is the nuclear stain.
        ours = {
            new: self.names[old] for old, new in place.items() if not self.names[old].isdecimal()
        }
        names = tuple(ours.get(index, name) for index, name in enumerate(names))
        return type(self)(names, tuple(place[index] for index in self.measured), nuclear)


def fingerprints(field: FieldOfView, channels: Sequence[int]) -> tuple[int, ...]:
    """A number for each channel that is not flat, which a copy shares whatever its gain."""
    window = middle(field.data, _FINGERPRINT_SIDE)
    depth = [field.data.shape[1] // 2] * (field.data.ndim - 3)
    planes = (np.asarray(field.data[(index, *depth, *window)]) for index in channels)
    rises = (np.packbits(plane[:, 1:] > plane[:, :-1]) for plane in planes)
    return tuple(zlib.crc32(bits.data) for bits in rises if bits.any())


def sole_stain(field: FieldOfView) -> int | None:
    """The channel that says all of a colour picture in one colour, such as green on black."""
    if field.channel_names not in (RGB, ("0", "1", "2")):
        return None
    prints = [fingerprints(field, [index]) for index in range(3)]
    lit = set(filter(None, prints))
    return prints.index(lit.pop()) if len(lit) == 1 else None


def spell(names: Sequence[str]) -> str:
    count = f"{len(names)} channel{'s' * (len(names) != 1)}"
    return count if all(map(str.isdecimal, names)) else f"{count} ({', '.join(names)})"


def _may_be_same(one: str, other: str) -> bool:
    return one.isdecimal() or other.isdecimal() or one.casefold() == other.casefold()
