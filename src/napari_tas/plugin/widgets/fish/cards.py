"""What the review gallery shows of a field's nuclei, and in which order."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from napari_tas.core.arrays import Array
from napari_tas.fish.report.painter import Marks, Painter
from napari_tas.fish.review.doubt import doubt
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.tally import COUNT_PREFIX, patterns
from napari_tas.plugin.fish.layers import captions

SIDE = 100
ORDERS = {"doubt": ["seen", "left_out", "sure"], "pattern": ["left_out", "pattern"], "field": []}
_SIGNS = {"": "", "accepted": "✓ ", "corrected": "✎ "}


class Cards:
    """The row, caption and picture of each nucleus, as they stood at the last `follow`."""

    def __init__(self, field: FieldReview) -> None:
        self._field = field
        self._painter: Painter | None = None
        self._followed: pd.DataFrame | None = None

    def follow(self) -> None:
        field = self._field
        if self._followed is not field.nuclei:
            self._followed, self._marks = field.nuclei, Marks.of(field.dots)
            table = field.nuclei.assign(pattern=patterns(field.nuclei, field.probes))
            self._rows = pd.Index(table["label"])
            self._columns = {name: table[name].to_numpy() for name in table}
            self._captions = captions(table)
            self.seen = int(field.result.nuclei["review"].ne("").sum())

    def row(self, label: int) -> dict[Any, Any]:
        index = self._rows.get_loc(label)
        return {name: column[index] for name, column in self._columns.items()}

    def caption(self, label: int) -> str:
        row = self.row(label)
        sign = "✕ " if row["excluded"] else _SIGNS[row["review"]]
        return sign + self._captions[self._rows.get_loc(label)]

    def look(self, label: int) -> object:
        """Differs whenever the caption or the picture would."""
        row = self.row(label)
        return self.caption(label), row["y"], row["x"], self._marks.within(label).places.tobytes()

    def picture(self, label: int) -> Array:
        field = self._field
        if self._painter is None:
            self._painter = Painter(field.nuclear, field.images, self._marks, field.probes)
        return self._painter.nucleus(field.labels, self.row(label), self._marks, SIDE)


def ordered(fields: Sequence[FieldReview], order: str) -> list[tuple[FieldReview, int]]:
    """The field and label of each nucleus, in one of `ORDERS`."""
    if not fields:
        return []
    table = pd.concat([_sort_keys(field) for field in fields], ignore_index=True)
    table = table.sort_values(ORDERS[order], kind="stable")
    return list(zip(table["field"], table["label"], strict=True))


def _sort_keys(field: FieldReview) -> pd.DataFrame:
    nuclei = field.result.nuclei
    counts = nuclei[[COUNT_PREFIX + probe for probe in field.probes]]
    return pd.DataFrame(
        {
            "field": field,
            "label": nuclei["label"],
            "seen": nuclei["review"] != "",
            "left_out": nuclei["excluded"] != "",
            "sure": -doubt(nuclei, field.dots),
            "pattern": list(counts.itertuples(index=False, name=None)),
        }
    )
