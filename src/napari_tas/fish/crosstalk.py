"""Dots that the other channels give away: autofluorescence, and light from another probe."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np
import pandas as pd

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.fish.learning.crops import RADIUS, crop_batches, read_plane

_ALIKE = 0.6  # the correlation from which a dot shows in another channel
_ALIKE_FOR_ONE_PROBE = 0.85  # no third channel then tells a speck from a dot on a chromocentre
_ENOUGH = 5  # dots, to see that a whole probe leaks


def reject_crosstalk(
    dots: pd.DataFrame, probes: Mapping[str, LazyArray], nuclear: LazyArray
) -> pd.DataFrame:
    """All probes' candidates, with ``autofluorescence`` and ``bleed-through`` among the reasons.

    A speck looks alike in every channel. A fusion does not show in the nuclear one.
    """
    reason = dots["reason"].to_numpy(object, copy=True)
    rows = np.flatnonzero(reason == "")
    if not len(rows):
        return dots
    signals = dots.iloc[rows]
    own = pd.Index(list(probes)).get_indexer(signals["probe"])
    likeness, light = _compare_channels(signals, probes, nuclear)
    specks = likeness.min(axis=1) > (_ALIKE if len(probes) > 1 else _ALIKE_FOR_ONE_PROBE)
    if np.median(likeness[:, -1]) > _ALIKE and _share_detail(signals, probes, nuclear):
        # Every dot then shows in every channel, so it belongs where it has most light.
        most = light[:, :-1].max(axis=1)
        specks &= light[:, -1] > 0.85 * most
        leaks = light[np.arange(len(own)), own] < 0.8 * most
        leaks &= likeness[np.arange(len(own)), light[:, :-1].argmax(axis=1)] > _ALIKE
    else:
        leaks = _leaks(np.where(specks, -1, own), likeness, light)
    reason[rows[leaks]] = "bleed-through"
    reason[rows[specks]] = "autofluorescence"
    return dots.assign(reason=reason)


def _compare_channels(
    dots: pd.DataFrame, probes: Mapping[str, LazyArray], nuclear: LazyArray
) -> tuple[Array, Array]:
    """(dots, channels) arrays: the correlation with a dot's own channel, and the light there."""
    radii = np.ceil(1.5 * dots["size_px"].to_numpy()).clip(4, RADIUS).astype(int)
    likeness, light = np.zeros((2, len(dots), len(probes) + 1))
    for rows, crops in crop_batches(dots, probes, nuclear):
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


def _share_detail(dots: pd.DataFrame, probes: Mapping[str, LazyArray], nuclear: LazyArray) -> bool:
    """Whether the channels have even their noise in common, as those of a colour JPEG do."""
    top, left = (max(int(dots[axis].iloc[len(dots) // 2]) - 256, 0) for axis in "yx")
    window = np.s_[top : top + 512, left : left + 512]
    stain = np.diff(read_plane(nuclear, window).astype(float), 2)
    for image in probes.values():
        pixels = read_plane(image, window).astype(float)
        lit = (pixels > np.nanmin(pixels, initial=np.inf))[:, 1:-1] & (stain != 0)
        grain = np.diff(pixels, 2)
        if np.nansum(np.abs(grain - stain)[lit]) >= 0.85 * np.nansum(np.abs(grain + stain)[lit]):
            return False
    return True


def _leaks(own: Array, likeness: Array, light: Array) -> Array:
    """Dots that are the dim copy which most dots of another probe leave in their channel."""
    leaks = np.zeros(len(own), bool)
    for source, target in permutations(range(light.shape[1] - 1), 2):
        sources = (own == source) & (light[:, source] > 0)
        copies = (own == target) & (likeness[:, source] > _ALIKE)
        unrelated = (own == target) & ~copies
        if min(sources.sum(), unrelated.sum()) < _ENOUGH or copies.sum() < 0.3 * sources.sum():
            continue
        share = np.median(light[sources, target] / light[sources, source])
        # The halves of fusions are as bright as their probe's other dots.
        if np.median(light[sources, target]) < 0.35 * np.median(light[unrelated, target]):
            leaks |= copies & (light[:, target] < 2 * share * light[:, source])
    return leaks
