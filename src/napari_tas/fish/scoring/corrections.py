"""What was changed by hand, from the ``review`` and ``automatic_…`` columns of a table."""

import numpy as np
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
        stated = zip(after, text(rows[FUSED]).str.removesuffix(".0"), strict=True)
        after = [f"{state}, {fused} fused" if fused else state for state, fused in stated]
    changes = zip(field_names(rows), text(rows["label"]), before, after, strict=True)
    return [
        Correction(field=field, label=label, automatic=automatic, corrected=corrected)
        for field, label, automatic, corrected in changes
        if automatic != corrected
    ]


def _states(rows: pd.DataFrame, probes: list[str], prefix: str, reasons: pd.Series) -> list[str]:
    columns = [pd.to_numeric(rows[prefix + probe], errors="coerce") for probe in probes]
    counts = np.column_stack([each.to_numpy(float, na_value=np.nan) for each in columns])
    whole = pd.DataFrame(np.nan_to_num(counts).astype(int), columns=probes)
    states = np.where(
        np.isnan(counts).any(axis=1), "not found", patterns(whole.add_prefix(COUNT_PREFIX))
    )
    return [
        f"{state} (excluded: {reason})" if reason else state
        for state, reason in zip(states, reasons, strict=True)
    ]
