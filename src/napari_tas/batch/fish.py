"""FISH over many files: tables, labels, overlays, and a report for each sample."""

import base64
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from napari_tas.batch.assembly import table_job
from napari_tas.batch.fish_reports import reports_job
from napari_tas.batch.models import ModelFile
from napari_tas.batch.plates import PlateMap, open_plate_map
from napari_tas.batch.rows import Rows, rows_of
from napari_tas.batch.run import BatchResult, Run
from napari_tas.batch.settings import FishBatchSettings
from napari_tas.batch.tasks import printable
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, blocking
from napari_tas.fish.counting import count_field_job, fish_channels
from napari_tas.fish.report.pictures import summarise_field
from napari_tas.fish.scoring.assay import load_assay
from napari_tas.fish.scoring.samples import samples_of
from napari_tas.fish.scoring.score import check_probes
from napari_tas.fish.scoring.settings import ScoreSettings
from napari_tas.fish.settings import FishSettings
from napari_tas.io.atomic import PathLike, atomic_path
from napari_tas.io.formats.registry import is_image_name
from napari_tas.io.image import FieldOfView
from napari_tas.io.inputs import OUTPUT_MARKER, Input, find_inputs, mark_as_output
from napari_tas.io.writing import write_labels

_TABLES = ("nuclei.csv", "dots.csv")
_PICTURES = {"labels": ".tif", "overlays": ".jpg"}


def fish_files_job(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    overwrite: bool = False,
    scheduler: str | None = None,
    settings: FishBatchSettings | None = None,
    **options: Any,
) -> Job[BatchResult]:
    """Count dots in files, folders or a table of paths, as ``napari-tas fish`` does.

    The folder `output` gets nuclei.csv, dots.csv, labels/, overlays/ and report.html. Each
    folder of images is one sample, unless a ``sample`` column or a pattern says otherwise.
    `options` are fields of `FishBatchSettings`, such as ``assay="her2"``.
    """
    settings = FishBatchSettings.resolve(settings, **options)
    folder = Path(output).absolute()
    load_assay(settings.assay)  # A wrong name stops the run before it starts.
    own_assay = Path(settings.assay).absolute() if Path(settings.assay).is_file() else None
    # Workers start in a folder of their own.
    for_workers = FishBatchSettings.resolve(settings, assay=str(own_assay or settings.assay))
    model = _dot_model(settings.model)
    yield Progress("Finding the files")
    found = find_inputs(inputs, settings)
    items = [item for item in found if not item.composite]
    plate_map, notes = open_plate_map(settings.plate_map, items)
    items = _with_samples(items, plate_map, ScoreSettings.resolve(settings))
    run = Run(
        "fish",
        items,
        settings,
        prefix=folder / "run",
        recipe=(FishSettings.resolve(settings).model_dump(), model and model.sha256),
        files_used=(settings.model, settings.plate_map, own_assay),
    )
    run.notes += notes + [
        f"Left out {printable(item.path)}: the channel files beside it hold the same field."
        for item in found
        if item.composite
    ]
    _refuse_foreign_folders(folder)
    if result := run.finished_before(
        [folder / name for name in (*_TABLES, "report.html")], overwrite
    ):
        return result
    with run.opened():
        if (yield from run.work_job(_Count(for_workers, model, run.work_folder), scheduler)):
            for name in _TABLES:
                yield from table_job(run, name, run.work_folder / name, plate_map)
            reports = yield from reports_job(run)
            staged = _picture_names(run) | {name: run.work_folder / name for name in reports}
            run.publish(_TABLES, [name for name in staged if "/" in name])
            yield from _copy_job(staged, folder)
    return run.result(folder / "nuclei.csv")


fish_files = blocking(fish_files_job)


