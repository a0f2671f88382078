"""Nuclei that are not in interphase."""

import numpy as np
from scipy import ndimage as ndi

from napari_tas.core.arrays import Array, LazyArray


def not_in_interphase(labels: LazyArray, nuclear: LazyArray) -> Array:
    """The ids of the regions (nuclei or whole cells) whose chromatin is condensed."""
    ids = np.setdiff1d(labels, 0)
    if not ids.size:
        return ids
    peak = np.asarray(ndi.maximum(np.asarray(nuclear), np.asarray(labels), ids), float)
    return ids[peak > 2 * np.median(peak)]
