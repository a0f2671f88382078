"""From a run's finished fields to one table, with one field in memory at a time."""

from pathlib import Path
from typing import NamedTuple

from napari_tas.batch.plates import PlateMap
from napari_tas.batch.rows import Kind, Rows, cell
from napari_tas.batch.run import Run
from napari_tas.batch.tasks import FieldResult, printable
from napari_tas.core.jobs import Job, Progress
from napari_tas.io.atomic import atomic_path
from napari_tas.io.inputs import Input
from napari_tas.io.tables import FORMULA_MARK, separator

_FIRST = ("path", "sample", "plate", "well", "site", "position", "series", "time")
_WIDENING: tuple[Kind, ...] = ("bool", "int64", "float64", "string")
_ROW_GROUP_BYTES = 2**23


class _Layout(NamedTuple):
    """The columns that say where a row is from, then those measured, each with its type."""

    origin: dict[str, Kind]
    measured: dict[str, Kind]
    renamed: dict[str, str]


def table_job(run: Run, name: str, path: Path, plate_map: PlateMap | None) -> Job[None]:
    """Write the table `name` of every field: CSV, or Parquet if `path` ends in .parquet."""
    step = Progress(f"Writing {path.name}")
    layout = yield from _layout_job(run, name, plate_map, step)
    columns, sep = list(layout.measured), separator(path)
    text_path = path.with_suffix(".csv") if path.suffix.lower() == ".parquet" else path
    with atomic_path(text_path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.write(sep.join(map(cell, [*layout.origin, *columns])) + "\n")
        for item, result in run.fields():
            stated = _stated(item, result, plate_map)
            origin = {layout.renamed.get(n, n): text for n, text in stated.items()} | result.source
            start = "".join(cell(origin.get(column)) + sep for column in layout.origin)
            lines = _lines(result.tables[name], columns, sep)
            file.writelines(f"{start}{line}\n" for line in lines)
            yield step
    if text_path != path:
        yield from _parquet_job(text_path, path, layout.origin | layout.measured, step)


def _stated(item: Input, result: FieldResult, plate_map: PlateMap | None) -> dict[str, str]:
    """What the user's tables and file names say of a field."""
    well = str(result.source.get("well", ""))
    stated = {"path": item.path} | (plate_map.row(item, well) if plate_map else {}) | item.columns
    if item.more_files:
        stated["channel_files"] = "; ".join(Path(file).name for file in item.files)
    return {name: printable(text) for name, text in (stated | {"path": item.path}).items()}


def _layout_job(run: Run, name: str, plate_map: PlateMap | None, step: Progress) -> Job[_Layout]:
    stated: dict[str, Kind] = {}
    sources: dict[str, Kind] = {}
    measured: dict[str, Kind] = {}
    seen = set()
    for item, result in run.fields():
        stated |= dict.fromkeys(_stated(item, result, plate_map), "string")
        sources |= {
            n: "int64" if isinstance(v, int) else "string" for n, v in result.source.items()
        }
        rows = result.tables[name]
        if (rows.header, bool(rows.lines)) not in seen:
            seen.add((rows.header, bool(rows.lines)))
            for column, kind in rows.kinds.items():
                known = measured.setdefault(column, "bool")
                if rows.lines:  # An empty table's types mean nothing.
                    measured[column] = max(known, kind, key=_WIDENING.index)
        yield step
    # The user's own "time" or "label" must not pass for ours.
    renamed = {n: f"input_{n}" for n in stated if n != "well" and (n in sources or n in measured)}
    origin = {renamed.get(n, n): kind for n, kind in stated.items()} | sources
    return _Layout({n: origin[n] for n in _FIRST if n in origin} | origin, measured, renamed)


def _lines(rows: Rows, columns: list[str], sep: str) -> list[str]:
    if sep == "," and list(rows.kinds) == columns:
        return rows.lines
    named = (dict(zip(rows.kinds, row, strict=True)) for row in rows.cells())
    return [sep.join(cell(row.get(column)) for column in columns) for row in named]


def _parquet_job(source: Path, path: Path, kinds: dict[str, Kind], step: Progress) -> Job[None]:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv as text
    import pyarrow.parquet as pq

    def unmarked(column: pa.Array) -> pa.Array:
        is_text = column.type == pa.string()
        return (
            pc.replace_substring_regex(column, FORMULA_MARK.pattern, r"\1") if is_text else column
        )

    reading = text.ReadOptions(column_names=list(kinds), skip_rows=1, use_threads=False)
    parsing = text.ParseOptions(newlines_in_values=True)
    texts = [name for name, kind in kinds.items() if kind == "string"]
    with (
        text.open_csv(source, reading, parsing, text.ConvertOptions(column_types=kinds)) as batches,
        atomic_path(path) as draft,
        pq.ParquetWriter(
            draft, batches.schema, use_dictionary=texts, write_statistics=False
        ) as writer,
    ):
        group: list[pa.RecordBatch] = []
        size = 0
        for batch in batches:
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
            group.append(pa.record_batch(list(map(unmarked, batch.columns)), batches.schema))
            size += batch.nbytes
            yield step
        writer.write_table(pa.Table.from_batches(group, batches.schema))
