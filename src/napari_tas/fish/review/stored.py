"""The review file. It holds all that scoring needs, but no pixels."""

import io
import math
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from napari_tas.core.arrays import Array
from napari_tas.fish.counting import FishResult
from napari_tas.fish.review import outlines
from napari_tas.fish.review.field import Decision, FieldReview
from napari_tas.fish.scoring.rules import FUSED
from napari_tas.fish.scoring.settings import ScoreSettings
from napari_tas.fish.settings import FishSettings
from napari_tas.fish.tally import COUNT_PREFIX, positions
from napari_tas.io.documents import Document

MAX_FIELD_PIXELS = 2**32
MAX_NUCLEUS_PIXELS = 2**30


class StoredField(BaseModel):
    """Tables are CSV text. Outlines are tables of `RUN_COLUMNS`."""

    source: dict[str, str | int]
    sample: str | None
    shape: list[PositiveInt] = Field(min_length=2, max_length=3)
    spacing: tuple[PositiveFloat, ...] | None
    probes: list[str] = Field(min_length=1)
    fingerprints: dict[str, int]
    settings: dict[str, Any]
    notes: dict[str, Any]
    decisions: dict[int, Decision]
    automatic_nuclei: str
    dots: str
    outlines: str
    automatic_outlines: str | None  # None if nothing was painted.
    erased_outlines: str

    @classmethod
    def of(cls, field: FieldReview) -> Self:
        painted = not np.array_equal(field.runs, field.automatic_runs)
        return cls(
            source=field.source,
            sample=field.sample,
            shape=list(field.labels.shape),
            spacing=field.automatic.spacing,
            probes=list(field.probes),
            fingerprints=field.fingerprints,
            settings=field.automatic.settings.model_dump(mode="json"),
            notes=field.notes,
            decisions=field.decisions,
            automatic_nuclei=_csv(field.automatic.nuclei),
            dots=_csv(field.dots),
            outlines=_csv(field.runs),
            automatic_outlines=_csv(field.automatic_runs) if painted else None,
            erased_outlines=_csv(field.erased_runs),
        )

    def restore(self, pixels_left: int) -> FieldReview:
        """Raises ValueError, KeyError or TypeError if the parts do not fit together."""
        runs = self._runs(self.outlines)
        if math.prod(self.shape) > MAX_FIELD_PIXELS or runs[:, -1].sum() > pixels_left:
            raise ValueError("its fields are larger than a review can hold")
        if any(set(each.counts) - {*self.probes, FUSED} for each in self.decisions.values()):
            raise ValueError("a correction names an unknown probe")
        labels = np.zeros(self.shape, np.int32 if runs[:, 0].max(initial=0) < 2**31 else np.int64)
        outlines.paint_runs(labels, runs)
        whole = dict.fromkeys(["label", *(COUNT_PREFIX + probe for probe in self.probes)], int)
        place = {"y": float, "x": float}
        nuclei = _table(self.automatic_nuclei, whole | place | {"excluded": str})
        marks = {"probe": str, "reason": str, "edit": str, "accepted": bool}
        dots = _table(self.dots, {"label": int, "signals": int} | place | marks)
        if not dots["probe"].isin(self.probes).all() or "path" not in self.source:
            raise ValueError("a dot has an unknown probe, or a field no path")
        automatic = self._runs(self.automatic_outlines) if self.automatic_outlines else runs
        if not np.array_equal(np.sort(nuclei["label"]), np.unique(automatic[:, 0])):
            raise ValueError("its nuclei are not those of its outlines")
        centres = nuclei[["y", "x"]].to_numpy()
        if not ((centres >= 0) & (centres < self.shape[-2:])).all():
            raise ValueError("a nucleus lies outside its field")
        if not np.isfinite(positions(dots)).all():
            raise ValueError("a dot has no position")
        # Settings are a record here: one that this version has dropped is no fault.
        settings = FishSettings.model_construct(**self.settings)
        result = FishResult(labels, dots, nuclei, tuple(self.probes), settings, self.spacing)
        field = FieldReview(result, self.source)
        field.sample, field.notes, field.fingerprints = self.sample, self.notes, self.fingerprints
        field.decisions = self.decisions
        field.set_history(automatic, self._runs(self.erased_outlines))
        field.recount()
        return field

    def _runs(self, text: str) -> Array:
        columns = outlines.RUN_COLUMNS
        runs = _table(text, dict.fromkeys(columns, int))[columns].to_numpy()
        label, z, y, x, length = runs.T
        depth, height, width = [1, *self.shape][-3:]
        beyond = (z >= depth) | (y >= height) | (length > width - x)
        if (runs < 0).any() or (beyond | (label == 0) | (length == 0)).any():
            raise ValueError("an outline lies outside its field")
        return runs


class StoredReview(Document):
    KIND: ClassVar[str] = "review"

    scoring: ScoreSettings
    fields: list[StoredField]


def _csv(table: pd.DataFrame | Array) -> str:
    if isinstance(table, np.ndarray):
        table = pd.DataFrame(table, columns=outlines.RUN_COLUMNS)
    return table.to_csv(index=False, lineterminator="\n")


def _table(text: str, required: dict[str, Any]) -> pd.DataFrame:
    words = [name for name, kind in required.items() if kind is str]
    table = pd.read_csv(
        io.StringIO(text), dtype=dict.fromkeys(words, str), keep_default_na=False, na_values=[""]
    )
    return table.fillna(dict.fromkeys(words, "")).astype(required)
