"""The outline and the stain of one simulated nucleus."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi


@dataclass
class Style:
    """What the nuclei of one scene have in common."""

    diameter: float
    size_spread: float
    elongation: float
    irregularity: float
    lobed: float  # The share of such nuclei.
    brightness_spread: float
    dome: float
    rim: float
    chromocentres: float
    nucleoli: float
    hollow: float  # The share of such nuclei.
    overlap: float


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def sometimes(rng, chance, low, high):
    return rng.uniform(low, high) if rng.random() < chance else 0.0


def smooth_noise(rng, size, grain):
    """Noise of unit variance whose features are about `grain` pixels wide."""
    step = max(1, int(grain / 2))
    noise = ndi.gaussian_filter(rng.standard_normal((size // step + 2,) * 2, "f4"), grain / step)
    noise = (noise - noise.mean()) / noise.std()
    return ndi.zoom(noise, step, order=1)[:size, :size] if step > 1 else noise[:size, :size]


def outline(rng, dy, dx, diameter, elongation, irregularity, direction=None):
    """Distance from the centre in units of the way to the outline: under 1 is inside."""
    stretch = np.sqrt(1 + elongation * rng.uniform(0.2, 1.3))
    if direction is None:
        direction = rng.uniform(0, np.pi)
    else:
        stretch = np.sqrt(1 + elongation * rng.uniform(0.8, 1.2))
    turned = (dx + 1j * dy) * np.exp(-1j * direction) / (diameter / 2)
    along, across = turned.real / stretch, turned.imag * stretch
    across = across + rng.normal(0, 1.5 * irregularity) * (along**2 - 0.3)
    angle = np.arctan2(across, along)
    radius = 1 + sum(
        rng.normal(0, irregularity / (k - 1)) * np.cos(k * angle + rng.uniform(0, 7))
        for k in range(3, 7)
    )
    notch = np.angle(np.exp(1j * (angle - rng.uniform(0, 7)))) / rng.uniform(0.15, 0.5)
    radius = radius - sometimes(rng, 3 * irregularity, 0.1, 0.4) * np.exp(-(notch**2))
    return np.hypot(along, across) / np.maximum(radius, 0.35)


def lobed_outline(rng, dy, dx, diameter):
    """As `outline`, for a body with buds that together are no larger than a usual nucleus."""
    body = diameter * rng.uniform(0.7, 0.95)
    radial = outline(rng, dy, dx, body, 0.6, 0.08)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        bud, angle = body * rng.uniform(0.35, 0.85), rng.uniform(0, 7)
        way = (body + bud) / 2 * rng.uniform(0.5, 0.85)
        lobe = outline(rng, dy - way * np.sin(angle), dx - way * np.cos(angle), bud, 0.4, 0.05)
        # A soft minimum rounds the neck.
        radial = -np.logaddexp(-9 * radial, -9 * lobe) / 9
    return radial


def blobs(rng, inside, count, sigma):
    """`count` Gaussian blobs, of height up to 1, at random places `inside`."""
    image = np.zeros(inside.shape, "f4")
    places = np.flatnonzero(inside)
    if count and places.size:
        image.flat[rng.choice(places, count)] = rng.uniform(0.3, 1, count)
        image = ndi.gaussian_filter(image, sigma) * max(1, 2 * np.pi * sigma**2)
    return image


def stain(rng, radial, texture, style):
    """The light of one nucleus."""
    size = style.diameter
    light = 1 - style.dome + style.dome * np.sqrt(np.clip(1 - radial**2, 0, 1))
    light *= 1 - style.rim + style.rim * np.exp(-(((1 - radial) / rng.uniform(0.12, 0.4)) ** 2))
    light *= np.exp(texture * rng.uniform(0.6, 1.3))
    holes = blobs(rng, radial < 0.6, rng.integers(5), size * rng.uniform(0.04, 0.11))
    light *= 1 - style.nucleoli * np.minimum(2 * holes**2, 1)
    if rng.random() < style.hollow:
        voids = blobs(rng, radial < 0.5, rng.integers(1, 7), size * rng.uniform(0.08, 0.2))
        wall = np.clip((rng.uniform(0.7, 0.95) - radial) / 0.15, 0, 1)
        light *= 1 - rng.uniform(0.5, 0.95) * wall * np.minimum(4 * voids**2, 1)
    spots = blobs(rng, radial < 0.9, rng.integers(4, 35), size * rng.uniform(0.014, 0.045))
    light += style.chromocentres * spots
    light *= np.clip((1 - radial) * size / 2 + 0.5, 0, 1)
    if rng.random() < 0.04:
        light = ndi.gaussian_filter(light, size * rng.uniform(0.02, 0.06))
    return light * np.exp(np.clip(rng.normal(), -2, 2) * style.brightness_spread)
