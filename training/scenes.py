"""Simulated nuclear stains, for what the real training images lack.

These are large nuclei with chromocentres and nucleoli, packed tissue, and debris.
"""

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
    brightness_spread: float
    dome: float
    rim: float
    chromocentres: float
    nucleoli: float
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


def outline(rng, dy, dx, diameter, elongation, irregularity):
    """Distance from the centre in units of the way to the outline: under 1 is inside."""
    stretch = np.sqrt(1 + elongation * rng.uniform(0.2, 1.3))
    turned = (dx + 1j * dy) * np.exp(1j * rng.uniform(0, np.pi)) / (diameter / 2)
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
    spots = blobs(rng, radial < 0.9, rng.integers(4, 35), size * rng.uniform(0.014, 0.045))
    light += style.chromocentres * spots
    light *= np.clip((1 - radial) * size / 2 + 0.5, 0, 1)
    if rng.random() < 0.04:
        light = ndi.gaussian_filter(light, size * rng.uniform(0.02, 0.06))
    return light * np.exp(np.clip(rng.normal(), -2, 2) * style.brightness_spread)


def window(centre, reach, size):
    """The slices round `centre`, and each pixel's way from it."""
    box = tuple(slice(max(0, int(c - reach)), min(size, int(c + reach) + 1)) for c in centre)
    y, x = np.ogrid[box]
    return box, (y - centre[0]).astype("f4"), (x - centre[1]).astype("f4")


def place_nuclei(rng, size, style):
    """The image and labels of nuclei that lie apart, press on each other, or overlap."""
    count = int(np.ceil(log_uniform(rng, 0.04, 1.1) * (size / style.diameter) ** 2))
    clustering, additive = rng.uniform(0, 0.95), sometimes(rng, 0.5, 0.3, 1)
    texture = sum(
        smooth_noise(rng, size, style.diameter * grain) * rng.uniform(0, strength)
        for grain, strength in ((0.015, 0.2), (0.04, 0.2), (0.15, 0.15))
    )
    own, total = np.zeros((2, size, size), "f4")
    nearest, second = np.full((2, size, size), 9, "f4")
    labels = np.zeros((size, size), np.int32)
    centres = []
    for _ in range(min(3 * count, 1500)):
        diameter = style.diameter * np.exp(np.clip(rng.normal(), -2, 2) * style.size_spread)
        centre = rng.uniform(-0.3 * diameter, size + 0.3 * diameter, 2)
        if centres and rng.random() < clustering:
            way = rng.normal(size=2)
            way *= style.diameter * rng.uniform(0.7, 1.2) / np.hypot(*way)
            centre = np.clip(centres[rng.integers(len(centres))] + way, -2, size + 2)
        if nearest[tuple(np.clip(centre, 0, size - 1).astype(int))] < 1.3:
            continue
        box, dy, dx = window(centre, 1.1 * diameter, size)
        dividing = rng.random() < 0.025
        shape = (0.7 * diameter, 2, 0.25) if dividing else None
        radial = outline(rng, dy, dx, *(shape or (diameter, style.elongation, style.irregularity)))
        inside = radial < 1
        if not inside.any() or (labels[box][inside] > 0).mean() > style.overlap:
            continue
        centres.append(centre)
        light = stain(rng, radial, texture[box], style) * (rng.uniform(1.5, 3) if dividing else 1)
        wins = radial < nearest[box]
        second[box] = np.minimum(second[box], np.maximum(nearest[box], radial))
        nearest[box][wins], own[box][wins] = radial[wins], light[wins]
        labels[box][wins & inside] = len(centres)
        total[box] += light
        if len(centres) == count:
            break
    seam = np.exp(-(((second - nearest) / rng.uniform(0.05, 0.16)) ** 2))
    depth = rng.uniform(0, 0.3) if additive else rng.uniform(0.15, 1)
    return (own + additive * (total - own)) * (1 - depth * seam), labels


def debris(rng, size, diameter):
    """What is no nucleus: dim blurred lumps, bright crumbs, swarms of specks, and fibres."""
    image = np.zeros((size, size), "f4")
    for _ in range(rng.poisson(min(40, sometimes(rng, 0.8, 0, 0.1) * (size / diameter) ** 2))):
        box, dy, dx = window(rng.uniform(0, size, 2), 1.4 * diameter, size)
        kind = rng.choice(["lump", "crumb", "swarm", "fibre"], p=[0.45, 0.35, 0.14, 0.06])
        if kind == "lump":
            lump = outline(rng, dy, dx, diameter * rng.uniform(0.25, 1), 0.5, 0.1)
            edge = np.tanh((1 - lump) / rng.uniform(0.2, 0.7))
            image[box] += (1 + edge) / 2 * log_uniform(rng, 0.06, 0.7)
        elif kind == "crumb":
            crumb = outline(rng, dy, dx, diameter * rng.uniform(0.06, 0.3), 1, 0.2) < 1
            soft = ndi.gaussian_filter(crumb.astype("f4"), diameter * rng.uniform(0.01, 0.06))
            image[box] += soft * log_uniform(rng, 0.2, 4)
        elif kind == "swarm":
            area = np.hypot(dy, dx) < diameter * rng.uniform(0.2, 1)
            specks = blobs(rng, area, rng.integers(3, 30), diameter * rng.uniform(0.01, 0.03))
            image[box] += specks * log_uniform(rng, 0.2, 2)
        else:
            fibre = outline(rng, dy, dx, diameter * 0.4, 30, 0.05)
            image[box] += np.exp(-(fibre**2)) * log_uniform(rng, 0.1, 1.5)
    return image


def scene(seed):
    """A simulated image and its labels."""
    rng = np.random.default_rng(seed)
    diameter, size = [(11, 256), (30, 320), (48, 400), (110, 512)][
        rng.choice(4, p=[0.08, 0.47, 0.25, 0.2])
    ]
    style = Style(
        diameter=diameter * rng.uniform(0.85, 1.2),
        size_spread=rng.uniform(0.06, 0.24),
        elongation=log_uniform(rng, 0.15, 1.3),
        irregularity=log_uniform(rng, 0.02, 0.2),
        brightness_spread=rng.uniform(0.08, 0.5),
        dome=sometimes(rng, 0.7, 0, 0.7),
        rim=sometimes(rng, 0.25, 0.1, 0.85),
        chromocentres=log_uniform(rng, 0.3, 5) * (rng.random() < 0.5),
        nucleoli=sometimes(rng, 0.6, 0.2, 0.9),
        overlap=log_uniform(rng, 0.02, 0.3),
    )
    image, labels = place_nuclei(rng, size, style)
    brightness = np.median(image[labels > 0]) if labels.any() else 1
    image += brightness * debris(rng, size, diameter)
    glow = ndi.uniform_filter(ndi.uniform_filter(image, diameter // 2 | 1), diameter // 2 | 1)
    patchy = np.exp(smooth_noise(rng, size, diameter * 0.2) * rng.uniform(0, 0.4))
    image += glow * patchy * sometimes(rng, 0.7, 0, 0.7)
    return ndi.gaussian_filter(image, diameter * log_uniform(rng, 0.006, 0.04)), labels
