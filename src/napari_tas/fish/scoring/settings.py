"""Settings for scoring a sample."""

from typing import Literal

from napari_tas.core.settings import Settings, option

PairUnit = Literal["um", "diameters", "pixels"]


class ScoreSettings(Settings):
    """Which assay applies, and how the counts map to it."""

    assay: str = option(
        "counts",
        "The scoring rule: counts (no verdict), her2, another name that 'napari-tas assays' "
        "lists, or the path of your own assay file.",
    )
    role: dict[str, str] = option(
        {}, "ROLE=PROBE, such as HER2=red: needed for each probe not named as in the assay."
    )
    cutoff_percent: float | None = option(
        None,
        "A sample is positive from this share of abnormal nuclei, in %. Default: the assay's.",
        gt=0,
        le=100,
        title="Cut-off (%)",
    )
    min_nuclei: int | None = option(
        None,
        "The fewest scored nuclei that allow a verdict. Default: the assay's.",
        expert=True,
        ge=1,
    )
    pair_distance: float | None = option(
        None,
        "Signals whose centres are at most this far apart are fused, in the pair unit. "
        "Default: the assay's.",
        expert=True,
        gt=0,
    )
    pair_unit: PairUnit = option(
        "um", "Unit of the pair distance: µm, signal diameters or pixels.", expert=True
    )
    sample_column: str = option(
        "sample", "The table column that names each nucleus's sample.", expert=True
    )
    sample_pattern: str | None = option(
        None,
        "A regular expression whose first group, found in a file's name or else its path, names "
        "the sample. Default: each folder is one sample.",
        expert=True,
    )
