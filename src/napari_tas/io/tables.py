"""Tables in, as people save them, and out, safe for spreadsheets."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from napari_tas.core.errors import InputError
from napari_tas.io.atomic import PathLike, atomic_path

if TYPE_CHECKING:
    import pandas as pd

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
MAX_TITLE_ROWS = 50
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_SEPARATORS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
FORMULA_MARK = re.compile(r"^'([-=+@\t\r])")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def read_table(
    path: PathLike, required: Sequence[str] = (), *, optional: Iterable[str] = ()
) -> "pd.DataFrame":
    """A CSV or Parquet table as text, indexed by line number; an empty cell is ``""``.

    The separator, titles above the header, empty rows and padding do not matter. Columns that
    are `required` or `optional` are found whatever their case and spacing, and get those names.
    Turn columns into numbers with `numbers`.
    """
    import pandas as pd

    file = Path(path)
    if file.suffix.lower() in _WORKBOOKS:
        raise InputError(f"{file} is a workbook. Save its sheet as CSV, and give that.")
    if file.suffix.lower() == ".parquet":
        try:
            stored = pd.read_parquet(file)
        except ValueError as error:
            raise InputError(f"{file} is damaged ({error}). Copy or export it again.") from None
        table = stored.astype(str).mask(stored.isna(), "").set_axis(range(2, len(stored) + 2))
    else:
        header, lines, rows = _read_text(file, required, (*required, *optional))
        table = pd.DataFrame(rows, index=lines, columns=header, dtype=str)
    spelling = {_folded(name): name for name in (*optional, *required)}
    table.columns = pd.Index([spelling.get(_folded(name), name) for name in table.columns])
    if missing := [name for name in required if name not in table]:
        raise InputError(
            f"{file} has no column {' or '.join(missing)}. Its columns are "
            f"{', '.join(table.columns[:20])}. Name the columns in a row above the values."
        )
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise InputError(f"{file} has two columns named {repeated}. Rename or remove one.")
    return table


def numbers(table: "pd.DataFrame", column: str, name: PathLike) -> "pd.Series":
    """A column of `read_table` as floats, NaN where it is empty. Errors call the table `name`."""
    import pandas as pd

    text = table[column]
    # A decimal comma, unless it could as well separate thousands.
    pointed = text.str.replace(r"^([-+]?\d+),(\d{1,2}|\d{4,})$", r"\1.\2", regex=True)
    pointed = pointed.str.replace(r"^([-+]?0),", r"\1.", regex=True).str.replace("−", "-")
    values = pd.to_numeric(pointed, errors="coerce").astype(float)
    is_empty = text.str.lower().isin(["", "nan", "na", "n/a"])
    for line, value in text[~values.abs().lt(float("inf")) & ~is_empty].items():
        raise InputError(
            f"{name}, line {line}: {column} is '{value}'. Write a plain number, such as 2 or 2.5."
        )
    return values


def write_table(table: "pd.DataFrame", path: PathLike) -> None:
    """Write Parquet if `path` ends in .parquet, and CSV otherwise, without the index.

    In a CSV, text that a spreadsheet would run as a formula gets an apostrophe in front,
    which `read_table` takes off again.
    """
    with atomic_path(path) as draft:
        if draft.suffix.lower() == ".parquet":
            table.to_parquet(draft, index=False)
            return
        text = table.select_dtypes(exclude=["number", "bool"])
        safe = table.copy(deep=False)
        for name in text:
            safe[name] = text[name].map(as_text)
        safe.rename(columns=as_text).to_csv(
            draft, index=False, sep=separator(draft), lineterminator="\n", errors="replace"
        )


def separator(path: PathLike) -> str:
    return "\t" if Path(path).suffix.lower() == ".tsv" else ","


def as_text(value: object) -> object:
    """`value`, marked as text if a spreadsheet would take it for a formula."""
    is_risky = isinstance(value, str) and value.startswith(_FORMULA_STARTS)
    return f"'{value}" if is_risky and not _NUMBER.fullmatch(str(value)) else value


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def _read_text(
    file: Path, required: Sequence[str], known: Sequence[str]
) -> tuple[list[str], list[int], list[list[str]]]:
    try:
        text = file.read_text(encoding="utf-8-sig")
        delimiter, header_line, header = _find_header(text, required, known)
        body = [(line, row) for line, row in _rows(text, delimiter) if line > header_line]
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise InputError(f"{file} cannot be read as a table ({error}). Save it as CSV.") from None
    if not header:
        raise InputError(f"{file} is empty. It needs a row of column names, then the values.")
    body = [(line, row) for line, row in body if row != header]
    named = [i for i, name in enumerate(header) if name]
    for line, row in body:
        if any(row[named[-1] + 1 :]):
            raise InputError(
                f"{file}, line {line}: there are more values than column names. "
                f"Name every column, and put quotes round text that holds a '{delimiter}'."
            )
    rows = [[row[i] if i < len(row) else "" for i in named] for _, row in body]
    return [header[i] for i in named], [line for line, _ in body], rows


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [_plain(cell.strip()) for cell in row]
        if any(cells):
            yield reader.line_num, cells


def _plain(cell: str) -> str:
    return FORMULA_MARK.sub(r"\1", cell) if cell.startswith("'") else cell


def _find_header(
    text: str, required: Sequence[str], known: Sequence[str]
) -> tuple[str, int, list[str]]:
    """The separator and row that give the most of the expected names, or else the most names."""
    needed, expected = {*map(_folded, required)}, {*map(_folded, known)}

    def merit(candidate: tuple[str, int, list[str]]) -> tuple[int, int, int, int]:
        names = {_folded(cell) for cell in candidate[2] if cell}
        words = sum(not _NUMBER.fullmatch(name) for name in names)
        return len(names & needed), len(names & expected), words, -candidate[1]

    candidates = [
        (delimiter, line, row)
        for delimiter in _SEPARATORS
        for line, row in islice(_rows(text[: 2**20], delimiter), MAX_TITLE_ROWS)
    ]
    return max(candidates, key=merit, default=(",", 0, []))
