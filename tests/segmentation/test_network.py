from importlib.resources import files

import numpy as np
import pytest
from scipy import ndimage

from napari_tas.segmentation.network import network

WEIGHTS = files("napari_tas.segmentation") / "weights"


def plainly(weights, plane):
    """The network of training/unet.py, one channel at a time, on CYX arrays."""

    def convolve(name, x, stride=1):
        kernels = weights[name].astype(float).transpose(3, 2, 0, 1)
        maps = [
            sum(ndimage.correlate(a, k, mode="constant") for a, k in zip(x, kernel, strict=True))
            for kernel in kernels
        ]
        return np.array(maps)[:, ::stride, ::stride] + weights[name + "_bias"][:, None, None]

    def block(name, x):
        return (x + convolve(name + "b", convolve(name + "a", x).clip(0))).clip(0)

    def doubled(x):
        result = np.empty((len(x) // 4, 2 * x.shape[1], 2 * x.shape[2]))
        for k, part in enumerate(np.split(x, 4)):
            result[:, k // 2 :: 2, k % 2 :: 2] = part
        return result

    half = block("encode0", convolve("down0", np.arcsinh(4 * plane[None]) / 2, 2).clip(0))
    quarter = block("encode1", convolve("down1", half, 2).clip(0))
    eighth = block("encode2", convolve("down2", quarter, 2).clip(0))
    eighth = block("decode2", block("middle", eighth))
    quarter = block("decode1", quarter + doubled(convolve("up1", eighth)))
    return doubled(convolve("head", block("decode0", half + doubled(convolve("up0", quarter)))))


@pytest.mark.parametrize("name", ["size", "nuclei"])
def test_equals_a_plain_reference(name, monkeypatch):
    monkeypatch.setattr("napari_tas.segmentation.network._UNROLLED", 1)
    plane = np.random.default_rng(0).random((40, 48), np.float32)
    plane[10:30, 15:35] += 2
    expected = plainly(dict(np.load(WEIGHTS / f"{name}.npz")), plane.astype(float))
    np.testing.assert_allclose(network(name)(plane), expected, atol=1e-3)


def test_weights_are_under_two_megabytes():
    assert 0 < sum(len(file.read_bytes()) for file in WEIGHTS.iterdir()) < 2e6
