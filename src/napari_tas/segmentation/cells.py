"""Automatic cropping: one region for each cell."""

from typing import Any

import numpy as np
from scipy import ndimage as ndi
from skimage.filters import threshold_li
from skimage.segmentation import watershed

from napari_tas.core.arrays import Array, LazyArray, Spacing
from napari_tas.core.jobs import Job, blocking
from napari_tas.segmentation.nuclei import segment_nuclei_job
from napari_tas.segmentation.settings import CellSettings


def segment_cells_job(
    protein: LazyArray,
    nuclear: LazyArray | None = None,
    *,
    pixel_size: float | Spacing | None = None,
    settings: CellSettings | None = None,
    **options: Any,
) -> Job[Array]:
    """Label the cells of a YX or ZYX image. A cell has the label of its nucleus."""
    settings = CellSettings.resolve(settings, **options)
    seeds = yield from segment_nuclei_job(
        protein if nuclear is None else nuclear, pixel_size=pixel_size, settings=settings
    )
    smooth = ndi.gaussian_filter(np.nan_to_num(np.asarray(protein, np.float32)), 2)
    return watershed(-smooth, seeds, mask=(smooth > threshold_li(smooth)) | (seeds > 0))


segment_cells = blocking(segment_cells_job)
