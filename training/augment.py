"""What microscopes, cameras and file formats do to an image, on batches (N, 1, Y, X)."""

import math

import torch
from scenes import MOST_NUCLEI
from torch.nn import functional as F

HAZE_GRAINS = (3, 0.08), (8, 0.15), (24, 0.4), (64, 0.8)


def uniform(like, low, high):
    return low + (high - low) * torch.rand(len(like), 1, 1, 1)


def log_uniform(like, low, high):
    return uniform(like, math.log(low), math.log(high)).exp()


def chance(like, share):
    return uniform(like, 0, 1) < share


def blur(images, sigma):
    """A Gaussian blur with its own `sigma` for each image."""
    taps = (-0.5 * (torch.arange(-4, 5) / sigma.view(-1, 1).clamp(min=0.05)) ** 2).softmax(1)
    stack = F.pad(images, (4, 4, 4, 4), mode="replicate").transpose(0, 1)
    stack = F.conv2d(stack, taps[:, None, None, :], groups=len(images))
    return F.conv2d(stack, taps[:, None, :, None], groups=len(images)).transpose(0, 1)


def clouds(like, grain):
    nodes = like.shape[-1] // grain + 2
    return F.interpolate(torch.randn(len(like), 1, nodes, nodes), like.shape[-1], mode="bicubic")


def stretch(images):
    """The 1st percentile to 0 and the 99.8th to 1, as the package does."""
    ordered = images[..., ::2, ::2].flatten(1).sort().values
    low, high = (ordered[:, int(q * ordered.shape[1])].view(-1, 1, 1, 1) for q in (0.01, 0.998))
    return (images - low) / (high - low).clamp(min=1e-3)


def dilate(images, down, across):
    """The maximum within this many pixels along each axis. Much faster than max_pool2d."""
    result = images.clone()
    for axis in [-2] * down + [-1] * across:
        n = result.shape[axis] - 1
        pairs = torch.maximum(result.narrow(axis, 0, n), result.narrow(axis, 1, n))
        result.narrow(axis, 0, n).copy_(pairs)
        later = result.narrow(axis, 1, n)
        torch.maximum(later, pairs, out=later)
    return result


def per_nucleus(labels, values, how):
    """At each pixel, the sum or maximum of `values` over the pixel's nucleus."""
    ids, values = labels.flatten(1), values.expand(labels.shape).flatten(1)
    # The background is spread over many slots: updates of a single one are slow.
    ids = torch.where(ids > 0, ids + ids.shape[1], torch.arange(ids.shape[1]))
    slots = torch.zeros(len(ids), ids.shape[1] + 2 * MOST_NUCLEI + 1)
    return slots.scatter_reduce(1, ids, values, how).gather(1, ids).view(labels.shape)


def crowd(images, labels):
    """Add those nuclei of the mirror image that find room, so that more nuclei touch."""
    other = labels.flip(-1)
    taken = per_nucleus(other, (labels > 0).float(), "sum")
    added = (other > 0) & (taken < 0.12 * per_nucleus(other, torch.ones(1), "sum"))
    added &= chance(images, 0.2)
    mask = blur(dilate(added, 1, 1).float(), uniform(images, 0.6, 1.2))
    images = images + mask * (images.flip(-1) - images).relu()
    return images, torch.where(added & (labels == 0), other + MOST_NUCLEI, labels)


def glare(like, diameters):
    """A speck of dirt that outshines the nuclei, with a wide halo."""
    axis = torch.arange(like.shape[-1])
    dy, dx = (at - uniform(like, 0, len(axis)) for at in (axis[:, None], axis))
    squeeze, radius = log_uniform(like, 0.7, 1.4), diameters * log_uniform(like, 0.1, 0.6)
    distance = ((dy * squeeze) ** 2 + (dx / squeeze) ** 2) / radius**2
    distance = distance * (clouds(like, 8) * uniform(like, 0, 0.25)).exp()
    core = (1 + distance ** uniform(like, 1, 2)) ** -uniform(like, 1, 1.6)
    return log_uniform(like, 3, 30) * (core + uniform(like, 0, 0.15) / (1 + distance / 6))


