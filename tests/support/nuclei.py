"""Nuclear stains with known outlines, drawn apart from the images that the networks learned."""

from collections import Counter

import numpy as np
from scipy import ndimage
from skimage.draw import disk, ellipse


def grid_of_nuclei(diameter, rows, columns, seed=0, pitch=1.7):
    """Labels of turned ellipses that lie apart, on a jittered grid."""
    rng, step = np.random.default_rng(seed), pitch * diameter
    labels = np.zeros((round(rows * step), round(columns * step)), np.int32)
    for label, place in enumerate(np.ndindex(rows, columns), 1):
        centre = (np.add(place, 0.5) + rng.uniform(-0.08, 0.08, 2)) * step
        radii = diameter / 2 * rng.uniform(0.9, 1.1) * rng.uniform(1, 1.15) ** np.array([1, -1])
        labels[ellipse(*centre, *radii, labels.shape, rng.uniform(0, 3))] = label
    return labels


def discs(shape, *circles):
    """Labels from (y, x, radius). Where discs overlap, the nearer centre wins."""
    covered, centres = np.zeros(shape, bool), np.zeros(shape, np.int32)
    for label, (y, x, radius) in enumerate(circles, 1):
        covered[disk((y, x), radius, shape=shape)], centres[y, x] = True, label
    nearest = ndimage.distance_transform_edt(centres == 0, None, False, True)
    return centres[tuple(nearest)] * covered


def glow(labels, diameter, seed=0):
    """Photons from textured nuclei of unequal brightness."""
    rng = np.random.default_rng(seed)
    texture = ndimage.gaussian_filter(rng.normal(size=labels.shape), diameter / 25)
    brightness = np.r_[0, rng.uniform(400, 700, labels.max())][labels]
    light = brightness * np.exp(0.1 * texture / texture.std())
    return ndimage.gaussian_filter(light, max(diameter / 40, 0.6))


def exposed(light, seed=0):
    return np.random.default_rng(seed).poisson(light + 100).astype(np.uint16)


def field(diameter=30, rows=3, columns=4, seed=0):
    """An image and its labels."""
    labels = grid_of_nuclei(diameter, rows, columns, seed)
    return exposed(glow(labels, diameter, seed), seed), labels


def errors(found, truth, least_overlap=0.5):
    """How many true nuclei are missed, and how many found ones are spurious."""
    either = (found > 0) | (truth > 0)
    ours, theirs = found[either].tolist(), truth[either].tolist()
    own, true = Counter(ours), Counter(theirs)
    matched = sum(
        shared > least_overlap * (own[a] + true[b] - shared)
        for (a, b), shared in Counter(zip(ours, theirs, strict=True)).items()
        if a and b
    )
    return len(true.keys() - {0}) - matched, len(own.keys() - {0}) - matched
