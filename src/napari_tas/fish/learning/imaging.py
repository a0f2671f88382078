"""What labels and models remember of their images, so that unlike images are never mixed."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from napari_tas.core.arrays import SIZE_TOLERANCE, LazyArray, Spacing, middle, read_plane
from napari_tas.core.errors import InputError
from napari_tas.fish.learning.crops import colour_order
from napari_tas.io.image import FieldOfView

_FINGERPRINT_SIDE = 2048


class Imaging(BaseModel):
    """The probes from red to green, and the width of a pixel in µm if that is known."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    probes: tuple[str, ...] = Field(min_length=1)
    pixel_size: float | None = Field(gt=0)

    @classmethod
    def of(cls, probes: Iterable[str], spacing: Spacing | None) -> Self:
        if not (ordered := colour_order(probes)):
            raise InputError("There is no probe. Choose a channel with dots beside the nuclei.")
        return cls(probes=ordered, pixel_size=spacing[-1] if spacing else None)

    def check(self, other: "Imaging", owner: str) -> None:
        """Raise an `InputError` that names how `other` differs. `owner` is whose these are."""
        if sorted(other.probes) != sorted(self.probes):
            raise InputError(
                f"{owner} is for the probes {', '.join(self.probes)}, but this image has "
                f"{', '.join(other.probes)}. Give the probes the same names "
                "(--probe NAME=CHANNEL), or label and train anew for these."
            )
        sizes = self.pixel_size or 0, other.pixel_size or 0
        if 0 < SIZE_TOLERANCE * min(sizes) < max(sizes):
            raise InputError(
                f"{owner} is for pixels of {sizes[0]:.4g} µm, but this image has {sizes[1]:.4g} "
                "µm. Use images of the same magnification, or label and train anew for these."
            )

    def arrange(self, probes: Mapping[str, LazyArray]) -> dict[str, LazyArray]:
        return {name: probes[name] for name in self.probes}


@dataclass(frozen=True, eq=False)
class DotImage:
    """The channels that dots are marked in. `source` traces the marks back to their file."""

    nuclear: LazyArray
    probes: Mapping[str, LazyArray]
    spacing: Spacing | None = None
    source: Mapping[str, str | int] = field(default_factory=dict)

    @classmethod
    def of_field(cls, view: FieldOfView, nuclear: int, probes: Mapping[str, int]) -> Self:
        """From a field and what `fish_channels` says of it."""
        images = {name: view.data[index] for name, index in probes.items()}
        return cls(view.data[nuclear], images, view.spacing, view.source)

    @property
    def imaging(self) -> Imaging:
        return Imaging.of(self.probes, self.spacing)

    @cached_property
    def fingerprint(self) -> str:
        """Tells images apart by their pixels: files get moved, and layers share names."""
        window = middle(self.nuclear, _FINGERPRINT_SIDE)
        digest = hashlib.sha256()
        for channel in (self.nuclear, self.probes[min(self.probes)]):
            digest.update(np.ascontiguousarray(read_plane(channel, window), "<f4").data)
        return digest.hexdigest()[:16]
