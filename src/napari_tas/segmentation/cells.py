"""Automatic cropping: one region for each cell."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed
from skimage.transform import resize

from napari_tas.core.arrays import Array, LazyArray, Spacing, read_plane
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, blocking
from napari_tas.features.regions import find_regions_job
from napari_tas.segmentation.inputs import as_spacing, one_channel, same_grid
from napari_tas.segmentation.interphase import not_in_interphase
from napari_tas.segmentation.methods import split_at_necks
from napari_tas.segmentation.nuclei import given_diameter, segment_nuclei_job
from napari_tas.segmentation.scaling import Levels, rescaled, restored
from napari_tas.segmentation.settings import CellSettings
from napari_tas.segmentation.tiled import (
    Survey,
    label_by_tile_job,
    no_labels,
    survey_job,
    through,
    tiles_for,
)

# Cells are outlined at the scale where a nucleus is this many pixels across.
_NUCLEUS = 12
# In nuclear diameters: a typical cell's width, and the least and most room round a nucleus.
_CELL, _LEAST_ROOM, _MOST_ROOM = 2.2, 0.2, 2.5
# Without nuclei, the size of the cells is found at this size of the image.
_OVERVIEW = 384


def segment_cells_job(
    protein: LazyArray,
    nuclear: LazyArray | None = None,
    *,
    pixel_size: float | Spacing | None = None,
    settings: CellSettings | None = None,
    **options: Any,
) -> Job[Array]:
    """Label the cells of a YX or ZYX image, as int32 of the same shape.

    With a `nuclear` stain each cell grows from its nucleus and has that nucleus's label. Cells of
    a stack are outlined on its projection. `options` are the fields of `CellSettings`.

    >>> y, x = np.ogrid[:100, :100]
    >>> distance = np.hypot(y - 50, x - 50)
    >>> int(segment_cells(distance < 35, distance < 12)[50, 80])
    1
    """
    settings = CellSettings.resolve(settings, **options)
    protein = one_channel(protein, "protein image")
    spacing = as_spacing(pixel_size, len(protein.shape))
    if nuclear is None:
        if settings.interphase_only:
            raise InputError(
                "Interphase is told from a nuclear stain. Give one, or keep all cells."
            )
        return (yield from _without_nuclei_job(protein, given_diameter(settings, spacing)))
    nuclear = one_channel(nuclear, "nuclear image")
    same_grid(protein, nuclear, "protein image")
    nuclei = yield from segment_nuclei_job(
        nuclear, pixel_size=spacing, settings=settings, nucleus_stack="projection"
    )
    dropped = not_in_interphase(nuclei, nuclear) if settings.interphase_only else np.empty(0)
    return (
        yield from _from_nuclei_job(protein, nuclei[0] if nuclei.ndim == 3 else nuclei, dropped)
    )


segment_cells = blocking(segment_cells_job)


@dataclass(frozen=True)
class _Bodies:
    """Tells cell bodies from the background, alike in every window of an image."""

    protein: LazyArray
    levels: Levels
    zoom: float
    threshold: float

    @classmethod
    def of(cls, protein: LazyArray, survey: Survey, zoom: float) -> "_Bodies":
        if survey.levels.blank:
            return cls(protein, Levels(0, 1, 1), zoom, np.inf)
        plane = rescaled(survey.levels.stretch(read_plane(protein, survey.windows[0])), zoom)
        smooth = _smoothed(plane)
        floor = np.percentile(smooth, 2)
        # On a log scale the faint body of a cell goes with its bright organelles.
        light = (smooth - floor).clip(0) + 0.03
        threshold = np.exp(threshold_otsu(np.log(light))) - 0.03
        noise = np.median(abs(plane - smooth)[smooth <= floor + threshold])
        return cls(protein, survey.levels, zoom, floor + max(threshold, 2.5 * noise))

    def __call__(self, window: tuple[slice, ...]) -> tuple[Array, Array]:
        """At the reduced scale: the smoothed stain, and the mask of the bodies."""
        plane = self.levels.stretch(read_plane(self.protein, window))
        smooth = _smoothed(rescaled(plane, self.zoom))
        closed = ndimage.grey_closing(smooth, _NUCLEUS // 4)
        gaps = ndimage.label(closed <= self.threshold)[0]
        # A gap of the size of a nucleus is the unstained nucleus, unless it is open to the edge.
        hole = np.bincount(gaps.ravel()) < 1.5 * _NUCLEUS**2
        hole[gaps[[0, -1]]] = hole[gaps[:, [0, -1]]] = False
        return smooth, hole[gaps] | (gaps == 0)


def _smoothed(plane: Array) -> Array:
    return ndimage.gaussian_filter(plane, _NUCLEUS / 10)


def _at_full_size(cells: Array, window: tuple[slice, ...]) -> Array:
    inside = ndimage.gaussian_filter(np.where(cells > 0, 1.0, -1.0), 0.7)
    return restored(cells, inside, tuple(span.stop - span.start for span in window))


def _from_nuclei_job(protein: LazyArray, nuclei: Array, dropped: Array) -> Job[Array]:
    cells = no_labels(protein.shape)
    regions = yield from find_regions_job(nuclei)
    if not len(regions):
        return cells
    diameter = np.sqrt(4 * np.median(regions.areas) / np.pi)
    bodies = _Bodies.of(protein, (yield from survey_job(protein)), _NUCLEUS / diameter)
    parts = tiles_for(protein.shape, _CELL * diameter)
    for done, tile in enumerate(parts):
        yield Progress("Finding cells", done, len(parts))
        own = np.asarray(nuclei[tile.outer])
        found = np.where(own > 0, own, _at_full_size(_grown(own, *bodies(tile.outer)), tile.outer))
        cells[through(tile.inner)] = np.where(np.isin(found, dropped), 0, found)[tile.crop]
    return cells


def _grown(nuclei: Array, stain: Array, mask: Array) -> Array:
    """Cells meet about halfway between their nuclei, and sooner where the stain dips."""
    seeds = resize(nuclei, stain.shape, order=0, anti_aliasing=False)
    distance = ndimage.distance_transform_edt(seeds == 0) / _NUCLEUS
    room = (distance <= _LEAST_ROOM) | (mask & (distance <= _MOST_ROOM))
    return watershed(distance - np.sqrt(stain.clip(0, 1)), seeds, mask=room)


def _without_nuclei_job(protein: LazyArray, nucleus: float | None) -> Job[Array]:
    survey = yield from survey_job(protein)
    nucleus = nucleus or _nucleus_from_bodies(protein, survey)
    if not nucleus:
        return no_labels(protein.shape)
    bodies = _Bodies.of(protein, survey, _NUCLEUS / nucleus)

    def find(window: tuple[slice, ...]) -> Array:
        return _at_full_size(split_at_necks(bodies(window)[1], _CELL * _NUCLEUS), window)

    return (yield from label_by_tile_job(protein.shape, find, _CELL * nucleus, "Finding cells"))


def _nucleus_from_bodies(protein: LazyArray, survey: Survey) -> float:
    """The nuclear diameter that would go with cells as wide as the stained bodies."""
    window = survey.windows[0]
    zoom = min(_OVERVIEW / max(span.stop - span.start for span in window), 1)
    mask = ndimage.binary_fill_holes(_Bodies.of(protein, survey, zoom)(window)[1])
    if not mask.any():
        return 0
    # A tenth of a disc lies deeper than a third of its width.
    width = 3 * np.percentile(ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1][mask], 90)
    return max(float(width) / zoom / _CELL, _NUCLEUS / 2)
