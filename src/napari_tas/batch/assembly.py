"""From a run's finished fields to one table, a few rows in memory at a time."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from napari_tas.batch.plates import PlateMap
from napari_tas.batch.run import Run
from napari_tas.batch.tasks import FieldResult, Rows, printable
from napari_tas.core.jobs import Job, Progress
from napari_tas.io.atomic import atomic_path
from napari_tas.io.inputs import Input
from napari_tas.io.tables import as_text, separator

_FIRST = ("path", "sample", "plate", "well", "site", "position", "series", "time")
# One row group of a Parquet file.
_CELLS_PER_GROUP = 250_000


def origin(item: Input, result: FieldResult, plate_map: PlateMap | None) -> dict[str, Any]:
    """The columns that trace a field's rows back to it, and say what it shows."""
    well = str(result.source.get("well", ""))
    stated = (plate_map.row(item, well) if plate_map else {}) | item.columns
    if item.more_files:
        stated = stated | {"channel_files": "; ".join(Path(file).name for file in item.files)}
    texts = {"path": item.path} | stated
    return {name: printable(text) for name, text in texts.items()}


def table_job(run: Run, name: str, path: Path, plate_map: PlateMap | None) -> Job[None]:
    """Write the table `name` of every field: CSV, or Parquet if `path` ends in .parquet."""
    stage = f"Writing {path.name}"
    stated: dict[str, None] = {}
    measured: dict[str, None] = {}
    for item, result in run.fields():
        stated |= dict.fromkeys(origin(item, result, plate_map))
        measured |= dict.fromkeys([*result.source, *result.tables[name][0]])
        yield Progress(stage)
    # The user's own "time" or "label" must not pass for ours.
    renamed = {each: f"input_{each}" for each in stated if each in measured and each != "well"}
    names = dict.fromkeys(renamed.get(each, each) for each in stated) | measured
    columns = [each for each in _FIRST if each in names]
    columns += [each for each in names if each not in _FIRST]

    def blocks() -> Iterator[list[list[Any]]]:
        for item, result in run.fields():
            same = origin(item, result, plate_map)
            same = {renamed.get(each, each): value for each, value in same.items()}
            yield aligned(same | result.source, result.tables[name], columns)

    with atomic_path(path) as draft:
        if path.suffix.lower() == ".parquet":
            steps = _write_parquet(draft, columns, blocks)
        else:
            steps = _write_csv(draft, columns, blocks())
        for _ in steps:
            yield Progress(stage)


def aligned(same: dict[str, Any], table: Rows, columns: list[str]) -> list[list[Any]]:
    """The rows of `table` with the values that are the `same` for all, in the order `columns`."""
    names, rows = table
    shared = [None, *same.values()]
    places = {name: place for place, name in enumerate([*same, *names], 1)}
    order = [places.get(name, 0) for name in columns]
    return [list(map((shared + row).__getitem__, order)) for row in rows]


def _write_csv(path: Path, columns: list[str], blocks: Iterable[list[list[Any]]]) -> Iterator[None]:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator(path), lineterminator="\n")
        writer.writerow(map(as_text, columns))
        for rows in blocks:
            # Only NaN differs from itself; its cell stays empty.
            writer.writerows(
                [as_text(v) if type(v) is str else v if v == v else None for v in row]
                for row in rows
            )
            yield


def _write_parquet(path: Path, columns: list[str], blocks: Any) -> Iterator[None]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def groups() -> Iterator[Any]:
        for rows in _gathered(blocks(), max(_CELLS_PER_GROUP // len(columns), 1)):
            cells = list(zip(*rows, strict=True)) or [()] * len(columns)
            yield pa.table([pa.array(values) for values in cells], names=columns)

    # A column's type is known only once all of it has been seen.
    schema = pa.schema([(name, pa.null()) for name in columns])
    for group in groups():
        schema = pa.unify_schemas([schema, group.schema], promote_options="permissive")
        yield
    with pq.ParquetWriter(path, schema) as writer:
        for group in groups():
            writer.write_table(group.cast(schema))
            yield


def _gathered(blocks: Iterable[list[list[Any]]], size: int) -> Iterator[list[list[Any]]]:
    rows: list[list[Any]] = []
    for block in blocks:
        rows += block
        if len(rows) >= size:
            yield rows
            rows = []
    yield rows
