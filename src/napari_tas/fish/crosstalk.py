"""Dots that the other channels give away: autofluorescence, and light from another probe."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.fish.detection.candidates import Candidates
from napari_tas.fish.detection.channel import Channel
from napari_tas.fish.detection.haze import Haze, fit_hazes
from napari_tas.fish.detection.verdicts import DIM, SURE_SNR
from napari_tas.fish.learning.crops import RADIUS, crop_batches

_ALIKE = 0.6  # the correlation from which a dot shows in another channel
_ALIKE_IN_STAIN = 0.68  # chromatin reaches this by chance under some 2% of dots
_ALIKE_FOR_ONE_PROBE = 0.85  # no third channel then tells a speck from a dot on a chromocentre
_OWN_SHARE = 0.8  # of the light in the brightest probe, above which none of it is a JPEG's leak
_ENOUGH = 5  # dots, to see that a whole probe leaks


def unmix(stain: Channel, probes: Mapping[str, Channel]) -> tuple[dict[str, Channel], bool]:
    """The probes without the stain's haze, and whether all channels share their fine detail.

    They do in a colour JPEG, even in their noise.
    """
    window = stain.sample_window()
    nuclear, images = stain.read(window), [probe.read(window) for probe in probes.values()]
    if all(_same_grain(image, nuclear) for image in images):
        # Colour is stored at half the resolution. Anything finer is in the stain's channel too.
        haze = Haze(stain.image, {0: 1, 0.8: -1})
        return {name: replace(probe, haze=haze, finest=2) for name, probe in probes.items()}, True
    hazes = fit_hazes(nuclear, images, np.asarray(stain.read_nuclei(window)))
    return {
        name: replace(probe, haze=Haze(stain.image, weights) if weights else None)
        for (name, probe), weights in zip(probes.items(), hazes, strict=True)
    }, False


def _same_grain(probe: Array, nuclear: Array) -> bool:
    probe, nuclear = (image[..., ::3, :].astype(float) for image in (probe, nuclear))
    with np.errstate(invalid="ignore"):
        grain, stain = np.diff(probe, 2), np.diff(nuclear, 2)
        lit = (probe > np.nanmin(probe, initial=np.inf))[..., 1:-1] & (stain != 0)
        unlike, alike = (np.nansum(np.abs(grain + sign * stain)[lit]) for sign in (-1, 1))
    return bool(unlike < 0.78 * alike)


def reject_crosstalk(
    dots: Candidates, probes: Mapping[str, LazyArray], nuclear: LazyArray, shared_detail: bool
) -> None:
    """Give candidates the reasons ``autofluorescence`` and ``bleed-through``.

    A speck looks alike in every channel. A fusion does not show in the nuclear one.
    """
    reason, height = dots["reason"], dots["height"]
    own = np.argmax(dots["probe"][:, None] == np.array(list(probes), object), axis=1)
    twins = _twins(dots, own, len(probes))
    rows = np.flatnonzero((reason == "") & ((twins >= 0).sum(axis=1) >= min(len(probes), 2)))
    if not len(rows):
        return
    likeness, light = _compare_channels(dots.only(rows), probes, nuclear)
    specks = likeness.min(axis=1) > _ALIKE
    specks &= likeness[:, -1] > (_ALIKE_IN_STAIN if len(probes) > 1 else _ALIKE_FOR_ONE_PROBE)
    if shared_detail:
        # Every dot then shows in every channel, so it belongs where it has most light.
        most = light[:, :-1].max(axis=1).clip(1e-30)
        share = light[np.arange(len(rows)), own[rows]] / most
        specks &= (light[:, -1] > 0.85 * most) & (light.min(axis=1) > 0.6 * most)
        usual = np.median(share[share < _OWN_SHARE]) if (share < _OWN_SHARE).any() else 0
        reason[rows[share < min(usual + 0.28, _OWN_SHARE)]] = "bleed-through"
    else:
        reason[_leaks(np.where(reason == "", own, -1), twins, height)] = "bleed-through"
    reason[rows[specks]] = "autofluorescence"


def _twins(dots: Candidates, own: Array, probes: int) -> Array:
    """For each candidate and probe, the row of a clear peak in the same place, or -1."""
    places, twins = dots.places, np.full((len(own), probes), -1)
    reach = np.maximum(1.5, dots["size_px"] / 3)
    clear = (dots["snr"] > SURE_SNR) & (dots["reason"] != "ridge")
    for probe in np.unique(own[clear]):
        rows = np.flatnonzero(clear & (own == probe))
        distance, nearest = KDTree(places[rows]).query(places)
        twins[:, probe] = np.where(distance <= reach, rows[nearest], -1)
    twins[np.arange(len(own)), own] = np.arange(len(own))
    return twins


def _compare_channels(
    dots: Candidates, probes: Mapping[str, LazyArray], nuclear: LazyArray
) -> tuple[Array, Array]:
    """(dots, channels) arrays: the correlation with a dot's own channel, and the light there."""
    radii = np.ceil(1.5 * dots["size_px"]).clip(4, RADIUS).astype(int)
    likeness, light = np.zeros((2, len(radii), len(probes) + 1))
    for rows, crops in crop_batches(pd.DataFrame(dots), probes, nuclear):
        for radius in np.unique(radii[rows]):
            same = radii[rows] == radius
            measured = _compare_discs(crops.pixels[same], crops.probe[same], radius)
            likeness[rows[same]], light[rows[same]] = measured
    return likeness, light


def _compare_discs(crops: Array, own: Array, radius: int) -> tuple[Array, Array]:
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    y, x = y[np.hypot(y, x) <= radius + 0.5], x[np.hypot(y, x) <= radius + 0.5]
    pixels = crops[:, :, y + RADIUS, x + RADIUS].astype(float)
    known, rim = np.isfinite(pixels), np.hypot(y, x) > radius - 1
    level = np.nansum(pixels[..., rim], axis=-1) / known[..., rim].sum(axis=-1).clip(1)
    pixels = np.where(known, pixels - level[..., None], 0)
    # Without slope and curvature, a dot is unlike the top of anything wider.
    trends = np.linalg.qr(np.column_stack([x**0, y, x, y * y, x * y, x * x]))[0]
    detail = pixels - pixels @ trends @ trends.T
    detail /= np.linalg.norm(detail, axis=-1, keepdims=True).clip(1e-300)
    likeness = np.einsum("ncp,np->nc", detail, detail[np.arange(len(own)), own])
    return likeness, pixels[..., np.hypot(y, x) < 0.7 * radius].sum(axis=-1)


def _leaks(own: Array, twins: Array, height: Array) -> Array:
    """Dots that are the dim copy which most dots of another probe leave in their channel."""
    leaks = np.zeros(len(own), bool)
    for source, target in permutations(range(twins.shape[1]), 2):
        copies = (own == target) & (twins[:, source] >= 0)
        unrelated, sources = (own == target) & ~copies, np.sum(own == source)
        if min(copies.sum(), unrelated.sum()) < _ENOUGH or copies.sum() < 0.4 * sources:
            continue
        share = height / height[twins[:, source]]
        # The halves of fusions are as bright as their probe's other dots.
        if np.median(height[copies]) < DIM * np.median(height[unrelated]):
            leaks |= copies & (share < 2 * np.median(share[copies]))
    return leaks
