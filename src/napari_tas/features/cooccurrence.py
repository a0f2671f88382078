"""Grey-level co-occurrence matrices, and Haralick's measures of them.

A cell fills little of a 256 × 256 matrix, so a list of the entries in use goes with the counts,
and no step visits the others.
"""

import numpy as np
from numba import int64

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
# No two levels have this entry. Pairs that do not count go there.
_SPARE = np.uint16(511)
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
    entries, highest = np.empty(max(first.size - offset, 0), np.uint16), np.uint16(0)
    for i in range(entries.size):
        a, b = first.flat[i], second.flat[i + offset]
        low, high = min(a, b), max(a, b)
        entries[i] = _SPARE if high == _OUTSIDE else np.uint16((high - low) * 256 + low)
        highest = max(highest, entries[i])
    end = np.uint64(used)
    if entries.size < 2 * highest:
        for i in range(entries.size):
            count = counts[entries[i]]
            counts[entries[i]], seen[end] = count + 1, entries[i]
            end += np.uint64(count == 0)
        return int64(end)
    # Four tallies in turn, so that on flat background no step waits for the one before.
    tallies = np.zeros((highest + 1, 4), np.uint32)
    for i in range(entries.size // 4):
        for turn in range(4):
            tallies.flat[entries[4 * i + turn] * 4 + turn] += 1
    for i in range(entries.size // 4 * 4, entries.size):
        tallies[entries[i], 0] += 1
    for entry in range(highest + 1):
        count = np.int64(
            tallies[entry, 0] + tallies[entry, 1] + tallies[entry, 2] + tallies[entry, 3]
        )
        seen[end] = entry
        end += np.uint64((counts[entry] == 0) & (count > 0))
        counts[entry] += count
    return int64(end)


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
        if entry != _SPARE:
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
    homogeneity = 0.0
    for difference in range(256):
        if differences[difference]:
            homogeneity += differences[difference] / (1 + difference * difference)
    contrast = difference_variance + difference_mean * difference_mean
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
    weighted, first, last = 0, len(counts), 0
    for value in range(len(counts)):
        weighted += value * counts[value]
        first = min(first, value if counts[value] else len(counts))
        last = max(last, value if counts[value] else 0)
    mean, squares, logs = weighted / total, 0.0, 0.0
    for value in range(first, last + 1):
        squares += (value - mean) * (value - mean) * counts[value]
        logs += _x_log_x(counts[value])
    return mean, squares / total, max((_x_log_x(total) - logs) / total, 0.0)


@kernel(forceinline=True)
def _x_log_x(count: int) -> float:
    return _X_LOG_X[np.uint64(count)] if count < len(_X_LOG_X) else count * np.log2(float(count))
