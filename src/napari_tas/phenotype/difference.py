"""Whether two conditions differ: a permutation test on images or wells, never on cells."""

import math
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, blocking
from napari_tas.phenotype.exploring import means_by, standardised
from napari_tas.phenotype.sets import MeasuredSet
from napari_tas.phenotype.settings import DifferenceSettings

_SHUFFLES_PER_STEP = 500


class Difference(BaseModel):
    """`counts` are of the `unit` that was shuffled.

    `distance` is between the conditions' means: the root mean square over the features, in
    standard deviations. No p-value can be much below `least_p_value` with so few units.
    """

    conditions: tuple[str, str]
    counts: tuple[int, int]
    unit: str
    distance: float
    p_value: float
    least_p_value: float
    permutations: int

    def __str__(self) -> str:
        first, second = (
            f"{name} (n = {n})" for name, n in zip(self.conditions, self.counts, strict=True)
        )
        text = (
            f"{first} against {second}, by {self.unit}: p = {self.p_value:.2g} from "
            f"{self.permutations} permutations. The means lie {self.distance:.2f} standard "
            "deviations apart."
        )
        if self.least_p_value >= 0.05:
            text += f" With so few, p cannot fall below {self.least_p_value:.2g}: add samples."
        return text


def difference_job(
    measured: MeasuredSet, settings: DifferenceSettings | None = None, **options: Any
) -> Job[Difference]:
    """Test whether the mean features of two conditions differ more than chance allows.

    Cells and frames are averaged into their image, and images into their well (or `group`),
    before the conditions are shuffled among those. `options` are `DifferenceSettings` fields.

    >>> from napari_tas.phenotype.measuring import measure_set
    >>> from napari_tas.simulate.localisation import write_training_set
    >>> images = measure_set(write_training_set("set", ["golgi", "vesicles"], per_class=6))
    >>> difference(images).p_value < 0.01
    True
    """
    settings = DifferenceSettings.resolve(settings, **options)
    first, second = _conditions(measured.column(settings.by).astype(str), settings)
    measured = measured.only(
        measured.column(settings.by).astype(str).isin([first, second]).to_numpy()
    )
    in_first = (measured.column(settings.by).astype(str) == first).to_numpy()
    group = settings.group or _wells(measured.table)
    # Well names repeat between plates, so one name under both conditions is two wells.
    _, examples, units = np.unique(
        2 * measured.groups(group) + in_first, return_index=True, return_inverse=True
    )
    means, sides = means_by(standardised(measured), units), in_first[examples]
    counts = (int(sides.sum()), int((~sides).sum()))
    if min(counts) < 2:
        raise InputError(
            f"'{first if counts[0] < 2 else second}' has only one {group or 'image'}, so nothing "
            "shows how much it varies by chance. Add another. If its images are independent "
            "samples, group by path."
        )
    weights = np.where(sides, 1 / counts[0], -1 / counts[1])
    observed = np.mean((weights @ means) ** 2)
    rng, as_large = np.random.default_rng(0), 0
    for done in range(0, settings.permutations, _SHUFFLES_PER_STEP):
        yield Progress("Shuffling", done, settings.permutations)
        shuffles = np.tile(weights, (min(_SHUFFLES_PER_STEP, settings.permutations - done), 1))
        squares = np.mean((rng.permuted(shuffles, axis=1) @ means) ** 2, axis=1)
        as_large += int(np.sum(squares >= observed * (1 - 1e-9)))
    mirrored = 2 if counts[0] == counts[1] else 1
    return Difference(
        conditions=(first, second),
        counts=counts,
        unit=group or "image",
        distance=math.sqrt(observed),
        p_value=(as_large + 1) / (settings.permutations + 1),
        least_p_value=max(
            mirrored / math.comb(len(sides), counts[0]), 1 / (settings.permutations + 1)
        ),
        permutations=settings.permutations,
    )


difference = blocking(difference_job)


def _conditions(column: pd.Series, settings: DifferenceSettings) -> tuple[str, str]:
    present = sorted(column.unique())
    chosen = list(dict.fromkeys(settings.between or present))
    if len(chosen) != 2 or not set(chosen) <= set(present):
        raise InputError(
            f"The test takes two conditions, and the column '{settings.by}' has "
            f"{', '.join(present[:20])}. Name two in 'between' (--between A,B), or another "
            "column in 'by'."
        )
    return chosen[0], chosen[1]


def _wells(table: pd.DataFrame) -> str | None:
    """Images of one well are not independent, so wells are the unit wherever they are known."""
    filled = [name for name in ("plate", "well") if name in table and table[name].fillna("").all()]
    return ",".join(filled) if "well" in filled else None
