"""How files will be grouped into fields, shown before any is read."""

from collections.abc import Sequence
from pathlib import Path

from napari_tas.io.inputs import Input


def preview_rows(items: Sequence[Input]) -> list[dict[str, str]]:
    """One row for each field: its files, their channels, what the names tell, and any fault."""
    rows = [
        {
            "files": " + ".join(Path(file).name for file in item.files[: len(item.channels) or 1]),
            "channels": ", ".join(item.channels),
            "planes": str(item.planes) * (item.planes > 1),
            **item.columns,
            "folder": Path(item.path).parent.name,
            "note": item.fault or "Composite: FISH counts its channel files." * item.composite,
        }
        for item in items
    ]
    used = dict.fromkeys(name for row in rows for name, text in row.items() if text)
    return [{name: row.get(name, "") for name in used} for row in rows]


def preview_summary(items: Sequence[Input]) -> str:
    faults = sum(bool(item.fault) for item in items)
    text = grouping_note(items) or f"{len(items):,} file{'s' * (len(items) != 1)}."
    return text + f" {faults:,} cannot be used." * bool(faults)


def grouping_note(items: Sequence[Input]) -> str:
    """Which files are joined; empty if none are."""
    kinds = dict.fromkeys(
        " + ".join(item.channels) + f", {item.planes} planes" * (item.planes > 1)
        for item in items
        if item.more_files
    )
    files = sum(len(item.files) for item in items)
    channels = "; ".join([*kinds][:3])
    return f"{files:,} files, joined to {len(items):,} by channel ({channels})." * bool(kinds)
