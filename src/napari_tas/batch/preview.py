"""How files will be grouped into fields, shown before any is read."""

from collections.abc import Sequence
from pathlib import Path

from napari_tas.io.inputs import Input


def preview_rows(items: Sequence[Input]) -> list[dict[str, str]]:
    """One row for each field: its files, their channels, what the names tell, and any fault."""
    rows = [
        {
            "files": " + ".join(Path(file).name for file in item.files),
            "channels": ", ".join(item.channels),
            **item.columns,
            "folder": Path(item.path).parent.name,
            "note": item.fault or "Composite: FISH counts its channel files." * item.composite,
        }
        for item in items
    ]
    used = dict.fromkeys(name for row in rows for name, text in row.items() if text)
    return [{name: row.get(name, "") for name in used} for row in rows]


def preview_summary(items: Sequence[Input]) -> str:
    files = sum(len(item.files) for item in items)
    kinds = dict.fromkeys(" + ".join(item.channels) for item in items if item.channels)
    faults = sum(bool(item.fault) for item in items)
    text = f"{files:,} file{'s' * (files != 1)}"
    if kinds:
        text += f", joined to {len(items):,} by their channels ({'; '.join([*kinds][:3])})"
    return f"{text}." + f" {faults:,} cannot be used." * bool(faults)
