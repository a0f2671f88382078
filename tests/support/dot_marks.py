"""Simulated fields with every planted spot marked by its truth."""

from functools import cache

import numpy as np
from scipy.spatial import KDTree

from napari_tas.fish.learning.imaging import DotImage
from napari_tas.fish.learning.labels import DotLabels
from napari_tas.simulate.fish import fish_field


@cache
def marked_field(seed, spacing=None):
    """A `DotImage`, and its spots with a `verdict`."""
    field = fish_field(seed, (200, 200), nuclei=5, artefacts=2)
    image = DotImage(field.nuclear, field.probes, spacing, {"path": f"field{seed}.tif"})
    return image, field.dots.assign(verdict=np.where(field.dots["real"], "real", "artefact"))


def marks_of(seeds, spacing=None):
    labels = DotLabels()
    for seed in seeds:
        image, dots = marked_field(seed, spacing)
        labels.mark(image, dots, dots["verdict"])
    return labels


def add_field(viewer, seed, **placement):
    image, _ = marked_field(seed)
    return [
        viewer.add_image(data, metadata={"channel": name, "path": f"field{seed}.tif"}, **placement)
        for name, data in {"DAPI": image.nuclear, **image.probes}.items()
    ]


def true_verdicts(points, seed):
    real = marked_field(seed)[1].query("real")
    return np.where(KDTree(real[["y", "x"]]).query(points.data)[0] < 1.5, "real", "artefact")
