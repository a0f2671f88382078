"""A field's rows as finished CSV text, so that joining them is little more than copying."""

import base64
import csv
import re
import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from napari_tas.core.arrays import Array
from napari_tas.io.tables import as_text

Kind = Literal["bool", "int64", "float64", "string"]
_KINDS: dict[str, Kind] = {"b": "bool", "i": "int64", "u": "int64", "f": "float64"}
_NEEDS_QUOTES = re.compile(r'[,\t"\r\n]')


class Rows(NamedTuple):
    """`header` is packed, since thousands of names would outweigh a row of their values."""

    header: str
    lines: list[str]

    @property
    def kinds(self) -> dict[str, Kind]:
        """The type of each column, in order."""
        return _unpacked(self.header)

    def cells(self) -> list[list[str]]:
        return list(csv.reader(self.lines))


def rows_of(columns: Mapping[Any, Any]) -> Rows:
    """From a DataFrame or a dict of columns. A tuple of names stands for a 2D block of numbers."""
    layout, parts = [], []
    for names, values in columns.items():
        block = np.asarray(values)
        layout.append((names, _KINDS.get(block.dtype.kind, "string")))
        parts.append(_texts(block))
    return Rows(_packed(tuple(layout)), list(map(",".join, zip(*parts, strict=True))))


def cell(value: object) -> str:
    """Text as one cell of a CSV, which no spreadsheet takes for a formula."""
    text = "" if value is None or value != value else str(as_text(value))
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def _texts(block: Array) -> list[str]:
    if block.dtype.kind not in "iuf" or not len(block):
        return list(map(cell, block.tolist()))
    # Pydantic prints the same digits as repr, ten times as fast.
    text = to_json(block.tolist(), inf_nan_mode="constants").decode()
    text = text.replace("NaN", "").replace("Infinity", "inf")
    return text[1:-1].split(",") if block.ndim == 1 else text[2:-2].split("],[")


@lru_cache(maxsize=64)
def _packed(layout: tuple[tuple[str | tuple[str, ...], Kind], ...]) -> str:
    kinds = {
        name: kind
        for names, kind in layout
        for name in ([names] if isinstance(names, str) else names)
    }
    return base64.b64encode(zlib.compress(to_json(kinds))).decode()


@lru_cache(maxsize=64)
def _unpacked(header: str) -> dict[str, Kind]:
    return from_json(zlib.decompress(base64.b64decode(header)))
