"""Plain references for the feature sets, and small images to compare them on."""

import numpy as np
from scipy import ndimage

from napari_tas.features.measure import feature_columns, measure


def reference_tas(image, inside=None, cutoff=30, margin=30):
    """The statistics as the paper words them, with SciPy."""
    image = np.asarray(image, float)
    inside = np.ones(image.shape, bool) if inside is None else inside
    bins = 3**image.ndim
    bright = image[inside & (image >= cutoff)]
    if not bright.size:
        return np.full(3 * bins, np.nan)
    mean = bright.mean()
    values = []
    for low, high in [(mean - margin, mean + margin), (mean - margin, 255), (mean, 255)]:
        white = inside & (image >= low) & (image <= high)
        window = ndimage.convolve(white.astype(int), np.ones((3,) * image.ndim), mode="constant")
        values += [*np.bincount(window[white] - 1, minlength=bins) / max(white.sum(), 1)]
    return np.array(values)


def textured(shape, seed=0):
    """A uint8 image of smooth blobs with some noise, from 0 to 255."""
    rng = np.random.default_rng(seed)
    image = ndimage.gaussian_filter(rng.normal(size=shape), 2) + 0.02 * rng.normal(size=shape)
    return np.round((image - image.min()) / np.ptp(image) * 255).astype(np.uint8)


def blobs(shape, seed=0):
    """Touching regions of irregular shape, some with holes or in several pieces."""
    rng = np.random.default_rng(seed)
    seeds = np.zeros(shape, np.int32)
    seeds.flat[rng.choice(seeds.size, 12, replace=False)] = np.arange(1, 13)
    nearest = ndimage.distance_transform_edt(
        seeds == 0, return_distances=False, return_indices=True
    )
    return seeds[tuple(nearest)] * (textured(shape, seed + 100) > 90)


def values_of(image, labels=None, **options):
    """The feature columns of `measure`, as a matrix."""
    table = measure(image, labels, **options)
    return table[feature_columns(table)].to_numpy(float)
