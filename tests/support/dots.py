"""Images with dots in known places, and matching what was found against them."""

import numpy as np
from scipy.spatial import KDTree
from skimage import draw

from napari_tas.fish.tally import positions
from napari_tas.simulate.fish import add_dot

FWHM = 2.3548


def grid(shape, step, seed=0):
    """Places about `step` pixels apart, at random sub-pixel offsets."""
    axes = [np.arange(step, length - step / 2, step) for length in shape]
    places = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(shape))
    return places + np.random.default_rng(seed).uniform(-0.5, 0.5, places.shape)


def light(shape, places=(), sigma=1.4, height=600.0, background=100.0):
    image = np.zeros(shape) + background
    for place, top in zip(places, np.broadcast_to(height, len(places)), strict=True):
        add_dot(image, place, sigma, top)
    return image


def expose(image, seed=0):
    return np.random.default_rng(seed).poisson(image).astype(np.uint16)


def discs(rows=2, columns=3, cell=80):
    """Labels of round nuclei in a grid, their centres, and a nuclear image without noise."""
    labels = np.zeros((rows * cell, columns * cell), np.int32)
    centres = (np.indices((rows, columns)).reshape(2, -1).T + 0.5) * cell
    for label, centre in enumerate(centres, 1):
        labels[draw.disk(centre, 0.4 * cell)] = label
    return labels, centres, 100.0 + 700 * (labels > 0)


def assert_finds(dots, places, within=0.5):
    """There is exactly one dot near each place, and no other."""
    assert len(dots) == len(places)
    distance, nearest = KDTree(positions(dots)).query(places)
    assert len(set(nearest)) == len(places)
    assert distance.max() < within
