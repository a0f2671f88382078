"""A channel's pixels made fit for filtering: gaps filled, and flat saturated tops rounded."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from napari_tas.core.arrays import Array
from napari_tas.fish.detection.filters import blur

_SAMPLED_PIXELS = 2**16
# The slope of the cone put on a saturated top, as a share of the image's range per pixel.
_DOME_SLOPE = 0.2
_DEEPEST_RIPPLE = 6  # grey levels


class Pixels(NamedTuple):
    """ZYX float32 arrays of one tile."""

    values: Array  # NaN where nothing was recorded
    filled: Array  # what filters work on
    known: Array | None  # 1 where `values` is a number; None when all are
    saturated: Array
    least_noise: float  # what rounding to grey levels hides, as a standard deviation


def prepare(image: Array, haze: Array | None = None) -> Pixels:
    """The pixels of a YX or ZYX image, less `haze`.

    NaN, infinity and a blanked background are unknown.
    """
    image = image.reshape(-1, *image.shape[-2:])
    finite = np.isfinite(image) if image.dtype.kind == "f" else np.True_
    numbers = image if finite.all() else image[finite]
    low, high = (float(numbers.min()), float(numbers.max())) if numbers.size else (0.0, 0.0)
    if abs(low) > high - low:  # float32 has no digits to spare for a large offset
        image, low, high = image - np.float64(low), 0.0, high - low
    values = image.astype(np.float32, order="C")
    low, high = float(np.float32(low)), float(np.float32(high))
    if not finite.all():
        values[~finite] = np.nan
    rows = values.reshape(-1, values.shape[-1])
    sample = rows[:: (values.size // _SAMPLED_PIXELS) | 1]
    least_noise = max(_rounding_noise(sample), 1e-5 * (high - low))
    blanked = _is_blanked(sample, low)
    if blanked:
        values[values == low] = np.nan
    known = np.isfinite(values).astype(np.float32) if blanked or not finite.all() else None
    saturated = values == high
    if haze is not None:
        values -= haze
    filled = values.copy() if known is None else _fill(values, known)
    if 4 <= np.count_nonzero(saturated) < 0.9 * values.size:
        _round_off(filled, saturated, _DOME_SLOPE * (high - low))
    else:
        saturated[:] = False
    return Pixels(values, filled, known, saturated, least_noise)


def _rounding_noise(rows: Array) -> float:
    """Half a grey level, or less in an image so flat that its only steps may be the dots."""
    steps = np.abs(np.diff(rows))
    changes = steps > 0
    if not changes.any():
        return 0.0
    level = np.where(changes, steps, np.inf).min()
    if (changing := changes.mean()) > 0.5:
        return float(level / 2)
    # JPEG leaves of noise a flat level with a few ripples, which dip as far as they rise.
    dips = np.nanmedian(rows) - rows
    is_flat = np.mean(dips == 0) > 0.5
    ripple = np.max(dips, initial=0, where=is_flat & (dips <= _DEEPEST_RIPPLE * level))
    return float(max(level * min(0.5, 2 * np.sqrt(changing)), ripple / 2))


def _is_blanked(rows: Array, low: float) -> bool:
    """Whether wide areas were set to `low`, with a cliff up to wide areas that were kept.

    A background that was only clipped rises gradually instead, and is a true record of darkness.
    """
    blank, kept = rows == low, rows > low
    if blank.mean() < 0.01:
        return False
    rim = np.append(
        rows[:, 1:][blank[:, :-1] & kept[:, 1:]], rows[:, :-1][blank[:, 1:] & kept[:, :-1]]
    )
    if not len(rim) or blank.sum() < 2 * len(rim) or kept.sum() < 7 * len(rim):
        return False
    return bool(np.quantile(rim, 0.2) - low > 0.4 * (np.quantile(rows[kept], 0.25) - low))


def _fill(values: Array, known: Array) -> Array:
    """Lone gaps take their neighbours' mean; wide ones, the background beside them."""
    is_known = known > 0
    filled = np.where(is_known, values, np.float32(0))
    guess = np.median(values[is_known][::7]) if is_known.any() else np.float32(0)
    for sigma, support in ((3.0, 1e-3), (0.8, 0.7)):
        weight = blur(known, sigma)
        guess = np.where(weight > support, blur(filled, sigma) / weight.clip(support), guess)
    return np.where(is_known, values, guess)


def _round_off(filled: Array, saturated: Array, slope: float) -> None:
    """Raise each flat top into a cone, which has one summit, at its centre."""
    for plane, flat in zip(filled, saturated, strict=True):
        tops = np.column_stack(np.divmod(np.flatnonzero(flat), flat.shape[1]))
        beside = (tops[:, None] + [(0, 1), (0, -1), (1, 0), (-1, 0)]).reshape(-1, 2)
        beside = beside.clip(0, np.subtract(flat.shape, 1))
        shore = beside[~flat[tuple(beside.T)]]
        if len(shore):
            plane[flat] += slope * (KDTree(shore).query(tops)[0] - 1)
