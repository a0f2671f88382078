"""The default classifier: RBF kernel ridge on features weighted by how well they part classes.

It has a closed form, so that validating it costs little.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from napari_tas.core.arrays import Array
from napari_tas.learning.folds import sample_rows
from napari_tas.learning.machine import BLOCK, Machine, Trial, squared_distances

# The power of the feature weights; 0 weighs all alike, for classes that differ only in
# combinations of features.
FOCUSES = (0.75, 0.0)
GAMMAS = (0.05, 0.2, 0.8, 3.2)
PENALTIES = (0.5, 0.1, 0.02)
UNTUNED = {"focus": 0.75, "gamma": 0.2, "penalty": 0.1}
# With more rows than this, a sample of them carries the kernel: cost stays linear in the rows.
_MOST_ANCHORS = 3000


def trials(rows: Array, classes: Array, folds: list[Array]) -> Iterator[Trial]:
    """Each point of the grid, with the held-out scores of the rows of `folds` in turn."""
    rows = rows.astype(np.float32)
    parts = [np.delete(np.arange(len(rows)), held_out) for held_out in folds]
    for focus in FOCUSES:
        distances = []
        for part in parts:
            weighted = rows * _feature_weights(rows[part], classes[part], focus)
            distances.append(squared_distances(weighted, weighted)[:, part])
        for gamma in GAMMAS:
            scores: dict[float, list[Array]] = {penalty: [] for penalty in PENALTIES}
            for part, held_out, squared in zip(parts, folds, distances, strict=True):
                kernel = np.exp(-gamma * squared) + 1
                within, across = kernel[part], kernel[held_out]
                for penalty in PENALTIES:
                    scores[penalty].append(across @ _exact_dual(within, classes[part], penalty))
            for penalty, found in scores.items():
                yield {"focus": focus, "gamma": gamma, "penalty": penalty}, np.concatenate(found)


def fit(rows: Array, classes: Array, parameters: dict[str, float]) -> Machine:
    stretch = _feature_weights(rows, classes, parameters["focus"]) * parameters["gamma"] ** 0.5
    anchors = weighted = rows * stretch
    if len(rows) <= _MOST_ANCHORS:
        dual = _exact_dual(_kernel(anchors, anchors), classes, parameters["penalty"])
    else:
        anchors = weighted[sample_rows(classes, _MOST_ANCHORS, np.random.default_rng(0))]
        dual = _sampled_dual(weighted, anchors.astype(float), classes, parameters["penalty"])
    linear = np.zeros((rows.shape[1], dual.shape[1]))
    return Machine(anchors.astype(np.float32), stretch, dual, linear, dual.sum(axis=0))


def _feature_weights(rows: Array, classes: Array, focus: float) -> Array:
    """Fisher's ratio of each feature, averaged over pairs of classes so that each pair counts
    alike, to the power `focus`. The weighted features have a total variance of 1."""
    members = (np.eye(classes.max() + 1)[classes] / np.bincount(classes)).T.astype(rows.dtype)
    means = members @ rows
    variances = np.maximum(members @ rows**2 - means**2, 0)
    ratios = np.zeros_like(means[0])
    for index in range(1, len(means)):
        pairs = (means[:index] - means[index]) ** 2 / (variances[:index] + variances[index] + 0.1)
        ratios += (pairs / (pairs.mean(axis=1, keepdims=True) + 1e-12)).sum(axis=0)
    weights = (ratios / (ratios.mean() + 1e-12) + 0.02) ** focus
    return weights / np.sqrt(weights**2 @ (variances.mean(axis=0) + means.var(axis=0)) + 1e-12)


def _kernel(rows: Array, anchors: Array) -> Array:
    return np.exp(-squared_distances(rows, anchors)) + 1  # The 1 gives the model its bias.


def _crowding(classes: Array) -> Array:
    """The size of each row's class over the mean size. Its inverse weighs classes alike."""
    counts = np.bincount(classes)
    return counts[classes] / counts.mean()


def _exact_dual(kernel: Array, classes: Array, penalty: float) -> Array:
    """Solved in the precision of `kernel`. The least penalty keeps that safe for float32."""
    system = kernel.copy()
    system[np.diag_indices_from(system)] += np.maximum(penalty * _crowding(classes), 2e-3)
    factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
    targets = np.eye(classes.max() + 1, dtype=kernel.dtype)[classes]
    return cho_solve(factor, targets, check_finite=False)


def _sampled_dual(rows: Array, anchors: Array, classes: Array, penalty: float) -> Array:
    """The same least squares over all rows, with only the anchors as a basis (Nyström)."""
    system = penalty * _kernel(anchors, anchors)
    root_weights = _crowding(classes)[:, None] ** -0.5
    targets = np.eye(classes.max() + 1)[classes] * root_weights
    moments = np.zeros((len(anchors), targets.shape[1]))
    for start in range(0, len(rows), BLOCK):
        block = slice(start, start + BLOCK)
        kernel = _kernel(rows[block], anchors) * root_weights[block]
        system += kernel.T @ kernel
        moments += kernel.T @ targets[block]
    system[np.diag_indices_from(system)] *= 1 + 1e-10  # Equal anchors make it singular.
    return cho_solve(cho_factor(system, overwrite_a=True), moments)
