"""Masks packed 64 pixels to a word, and the count of their neighbours.

A packed mask is a uint64 array of shape (rows + 4, words), with two more planes for a volume.
Its border and the end of each row are zero, so one flat loop visits every word with no test
for edges. Masks of one shape combine with ``&``, ``|``, ``^`` and ``a & ~b``. These kernels
can be called from Python and from other kernels.
"""

from typing import Any

import numpy as np

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel
from napari_tas.features.intrinsics import WORD, at_least, popcount

_ONE = np.uint64(1)
_LAST = np.uint64(WORD - 1)


@kernel()
def pack(image: Array, threshold: Any) -> Array:
    """The packed mask of ``image >= threshold``.

    `image` is a C-contiguous plane or volume of integers or floats, and `threshold` is a
    value that its type can hold. NaN pixels are not set.
    """
    height, width = image.shape[-2], image.shape[-1]
    whole, rest = width // WORD, width % WORD
    if image.ndim == 2:
        mask = np.zeros((height + 4, whole + 1), np.uint64)
        depth, first_plane = 1, 0
    else:
        mask = np.zeros((image.shape[0] + 2, height + 4, whole + 1), np.uint64)
        depth, first_plane = image.shape[0], 1
    words, pixels = mask.flat, image.flat
    for z in range(depth):
        for y in range(height):
            start = (z * height + y) * width
            word = ((z + first_plane) * (height + 4) + y + 2) * (whole + 1)
            for _ in range(whole):
                words[word] = at_least(image, start, threshold)
                start += WORD
                word += 1
            if rest and start + WORD <= image.size:
                words[word] = at_least(image, start, threshold) & ((_ONE << np.uint64(rest)) - _ONE)
            else:
                for x in range(rest):
                    words[word] |= np.uint64(pixels[start + x] >= threshold) << np.uint64(x)
    return mask


def pack_mask(mask: Array) -> Array:
    """`pack` for a boolean array, from Python."""
    return pack(mask.view(np.uint8), 1)


@kernel()
def count_neighbours(white: Array, counted: Array) -> Array:
    """How many white pixels have 0, 1, ... 8 white neighbours (26 in a volume).

    Both masks are packed. Every white pixel acts as a neighbour, but only those that are also
    in `counted` are tallied; pass `white` twice to tally all.
    """
    if white.ndim == 2:
        return _count_plane(white, counted)
    return _count_volume(white, counted)


@kernel()
def _count_plane(white: Array, counted: Array) -> Array:
    words, tallied, stride = white.flat, counted.flat, white.shape[1]
    # Separate names keep the nine sums in vector registers.
    n0 = n1 = n2 = n3 = n4 = n5 = n6 = n7 = n8 = 0
    for i in range(2 * stride, white.size - 2 * stride):
        ones, twos, fours, eights = _window_sum(words, i, stride)
        centre = words[i] & tallied[i]
        low, middle, high = centre & ~(fours | eights), centre & fours, centre & eights
        n0 += popcount(low & ~twos)
        n1 += popcount(low & twos & ~ones)
        n2 += popcount(low & twos & ones)
        n3 += popcount(middle & ~twos & ~ones)
        n4 += popcount(middle & ~twos & ones)
        n5 += popcount(middle & twos & ~ones)
        n6 += popcount(middle & twos & ones)
        n7 += popcount(high & ~ones)
        n8 += popcount(high & ones)
    counts = np.empty(9, np.int64)
    for neighbours, count in enumerate((n0, n1, n2, n3, n4, n5, n6, n7, n8)):
        counts[neighbours] = count
    return counts


@kernel()
def _count_volume(white: Array, counted: Array) -> Array:
    words, tallied, stride = white.flat, counted.flat, white.shape[2]
    plane = white.shape[1] * stride
    size = plane - 4 * stride
    counts = np.zeros(27, np.int64)
    sums = np.empty((6, size), np.uint64)
    for start in range(plane + 2 * stride, white.size - plane, plane):
        for j in range(size):
            i = start + j
            a = _window_sum(words, i - plane, stride)
            b = _window_sum(words, i, stride)
            c = _window_sum(words, i + plane, stride)
            sums[0, j], carry1 = _add(a[0], b[0], c[0])
            twos, carry2 = _add(a[1], b[1], c[1])
            fours, carry4 = _add(a[2], b[2], c[2])
            eights, carry8 = _add(a[3], b[3], c[3])
            sums[1, j] = twos ^ carry1
            sums[2, j], carry = _add(fours, carry2, twos & carry1)
            sums[3, j], carry = _add(eights, carry4, carry)
            sums[4, j] = carry8 | carry
            sums[5, j] = words[i] & tallied[i]
        for total in range(1, 28):
            count = 0
            for j in range(size):
                equal = sums[5, j]
                for bit in range(5):
                    equal &= sums[bit, j] ^ np.uint64((total >> bit & 1) - 1)
                count += popcount(equal)
            counts[total - 1] += count
    return counts


@kernel(forceinline=True)
def _window_sum(words: Any, i: int, stride: int) -> tuple[Any, Any, Any, Any]:
    """The four binary digits of each 3×3 sum, centre included, for the 64 pixels of word `i`."""
    above, level, below = (
        _row_sum(words, i - stride),
        _row_sum(words, i),
        _row_sum(words, i + stride),
    )
    ones, carry1 = _add(above[0], level[0], below[0])
    twos, carry2 = _add(above[1], level[1], below[1])
    carry = twos & carry1
    return ones, twos ^ carry1, carry2 ^ carry, carry2 & carry


@kernel(forceinline=True)
def _row_sum(words: Any, i: int) -> tuple[Any, Any]:
    word = words[i]
    return _add(word << _ONE | words[i - 1] >> _LAST, word, word >> _ONE | words[i + 1] << _LAST)


@kernel(forceinline=True)
def _add(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """A carry-save adder: the low and high digit of a + b + c, in each of 64 bits."""
    return a ^ b ^ c, a & b | c & (a ^ b)
