"""Settings for finding nuclei and cells."""

from typing import Literal

from napari_tas.core.settings import Settings, option


class NucleiSettings(Settings):
    """How nuclei are found."""

    nucleus_method: Literal["network", "threshold", "paper"] = option(
        "network",
        "How nuclei are found: the built-in network, threshold + watershed, "
        "or the paper's 90% of the maximum.",
        expert=True,
    )
    nucleus_diameter: float | None = option(
        None,
        "Typical diameter of a nucleus, in µm when the pixel size is known and otherwise in "
        "pixels. By default it is found from the image.",
        gt=0,
    )
    nucleus_stack: Literal["auto", "projection", "planes"] = option(
        "auto",
        "Nuclei of a z-stack come from its projection, or from each plane and are then linked. "
        "'auto' takes the planes when the stack is thick enough for nuclei above one another.",
        expert=True,
    )


class CellSettings(NucleiSettings):
    """How cells are cropped."""

    interphase_only: bool = option(
        False,
        "Leave out cells whose nuclear stain shows condensed chromatin (mitosis or cell death).",
        expert=True,
    )
