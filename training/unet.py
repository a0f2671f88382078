"""The network in PyTorch, and its export for `napari_tas.segmentation.network`."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


class Convolution(nn.Module):
    """A convolution and batch norm. The kernel is held as a matrix, as the optimiser needs."""

    def __init__(self, inputs, outputs, size=3, stride=1, normed=True):
        super().__init__()
        self.shape, self.stride = (outputs, size, size, inputs), stride
        self.matrix = nn.Linear(size * size * inputs, outputs).weight
        self.norm = nn.BatchNorm2d(outputs, momentum=0.02) if normed else None
        self.bias = None if normed else nn.Parameter(torch.zeros(outputs))

    def forward(self, x):
        kernel = self.matrix.view(self.shape).permute(0, 3, 1, 2)
        x = F.conv2d(x, kernel, self.bias, self.stride, self.shape[1] // 2)
        return self.norm(x) if self.norm else x

    def folded(self):
        """The kernel as (Y, X, in, out) and the bias, with batch norm folded in."""
        kernel, norm = self.matrix.view(self.shape).permute(1, 2, 3, 0), self.norm
        if not norm:
            return kernel, self.bias
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        return kernel * scale, norm.bias - norm.running_mean * scale


def unshuffle(x):
    """Twice the height and width from a quarter of the channels, which stay last in memory."""
    blocks = x.permute(0, 2, 3, 1).unflatten(3, (2, 2, -1)).transpose(2, 3)
    return blocks.flatten(1, 2).flatten(2, 3).permute(0, 3, 1, 2)


class UNet(nn.Module):
    """A residual U-Net that works at 1/2, 1/4 and 1/8 of the image's size."""

    def __init__(self, widths, outputs):
        super().__init__()
        a, b, c = widths
        layers = {
            "down0": Convolution(1, a, 5, 2),
            "down1": Convolution(a, b, 3, 2),
            "down2": Convolution(b, c, 3, 2),
            "up1": Convolution(c, 4 * b, 1),
            "up0": Convolution(b, 4 * a, 1),
            "head": Convolution(a, 4 * outputs, normed=False),
        }
        blocks = {f"{way}{i}": widths[i] for way in ("encode", "decode") for i in range(3)}
        for name, width in (blocks | {"middle": c}).items():
            layers |= {name + half: Convolution(width, width) for half in "ab"}
        self.layers = nn.ModuleDict(layers)

    def block(self, name, x):
        return self.layers[name + "b"](self.layers[name + "a"](x).relu_()).add_(x).relu_()

    def forward(self, image):
        x, skips = torch.asinh(4 * image.clamp(-1, 50)) / 2, []
        for level in range(3):
            # Half precision would round faint nuclei on a bright background away.
            with torch.autocast("cpu", torch.bfloat16, level > 0):
                x = self.layers[f"down{level}"](x).relu_()
            x = self.block(f"encode{level}", x.bfloat16(memory_format=torch.channels_last))
            skips.append(x)
        x = self.block("decode2", self.block("middle", x))
        for level in (1, 0):
            x = self.block(f"decode{level}", skips[level] + unshuffle(self.layers[f"up{level}"](x)))
        return unshuffle(self.layers["head"](x))

    def export(self, path):
        """Plain half-precision arrays."""
        arrays = {}
        for name, layer in self.layers.items():
            arrays[name], arrays[name + "_bias"] = layer.folded()
        np.savez(path, **{name: a.detach().half().numpy() for name, a in arrays.items()})
