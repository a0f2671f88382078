"""Simulated probe channels for real nuclei, so that the true counts are known."""

import numpy as np
from scipy import ndimage

from napari_tas.simulate.fish import add_dot

UNEQUAL = 6
DEBRIS = 12


def plant(nuclear, labels, rng, *, dimmest=120, haze=80, blur=2, sigma=1.4, by_nucleus=False):
    """A probe image in photons, and the dots in each label: 0 to 4, as far as they fit.

    Heights differ 6-fold, between dots or between nuclei. The haze follows the nuclear stain,
    chromocentres included, and bright debris lies outside the nuclei.
    """
    stain = ndimage.gaussian_filter(nuclear.astype(float), blur)
    stain = (stain - stain.min()) / (np.median(stain[labels > 0]) - stain.min())
    light = 100 + haze * stain
    counts = np.zeros(labels.max() + 1, int)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box is None:
            continue
        depth = ndimage.distance_transform_edt(np.pad(labels[box] == label, 1))[1:-1, 1:-1]
        room = np.argwhere(depth > 3) + np.array([span.start for span in box])
        brightness = UNEQUAL ** rng.random()
        for _ in range(rng.integers(5)):
            if not len(room):
                break
            centre = room[rng.integers(len(room))] + rng.uniform(-0.5, 0.5, 2)
            height = dimmest * (brightness if by_nucleus else UNEQUAL ** rng.random())
            add_dot(light, centre, sigma * rng.uniform(0.9, 1.1), height)
            # Closer dots would be a doublet, which counts once.
            room = room[np.hypot(*(room - centre).T) > 6 * sigma]
            counts[label] += 1
    outside = np.argwhere(~ndimage.maximum_filter(labels > 0, 21))
    for centre in outside[rng.integers(len(outside), size=DEBRIS)] if len(outside) else ():
        add_dot(light, centre, rng.uniform(1, 4), dimmest * UNEQUAL * rng.uniform(2, 8))
    return rng.poisson(light).astype(np.uint16), counts
