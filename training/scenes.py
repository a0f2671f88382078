"""Simulated nuclear stains, for what the real training images lack.

These are large, lobed and hollow nuclei, packed tissue, epithelia, and debris.
"""

import numpy as np
from scipy import ndimage as ndi
from shapes import Style, blobs, lobed_outline, log_uniform, outline, smooth_noise, sometimes, stain

MOST_NUCLEI = 2000


def window(centre, reach, size):
    """The slices round `centre`, and each pixel's way from it."""
    box = tuple(slice(max(0, int(c - reach)), min(size, int(c + reach) + 1)) for c in centre)
    y, x = np.ogrid[box]
    return box, (y - centre[0]).astype("f4"), (x - centre[1]).astype("f4")


def scattered(rng, size, style, placed):
    """Places for nuclei that lie at random or next to one in `placed`, and no direction."""
    count = int(np.ceil(log_uniform(rng, 0.06, 1.2) * (size / style.diameter) ** 2))
    clustering = rng.uniform(0, 0.95)
    for _ in range(min(3 * count, 1500)):
        centre = rng.uniform(-0.3 * style.diameter, size + 0.3 * style.diameter, 2)
        if placed and rng.random() < clustering:
            way = rng.normal(size=2)
            way *= style.diameter * rng.uniform(0.7, 1.2) / np.hypot(*way)
            centre = np.clip(placed[rng.integers(len(placed))] + way, -2, size + 2)
        if len(placed) < count:
            yield centre, None


def in_rows(rng, size, style, _placed):
    """Places and directions for an epithelium: nuclei side by side in curved rows."""
    stretch = np.sqrt(1 + style.elongation)
    width = style.diameter / stretch * rng.uniform(0.85, 1.25)
    height = style.diameter * stretch * rng.uniform(0.75, 1.1)
    distance, layers = size * rng.uniform(0.3, 2), rng.choice([1, 1, 2, 3, 6, 99])
    origin = size * (0.5 + 0.5j) + distance * np.exp(1j * rng.uniform(0, 7))
    disorder, radius, row = rng.uniform(0.04, 0.2), max(distance - 0.7 * size, height), 0
    while radius < distance + 0.7 * size:
        for angle in np.arange(rng.random(), 2 * np.pi * radius / width - 0.5) * width / radius:
            off = disorder * complex(rng.normal(0, 0.6 * height), rng.normal(0, 0.6 * width))
            place = origin + (radius + off) * np.exp(1j * angle)
            if min(place.real, place.imag) > -2 and max(place.real, place.imag) < size + 2:
                yield np.array([place.imag, place.real]), angle + rng.normal(0, disorder / stretch)
        row += 1
        radius += height * (1 if row % layers else rng.uniform(1.4, 3))


def any_outline(rng, dy, dx, diameter, style, direction):
    """The outline of a usual, dividing or lobed nucleus, and how much brighter it is."""
    if direction is None and rng.random() < 0.025:
        return outline(rng, dy, dx, 0.7 * diameter, 2, 0.25), rng.uniform(1.5, 3)
    if direction is None and rng.random() < style.lobed:
        return lobed_outline(rng, dy, dx, diameter), 1
    return outline(rng, dy, dx, diameter, style.elongation, style.irregularity, direction), 1


def place_nuclei(rng, size, style, layout):
    """The image and labels of nuclei that lie apart, press on each other, or overlap."""
    additive = sometimes(rng, 0.5, 0.3, 1)
    texture = sum(
        smooth_noise(rng, size, style.diameter * grain) * rng.uniform(0, strength)
        for grain, strength in ((0.015, 0.2), (0.04, 0.2), (0.15, 0.15))
    )
    own, total = np.zeros((2, size, size), "f4")
    nearest, second = np.full((2, size, size), 9, "f4")
    labels = np.zeros((size, size), np.int32)
    placed = []
    for centre, direction in layout(rng, size, style, placed):
        diameter = style.diameter * np.exp(np.clip(rng.normal(), -2, 2) * style.size_spread)
        room = nearest[tuple(np.clip(centre, 0, size - 1).astype(int))]
        if room < (1.3 if direction is None else 1) or len(placed) == MOST_NUCLEI:
            continue
        box, dy, dx = window(centre, 1.3 * diameter, size)
        radial, gain = any_outline(rng, dy, dx, diameter, style, direction)
        inside = radial < 1
        if not inside.any() or (labels[box][inside] > 0).mean() > style.overlap:
            continue
        placed.append(centre)
        light = gain * stain(rng, radial, texture[box], style)
        wins = radial < nearest[box]
        second[box] = np.minimum(second[box], np.maximum(nearest[box], radial))
        nearest[box][wins], own[box][wins] = radial[wins], light[wins]
        labels[box][wins & inside] = len(placed)
        total[box] += light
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
        lobed=sometimes(rng, 0.5, 0.02, 0.25),
        brightness_spread=rng.uniform(0.08, 0.5),
        dome=sometimes(rng, 0.7, 0, 0.7),
        rim=sometimes(rng, 0.25, 0.1, 0.85),
        hollow=sometimes(rng, 0.12, 0.1, 0.9),
        chromocentres=log_uniform(rng, 0.3, 5) * (rng.random() < 0.5),
        nucleoli=sometimes(rng, 0.6, 0.2, 0.9),
        overlap=log_uniform(rng, 0.02, 0.3),
    )
    epithelium = diameter < 50 and rng.random() < 0.15
    if epithelium:
        style.elongation, style.overlap = log_uniform(rng, 0.15, 3), 0.4
        style.size_spread, style.brightness_spread = rng.uniform(0.04, 0.14), rng.uniform(0.05, 0.3)
        style.irregularity /= 1 + style.elongation
    image, labels = place_nuclei(rng, size, style, in_rows if epithelium else scattered)
    brightness = np.median(image[labels > 0]) if labels.any() else 1
    image += brightness * debris(rng, size, diameter)
    glow = ndi.uniform_filter(ndi.uniform_filter(image, diameter // 2 | 1), diameter // 2 | 1)
    patchy = np.exp(smooth_noise(rng, size, diameter * 0.2) * rng.uniform(0, 0.4))
    image += glow * patchy * sometimes(rng, 0.7, 0, 0.7)
    # The tissue round the nuclei glows too.
    tissue = np.tanh(smooth_noise(rng, size, diameter * 1.5) * rng.uniform(1, 4)) + 1
    image += brightness * tissue * sometimes(rng, 0.6 if epithelium else 0.1, 0.05, 0.5)
    blur = log_uniform(rng, 0.015, 0.075) if epithelium else log_uniform(rng, 0.006, 0.05)
    return ndi.gaussian_filter(image, diameter * blur), labels
