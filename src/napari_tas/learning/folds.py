"""Dealing rows into folds that keep groups whole and classes even."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError

FOLDS = 5
_ATTEMPTS = 200


def group_codes(groups: ArrayLike | None, rows: int) -> Array:
    """Each row's group as a number from 0. Without groups, each row is its own."""
    if groups is None:
        return np.arange(rows)
    codes, _ = pd.factorize(np.asarray(groups, dtype=object))
    if len(codes) != rows:
        raise InputError(f"There are {len(codes)} groups for {rows} rows. Give one for each row.")
    if (missing := np.count_nonzero(codes < 0)) > 0:
        raise InputError(f"{missing} of {rows} rows name no group. Fill in the group column.")
    return codes


def groups_per_class(classes: Array, groups: Array) -> Array:
    """In how many groups each class occurs. Both arguments are codes from 0."""
    width = groups.max() + 1
    return np.bincount(np.unique(classes * width + groups) // width)


def deal(classes: Array, groups: Array, folds: int, rng: np.random.Generator) -> Array:
    """The fold of each row. Groups are shuffled and dealt out like cards, class by class.

    A group with several classes is dealt with its rarest one, which most needs spreading.
    """
    _, groups = np.unique(groups, return_inverse=True)
    rarity = np.bincount(classes).argsort(kind="stable").argsort()
    suit = np.full(groups.max() + 1, len(rarity))
    np.minimum.at(suit, groups, rarity[classes])
    order = np.lexsort((rng.permutation(len(suit)), suit))
    return ((order.argsort() + rng.integers(folds)) % folds)[groups]


def deal_apart(classes: Array, groups: Array, folds: int, rng: np.random.Generator) -> Array:
    """`deal`, repeated while mixed groups put all of a class in one fold by bad luck."""
    divisible = groups_per_class(classes, groups) > 1
    for _ in range(_ATTEMPTS):
        fold = deal(classes, groups, folds, rng)
        if (groups_per_class(classes, fold) > 1)[divisible].all():
            break
    return fold


def two_fifths(classes: Array, groups: Array, rng: np.random.Generator) -> Array:
    """A mask of two of five folds, which leave some of every class in the other three."""
    for _ in range(_ATTEMPTS):
        chosen = deal(classes, groups, FOLDS, rng) < 2
        if np.isin(classes[chosen], classes[~chosen]).all():
            return chosen
    raise InputError("Too many classes lie in only two groups for random splits. Add examples.")


def tuning_folds(classes: Array, groups: Array, rng: np.random.Generator) -> list[Array]:
    """The held-out rows of each inner fold. Every class stays in every training part."""
    # A class that lies in one group could never be checked, so its rows are dealt singly.
    confined = (groups_per_class(classes, groups) < 2)[classes]
    groups = np.where(confined, groups.max() + 1 + np.arange(len(groups)), groups)
    fold = deal_apart(classes, groups, FOLDS, rng)
    checkable = groups_per_class(classes, fold) > 1
    if checkable.sum() < 2:
        return []
    fold[~checkable[classes]] = -1
    return [np.flatnonzero(fold == index) for index in np.unique(fold[fold >= 0])]


def sample_rows(classes: Array, most: int, rng: np.random.Generator) -> Array:
    """At most about `most` rows in the classes' proportions, with some of even the rarest."""
    chosen = []
    for code, count in enumerate(np.bincount(classes)):
        wanted = max(count * most // len(classes), 2 * FOLDS)
        chosen.append(rng.permutation(np.flatnonzero(classes == code))[:wanted])
    return np.sort(np.concatenate(chosen))
