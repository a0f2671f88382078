"""Signals at the very edge of a nucleus, whose centres an outline may leave just outside."""

import numpy as np
from skimage import draw

from napari_tas.core.arrays import Array
from napari_tas.fish.detection.candidates import Candidates
from napari_tas.fish.tally import regions_at

_WIDER, _BRIGHTER = 1.5, 4.0  # than the probe's median signal; anything more is debris


def take_in_rim_dots(dots: Candidates, labels: Array) -> None:
    """Extend `labels` over the signals that lie within their diameter of a nucleus.

    The outline changes too, so that a dot's label is always that of the pixel under it.
    """
    size, height, outside = dots["size_px"], dots["height"], dots["reason"] == "outside nuclei"
    for probe in np.unique(dots["probe"][dots["reason"] == ""]):
        own = dots["probe"] == probe
        inside = own & (dots["reason"] == "")
        usual = np.median(size[inside])
        alike = (size < _WIDER * usual) & (height < _BRIGHTER * np.median(height[inside]))
        _bulge(labels, dots.places[own & outside & alike], usual)
    unowned = dots["label"] == 0
    dots["label"][unowned] = regions_at(labels, dots.places[unowned])
    dots["reason"][outside & (dots["label"] != 0)] = ""


def _bulge(labels: Array, places: Array, reach: float) -> None:
    """Join each place to the nearest region within `reach` in its plane."""
    pixels = np.floor(places + 0.5).astype(np.intp)
    steps = np.column_stack(draw.disk((0, 0), reach))
    steps = np.pad(steps[np.argsort(np.hypot(*steps.T))], ((0, 0), (labels.ndim - 2, 0)))
    near = np.column_stack([regions_at(labels, pixels + step) for step in steps])
    for index in np.flatnonzero(near.any(axis=1)):
        nearest = np.argmax(near[index] != 0)
        *plane, y, x = pixels[index] + steps[nearest] / 2
        radius = np.linalg.norm(steps[nearest]) / 2 + 1
        bulge = (*map(int, plane), *draw.disk((y, x), radius, shape=labels.shape[-2:]))
        labels[bulge] = np.where(labels[bulge] == 0, near[index, nearest], labels[bulge])
