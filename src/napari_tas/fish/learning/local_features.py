"""The default features of a dot: contrast, shape and likeness across channels.

All are ratios above the image's dark level, so neither gain, offset nor bit depth changes them.
"""

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.fish.learning.crops import COLUMNS, ROWS, Crops

_SIGMAS = (0.6, 1.0, 1.7, 3.0, 6.0)
_LIKENESS_SIGMAS = (1.5, 3.0, 7.0)
# Each channel is measured at its own peak: colours shift, and people click beside a dot.
_SHIFTS = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1)]
_BANDS = range(1, len(_SIGMAS))
_PER_CHANNEL = (
    *(f"contrast_{band}" for band in _BANDS),
    *(f"snr_{band}" for band in _BANDS),
    "sharpness",
    "elongation",
)
# Pixels that a mask has blacked out in every channel count only where there are no others.
_MASKED_WEIGHT = 1e-4


def _bell(sigma: float, y: int = 0, x: int = 0) -> Array:
    return np.exp(-((ROWS - y) ** 2 + (COLUMNS - x) ** 2) / (2 * sigma**2))


def _templates(pictures: list[Array]) -> Array:
    """Pictures as the columns of a matrix, without the tiny values that slow arithmetic down."""
    columns = np.reshape(pictures, (len(pictures), -1)).T
    return np.where(np.abs(columns) > 1e-8, columns, 0).astype(np.float32)


_BELLS = _templates([_bell(sigma, *shift) for shift in _SHIFTS for sigma in _SIGMAS])
_WINDOWS = _templates([*map(_bell, _LIKENESS_SIGMAS), np.hypot(ROWS, COLUMNS) > 5])
_MOMENTS = _templates(
    [_bell(3.0) * term for term in (1, ROWS, COLUMNS, ROWS**2, COLUMNS**2, ROWS * COLUMNS)]
)


def local_feature_names(probes: int) -> tuple[str, ...]:
    own = (*_PER_CHANNEL, "nuclear_contrast")
    other = tuple(f"other_{name}" for name in _PER_CHANNEL)
    likeness = tuple(f"likeness_{index + 1}" for index in range(len(_LIKENESS_SIGMAS)))
    return own if probes == 1 else (*own, *other, *likeness, "probe_number")


def local_features(crops: Crops) -> Array:
    """(dots, features), as in `local_feature_names`. The other probe is the clearest there.

    A dot that belongs to all probes is measured as one of the first.
    """
    count, channels = crops.dark.shape
    light = crops.pixels.reshape(count, channels, -1) - crops.dark[:, :, None]
    unknown = np.isnan(light).any(axis=1)
    weight = np.where(unknown, 0, np.where(light.any(axis=1), 1, _MASKED_WEIGHT)).astype("f4")
    np.copyto(light, 0, where=unknown[:, None])
    dot, own = np.arange(count), np.maximum(crops.probe, 0)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        blocks = np.array([_measure(light[:, probe], weight) for probe in range(channels - 1)])
        nuclear = _means(light[:, -1], weight, _WINDOWS)
        columns = [blocks[own, dot], np.arcsinh(nuclear[:, 0] / nuclear[:, 2] - 1)]
        if channels > 2:
            clearness = np.nan_to_num(blocks[:, :, _PER_CHANNEL.index("snr_2")])
            clearness[own, dot] = -np.inf
            other = clearness.argmax(axis=0)
            likeness = _likeness(light[dot, own], light[dot, other], weight)
            columns += [blocks[other, dot], likeness, own]
    values = np.column_stack(columns)
    return np.where(np.isfinite(values), values, np.nan)


def _means(light: Array, weight: Array, templates: Array) -> Array:
    return (light * weight) @ templates / (weight @ templates)


def _measure(light: Array, weight: Array) -> Array:
    """The `_PER_CHANNEL` features of (dots, pixels)."""
    means = _means(light, weight, _BELLS).reshape(len(light), len(_SHIFTS), len(_SIGMAS))
    profile = means[np.arange(len(light)), means[:, :, 1].argmax(axis=1)]
    bands = -np.diff(profile)
    surround = _means(light, weight, _WINDOWS[:, -1:])
    excess = light - surround
    # The floors keep the ratios finite on a black or noiseless background.
    floor = np.abs(profile[:, 1:2]) / 1000
    spread = np.maximum(np.sqrt(_means(excess * excess, weight, _WINDOWS[:, -1:])), floor)
    contrast = np.arcsinh(10 * bands / np.maximum(surround, spread / 10))
    sharpness = bands[:, :2].sum(axis=1) / np.abs(bands).sum(axis=1)
    cap = np.maximum(excess - (profile[:, 1:2] - surround) / 2, 0) * weight
    return np.column_stack([contrast, np.arcsinh(bands / spread), sharpness, _elongation(cap)])


def _elongation(mass: Array) -> Array:
    """0 for a round spot, and towards 1 for a line."""
    total, *sums = (mass @ _MOMENTS).T
    y, x, yy, xx, yx = sums / total
    yy, xx, yx = yy - y * y, xx - x * x, yx - y * x
    return np.hypot(yy - xx, 2 * yx) / (yy + xx + 1 / 6)  # A pixel's own extent is 1/12 each way.


def _likeness(one: Array, other: Array, weight: Array) -> Array:
    """The correlation of two channels in windows of several sizes."""
    one, other = (light - _means(light, weight, _WINDOWS[:, -1:]) for light in (one, other))
    terms = one, other, one * one, other * other, one * other
    a, b, aa, bb, ab = (_means(term, weight, _WINDOWS[:, :-1]).astype(float) for term in terms)
    return ((ab - a * b) / np.sqrt((aa - a * a) * (bb - b * b))).clip(-1, 1)
