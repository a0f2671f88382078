"""Train one of the two networks that find nuclei, on dsb2018 and simulated images.

python training/train.py DATA size src/napari_tas/segmentation/weights/size.npz
python training/train.py DATA nuclei src/napari_tas/segmentation/weights/nuclei.npz
"""

import argparse
import time
from pathlib import Path

import torch
from augment import degrade, log_uniform
from sources import Sources
from torch.nn import functional as F
from unet import UNet

BATCHES_AT_ONCE = 16  # Drawing many batches in one go keeps a GPU busy.


def per_nucleus(labels, values, how):
    """At each pixel, the sum or maximum of `values` over the pixel's nucleus."""
    ids, values = labels.flatten(1), values.expand(labels.shape).flatten(1)
    # The background is spread over many slots: updates of a single one are slow.
    ids = torch.where(ids > 0, ids + ids.shape[1], torch.arange(ids.shape[1]))
    slots = torch.zeros(len(ids), ids.shape[1] + 2048)
    return slots.scatter_reduce(1, ids, values, how).gather(1, ids).view(labels.shape)


def depth_inside(labels):
    """Pixels to the nucleus's outline, by erosion with a cross and a square in turn."""
    padded = F.pad(labels.float(), (1, 1, 1, 1), mode="replicate")
    sides = [padded[..., 1:-1, :-2], padded[..., 1:-1, 2:], padded[..., :-2, 1:-1]]
    inner = (torch.stack([*sides, padded[..., 2:, 1:-1]]) == labels).all(0) & (labels > 0)
    outer = (~inner).half()
    depth = (labels > 0).float() - 0.5 * (labels > 0) + inner
    for step in range(18):
        across = F.max_pool2d(outer, (1, 3), 1, (0, 1))
        down = F.max_pool2d(outer if step % 2 else across, (3, 1), 1, (1, 0))
        outer = torch.maximum(across, down)
        depth += 1 - outer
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


# Channels, outputs, the range of typical diameters in pixels, crop sizes, targets and loss.
NETWORKS = {
    "nuclei": ((24, 48, 96), 4, (14, 32), (128, 128, 128, 96, 48), nuclei_targets, nuclei_loss),
    "size": ((16, 24, 48), 2, (1.5, 200), (128, 96, 64, 32), size_targets, size_loss),
}


def batches(sources, arguments):
    _, _, diameter_range, sizes, targets, _ = NETWORKS[arguments.network]
    while True:
        pool = []
        for size in sizes:
            batch = max(2, arguments.batch * 96 // size)
            diameters = log_uniform(range(batch * BATCHES_AT_ONCE), *diameter_range)
            views = sources.views(diameters.flatten(), size, arguments.real_share)
            images, labels = degrade(*views)
            pool += zip(images.split(batch), targets(labels, diameters).split(batch), strict=True)
        yield from (pool[i] for i in torch.randperm(len(pool)).tolist())


def train(arguments):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    sources = Sources(arguments.data, arguments.parts, arguments.scenes, arguments.seed, device)
    torch.manual_seed(arguments.seed)
    torch.backends.cudnn.benchmark = True
    widths, outputs, *_, loss_of = NETWORKS[arguments.network]
    network = UNet(arguments.widths or widths, outputs).to(
        device, memory_format=torch.channels_last
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 4e-3, arguments.steps, pct_start=0.05, cycle_momentum=False
    )
    start, total, source = time.monotonic(), 0, batches(sources, arguments)
    for step in range(1, arguments.steps + 1):
        with torch.device(device):
            images, target = next(source)
        with torch.autocast(device, torch.bfloat16):
            output = network(images.contiguous(memory_format=torch.channels_last))
        loss = loss_of(output.float(), target)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
        total += loss.detach()
        if step % 1000 == 0:
            print(
                f"{arguments.output.name} {step}: {total / 1000:.4f}, {time.monotonic() - start:.0f} s"
            )
            total = 0
            network.export(arguments.output)
            network.train()
    network.export(arguments.output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds nuclei/dsb2018")
    parser.add_argument("network", choices=NETWORKS)
    parser.add_argument("output", type=Path)
    parser.add_argument("--parts", nargs="+", default=["train", "validation"])
    parser.add_argument("--steps", type=int, default=30000)
    parser.add_argument("--batch", type=int, default=64, help="crops of 96 pixels in a batch")
    parser.add_argument("--scenes", type=int, default=2000, help="simulated images")
    parser.add_argument("--real-share", type=float, default=0.6)
    parser.add_argument("--widths", type=int, nargs=3)
    parser.add_argument("--seed", type=int, default=0)
    train(parser.parse_args())
