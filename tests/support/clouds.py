"""Tables of features with known classes."""

import numpy as np


def clouds(per_class, gap=6.0, classes=3, seed=0):
    """Unit Gaussian clouds in six features; each class lies `gap` along a feature of its own."""
    codes = np.arange(classes).repeat(per_class)
    table = np.random.default_rng(seed).normal(size=(len(codes), 6)) + gap * np.eye(6)[codes]
    return table, np.array(list("abcdef"))[codes]
