"""The table of candidate dots while it is worked on."""

from collections.abc import Iterable, Mapping

import numpy as np

from napari_tas.core.arrays import Array


class Candidates(dict[str, Array]):
    """Columns of one length. Selecting from a DataFrame would take longer than the detection."""

    @staticmethod
    def joined(parts: Iterable[Mapping[str, Array]]) -> "Candidates":
        first, *_ = parts = list(parts)
        return Candidates({name: np.concatenate([part[name] for part in parts]) for name in first})

    @property
    def places(self) -> Array:
        """The (n, 2) or (n, 3) coordinates in pixels."""
        return np.column_stack([self[axis] for axis in "zyx" if axis in self])

    def only(self, rows: Array) -> "Candidates":
        return Candidates({name: column[rows] for name, column in self.items()})
