"""A fitted classifier as plain arrays, which predicts with NumPy alone."""

from typing import NamedTuple, TypeAlias

import numpy as np

from napari_tas.core.arrays import Array

# Rows whose distances to all anchors are in memory at once.
BLOCK = 1024
# A point of a search grid, and the scores (rows, classes) that it gave held-out rows.
Trial: TypeAlias = tuple[dict[str, float], Array]


class Machine(NamedTuple):
    """outputs = exp(−|stretch·x − anchors|²) @ dual + x @ linear + bias.

    There is one output for each class, or if `pairwise` for each pair (0, 1), (0, 2), ... of
    classes, positive for the first of the pair.
    """

    anchors: Array
    stretch: Array
    dual: Array
    linear: Array
    bias: Array
    pairwise: bool = False

    def scores(self, rows: Array, classes: int) -> Array:
        """A score for each row and class; the highest wins."""
        outputs = rows @ self.linear + self.bias
        if len(self.anchors):
            anchors = self.anchors.astype(rows.dtype)
            for start in range(0, len(rows), BLOCK):
                block = slice(start, start + BLOCK)
                kernel = np.exp(-squared_distances(rows[block] * self.stretch, anchors))
                outputs[block] += kernel @ self.dual
        return worst_margins(outputs, classes) if self.pairwise else outputs


def squared_distances(rows: Array, others: Array) -> Array:
    distances = rows @ others.T
    distances *= -2
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    distances += np.einsum("ij,ij->i", others, others)
    return np.maximum(distances, 0, out=distances)


def worst_margins(pairs: Array, classes: int) -> Array:
    """Each class's margin in its closest duel. A class that wins all its duels scores highest."""
    first, second = np.triu_indices(classes, 1)
    duels = np.full((len(pairs), classes, classes), np.inf)
    duels[:, first, second] = pairs
    duels[:, second, first] = -pairs
    return duels.min(axis=2)
