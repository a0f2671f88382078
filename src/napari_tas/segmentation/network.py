"""The small U-Nets in `weights/`, run with NumPy. `training/` defines and trains them."""

import functools
from importlib.resources import files
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_tas.core.arrays import Array

# Both sides of an input are multiples of this.
STRIDE = 8
# Patches are unrolled for this many values at a time, which stay in the processor's cache.
_UNROLLED = 2**17


class Network:
    """A residual U-Net that works at 1/2, 1/4 and 1/8 of the image's size, on YXC arrays."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self._weights = {name: array.astype(np.float32) for name, array in weights.items()}

    def __call__(self, plane: Array) -> Array:
        """The (outputs, Y, X) maps of a stretched float32 plane."""
        x, skips = np.arcsinh(4 * plane.clip(-1, 50))[..., None] / 2, []
        for level in range(3):
            x = self._block(f"encode{level}", _relu(self._convolve(f"down{level}", x, stride=2)))
            skips.append(x)
        x = self._block("decode2", self._block("middle", x))
        for level in (1, 0):
            x = skips[level] + _unshuffle(self._convolve(f"up{level}", x))
            x = self._block(f"decode{level}", x)
        return np.ascontiguousarray(_unshuffle(self._convolve("head", x)).transpose(2, 0, 1))

    def _block(self, name: str, x: Array) -> Array:
        change = self._convolve(name + "b", _relu(self._convolve(name + "a", x)))
        return _relu(np.add(change, x, out=change))

    def _convolve(self, name: str, x: Array, stride: int = 1) -> Array:
        kernel = self._weights[name]
        size, _, inputs, outputs = kernel.shape
        edge, (height, width, _) = size // 2, x.shape
        padded = np.zeros((height + 2 * edge, width + 2 * edge, inputs), np.float32)
        padded[edge : edge + height, edge : edge + width] = x
        patches = sliding_window_view(padded, (size, size, inputs))[::stride, ::stride, 0]
        matrix = kernel.reshape(-1, outputs)
        result = np.empty((*patches.shape[:2], outputs), np.float32)
        rows = max(_UNROLLED // patches[0].size, 128 // result.shape[1], 1)
        for top in range(0, len(result), rows):
            unrolled = np.ascontiguousarray(patches[top : top + rows]).reshape(-1, len(matrix))
            np.matmul(unrolled, matrix, out=result[top : top + rows].reshape(-1, outputs))
        # Whole rows at once: NumPy is slow on a short last axis.
        result.reshape(len(result), -1)[:] += np.tile(
            self._weights[name + "_bias"], result.shape[1]
        )
        return result


@functools.cache
def network(name: Literal["size", "nuclei"]) -> Network:
    with (files(__package__) / "weights" / f"{name}.npz").open("rb") as file:
        return Network(dict(np.load(file)))


def _relu(x: Array) -> Array:
    return np.maximum(x, np.float32(0), out=x)


def _unshuffle(x: Array) -> Array:
    """Twice the height and width from a quarter of the channels."""
    height, width, _ = x.shape
    blocks = x.reshape(height, width, 2, -1).swapaxes(1, 2)
    return blocks.reshape(2 * height, 2 * width, -1)
