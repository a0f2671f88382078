"""To and from the scale of brightness and size at which objects are found."""

from typing import NamedTuple, Self

import numpy as np
from PIL import Image
from scipy import ndimage

from napari_tas.core.arrays import Array
from napari_tas.core.jit import kernel
from napari_tas.segmentation.network import STRIDE

# A blanked area counts as at most this far below the other pixels, in units of their range.
_DEEPEST_BLANK = 1.5


class Levels(NamedTuple):
    """The values of an image that stand for 0 and for 1, and its largest."""

    low: float
    high: float
    maximum: float
    blanked: bool = False  # A frame or mask lies far below `low`.

    @classmethod
    def of(cls, sample: Array, maximum: float) -> Self:
        """From a sample of the pixels, so that a few hot ones do not matter."""
        finite = sample[np.isfinite(sample)].astype(np.float64)
        if not finite.size:
            return cls(0, 0, 0)
        low, high = np.percentile(finite, [1, 99.8])
        kept = finite[finite > low]
        if low == finite.min() and kept.size > finite.size / 4:
            floor = np.percentile(kept, 1)
            raised = floor - _DEEPEST_BLANK * (high - floor)
            if low < raised < floor:
                return cls(float(raised), float(high), maximum, blanked=True)
        return cls(float(low), float(high if high > low else maximum), maximum)

    @property
    def blank(self) -> bool:
        return self.high <= self.low

    def stretch(self, plane: Array) -> Array:
        """The plane from 0 to about 1 in float32, with NaN pixels filled from their neighbours."""
        exact = np.result_type(plane.dtype, np.float32)
        stretched = np.subtract(plane, self.low, dtype=exact)
        stretched /= self.high - self.low
        if plane.dtype.kind == "f" and not (known := np.isfinite(stretched)).all():
            stretched[~known] = 0
            stretched[~known] = ndimage.grey_closing(stretched, 3)[~known]
        if self.blanked:
            np.maximum(stretched, 0, out=stretched)
        return np.ascontiguousarray(stretched, np.float32)


def rescaled(plane: Array, zoom: float) -> Array:
    """A float32 plane at about `zoom` times its size, with sides that the networks take."""
    height, width = (max(round(side * zoom / STRIDE), 1) * STRIDE for side in plane.shape)
    picture = Image.fromarray(plane)
    return np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2))


def restored(labels: Array, inside: Array, shape: tuple[int, ...]) -> Array:
    """Labels at the image's own `shape`, with smooth outlines where `inside` passes through 0."""
    result = np.zeros(shape, np.int32)
    y, x = ((np.arange(n) + 0.5) * m / n + 0.5 for n, m in zip(shape, labels.shape, strict=True))
    labels, inside = np.pad(labels, 1, "edge"), np.pad(inside, 1, "edge")
    _interpolate(labels.astype(np.int32), inside.astype(np.float32), y, x, result)
    return result


@kernel()
def _interpolate(labels: Array, inside: Array, rows: Array, columns: Array, out: Array) -> None:
    """Each pixel takes the label that holds the largest share of its four neighbours."""
    for y in range(len(rows)):
        i = int(rows[y])
        v = rows[y] - i
        for x in range(len(columns)):
            j = int(columns[x])
            ids = labels[i, j], labels[i, j + 1], labels[i + 1, j], labels[i + 1, j + 1]
            if ids[0] == ids[1] == ids[2] == ids[3]:
                out[y, x] = ids[0]
                continue
            u = columns[x] - j
            shares = (1 - v) * (1 - u), (1 - v) * u, v * (1 - u), v * u
            level, best, largest = 0.0, 0, 0.0
            for k in range(4):
                level += shares[k] * inside[i + k // 2, j + k % 2]
                share = 0.0
                for other in range(4):
                    share += shares[other] * (ids[other] == ids[k])
                if ids[k] and share > largest:
                    best, largest = ids[k], share
            if level > 0:
                out[y, x] = best
