"""How files become fields of view."""

from pydantic import field_validator

from napari_tas.core.settings import Settings, option

AXES = "PTCZYX"


class ReadSettings(Settings):
    """What a file does not state itself, or states wrongly."""

    axes: str | None = option(
        None,
        "The order of the axes in the files, such as ZYX or TCYX: P position, T time, "
        "C channel, Z depth. Automatic: as each file states it.",
        expert=True,
    )
    pixel_size: float | None = option(
        None, "The width of a pixel in µm. Automatic: as each file states it.", expert=True, gt=0
    )
    z_step: float | None = option(
        None,
        "The distance between planes in µm. Automatic: as each file states it.",
        expert=True,
        gt=0,
    )
    file_pattern: str | None = option(
        None,
        "What file names mean, such as {sample}_*_{channel}. Files that differ only in {channel} "
        "form one field, other {words} become columns, and * is any text. "
        "Automatic: usual names of channels, wells and sites are recognised.",
        max_length=200,
    )
    group_channels: bool = option(
        True,
        "Join files with one channel each (_w1 and _w2, _DAPI and _FITC) into one field, "
        "and their planes (_z01, _z02) into a stack.",
        expert=True,
    )

    @field_validator("axes")
    @classmethod
    def _check_axes(cls, axes: str | None) -> str | None:
        if not axes:
            return None
        letters = axes.strip().upper()
        if not {*"YX"} <= {*letters} <= {*AXES} or len({*letters}) < len(letters):
            raise ValueError(f"use Y, X and any other letters of {AXES}, each once, as in ZCYX")
        return letters
