"""Choosing dot features by name, and measuring the chosen ones."""

from collections.abc import Iterable, Sequence

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.fish.learning.crops import Crops
from napari_tas.fish.learning.local_features import local_feature_names, local_features
from napari_tas.fish.learning.paper_features import PAPER_FEATURES, paper_features


def feature_names(wanted: Iterable[str | int], probes: tuple[str, ...]) -> tuple[str, ...]:
    """The features meant by ``local``, ``paper``, names, and the paper's numbers.

    >>> feature_names([1, "sharpness"], ("red",))
    ('paper_area', 'sharpness')
    """
    local = local_feature_names(len(probes))
    meanings = {"local": local, "paper": PAPER_FEATURES}
    meanings |= {name: (name,) for name in local + PAPER_FEATURES}
    meanings |= {str(number): (name,) for number, name in enumerate(PAPER_FEATURES, 1)}
    words = [str(word).strip().casefold() for word in wanted]
    if unknown := [word for word in words if word not in meanings]:
        raise InputError(f"There is no dot feature '{unknown[0]}'. Choose: {', '.join(meanings)}.")
    return tuple(dict.fromkeys(name for word in words for name in meanings[word]))


def measure_crops(crops: Crops, probes: tuple[str, ...], names: Sequence[str]) -> Array:
    """(dots, names). A set of features is computed only if one of it is named."""
    columns: dict[str, Array] = {}
    if not set(names) <= set(PAPER_FEATURES):
        columns.update(zip(local_feature_names(len(probes)), local_features(crops).T, strict=True))
    if set(names) & set(PAPER_FEATURES):
        columns.update(zip(PAPER_FEATURES, paper_features(crops, probes).T, strict=True))
    return np.column_stack([columns[name] for name in names])
