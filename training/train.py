"""Train one of the two networks that find nuclei, on dsb2018 and simulated images.

docs/nuclei.md gives the commands that made the package's weights.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from augment import degrade, dilate, log_uniform, per_nucleus
from sources import Sources
from torch.nn import functional as F
from torch.utils.data import DataLoader, IterableDataset
from unet import UNet

BATCHES_AT_ONCE = 4  # Drawing many batches in one go is faster.
BATCH = 16  # Of 96-pixel crops. Smaller crops come in larger batches.
RATE, WARM_UP = 3e-3, 300


def depth_inside(labels):
    """Pixels to the nucleus's outline, by erosion with a cross and a square in turn."""
    padded = F.pad(labels.float(), (1, 1, 1, 1), mode="replicate")
    sides = [padded[..., 1:-1, :-2], padded[..., 1:-1, 2:], padded[..., :-2, 1:-1]]
    inner = (torch.stack([*sides, padded[..., 2:, 1:-1]]) == labels).all(0) & (labels > 0)
    outer = ~inner
    depth = (labels > 0).float() - 0.5 * (labels > 0) + inner
    for step in range(18):
        across = dilate(outer, 0, 1)
        down = dilate(outer if step % 2 else across, 1, 0)
        outer = across | down
        depth += ~outer
    return depth


def nuclei_targets(labels, diameters):
    """Foreground, depth from 0 to 1, the way to the centre in units of 8 pixels, and a weight."""
    inside = (labels > 0).float()
    area = per_nucleus(labels, inside, "sum").clamp(min=1)
    axis = torch.arange(labels.shape[-1]).float()
    ways = [per_nucleus(labels, at, "sum") / area - at for at in (axis[:, None], axis)]
    depth = depth_inside(labels)
    depth = depth / per_nucleus(labels, depth, "amax").clamp(min=1)
    # A small nucleus counts as much as a large one in the score.
    weight = torch.where(labels > 0, (diameters**2 * 0.785 / area).sqrt().clamp(0.7, 3), 1)
    # Most errors are neighbours taken for one.
    contacts = (labels > 0) & (dilate(labels.short(), 2, 2) > labels)
    weight = weight * (1 + dilate(contacts, 2, 2) * inside)
    return torch.cat([inside, depth, *(way * inside / 8 for way in ways), weight], 1)


def nuclei_loss(output, target):
    inside, weight = target[:, :1], target[:, 4:]
    losses = F.binary_cross_entropy_with_logits(output[:, :1], inside, reduction="none")
    losses += 2 * F.binary_cross_entropy_with_logits(
        output[:, 1:2], target[:, 1:2], reduction="none"
    )
    ways = F.smooth_l1_loss(output[:, 2:], target[:, 2:4], beta=0.1, reduction="none")
    return ((losses + 1.5 * inside * ways.sum(1, keepdim=True)) * weight).mean()


def size_targets(labels, diameters):
    """Nuclei of images whose typical diameter is 6 to 44 pixels, and its log2 above 16."""
    octaves = (diameters / 16).log2()
    in_range = ((1.7 - octaves.abs()) / 0.5).clamp(0, 1)
    return torch.cat([(labels > 0) * in_range, octaves.expand(labels.shape)], 1)


def size_loss(output, target):
    found = F.binary_cross_entropy_with_logits(output[:, 0], target[:, 0])
    error = F.smooth_l1_loss(output[:, 1], target[:, 1], beta=0.2, reduction="none")
    return found + (error * target[:, 0]).mean()


class Recipe(NamedTuple):
    widths: tuple[int, int, int]
    outputs: int
    diameters: tuple[float, float]  # The range of a view's typical nucleus, in pixels.
    crops: tuple[int, ...]
    targets: Callable
    loss: Callable
    steps: int
    real_share: float
    frozen: float = 0  # The last share of the steps, in which batch norm acts as it will in use.


RECIPES = {
    "size": Recipe(
        (16, 24, 40), 2, (1.5, 320), (128, 96, 96, 48, 24), size_targets, size_loss, 8000, 0.4
    ),
    "nuclei": Recipe(
        (32, 64, 96),
        4,
        (14, 32),
        (128, 96, 96, 96, 96, 96, 64, 32),
        nuclei_targets,
        nuclei_loss,
        34000,
        0.6,
        frozen=0.1,
    ),
}


class Batches(IterableDataset):
    """Endless degraded views with their targets."""

    def __init__(self, sources, recipe):
        self.sources, self.recipe = sources, recipe

    def __iter__(self):
        while True:
            pool = [batch for size in self.recipe.crops for batch in self.of_size(size)]
            yield from (pool[i] for i in torch.randperm(len(pool)).tolist())

    def of_size(self, size):
        batch = BATCH * 96 // size
        diameters = log_uniform(range(batch * BATCHES_AT_ONCE), *self.recipe.diameters)
        views = self.sources.views(diameters.flatten(), size, self.recipe.real_share)
        images, labels = degrade(*views, diameters)
        targets = self.recipe.targets(labels, diameters)
        return zip(images.split(batch), targets.split(batch), strict=True)


def optimisers_of(network):
    """Muon for the inner kernels, where it learns about twice as fast, and AdamW for the rest."""
    inner = [
        layer.matrix for name, layer in network.layers.items() if name not in ("down0", "head")
    ]
    rest = [p for p in network.parameters() if all(p is not matrix for matrix in inner)]
    return (
        torch.optim.Muon(inner, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0, fused=True),
    )


def train(sources, recipe, output):
    network = UNet(recipe.widths, recipe.outputs)
    optimisers = optimisers_of(network)
    batches = DataLoader(Batches(sources, recipe), None, num_workers=1, prefetch_factor=64)
    start, total = time.monotonic(), 0
    for done, (images, targets) in zip(range(1, recipe.steps + 1), batches, strict=False):
        network.train(done <= round((1 - recipe.frozen) * recipe.steps))
        network.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            maps = network(images)
        loss = recipe.loss(maps.float().contiguous(), targets)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = RATE * min(done / WARM_UP, 1 - done / recipe.steps)
            optimiser.step()
        total += loss.item()
        if done % 500 == 0:
            print(f"{output.stem} {done}: {total / 500:.4f}, {time.monotonic() - start:.0f} s")
            network.export(output)
            total = 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds nuclei/dsb2018")
    parser.add_argument("network", choices=RECIPES)
    parser.add_argument("output", type=Path, help="the folder for the weights")
    parser.add_argument("--scenes", type=int, default=1500, help="simulated images")
    arguments = parser.parse_args()
    sources = Sources(arguments.data, arguments.scenes)
    torch.manual_seed(0)
    train(sources, RECIPES[arguments.network], arguments.output / f"{arguments.network}.npz")
