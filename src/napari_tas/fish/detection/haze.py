"""The haze that the nuclear stain leaves in a probe's channel, where chromatin mimics dots."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.fish.detection.filters import add_blurred, blur
from napari_tas.fish.detection.pixels import prepare

_BLURS = (0.8, 2.0, 4.5)  # the stain is out of focus in another channel by an unknown amount
_SAMPLES = 4000
_WORTHWHILE = 0.9  # of the misfit without the stain


class Haze(NamedTuple):
    """The nuclear image, and for each width of blur its weight in a probe's channel."""

    stain: LazyArray
    weights: dict[float, float]

    def within(self, window: tuple[slice, ...]) -> Array:
        stain = prepare(np.asarray(self.stain[(..., *window)])).filled
        haze = np.zeros(stain.shape, np.float32)
        for sigma, weight in self.weights.items():
            add_blurred(haze, stain, sigma, weight)
        return haze


def fit_hazes(stain: Array, probes: list[Array], nuclei: Array) -> list[dict[float, float]]:
    """For each probe the weights of its `Haze`: none if its texture is not the stain's."""
    pixels = prepare(stain).filled
    inside = np.flatnonzero(np.broadcast_to(nuclei, pixels.shape))
    inside = inside[:: len(inside) // _SAMPLES + 1]
    texture = _texture(pixels)
    copies = np.column_stack([blur(texture, sigma).ravel()[inside] for sigma in _BLURS])
    if len(inside) < 100 or not copies.any():
        return [{} for _ in probes]
    return [_fit(copies, _texture(prepare(probe).filled).ravel()[inside]) for probe in probes]


def _texture(pixels: Array) -> Array:
    return blur(pixels, 1.5) - blur(pixels, 3.5)


def _fit(copies: Array, probe: Array) -> dict[float, float]:
    """Regression with a Cauchy loss, to which the dots themselves are outliers."""
    weights, misfit = np.zeros(len(_BLURS)), probe
    for _ in range(6):
        scale = np.median(np.abs(misfit)) + 1e-30
        trust = 1 / np.sqrt(1 + np.minimum(np.abs(misfit) / scale, 1e6) ** 2)
        weights = nnls(copies * trust[:, None], probe * trust)[0]
        misfit = probe - copies @ weights
    if np.median(np.abs(misfit)) >= _WORTHWHILE * np.median(np.abs(probe)):
        return {}
    # A small weight is not worth a pass over the image.
    parts = zip(_BLURS, weights.tolist(), strict=True)
    return {sigma: weight for sigma, weight in parts if weight > 0.05 * weights.sum()}
