"""Small images on disk."""

import numpy as np
import tifffile
from scipy import ndimage


def pixels(*shape, seed=0, dtype=np.uint8):
    return np.random.default_rng(seed).integers(1, 255, shape).astype(dtype)


def texture(seed, shape=(48, 64)):
    """Smooth, so that it is not taken for a blank field of noise."""
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 2)
    return np.interp(smooth, (smooth.min(), smooth.max()), (0, 255)).astype(np.uint8)


def write_images(folder, names):
    """A different texture under each name; returns them by path."""
    images = {folder / name: texture(seed) for seed, name in enumerate(names)}
    for path, image in images.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, image)
    return images


def cut(path, share=0.6):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share)])
    return path
