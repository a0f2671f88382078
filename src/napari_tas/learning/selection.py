"""Feature selection by the class separability criterion J1 (Fukunaga 1990)."""

import itertools
import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError

MAX_SUBSETS = 1_000_000
_SUBSETS_AT_ONCE = 4096
# Relative to a feature's total variance. It makes a constant or repeated feature add nothing,
# and ranks first a feature that is constant within classes and differs between them.
_RIDGE = 1e-12


def j1(features: ArrayLike, classes: ArrayLike) -> float:
    """``trace(Sw⁻¹ Sb)`` of `features` (rows, columns): larger when classes lie further apart.

    Rows with a missing value are left out.

    >>> round(j1([[0], [2], [4], [6]], ["a", "a", "b", "b"]), 6)
    4.0
    """
    return float(np.trace(np.linalg.solve(*_scatter_matrices(features, classes))))


def rank_subsets(features: pd.DataFrame, classes: ArrayLike, size: int = 3) -> pd.DataFrame:
    """Every subset of `size` columns, best first: ``rank``, ``features`` (a tuple), ``j1``."""
    names = list(features.columns)
    if not 1 <= size <= len(names):
        raise InputError(f"Choose a subset size from 1 to {len(names)}, not {size}.")
    if math.comb(len(names), size) > MAX_SUBSETS:
        raise InputError(
            f"{len(names)} features have over {MAX_SUBSETS:,} subsets of {size}. "
            "Choose a smaller size or fewer features."
        )
    within, between = _scatter_matrices(features, classes)
    subsets = np.array(list(itertools.combinations(range(len(names)), size)))
    scores = []
    for start in range(0, len(subsets), _SUBSETS_AT_ONCE):
        chosen = subsets[start : start + _SUBSETS_AT_ONCE]
        block = chosen[:, :, None], chosen[:, None, :]
        scores.append(np.linalg.solve(within[block], between[block]).trace(axis1=1, axis2=2))
    named = [tuple(names[column] for column in subset) for subset in subsets]
    table = pd.DataFrame({"features": named, "j1": np.concatenate(scores)})
    table = table.sort_values("j1", ascending=False, kind="stable", ignore_index=True)
    table.insert(0, "rank", table.index + 1)
    return table


def _scatter_matrices(features: ArrayLike, classes: ArrayLike) -> tuple[Array, Array]:
    """Within-class and between-class scatter of the standardised features."""
    values = np.asarray(features, dtype=float)
    complete = np.isfinite(values).all(axis=1)
    names, index = np.unique(np.asarray(classes)[complete], return_inverse=True)
    if len(names) < 2:
        raise InputError("J1 compares classes. Give examples of at least two.")
    values = values[complete]
    varies = np.ptp(values, axis=0) > 0
    values = (values - values.mean(axis=0)) * varies / np.where(varies, values.std(axis=0), 1)
    means = np.array([values[index == i].mean(axis=0) for i in range(len(names))])[index]
    within = (values - means).T @ (values - means) / len(values)
    return within + _RIDGE * np.eye(len(within)), means.T @ means / len(values)
