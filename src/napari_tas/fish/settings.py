"""Settings for finding dots and counting them in nuclei."""

from typing import Literal

from napari_tas.core.settings import Settings, option
from napari_tas.segmentation.settings import NucleiSettings


class DotSettings(Settings):
    """How dots are found in one channel."""

    dot_method: Literal["local", "paper"] = option(
        "local",
        "local: peaks that stand out from the noise round them. "
        "paper: connected regions above 90% of the channel's maximum.",
        expert=True,
    )
    dot_sensitivity: float = option(
        1.0,
        "Above 1 accepts fainter dots, below 1 only brighter ones: it divides the thresholds.",
        ge=0.1,
        le=5,
    )
    dot_diameter: float | None = option(
        None,
        "Width of a dot at half its height, in µm when the pixel size is known and otherwise in "
        "pixels. By default it is found from the image.",
        expert=True,
        gt=0,
    )
    project_z: bool = option(
        False, "Work on the maximum projection of a z-stack, not in 3D.", expert=True
    )


class FishSettings(NucleiSettings, DotSettings):
    """The whole count: which channels, their nuclei and their dots."""

    nuclear: str | None = option(
        None, "Name or index of the nuclear channel. Empty: DAPI, Hoechst or the like, or blue."
    )
    probe: dict[str, str] = option(
        {}, "A probe, as NAME=CHANNEL. Empty: every other channel, under its own name."
    )
    merge_doublets: bool = option(
        True,
        "Count two like signals at most one diameter apart as one. Turn off for single molecules.",
    )
    reject_crosstalk: bool = option(
        True,
        "Reject specks that show alike in every channel, and light that leaks from another probe.",
        expert=True,
    )
    paper_features: bool = option(
        False, "Add the paper's eight features to each dot and nucleus.", expert=True
    )
