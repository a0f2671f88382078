"""One self-contained page for a sample."""

import datetime
import functools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from napari_tas.core.settings import Settings
from napari_tas.core.version import versions
from napari_tas.fish.report.pictures import FieldSummary
from napari_tas.fish.report.styles import probe_styles
from napari_tas.fish.scoring.result import LACKS_A_COLOUR, Score
from napari_tas.io.atomic import PathLike, atomic_path

# Pictures of this many fields keep a report to a few megabytes. Every field is still listed.
PICTURED_FIELDS = 12


def write_report(
    path: PathLike,
    score: Score,
    fields: Iterable[FieldSummary] = (),
    settings: Settings | Mapping[str, Any] | None = None,
    failures: Sequence[str] = (),
) -> None:
    """Write the report of one sample. `failures` names its files that could not be counted."""
    pictured: list[FieldSummary] = []
    listed = []
    for field in fields:
        if len(pictured) < PICTURED_FIELDS:
            pictured.append(field)
        listed.append(field.model_dump(exclude={"overlay", "thumbnails"}))
    page = _template().render(
        score=score,
        folder=_shared_folder([field["name"] for field in listed] or score.files),
        # In escapes, since the page header is set by a style sheet.
        header="".join(f"\\{ord(letter):06x}" for letter in score.sample[-80:]),
        pictured=pictured,
        fields=listed,
        styles=probe_styles(pictured[0].probes if pictured else ()),
        settings={name: _shown(value) for name, value in dict(settings or {}).items()},
        failures=failures,
        lacks=LACKS_A_COLOUR,
        versions=versions(),
        date=datetime.date.today().isoformat(),
    )
    with atomic_path(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def report_paths(folder: PathLike, samples: Iterable[str]) -> list[Path]:
    """``<sample>/report.html`` in `folder` for each sample: distinct on any file system."""
    taken: set[str] = set()
    paths = []
    for sample in samples:
        name = stem = re.sub(r"[^\w-]+", "_", sample)[-60:].strip("_") or "sample"
        while name.casefold() in taken:
            name = f"{stem}-{len(taken)}"
            stem = name
        taken.add(name.casefold())
        paths.append(Path(folder, name, "report.html"))
    return paths


def _shared_folder(paths: list[str]) -> str:
    """What all `paths` start with, up to its last separator."""
    return re.sub(r"[^/\\]*$", "", os.path.commonprefix(paths))  # noqa: RUF071 - of either system


def _shown(value: Any) -> str:
    if isinstance(value, Mapping):
        value = ", ".join(f"{name}={item}" for name, item in value.items()) or None
    return "not set" if value is None else str(value)


@functools.cache
def _template() -> jinja2.Template:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template("report.html.jinja")
