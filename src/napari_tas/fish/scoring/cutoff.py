"""A lab's own cut-off, from its normal controls."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import pandas as pd

from napari_tas.core.errors import InputError
from napari_tas.fish.scoring.assay import Assay, load_assay
from napari_tas.fish.scoring.intervals import upper_bound
from napari_tas.fish.scoring.result import INSUFFICIENT
from napari_tas.fish.scoring.rules import Share
from napari_tas.fish.scoring.score import score
from napari_tas.fish.scoring.settings import ScoreSettings
from napari_tas.io.atomic import PathLike


def derive_cutoff(
    controls: Iterable[pd.DataFrame | PathLike],
    *,
    settings: ScoreSettings | None = None,
    **options: Any,
) -> Assay:
    """The assay of `settings`, with a cut-off from count tables of normal samples.

    The cut-off is the highest one-sided 95% upper bound on a control's share of abnormal nuclei.
    It holds for samples as large as that control, so the assay then asks for as many nuclei.

    >>> normal = pd.DataFrame({"count_target": [3] + [2] * 199})
    >>> derive_cutoff([normal], assay="gain").rule.cutoff_percent
    Decimal('2.35')
    """
    settings = ScoreSettings.resolve(settings, **options)
    assay = load_assay(settings.assay).adjusted(settings)
    if not isinstance(assay.rule, Share):
        raise InputError(
            f"The assay '{assay.title}' takes no cut-off. Choose deletion, gain, fusion, "
            "break-apart, or an assay of your own of the kind 'share'."
        )
    scores = [each for table in controls for each in score(table, settings=settings)]
    if not scores:
        raise InputError("There are no controls. Give the count tables of normal samples.")
    for each in scores:
        if each.verdict == INSUFFICIENT:
            raise InputError(f"Control '{each.sample}'. {each.summary}, or leave it out.")
        # One such control would raise the cut-off until every sample was negative.
        if (share := each.estimates[0]).exact > 50:
            raise InputError(
                f"Control '{each.sample}': {share.text} of its nuclei are abnormal. Check which "
                "probe has which role, or leave it out."
            )
    shares = [each.estimates[0] for each in scores]
    bound, abnormal, total = max(
        (upper_bound(share.numerator, share.denominator), share.numerator, share.denominator)
        for share in shares
    )
    rule = assay.rule.model_copy(update={"cutoff_percent": Decimal(f"{100 * bound:.3g}")})
    source = (
        f"{assay.source} Cut-off: one-sided 95% binomial upper bound (PMID 19525336) on "
        f"{abnormal} abnormal of {total} nuclei, the highest of {len(scores)} normal controls."
    )
    return assay.model_copy(update={"rule": rule, "source": source, "min_nuclei": total})