class _Count(NamedTuple):
    settings: FishBatchSettings
    model: ModelFile | None
    folder: Path

    def __call__(self, field: FieldOfView, name: str) -> Job[dict[str, Rows]]:
        if len(field.channel_names) == 1:
            raise InputError(
                "It has one channel, and counting needs nuclei and a probe. Leave it out, or say "
                "which other files hold the same field. "
                + _pattern_hint(Path(str(field.source["path"])).parent)
            )
        settings = FishSettings.resolve(self.settings)
        nuclear, probes = fish_channels(field, settings)
        check_probes(probes, self.settings)
        result = yield from count_field_job(field, settings, self.model and self.model.open())
        images = {probe: field.data[index] for probe, index in probes.items()}
        place = ", ".join(f"{column} {value}" for column, value in field.source.items())
        title = printable(place.removeprefix("path "))
        summary = summarise_field(result, field.data[nuclear], images, title)
        write_labels(self.folder / f"{name}.tif", result.labels, result.spacing)
        for suffix, content in (
            (".jpg", base64.b64decode(summary.overlay)),
            (".json", summary.model_dump_json().encode()),
        ):
            with atomic_path(self.folder / f"{name}{suffix}") as draft:
                draft.write_bytes(content)
        unit = "um" if result.spacing else "pixels"  # One table may hold both.
        tables = zip(_TABLES, (result.nuclei, result.dots), strict=True)
        return {name: rows_of(table.assign(unit=unit)) for name, table in tables}


@lru_cache(maxsize=8)
def _pattern_hint(folder: Path) -> str:
    """The options that would join the first two images of `folder`, or else an example."""
    stems = sorted(file.stem for file in folder.glob("[!.]*") if is_image_name(file))[:2]
    shared = os.path.commonprefix(stems)  # noqa: RUF071 - of names, not paths
    if len(stems) < 2 or len(shared) < 3 or shared in stems:
        return "For names like x-hoe and x-red, give --file-pattern '*-{channel}' --nuclear hoe."
    one, other = (stem.removeprefix(shared) for stem in stems)
    before = re.split(r"\d", shared)[-1] or shared[-1]
    return (
        f"For {stems[0]} and {stems[1]}, give --file-pattern '*{before}{{channel}}' with "
        f"--nuclear {one} or --nuclear {other}."
    )


def _dot_model(path: str | None) -> ModelFile | None:
    if path is None:
        return None
    from napari_tas.fish.learning.model import DotModel  # Brings scikit-learn with it.

    return ModelFile.of(DotModel.load, path)


def _with_samples(
    items: list[Input], plate_map: PlateMap | None, settings: ScoreSettings
) -> list[Input]:
    rows = [
        (plate_map.row(item) if plate_map else {}) | item.columns | {"path": printable(item.path)}
        for item in items
    ]
    # A file that does not fit the pattern has no sample, and fails by itself later.
    usable = [index for index, item in enumerate(items) if not item.fault]
    table = pd.DataFrame([rows[index] for index in usable], usable).rename(columns=str.lower)
    names = samples_of(table.rename_axis("image"), settings, "sample") if usable else {}
    return [
        item.with_columns(sample=printable(names.get(index, "")))
        for index, item in enumerate(items)
    ]


def _refuse_foreign_folders(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file. Choose a folder for the results.")
    for path in (folder / name for name in (*_PICTURES, "samples")):
        if path.is_dir() and not (path / OUTPUT_MARKER).exists() and any(path.iterdir()):
            raise InputError(f"{path} holds other files. Choose another folder for the results.")


def _picture_names(run: Run) -> dict[str, Path]:
    """Each picture's name among the results, after its image, and where it is now."""
    several = len({item.columns["sample"] for item in run.items} - {""}) > 1
    uses: dict[str, int] = defaultdict(int)
    staged = {}
    for item, result in run.fields():
        parts = [item.columns["sample"]] * several + [Path(printable(item.path)).stem]
        parts += [
            f"{axis}{result.source[axis]}" for axis in ("position", "time") if axis in result.source
        ]
        stem = "_".join(parts).translate(str.maketrans('/\\:*?"<>|', "_" * 9))
        stem = stem.encode()[-200:].decode(errors="ignore")
        uses[stem.casefold()] += 1
        stem += f" ({uses[stem.casefold()]})" * (uses[stem.casefold()] > 1)
        for kind, suffix in _PICTURES.items():
            staged[f"{kind}/{stem}{suffix}"] = run.work_folder / f"{result.name}{suffix}"
    return staged


def _copy_job(staged: dict[str, Path], folder: Path) -> Job[None]:
    """Copies, not moves: a run that breaks here, or that has failures, is taken up again."""
    for kind in {name.partition("/")[0] for name in staged if "/" in name}:
        mark_as_output(folder / kind)
    for done, (name, source) in enumerate(staged.items()):
        with atomic_path(folder / name) as draft:
            shutil.copyfile(source, draft)
        yield Progress("Writing the pictures", done, len(staged))
