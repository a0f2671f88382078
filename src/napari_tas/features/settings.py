"""Settings of the feature sets."""

from typing import Literal, TypeAlias

from pydantic import field_validator

from napari_tas.core.settings import Settings, option

FeatureName: TypeAlias = Literal[
    "tas", "pftas", "mtas", "haralick", "zernike", "shape", "intensity"
]


class TasSettings(Settings):
    """How pixels are put on the paper's scale of 0-255, and which of them are white."""

    cutoff: int = option(
        30,
        "For tas: pixels below this intensity (0-255) are background, and stay out of the mean.",
        expert=True,
        ge=0,
        le=255,
        title="Cut-off",
    )
    margin: int = option(
        30,
        "For tas: half the width of the intensity band round the mean (0-255).",
        expert=True,
        ge=0,
        le=255,
    )
    cutoff_method: Literal["fixed", "isodata", "isodata-15"] = option(
        "fixed",
        "For tas: use the given cut-off, each image's isodata threshold, or that minus 15.",
        expert=True,
        title="Cut-off method",
    )
    intensity_range: tuple[float, float] | None = option(
        None,
        "The pixel values that become 0 and 255 in images that are not 8-bit. "
        "By default each image's own 0.1 and 99.9 percentiles.",
        expert=True,
    )

    @field_validator("intensity_range")
    @classmethod
    def _rises(cls, limits: tuple[float, float] | None) -> tuple[float, float] | None:
        if limits and limits[0] >= limits[1]:
            raise ValueError("give the lower value first, then a higher one")
        return limits


class FeatureSettings(TasSettings):
    """Which feature sets to measure, and how."""

    features: tuple[FeatureName, ...] = option(("mtas",), "The feature sets to measure.")
    haralick_levels: int = option(
        256, "Grey levels of the Haralick co-occurrence matrices.", expert=True, ge=2, le=256
    )

    @field_validator("features", mode="before")
    @classmethod
    def _split(cls, names: object) -> object:
        return [name.strip() for name in names.split(",")] if isinstance(names, str) else names

    @field_validator("features")
    @classmethod
    def _once_each(cls, names: tuple[FeatureName, ...]) -> tuple[FeatureName, ...]:
        if not names:
            raise ValueError("choose at least one feature set")
        return tuple(dict.fromkeys(names))
