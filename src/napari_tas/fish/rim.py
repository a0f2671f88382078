"""Signals at the very edge of a nucleus, whose centres an outline may leave just outside."""

import numpy as np
from skimage import draw

from napari_tas.core.arrays import Array
from napari_tas.fish.detection.candidates import Candidates
from napari_tas.fish.tally import regions_at

_WIDER, _BRIGHTER = 1.5, 4.0  # than the probe's median signal; anything more is debris
_OUTLINE_ERROR = 0.06  # of a nucleus's diameter
# Steps out to twice the rim's width, the shortest first, as complex numbers.
_STEPS = np.outer(np.arange(1, 9) / 4, np.exp(2j * np.pi * np.arange(16) / 16)).ravel()


def take_in_rim_dots(dots: Candidates, labels: Array, diameter: float) -> None:
    """Extend `labels` over the signals just outside them. Nuclei are `diameter` pixels wide.

    The outline changes too, so that a dot's label is always that of the pixel under it.
    """
    size, height, outside = dots["size_px"], dots["height"], dots["reason"] == "outside nuclei"
    for probe in np.unique(dots["probe"][dots["reason"] == ""]):
        own = dots["probe"] == probe
        inside = own & (dots["reason"] == "")
        usual = np.median(size[inside])
        alike = (size < _WIDER * usual) & (height < _BRIGHTER * np.median(height[inside]))
        reach = max(usual, _OUTLINE_ERROR * diameter if np.isfinite(diameter) else 0)
        _bulge(labels, dots.places[own & outside & alike], reach)
    unowned = dots["label"] == 0
    dots["label"][unowned] = regions_at(labels, dots.places[unowned])
    dots["reason"][outside & (dots["label"] != 0)] = ""


def _bulge(labels: Array, places: Array, reach: float) -> None:
    """Join each place to the nearest region within `reach` in its plane."""
    pixels = np.floor(places + 0.5).astype(np.intp)
    steps = np.zeros((len(_STEPS), labels.ndim))
    steps[:, -2:] = (reach * np.column_stack([_STEPS.imag, _STEPS.real])).round()
    near = regions_at(labels, (pixels[:, None] + steps).reshape(-1, labels.ndim))
    near = near.reshape(-1, len(steps))
    nearest = np.argmax(near != 0, axis=1)
    on_rim = near[:, : len(steps) // 2].any(axis=1)
    # Signals that are as common a little further out are the cytoplasm's, and so are these.
    if np.sum(near.any(axis=1) & ~on_rim) > 2 + on_rim.sum() / 2:
        return
    for index in np.flatnonzero(on_rim):
        step = steps[nearest[index]]
        *plane, y, x = pixels[index] + step / 2
        disk = draw.disk((y, x), np.linalg.norm(step) / 2 + 1, shape=labels.shape[-2:])
        bulge = (*map(int, plane), *disk)
        labels[bulge] = np.where(labels[bulge] == 0, near[index, nearest[index]], labels[bulge])
