"""From a count table, ours or one that a person typed, to whole numbers for each role."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from napari_tas.core.errors import InputError
from napari_tas.fish.tally import COUNT_PREFIX

AUTOMATIC_PREFIX = "automatic_"
MAX_COUNT = 100_000

_NOT_EXCLUDED = ("", "no", "n", "false", "0", "0.0", "-", "none")
_NO_REASON = ("yes", "y", "true", "1", "1.0", "x")
_SUMMARY = r"(grand |sub)?(totals?|sums?|means?|averages?|ratio|Σ)\W*"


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
        wanted = {(COUNT_PREFIX + probe).casefold(), header(probe).casefold()}
        matches = [name for name in columns if name.casefold() in wanted]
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


def nucleus_rows(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Without the rows that are no nuclei: a typed form's unused rows, and its totals and means."""
    if "path" in table or table.empty:
        return table
    used = table[list(columns)].apply(text).ne("").any(axis=1) | (exclusions(table) != "")
    for name in table.select_dtypes(exclude=["number", "bool"]).columns:
        if name in (table.columns[0], "label", "nucleus", "cell"):
            used &= ~text(table[name]).str.fullmatch(_SUMMARY, case=False)
    rows = table[used.to_numpy(bool)]
    if len(rows) >= 10:
        numbers = rows[list(columns)].apply(pd.to_numeric, errors="coerce")
        last = numbers.iloc[-1]
        total = (numbers.iloc[:-1].sum() == last).all() and last.sum() >= len(rows)
        refuse_rows(last_row := rows.iloc[-1:, 0], pd.Series(total, last_row.index), _TOTAL)
    return rows


_TOTAL = "these counts are the sums of the rows above. Delete the row, or write Total before it"


def exclusions(table: pd.DataFrame, column: str = "excluded") -> "pd.Series[str]":
    """Why each nucleus is excluded; empty where it is not."""
    names = [name for name in (column, column.removesuffix("d")) if name in table]
    if not names:
        return pd.Series("", table.index, "string")
    reasons = text(table[names[0]])
    folded = reasons.str.lower()
    return reasons.mask(folded.isin(_NOT_EXCLUDED), "").mask(
        folded.isin(_NO_REASON), "no reason given"
    )


def whole_numbers(column: pd.Series) -> "pd.Series[int]":
    """The counts in `column`; anything else is refused with its row."""
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    fault = (
        f"{column.name} is '{{}}', not a count. Write a whole number from 0 to {MAX_COUNT}, "
        "or give a reason in a column 'excluded'"
    )
    refuse_rows(text(column), ~(numbers.between(0, MAX_COUNT) & (numbers % 1 == 0)), fault)
    return numbers.astype("int64")


def field_names(table: pd.DataFrame) -> "pd.Series[str]":
    """Each row's file, with its position and time point if it has them."""
    names = text(table["path"]) if "path" in table else pd.Series("", table.index, "string")
    for axis in ("position", "time"):
        if axis in table:
            index = text(table[axis]).str.removesuffix(".0")
            names = names.mask(index != "", names + f", {axis} " + index)
    return names
