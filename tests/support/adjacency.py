"""A texture, and the statistics that layers hold of it."""

import numpy as np

from napari_tas import plugin

NOISE = np.random.default_rng(0).integers(0, 255, (3, 40, 60), np.uint8)
TEXTURE = NOISE // 4 + np.arange(60, dtype=np.uint8) * 3


def shares(layers, column="share"):
    return np.concatenate([plugin.region_table(layer)[column] for layer in layers])
