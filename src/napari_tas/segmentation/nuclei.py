"""Nuclei in a plane or a z-stack of any size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_tas.core.arrays import Array, LazyArray, Spacing, projection, read_plane
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, blocking
from napari_tas.segmentation import methods, stacks
from napari_tas.segmentation.inputs import as_spacing, one_channel
from napari_tas.segmentation.scaling import Levels
from napari_tas.segmentation.settings import NucleiSettings
from napari_tas.segmentation.size import typical_diameter
from napari_tas.segmentation.tiled import Survey, label_by_tile_job, no_labels, read, survey_job

_SMALLEST_DIAMETER = 4
_LARGEST_DIAMETER = 2000
# The paper's method has no size of its own, but tiles need one.
_PAPER_DIAMETER = 100
# The size is found in up to this many tiles, and at most this many are tried.
_SIZED_TILES, _TRIED_TILES = 3, 24
# A stack that is this many diameters deep has room for nuclei above one another.
_THICK = 1.5


def segment_nuclei_job(
    image: LazyArray,
    *,
    pixel_size: float | Spacing | None = None,
    settings: NucleiSettings | None = None,
    **options: Any,
) -> Job[Array]:
    """Label the nuclei of a YX or ZYX image of a nuclear stain, which may be lazy.

    The result is int32 of the same shape, numbered from 1, and lies in a temporary file when it
    is large. In a thin stack each nucleus has its projection's outline in every plane.
    `pixel_size` is in µm. `options` are the fields of `NucleiSettings`.

    >>> y, x = np.ogrid[:100, :100]
    >>> int(segment_nuclei((np.hypot(y - 50, x - 50) < 20) * 200).max())
    1
    """
    settings = NucleiSettings.resolve(settings, **options)
    image = one_channel(image, "nuclear image")
    spacing = as_spacing(pixel_size, len(image.shape))
    diameter = given_diameter(settings, spacing)
    survey = yield from survey_job(image)
    if survey.levels.blank:
        return no_labels(image.shape)
    if diameter is None:
        paper = settings.nucleus_method == "paper"
        diameter = _PAPER_DIAMETER if paper else _found_diameter(image, survey)
    if diameter is None:
        return no_labels(image.shape)
    depth = image.shape[0] * (spacing[0] / spacing[-1] if spacing else 1)
    finder = _Finder(image, survey.levels, diameter, depth >= _THICK * diameter, settings)
    return (yield from label_by_tile_job(image.shape, finder, diameter, "Finding nuclei"))


segment_nuclei = blocking(segment_nuclei_job)


def given_diameter(settings: NucleiSettings, spacing: Spacing | None) -> float | None:
    """The diameter that the user has set, in pixels."""
    if settings.nucleus_diameter is None:
        return None
    pixels = settings.nucleus_diameter / (spacing[-1] if spacing else 1)
    if not _SMALLEST_DIAMETER <= pixels <= _LARGEST_DIAMETER:
        unit = f"µm, at {spacing[-1]:g} µm a pixel," if spacing else "pixels"
        raise InputError(
            f"A nucleus diameter of {settings.nucleus_diameter:g} {unit} is outside the "
            f"{_SMALLEST_DIAMETER} to {_LARGEST_DIAMETER} pixels that can be segmented. "
            "Correct it, or leave it empty to have it found."
        )
    return pixels


def _found_diameter(image: LazyArray, survey: Survey) -> float | None:
    sizes = []
    for window in survey.windows[:_TRIED_TILES]:
        if size := typical_diameter(survey.levels.stretch(read_plane(image, window))):
            sizes.append(size)
        if len(sizes) == _SIZED_TILES:
            break
    return float(np.median(sizes)) if sizes else None


@dataclass(frozen=True)
class _Finder:
    """Labels the nuclei in one window of an image."""

    image: LazyArray
    levels: Levels
    diameter: float
    deep: bool
    settings: NucleiSettings

    def __call__(self, window: tuple[slice, ...]) -> Array:
        pixels, choice = read(self.image, window), self.settings.nucleus_stack
        if pixels.ndim == 2 or choice == "projection":
            return self._in_plane(projection(pixels))
        background = self.levels.low
        if choice == "auto" and not self.deep:
            projected = self._in_plane(projection(pixels))
            if not stacks.has_layers(pixels, projected, background):
                return projected
        planes = np.stack([self._in_plane(plane) for plane in pixels])
        return stacks.linked(planes, pixels, background)

    def _in_plane(self, plane: Array) -> Array:
        if self.settings.nucleus_method == "paper":
            return methods.by_paper(plane, self.levels.maximum)
        network = self.settings.nucleus_method == "network"
        method = methods.by_network if network else methods.by_threshold
        return method(self.levels.stretch(plane), self.diameter)
