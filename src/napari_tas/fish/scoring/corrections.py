"""What was changed by hand, from the ``review`` and ``automatic_…`` columns of a table."""

import pandas as pd

from napari_tas.fish.scoring.result import Correction
from napari_tas.fish.scoring.rules import FUSED
from napari_tas.fish.scoring.table import AUTOMATIC_PREFIX, exclusions, field_names, text
from napari_tas.fish.tally import COUNT_PREFIX, patterns, probes_of


def corrections(nuclei: pd.DataFrame) -> list[Correction]:
    """The nuclei whose counts or exclusion differ from the automatic ones."""
    probes = probes_of(nuclei)
    if not {"review", "label", *(AUTOMATIC_PREFIX + probe for probe in probes)} <= set(nuclei):
        return []
    rows = nuclei[text(nuclei["review"]).ne("").to_numpy(bool)]
    if rows.empty:
        return []
    before = _states(rows, probes, AUTOMATIC_PREFIX, exclusions(rows, AUTOMATIC_PREFIX))
    after = _states(rows, probes, COUNT_PREFIX, exclusions(rows))
    if FUSED in rows:
        fused = text(rows[FUSED]).str.removesuffix(".0")
        after = after.mask(fused != "", after + ", " + fused + " fused")
    changes = zip(field_names(rows), text(rows["label"]), before, after, strict=True)
    return [
        Correction(field=field, label=label, automatic=automatic, corrected=corrected)
        for field, label, automatic, corrected in changes
        if automatic != corrected
    ]


def _states(
    rows: pd.DataFrame, probes: list[str], prefix: str, reasons: pd.Series
) -> "pd.Series[str]":
    counts = rows[[prefix + probe for probe in probes]].apply(pd.to_numeric, errors="coerce")
    whole = counts.fillna(0).astype(int).set_axis([COUNT_PREFIX + p for p in probes], axis=1)
    states = patterns(whole).astype("string").mask(counts.isna().any(axis=1), "not found")
    return states.mask(reasons != "", states + " (excluded: " + reasons + ")")
