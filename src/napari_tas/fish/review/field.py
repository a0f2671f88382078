"""One counted field, with the user's corrections beside the automatic values."""

import dataclasses
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel, NonNegativeInt

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError
from napari_tas.fish.counting import FishResult
from napari_tas.fish.review import edits, outlines
from napari_tas.fish.scoring.rules import FUSED
from napari_tas.fish.scoring.table import AUTOMATIC_PREFIX
from napari_tas.fish.tally import COUNT_PREFIX, positions, regions_at, tally

BY_HAND, ERASED = "by hand", "erased by hand"


class Decision(BaseModel):
    """What the user said of one nucleus. `counts` overrule its dots."""

    excluded: bool | None = None
    counts: dict[str, NonNegativeInt] = {}


class FieldReview:
    """The `labels`, `dots` and `nuclei` of a field as they stand after the user's edits.

    `nuclei` gains ``automatic_<probe>``, ``automatic_excluded`` and ``review`` (empty,
    ``accepted`` or ``corrected``), and `dots` gains ``edit``. `source` traces the field back to
    its file. `nuclear` and `images`, by probe, are for pictures. The labels are not copied.
    """

    def __init__(
        self,
        result: FishResult,
        source: Mapping[str, str | int],
        nuclear: LazyArray | None = None,
        images: Mapping[str, LazyArray] | None = None,
    ) -> None:
        self.automatic, self.source = result, dict(source)
        self.probes, self.labels = result.probes, result.labels
        self.nuclear, self.images = nuclear, dict(images or {})
        self.fingerprints = {name: fingerprint(image) for name, image in self.images.items()}
        self.sample: str | None = None
        self.notes: dict[str, Any] = {}  # Stored with the review, for whoever shows the field.
        self.unsaved = False
        self.decisions: dict[int, Decision] = {}
        self.dots = result.dots.assign(edit=result.dots.get("edit", "")).reset_index(drop=True)
        self.runs = outlines.runs_of(self.labels)
        self.shapes = outlines.geometry(self.runs, self.labels.shape)
        self.set_history(self.runs, self.runs[:0])
        self.recount()

    @property
    def result(self) -> FishResult:
        """The corrected field, without the rows of erased nuclei."""
        nuclei = self.nuclei[self.nuclei["excluded"] != ERASED]
        return dataclasses.replace(
            self.automatic, labels=self.labels, dots=self.dots, nuclei=nuclei
        )

    def points(self, probe: str) -> pd.DataFrame:
        """The accepted dots of a probe, in the order that `set_points` last gave."""
        return self.dots[edits.counted(self.dots, probe)]

    def set_points(self, probe: str, points: ArrayLike) -> None:
        """Make (n, 2) or (n, 3) pixel positions the dots of `probe`."""
        before = positions(self.points(probe))
        after = np.asarray(points, float).reshape(-1, before.shape[1])
        if np.array_equal(before, after):
            return
        old = self._signals(probe)
        self.dots = edits.with_points(self.dots, probe, after)
        if self.decisions:
            # The newer correction holds: these dots now overrule a count typed earlier.
            self._place_dots()
            for label in old.ne(self._signals(probe), fill_value=0).loc[lambda c: c].index:
                self.decisions.get(label, Decision()).counts.pop(probe, None)
        self._edited()

    def set_labels(self, labels: LazyArray) -> bool:
        """Follow painting in the labels, or their replacement. Says whether anything changed."""
        replaced, self.labels = labels is not self.labels, labels
        runs = outlines.runs_of(labels)
        if np.array_equal(runs, self.runs):
            return False
        before = self.shapes
        self._set_runs(runs)
        if replaced:
            self.decisions = self._moved(self.decisions, before)
        self._edited()
        return True

    def set_history(self, automatic: Array, erased: Array) -> None:
        """The runs of the automatic nuclei, and of those erased from earlier detections."""
        self.automatic_runs, self.erased_runs = automatic, erased
        self._automatic_shapes = outlines.geometry(automatic, self.labels.shape)
        self._repainted = outlines.changed(self._automatic_shapes, self.shapes)

    def decide(
        self, label: int, *, excluded: bool | None = None, counts: Mapping[str, int] | None = None
    ) -> None:
        """Accept (``excluded=False``) or exclude a nucleus, or set counts by probe or ``fused``."""
        if label not in self.shapes.index:
            raise InputError(f"There is no nucleus {label} in {self.source['path']}.")
        if unknown := set(counts or ()) - {*self.probes, FUSED}:
            raise InputError(f"There is no probe '{min(unknown)}'. Use {', '.join(self.probes)}.")
        earlier = self.decisions.get(label, Decision())
        self.decisions[int(label)] = Decision(
            excluded=earlier.excluded if excluded is None else excluded,
            counts=earlier.counts | dict(counts or {}),
        )
        self._edited()

    def undecide(self, label: int) -> None:
        """Let a nucleus's dots and automatic exclusion hold again."""
        if self.decisions.pop(label, None):
            self._edited()

    def adopt(self, earlier: "FieldReview") -> int:
        """Take over the corrections of an `earlier` count. Returns how many do not fit."""
        by_pixels = {mark: name for name, mark in self.fingerprints.items() if mark}
        names = {
            probe: by_pixels.get(earlier.fingerprints.get(probe, 0), probe)
            for probe in earlier.probes
        }
        old = earlier.dots.assign(probe=earlier.dots["probe"].map(names))
        fits = old["probe"].isin(self.probes) & (("z" in old) == ("z" in self.dots))
        lost = int((~fits & (old["edit"] != "")).sum())
        if (fits & (old["edit"] != "")).any():
            self.dots = edits.with_edits_of(self.dots, old[fits])
        lost += self._adopt_outlines(earlier)
        self.decisions = self._moved(earlier.decisions, earlier.shapes)
        lost += len(earlier.shapes.index.intersection(list(earlier.decisions))) - len(
            self.decisions
        )
        for label, decision in self.decisions.items():
            renamed = {names.get(name, name): count for name, count in decision.counts.items()}
            counts = {name: n for name, n in renamed.items() if name in (*self.probes, FUSED)}
            lost += len(decision.counts) - len(counts)
            self.decisions[label] = Decision(excluded=decision.excluded, counts=counts)
        self.sample, self.unsaved = earlier.sample, earlier.unsaved
        self.recount()
        return lost

    def recount(self) -> None:
        self._place_dots()
        automatic = self.automatic.nuclei.set_index(self.automatic.nuclei["label"].to_numpy())
        table = self._with_painting(automatic)
        table = tally(table, self.dots, self.probes)
        excluded = table["excluded"].to_numpy(object, copy=True)
        typed = {name: np.full(len(table), np.nan) for name in (*self.probes, FUSED)}
        present = [label for label in self.decisions if label in self.shapes.index]
        for row, label in zip(table.index.get_indexer(present), present, strict=True):
            decision = self.decisions[label]
            if decision.excluded is not None:
                excluded[row] = (excluded[row] or BY_HAND) if decision.excluded else ""
            for name, count in decision.counts.items():
                typed[name][row] = count
        before = automatic.reindex(table.index)
        corrected = table.index.isin(self._repainted) | (excluded != before["excluded"].to_numpy())
        columns: dict[str, Any] = {"excluded": excluded}
        for probe in self.probes:
            name = COUNT_PREFIX + probe
            columns[name] = np.where(np.isnan(typed[probe]), table[name], typed[probe]).astype(int)
            columns[AUTOMATIC_PREFIX + probe] = before[name].astype("Int64")
            corrected |= columns[name] != before[name].to_numpy()
        if (stated := ~np.isnan(typed[FUSED])).any():
            most = np.min([columns[COUNT_PREFIX + probe] for probe in self.probes], axis=0)
            fused = np.minimum(typed[FUSED], most) if len(self.probes) == 2 else typed[FUSED]
            columns[FUSED] = pd.array(fused, "Int64")
        corrected |= stated | table.index.isin([n for n in present if self.decisions[n].counts])
        columns[AUTOMATIC_PREFIX + "excluded"] = before["excluded"].fillna("")
        columns["review"] = np.select(
            [corrected, table.index.isin(present)], ["corrected", "accepted"], ""
        )
        self.nuclei = table.assign(**columns).reset_index(drop=True)

    def _set_runs(self, runs: Array) -> None:
        self.runs, self.shapes = runs, outlines.geometry(runs, self.labels.shape)
        self._repainted = outlines.changed(self._automatic_shapes, self.shapes)

    def _edited(self) -> None:
        self.unsaved = True
        self.recount()

    def _signals(self, probe: str) -> pd.Series:
        return self.points(probe).groupby("label")["signals"].sum()

    def _place_dots(self) -> None:
        """Find each dot's nucleus. One that lay outside counts once a nucleus is painted on it."""
        dots = self.dots
        dots["label"] = labels = regions_at(self.labels, positions(dots))
        if (covered := (dots["reason"] == edits.OUTSIDE).to_numpy() & (labels != 0)).any():
            dots.loc[covered, ["accepted", "reason", "signals"]] = [True, "", 1]
        if spacing := self.automatic.spacing:
            for axis, step in zip("xyz", reversed(spacing), strict=False):
                if axis in dots:
                    dots[f"{axis}_um"] = dots[axis] * step

    def _with_painting(self, automatic: pd.DataFrame) -> pd.DataFrame:
        """Painted nuclei lose their measurements, and are judged again by their outline."""
        if self._repainted.empty:
            return automatic
        gone = automatic[~automatic.index.isin(self.shapes.index)].assign(excluded=ERASED)
        drawn = self.shapes[self.shapes.index.isin(self._repainted)]
        before = self._automatic_shapes.join(automatic["excluded"])
        new = drawn[[axis for axis in "zyx" if axis in automatic]].assign(
            label=drawn.index,
            excluded=outlines.exclusions(drawn, self.shapes, before, self.labels.ndim),
        )
        untouched = automatic[~automatic.index.isin(self._repainted)]
        return pd.concat([untouched, gone, new]).sort_index()

    def _adopt_outlines(self, earlier: "FieldReview") -> int:
        if earlier.labels is self.labels:  # This count was made of the painted labels.
            return 0
        painted = outlines.runs_with(earlier.runs, earlier._repainted)
        erased = outlines.runs_with(earlier.automatic_runs, earlier._repainted)
        erased = np.concatenate([erased, earlier.erased_runs])
        if not (len(painted) or len(erased)):
            return 0
        if self.labels.shape != earlier.labels.shape or not isinstance(self.labels, np.ndarray):
            return len(earlier._repainted)
        outlines.transplant(self.labels, self.runs, erased, painted)
        self.erased_runs = np.unique(erased, axis=0)
        self._set_runs(outlines.runs_of(self.labels))
        return 0

    def _moved(self, decisions: dict[int, Decision], shapes: pd.DataFrame) -> dict[int, Decision]:
        """Decisions about nuclei of other `shapes`, for the same nuclei or those in their place."""
        old = shapes[shapes.index.isin(decisions)]
        under = regions_at(self.labels, old[["z", "y", "x"]].to_numpy())
        # A bent nucleus does not cover its centre.
        labels = np.where(old.index.isin(outlines.changed(old, self.shapes)), under, old.index)
        return {int(new): decisions[was] for was, new in zip(old.index, labels, strict=True) if new}


def fingerprint(image: LazyArray) -> int:
    """Tells a channel by its pixels, whatever it is called; 0 for one that shows nothing."""
    plane = image[len(image) // 2] if image.ndim == 3 else image
    part = np.ascontiguousarray(plane[:2048, :2048])
    return zlib.crc32(part.data) if (part != part.flat[0]).any() else 0
