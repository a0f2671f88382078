"""Scoring samples from tables of counts."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_tas.core.errors import InputError
from napari_tas.fish.scoring.assay import Assay, load_assay
from napari_tas.fish.scoring.corrections import corrections
from napari_tas.fish.scoring.result import INSUFFICIENT, LACKS_A_COLOUR, Estimate, Finding, Score
from napari_tas.fish.scoring.samples import samples_of
from napari_tas.fish.scoring.settings import ScoreSettings
from napari_tas.fish.scoring.table import (
    exclusions,
    field_names,
    header,
    nucleus_rows,
    role_columns,
    whole_numbers,
)
from napari_tas.fish.tally import COUNT_PREFIX, patterns
from napari_tas.io.atomic import PathLike
from napari_tas.io.tables import read_table

# The bars of a probe's histogram, by the lowest count in each.
_BARS = {**{n: str(n) for n in range(10)}, 10: "10–19", 20: "20–49", 50: "50–99", 100: "100+"}


def score(
    nuclei: pd.DataFrame | PathLike,
    dots: pd.DataFrame | PathLike | None = None,
    *,
    name: str | None = None,
    settings: ScoreSettings | None = None,
    **options: Any,
) -> list[Score]:
    """One `Score` for each sample in a table with a row per nucleus.

    The table has ``count_<probe>``, and may have ``excluded``, ``sample`` and ``path``. Assays
    that pair signals also need `dots` (by default ``dots.csv`` beside a file) or a column
    ``fused``. `name` is for a table that names no sample. `options` are `ScoreSettings` fields.
    A folder stands for its ``nuclei.csv``.

    >>> table = pd.DataFrame({"count_HER2": [4] * 20, "count_CEP17": 2})
    >>> score(table, assay="her2")[0].summary
    'Group 1, positive: ratio 2.00, mean HER2 4.00'
    """
    settings = ScoreSettings.resolve(settings, **options)
    assay = load_assay(settings.assay).adjusted(settings)
    if isinstance(nuclei, pd.DataFrame):
        return _score_samples(nuclei, _read_dots(dots, assay), name or "sample", assay, settings)
    file = Path(nuclei, "nuclei.csv") if Path(nuclei).is_dir() else Path(nuclei)
    if dots is None and file.with_stem("dots").is_file():
        dots = file.with_stem("dots")
    name = name or (file.resolve().parent.name if file.stem == "nuclei" else file.stem)
    probes = [*assay.probes, *settings.role.values()]
    expected = [*probes, *(COUNT_PREFIX + probe for probe in probes), "label", "excluded"]
    table, dots = read_table(file, optional=expected).rename_axis("line"), _read_dots(dots, assay)
    try:
        return _score_samples(table, dots, name, assay, settings)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def score_sample(
    nuclei: pd.DataFrame,
    dots: pd.DataFrame | None = None,
    *,
    name: str = "sample",
    settings: ScoreSettings | None = None,
    **options: Any,
) -> Score:
    """As `score`, for a table that holds one sample; a table with several is refused."""
    scores = score(nuclei, dots, name=name, settings=settings, **options)
    if len(scores) > 1:
        raise InputError(
            f"The table holds {len(scores)} samples. Use score, which keeps them apart."
        )
    return scores[0]


def check_probes(probes: Iterable[str], settings: ScoreSettings) -> Assay:
    """The assay of `settings`. Refuses probes that do not fill its roles, before any counting."""
    assay = load_assay(settings.assay).adjusted(settings)
    role_columns([COUNT_PREFIX + probe for probe in probes], assay.probes, settings.role)
    return assay


def _read_dots(dots: pd.DataFrame | PathLike | None, assay: Assay) -> pd.DataFrame | None:
    if dots is None or not assay.pairs:
        return None
    return (dots if isinstance(dots, pd.DataFrame) else read_table(dots)).rename(columns=header)


def _score_samples(
    table: pd.DataFrame, dots: pd.DataFrame | None, name: str, assay: Assay, settings: ScoreSettings
) -> list[Score]:
    table = table.rename(columns=header)
    if not table.columns.is_unique:
        raise InputError(f"Two columns are named '{table.columns[table.columns.duplicated()][0]}'.")
    columns = role_columns(list(table), assay.probes, settings.role)
    table = nucleus_rows(table, list(columns.values()))
    if table.empty:
        return [_score(name, table, columns, dots, assay)]
    # Each sample gets the dots of its own fields only, so that many samples cost no more.
    by_field = {} if dots is None else dots.groupby(field_names(dots).to_numpy()).indices
    scores = []
    for sample, rows in table.groupby(samples_of(table, settings, name).to_numpy(), sort=False):
        own = None
        if dots is not None:
            own = dots.iloc[
                [i for each in field_names(rows).unique() for i in by_field.get(each, ())]
            ]
        scores.append(_score(str(sample), rows, columns, own, assay))
    return scores


def _score(
    sample: str,
    nuclei: pd.DataFrame,
    columns: Mapping[str, str],
    dots: pd.DataFrame | None,
    assay: Assay,
) -> Score:
    reasons = exclusions(nuclei).to_numpy(object)
    kept = nuclei[reasons == ""]
    counts = pd.DataFrame(
        {role: whole_numbers(kept[name]).to_numpy() for role, name in columns.items()}
    )
    excluded = pd.Series(reasons[reasons != ""]).value_counts().to_dict()
    roles, missing = list(columns), counts.eq(0)
    if assay.rule.NEEDS_EVERY_COLOUR and (lacking := missing.any(axis=1)).any():
        excluded[LACKS_A_COLOUR] = excluded.get(LACKS_A_COLOUR, 0) + int(lacking.sum())
        counts = counts[~lacking]
    if assay.pairing:
        # Loads scipy.spatial, which other assays need not wait for.
        from napari_tas.fish.scoring.pairing import with_pairs

        counts = with_pairs(counts, kept, columns, dots, assay.pairing)
    shown = counts.drop(columns=roles) if assay.pairs else counts
    seen = patterns(shown.add_prefix(COUNT_PREFIX)).value_counts()
    total = len(counts)
    finding = _finding(assay, counts, seen, missing)
    named = {estimate.name for estimate in finding.estimates}
    means = [
        Estimate.ratio(f"Mean {role}", counts[role].to_numpy(), np.ones(total))
        for role in roles
        if total and f"Mean {role}" not in named
    ]
    return Score(
        sample=sample,
        assay=assay.title,
        verdict=finding.verdict,
        group=finding.group,
        summary=finding.summary,
        rule=assay.describe(roles),
        source=assay.source,
        roles={role: name.removeprefix(COUNT_PREFIX) for role, name in columns.items()},
        nuclei=total,
        excluded=excluded,
        estimates=[*finding.estimates, *means],
        patterns=[Estimate.share(str(name), int(count), total) for name, count in seen.items()],
        signals={role: _histogram(counts[role]) for role in roles},
        corrections=corrections(nuclei),
        files=[name for name in field_names(nuclei).unique() if name],
    )


def _finding(
    assay: Assay, counts: pd.DataFrame, seen: "pd.Series[int]", missing: pd.DataFrame
) -> Finding:
    """The rule's finding, without its verdict where the nuclei cannot carry one.

    `missing` says which roles show no signal in each nucleus, before any is excluded for that.
    """
    finding = Finding("") if counts.empty else assay.rule.apply(counts, seen)
    dark = [role for role in missing if missing[role].mean() > 0.5]
    check = "Check the channels and hybridisation"
    if len(counts) < assay.min_nuclei:
        found = f"{len(counts)} of the {assay.min_nuclei} nuclei needed"
        advice = "Count more fields"
        if dark and assay.rule.NEEDS_EVERY_COLOUR:
            advice = f"Most nuclei show no {' or '.join(dark)}. {check}"
        summary = f"Insufficient: {found if len(counts) else 'no nuclei to score'}. {advice}"
        return Finding(summary, INSUFFICIENT, None, finding.estimates)
    failed = ["signal"] if missing.all(axis=1).mean() > 0.5 else assay.rule.expected(dark)
    if finding.verdict and failed:
        summary = f"Uninformative: most nuclei show no {' or '.join(failed)}. {check}"
        return Finding(summary, "uninformative", None, finding.estimates)
    return finding


def _histogram(counts: pd.Series) -> list[Estimate]:
    bars = np.bincount(np.digitize(counts.to_numpy(np.int64), list(_BARS)) - 1)
    return [
        Estimate.share(name, int(nuclei), len(counts))
        for name, nuclei in zip(_BARS.values(), bars, strict=False)
    ]