def haze(like):
    """Patchy background light, from fine to coarse."""
    patches = sum(clouds(like, grain) * uniform(like, 0, most) for grain, most in HAZE_GRAINS)
    return patches.exp() * log_uniform(like, 0.05, 1)


def frame(like):
    """What lies beyond a straight edge near a side."""
    axis = torch.linspace(-1, 1, like.shape[-1])
    angle = (uniform(like, 0, 4).floor() + uniform(like, 0, 1) * chance(like, 0.3)) * math.pi / 2
    return axis[:, None] * angle.sin() + axis * angle.cos() > uniform(like, 0.2, 0.95)


def degrade(images, labels, real, diameters):
    """Degraded images, and their labels, of which blank images have none.

    Half of the real images stay nearly as they are: their faintest nuclei count too.
    """
    harsh = ~real.view(-1, 1, 1, 1) | chance(images, 0.5)

    def maybe(share):
        return harsh & chance(images, share)

    blank = maybe(0.05)
    images, labels = crowd(images, labels)
    images, labels = images * ~blank, labels * ~blank
    gamma = torch.where(maybe(0.5), log_uniform(images, 0.6, 1.6), log_uniform(images, 0.9, 1.1))
    images = images.sign() * images.abs() ** gamma
    specks = (torch.rand_like(images) < log_uniform(images, 1e-4, 3e-3)) * torch.rand_like(images)
    specks = blur(specks, uniform(images, 0.3, 0.9)) * log_uniform(images, 0.5, 10)
    images = images + specks * maybe(0.25)
    images = blur(images, uniform(images, 0.3, 1.2) * maybe(0.3))
    images = images + (clouds(images, 24) - 0.5).relu() * uniform(images, 0, 0.2) * maybe(0.2)
    dirty = maybe(0.2)
    dirt = dirty * (glare(images, diameters) + glare(images, diameters) * chance(images, 0.4))
    images, labels = images + dirt + haze(images) * maybe(0.3), labels * (dirt < 4)
    light = (clouds(images, 96) * uniform(images, 0, 0.5) * maybe(0.6)).exp()
    images = (images + log_uniform(images, 0.03, 1.5) * maybe(0.6)) * light

    grain = blur(torch.randn_like(images), uniform(images, 0.3, 2) * chance(images, 0.5))
    grain = grain / grain.std((2, 3), keepdim=True)
    shot = (1 + images.relu() * uniform(images, 0, 3)).sqrt()
    images = images + grain * shot * log_uniform(images, 0.002, 0.09) * (maybe(0.8) | blank)
    images = torch.where(dirty, images.clamp(max=log_uniform(images, 3, 15)), images)
    steps = log_uniform(images, 6, 60)
    images = torch.where(maybe(0.12), (images * steps).round() / steps, images)
    # A stitched or registered image is zero where there was no camera, far below its offset.
    framed = maybe(0.04)
    beyond = framed & frame(images)
    images = (images + framed * log_uniform(images, 0.05, 4)) * ~beyond
    labels = labels * ~beyond

    occupied = (labels > 0).flatten(1).float().mean(1).view(-1, 1, 1, 1) > 0.01
    images = torch.where(blank | dirty | framed | occupied & maybe(0.7), stretch(images), images)
    images = torch.where(maybe(0.1) & occupied, images.clamp(max=uniform(images, 0.5, 1)), images)
    images = torch.where(maybe(0.08), (images - uniform(images, 0, 0.1)).relu(), images)
    # Crops that another program has masked are zero outside the nuclei.
    mask = blur((labels > 0).float(), uniform(images, 0.3, 0.7))
    images = torch.where(maybe(0.04) & occupied, (images + uniform(images, 0, 1)) * mask, images)
    gain = torch.where(
        maybe(0.25) & ~dirty, log_uniform(images, 0.15, 3), log_uniform(images, 0.7, 1.4)
    )
    # Where nuclei are very few, the percentiles see only the background.
    gain = torch.where(maybe(0.04) & ~blank, log_uniform(images, 2, 40), gain)
    return images * gain + uniform(images, -0.02, 0.3) * maybe(0.2), labels
