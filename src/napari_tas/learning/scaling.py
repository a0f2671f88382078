"""Standardised features, with missing values handled alike in training and in prediction."""

from typing import NamedTuple, Self

import numpy as np

from napari_tas.core.arrays import Array

# In standard deviations: one wild feature must not outvote all the others.
_CLIP = 6.0
# The scale of a feature that training never saw, which takes away its say.
_IGNORED = 1e300


class Scaling(NamedTuple):
    mean: Array
    scale: Array

    @classmethod
    def of(cls, table: Array) -> Self:
        """The mean and standard deviation of each column's finite values."""
        missing = ~np.isfinite(table)
        counts = np.maximum(len(table) - missing.sum(axis=0), 1)
        values = np.where(missing, 0, np.asarray(table, dtype=np.float64))
        mean = values.sum(axis=0) / counts
        values -= mean
        values[missing] = 0
        scale = np.sqrt(np.einsum("ij,ij->j", values, values) / counts)
        # A constant feature's spread is rounding error, which must not be blown up.
        scale = np.where(scale > 1e-10 * np.abs(mean), scale, np.maximum(np.abs(mean), 1))
        return cls(mean, np.where(missing.all(axis=0), _IGNORED, scale))

    def apply(self, table: Array) -> Array:
        """Standard scores, in which NaN and infinite values count as the mean."""
        rows = table - self.mean
        rows[~np.isfinite(rows)] = 0
        rows /= self.scale
        return np.clip(rows, -_CLIP, _CLIP, out=rows)
