"""From a count table, ours or one that a person typed, to whole numbers for each role."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from napari_tas.core.errors import InputError
from napari_tas.fish.tally import COUNT_PREFIX

AUTOMATIC_PREFIX = "automatic_"
MAX_COUNT = 100_000

_NO = ("", "no", "n", "false", "0", "0.0", "-", "–", "none", "na", "n/a", "nan")
_YES = ("yes", "y", "true", "1", "1.0", "x")
_UNSTATED = "no reason given"
# Among fewer rows, the last could be the sum of the others by chance.
_ROWS_FOR_A_TOTAL = 10
_SUMMARY = r"(grand |sub)?(totals?|sums?|means?|averages?|ratio|Σ)\W*"
_FREQUENCY = r"(.*[ _])?(nuclei|cells)|freq.*|percent.*|%|share|n|number|count"


def header(name: object) -> str:
    """A column's name as it is compared: ``Count her2`` is ``count_her2``. Probes keep case."""
    words = str(name).strip()
    probe = re.fullmatch(r"(count|automatic)[ _]+(.+)", words, re.IGNORECASE)
    return f"{probe[1].lower()}_{probe[2]}" if probe else words.lower()


def text(column: pd.Series) -> "pd.Series[str]":
    return column.astype("string").fillna("").str.strip()


def refuse_rows(cells: pd.Series, wrong: "pd.Series[bool]", fault: str) -> None:
    """Stop at the first `wrong` row. ``{}`` in `fault` stands for its cell."""
    if wrong.any():
        first = int(wrong.to_numpy(bool).argmax())
        place = "Line" if cells.index.name == "line" else "Row"
        raise InputError(
            f"{place} {cells.index[first]}: {fault.replace('{}', str(cells.iloc[first]))}."
        )


def role_columns(
    columns: Sequence[str], roles: Sequence[str], mapped: Mapping[str, str]
) -> dict[str, str]:
    """The column of each role: the probe of that name, or the one that the user `mapped` to it."""
    probes = [name.removeprefix(COUNT_PREFIX) for name in columns if name.startswith(COUNT_PREFIX)]
    roles = roles or list(mapped) or probes
    if not roles:
        raise InputError("No column holds counts. Name them count_<probe>, such as count_HER2.")
    given = {role.casefold(): probe for role, probe in mapped.items()}
    if unknown := given.keys() - {role.casefold() for role in roles}:
        raise InputError(f"This assay has no role '{min(unknown)}'. Use {' and '.join(roles)}.")
    found = {}
    for role in roles:
        probe = given.get(role.casefold(), role)
        # Of count_X and the position x, the first is meant.
        matches = [name for name in columns if name.casefold() == (COUNT_PREFIX + probe).casefold()]
        matches = matches or [name for name in columns if _bare(name) == _bare(probe)]
        if len(matches) > 1:
            raise InputError(f"Several columns count {probe}: {', '.join(matches)}. Keep one.")
        if not matches:
            flags = " ".join(f"--role {each}=PROBE" for each in roles)
            raise InputError(
                f"There are no counts of {probe} ({COUNT_PREFIX}{probe}), only of "
                f"{', '.join(probes or columns)}. Roles are never guessed: say which probe is "
                f"which, with {flags}."
            )
        found[role] = matches[0]
    if len(set(found.values())) < len(found):
        raise InputError(f"Choose a different probe for each of {' and '.join(roles)}.")
    return found


def _bare(name: str) -> str:
    """``HER-2 count`` and ``count_HER2`` name the same probe."""
    return re.sub(r"^count[ _]|[ _](counts?|signals?)$|[ _-]", "", name.casefold())


def nucleus_rows(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Without the rows that are no nuclei: a typed form's unused rows, its totals and means."""
    if "path" in table:
        return table[~text(table["path"]).str.fullmatch(_SUMMARY, case=False).to_numpy(bool)]
    if table.empty:
        return table
    captions = [name for name in table if name in (table.columns[0], "label", "nucleus", "cell")]
    for name in table[captions].select_dtypes(exclude=["number", "bool"]):
        table = table[~text(table[name]).str.fullmatch(_SUMMARY, case=False).to_numpy(bool)]
    used = exclusions(table).ne("").to_numpy(bool)
    for name in columns:
        used = used | (table[name].notna() & table[name].ne("")).to_numpy(bool)
    if "sample" not in table:
        # A row without counts in the middle may be the title of another sample: it is refused.
        used = np.logical_or.accumulate(used[::-1])[::-1]
    rows = table[used]
    _refuse_frequencies(rows, columns)
    if len(rows) >= _ROWS_FOR_A_TOTAL:
        numbers = rows[list(columns)].apply(pd.to_numeric, errors="coerce")
        if numbers.iloc[-1].equals(numbers.iloc[:-1].sum()) and numbers.iloc[-1].sum() >= len(rows):
            fault = "these are the sums of the rows above. Delete the row, or write Total before it"
            refuse_rows(rows.iloc[-1:, 0], pd.Series([True]), fault)
    return rows


def _refuse_frequencies(rows: pd.DataFrame, columns: Sequence[str]) -> None:
    """A row for each pattern, with how often it was seen, would score as one nucleus each."""
    for name in rows.columns.drop(columns):
        if re.fullmatch(_FREQUENCY, name):
            numbers = pd.to_numeric(text(rows[name]).str.rstrip("% "), errors="coerce")
            is_serial = (numbers.diff() == 1).sum() >= (len(rows) - 1) / 2
            repeats = rows.filter([*columns, "sample"]).duplicated().any()
            if numbers.max() > 1 and not is_serial and not repeats:
                raise InputError(
                    f"The column '{name}' seems to say how many nuclei show each pattern. Give "
                    "each nucleus a row of its own, or rename the column if it means otherwise."
                )


def exclusions(table: pd.DataFrame, prefix: str = "") -> "pd.Series[str]":
    """Why each nucleus is excluded, or empty: from columns like ``excluded`` or ``included``."""
    reasons = np.full(len(table), "", object)
    for name in table:
        if name.startswith((prefix + "exclu", prefix + "include")):
            rows, cells = pd.factorize(text(table[name]))
            found = np.array([_reason(cell, "exclu" in name) for cell in cells], object)[rows]
            reasons = np.where(np.isin(reasons, ["", _UNSTATED]) & (found != ""), found, reasons)
    return pd.Series(reasons, table.index, object)


def _reason(cell: str, excludes: bool) -> str:
    word = unicodedata.normalize("NFKC", cell).lower().rstrip(".")
    if not excludes:
        return "" if word in _YES else "not included"
    return _UNSTATED if word in _YES else "" if word in _NO else word


def whole_numbers(column: pd.Series) -> "pd.Series[int]":
    """The counts in `column`; anything else is refused with its row."""
    if not pd.api.types.is_numeric_dtype(column):
        column = text(column).str.replace(r",00?$", "", regex=True)  # A decimal comma: 2,0
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    fault = (
        f"{column.name} is '{{}}', not a count. Write a whole number from 0 to {MAX_COUNT}, "
        "or give a reason in a column 'excluded'"
    )
    refuse_rows(column, ~(numbers.between(0, MAX_COUNT) & (numbers % 1 == 0)), fault)
    return numbers.astype("int64")


def field_names(table: pd.DataFrame) -> "pd.Series[str]":
    """Each row's file, with its position and time point if it has them."""
    names = text(table["path"]) if "path" in table else pd.Series("", table.index, "string")
    for axis in ("position", "time"):
        if axis in table:
            index = text(table[axis]).str.removesuffix(".0")
            names = names.mask(index != "", names + f", {axis} " + index)
    return names
