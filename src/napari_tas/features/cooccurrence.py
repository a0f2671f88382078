"""Grey-level co-occurrence matrices, and Haralick's measures of them.

A cell fills little of a 256 × 256 matrix, so a list of the entries in use goes with the counts,
and no step visits the others.
"""

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel

MEASURES = (
    "angular_second_moment",
    "contrast",
    "correlation",
    "variance",
    "inverse_difference_moment",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "entropy",
    "difference_variance",
    "difference_entropy",
    "information_correlation_1",
    "information_correlation_2",
)
# The level of pixels that are in no pair.
_OUTSIDE = 256
# The matrix is symmetric: the entry of two levels is at their difference * 256 + the lower one.
CELLS = 256 * 256
# No two levels have the 64 entries up to this one. Pairs that do not count are spread over them.
_SPARE = CELLS - 1
_X_LOG_X = np.arange(4096) * np.log2(np.maximum(np.arange(4096), 1))


@kernel()
def grey_levels(pixels: Array, inside: Array, levels: int) -> Array:
    """Bytes reduced to `levels`, as a volume whose rows and planes end with an outside pixel."""
    height, width = pixels.shape[-2], pixels.shape[-1]
    depth = pixels.size // (height * width)
    grey = np.empty((depth, height + 1, width + 1), np.uint16)
    for i in range(grey.size):
        grey.flat[i] = _OUTSIDE
    for z in range(depth):
        for y in range(height):
            first = (z * height + y) * width
            for x in range(width):
                level = pixels.flat[first + x] * levels >> 8
                grey[z, y, x] = level if inside.flat[first + x] else _OUTSIDE
    return grey


@kernel()
def add_pairs(
    first: Array, second: Array, step: Array, counts: Array, seen: Array, used: int
) -> int:
    """Count each pixel of `first` with the one of `second` that is `step` further on.

    ``seen[:used]`` lists the entries of `counts` in use. Returns the new `used`.
    """
    offset = (step[0] * first.shape[1] + step[1]) * first.shape[2] + step[2]
    pairs, end = first.size - offset, np.uint64(used)
    entries = np.empty(2048, np.uint16)
    for start in range(0, pairs, entries.size):
        # Two loops, so that the first runs on vectors. The second has no branch.
        length = min(entries.size, pairs - start)
        for i in range(length):
            a, b = first.flat[start + i], second.flat[start + i + offset]
            low, high = min(a, b), max(a, b)
            entries[i] = _SPARE - (i & 63) if high == _OUTSIDE else (high - low) * 256 + low
        for i in range(length):
            entry = entries[i]
            count = counts[entry]
            counts[entry] = count + 1
            seen[end] = entry
            end += np.uint64(count == 0)
    return np.int64(end)


@kernel()
def describe(counts: Array, seen: Array, used: int, values: Array) -> None:
    """Write the 13 `MEASURES` of a matrix to `values` (NaN if it is empty), and empty it."""
    levels, sums, differences = (
        np.zeros(256, np.int64),
        np.zeros(511, np.int64),
        np.zeros(256, np.int64),
    )
    total, squares, logs = 0, 0.0, 0.0
    for i in range(used):
        entry = seen[i]
        count, counts[entry] = counts[entry], 0
        difference, low = entry >> 8, entry & 255
        if low + difference < 256:
            total += count
            levels[low] += count
            levels[low + difference] += count
            sums[2 * low + difference] += count
            differences[difference] += count
            # Off the diagonal, an entry stands for two; on it, a pair counts twice.
            squares += float(count) * count * (2 if difference else 4)
            logs += _x_log_x(count) + (0 if difference else count)
    if not total:
        for i in range(len(values)):
            values[i] = np.nan
        return
    _, variance, level_entropy = _summarise(levels, 2 * total)
    sum_average, sum_variance, sum_entropy = _summarise(sums, total)
    difference_mean, difference_variance, difference_entropy = _summarise(differences, total)
    entropy = max(np.log2(2.0 * total) - logs / total, 0.0)
    contrast = difference_variance + difference_mean * difference_mean
    homogeneity = 0.0
    for difference in range(256):
        homogeneity += differences[difference] / (1 + difference * difference)
    # Both marginals are the same, so Haralick's HXY1 and HXY2 are twice their entropy.
    information = max(2 * level_entropy - entropy, 0.0) if variance else 0.0
    for i, value in enumerate(
        (
            squares / (4.0 * total * total),
            contrast,
            1 - contrast / (2 * variance) if variance else 1.0,
            variance,
            homogeneity / total,
            sum_average,
            sum_variance,
            sum_entropy,
            entropy,
            difference_variance,
            difference_entropy,
            -information / level_entropy if variance else 0.0,
            np.sqrt(1 - np.exp(-2 * information)),
        )
    ):
        values[i] = value


@kernel()
def _summarise(counts: Array, total: int) -> tuple[float, float, float]:
    """The mean, variance and entropy of a histogram."""
    weighted = 0
    for value in range(len(counts)):
        weighted += value * counts[value]
    mean, squares, logs = weighted / total, 0.0, 0.0
    for value in range(len(counts)):
        squares += (value - mean) * (value - mean) * counts[value]
        logs += _x_log_x(counts[value])
    return mean, squares / total, max((_x_log_x(total) - logs) / total, 0.0)


@kernel(forceinline=True)
def _x_log_x(count: int) -> float:
    return _X_LOG_X[np.uint64(count)] if count < len(_X_LOG_X) else count * np.log2(float(count))
