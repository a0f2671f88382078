"""Nuclei in a plane or a z-stack."""

from typing import Any

import numpy as np
from scipy import ndimage as ndi
from skimage.filters import threshold_otsu
from skimage.morphology import h_maxima
from skimage.segmentation import watershed

from napari_tas.core.arrays import Array, LazyArray, Spacing
from napari_tas.core.jobs import Job, Progress, blocking
from napari_tas.segmentation.settings import NucleiSettings


def segment_nuclei_job(
    image: LazyArray,
    *,
    pixel_size: float | Spacing | None = None,
    settings: NucleiSettings | None = None,
    **options: Any,
) -> Job[Array]:
    """Label the nuclei of a YX or ZYX image: int32 of the same shape, numbered from 1."""
    NucleiSettings.resolve(settings, **options)
    yield Progress("Finding nuclei")
    plane = np.nan_to_num(np.asarray(image, np.float32))
    plane = ndi.gaussian_filter(plane.max(axis=0) if plane.ndim == 3 else plane, 2)
    mask = plane > threshold_otsu(plane)
    if not mask.any() or plane[mask].mean() - plane[~mask].mean() < 3.5 * plane[~mask].std():
        return np.zeros(image.shape, np.int32)
    depth = ndi.distance_transform_edt(ndi.binary_fill_holes(mask))
    seeds = ndi.label(h_maxima(depth, 2), np.ones((3, 3)))[0]
    labels = watershed(-depth, seeds, mask=depth > 0)
    return np.broadcast_to(labels, image.shape).astype(np.int32)


segment_nuclei = blocking(segment_nuclei_job)
