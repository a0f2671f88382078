"""The network in PyTorch, and its export for `napari_tas.segmentation.network`."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval


def normed(inputs, outputs, size=3, stride=1):
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class UNet(nn.Module):
    """A residual U-Net that works at 1/2, 1/4 and 1/8 of the image's size."""

    def __init__(self, widths, outputs):
        super().__init__()
        a, b, c = widths
        layers = {
            "down0": normed(1, a, 5, 2),
            "down1": normed(a, b, 3, 2),
            "down2": normed(b, c, 3, 2),
            "up1": normed(c, 4 * b, 1),
            "up0": normed(b, 4 * a, 1),
            "head": nn.Conv2d(a, 4 * outputs, 3, padding=1),
        }
        for level, width in enumerate(widths):
            for name in ("encode", "decode"):
                layers |= {f"{name}{level}{half}": normed(width, width) for half in "ab"}
        self.layers = nn.ModuleDict(layers)

    def block(self, name, x):
        return (x + self.layers[name + "b"](self.layers[name + "a"](x).relu())).relu()

    def forward(self, image):
        x, skips = torch.asinh(4 * image.clamp(-1, 50)) / 2, []
        for level in range(3):
            # Half precision would round faint nuclei on a bright background away.
            with torch.autocast("cpu", torch.bfloat16, level > 0):
                x = self.layers[f"down{level}"](x).relu()
            x = self.block(f"encode{level}", x.bfloat16(memory_format=torch.channels_last))
            skips.append(x)
        x = self.block("decode2", x)
        for level in (1, 0):
            x = skips[level] + F.pixel_shuffle(self.layers[f"up{level}"](x), 2)
            x = self.block(f"decode{level}", x.contiguous(memory_format=torch.channels_last))
        return F.pixel_shuffle(self.layers["head"](x), 2)

    def load(self, path):
        """Take over exported weights. Their batch norm stays folded in."""
        arrays = {name: torch.tensor(array).float() for name, array in np.load(path).items()}
        for name, layer in list(self.layers.items()):
            plain = self.layers[name] = layer[0] if isinstance(layer, nn.Sequential) else layer
            plain.weight = nn.Parameter(arrays[name].permute(3, 2, 0, 1))
            plain.bias = nn.Parameter(arrays[name + "_bias"])

    def export(self, path):
        """Plain half-precision arrays, kernels as (Y, X, in, out), with batch norm folded in."""
        arrays = {}
        for name, layer in self.eval().layers.items():
            fused = fuse_conv_bn_eval(*layer) if isinstance(layer, nn.Sequential) else layer
            arrays[name] = fused.weight.permute(2, 3, 1, 0)
            arrays[name + "_bias"] = fused.bias
        np.savez(path, **{name: a.detach().half().cpu().numpy() for name, a in arrays.items()})
