"""The ways to label the nuclei of one stretched plane."""

import numpy as np
from scipy import ndimage
from scipy.special import expit
from skimage.filters import threshold_otsu
from skimage.measure import label
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from napari_tas.core.arrays import Array
from napari_tas.segmentation.network import network
from napari_tas.segmentation.scaling import rescaled, restored

# Planes are rescaled so that a typical nucleus is this many pixels across.
WORKING_DIAMETER = 20
# Enlarging small nuclei further than this only costs time.
_ENOUGH_ZOOM, _LEAST_WORKING_DIAMETER = 1.6, 16
# The network gives the way to a nucleus's centre in units of this many pixels.
_WAY_UNIT = 8
# A centre is where this many pixels point, give or take this many pixels.
_LEAST_VOTES, _VOTE_SPREAD = 68, 1.5
# Anything smaller is a crumb, unless a side of the image cuts it.
_SMALLEST_AREA, _SMALLEST_CUT_AREA = 15, 6
_LEAST_CONFIDENCE = 0.85


def by_network(plane: Array, diameter: float) -> Array:
    """Each pixel that the network takes for nuclear joins the centre that it points to."""
    working = min(max(_ENOUGH_ZOOM * diameter, _LEAST_WORKING_DIAMETER), WORKING_DIAMETER)
    maps = network("nuclei")(rescaled(plane, working / diameter))
    return restored(_grouped(maps), maps[0], plane.shape)


def _grouped(maps: Array) -> Array:
    """Labels from the logits of being inside and of depth, and the way to the centre."""
    inside, depth, ways = maps[0], maps[1], maps[2:]
    mask = inside > 0
    pixels = np.nonzero(mask)
    ends = (pixels + _WAY_UNIT * ways[:, mask]).round().astype(np.intp)
    ends = np.ravel_multi_index(ends, mask.shape, mode="clip")
    votes = np.bincount(ends, minlength=mask.size).reshape(mask.shape).astype(np.float32)
    votes = ndimage.gaussian_filter(votes, _VOTE_SPREAD, truncate=3)
    centres = ndimage.label(votes > _LEAST_VOTES / (2 * np.pi * _VOTE_SPREAD**2))[0]
    labels = np.zeros_like(centres)
    labels[pixels] = centres.flat[ends]
    # Pixels that agree on no centre, as those of a lobe, go with their neighbours if they have any.
    labels = watershed(-depth, labels, mask=mask)
    # A crumb that points at a nucleus from afar is no part of it.
    labels, count = label((labels + 1) * mask, return_num=True)
    ids = labels[pixels]
    area = np.bincount(ids, minlength=count + 1)
    confidence = np.bincount(ids, expit(inside[pixels]), count + 1) / area.clip(1)
    smallest = np.full(count + 1, _SMALLEST_AREA)
    smallest[labels[[0, -1]]] = smallest[labels[:, [0, -1]]] = _SMALLEST_CUT_AREA
    return labels * ((area >= smallest) & (confidence >= _LEAST_CONFIDENCE))[labels]


def by_threshold(plane: Array, diameter: float) -> Array:
    """Otsu's threshold above the local background, then a watershed on the shape."""
    small = rescaled(plane, WORKING_DIAMETER / diameter)
    smooth = ndimage.gaussian_filter(small, 1)
    width = 3 * WORKING_DIAMETER
    # Without the margin, light that rises towards a side would be left over there.
    floor = ndimage.grey_opening(np.pad(smooth, width, "edge"), width)
    signal = smooth - ndimage.uniform_filter(floor, width // 3)[width:-width, width:-width]
    # The root keeps a few bright nuclei from lifting the threshold above the dim ones.
    threshold = threshold_otsu(np.sqrt(signal.clip(0))) ** 2
    noise = np.median(abs(small - smooth))
    inside = signal - max(threshold, 4 * noise, 0.05)
    mask = ndimage.binary_fill_holes(inside > 0)
    labels = split_at_necks(mask, WORKING_DIAMETER)
    return restored(labels, np.where(mask, abs(inside), inside), plane.shape)


def split_at_necks(mask: Array, diameter: float) -> Array:
    """Label a mask of objects about `diameter` pixels across, without the crumbs."""
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), diameter / 30)
    domes = reconstruction(depth - diameter / 30, depth)
    seeds = label(local_maxima(domes) & (depth > diameter / 8))
    return watershed(-depth, seeds, mask=mask)


def by_paper(plane: Array, maximum: float) -> Array:
    """Clocksin and Lerner's connected regions at 90% of the maximum, on the raw values."""
    return label(plane >= 0.9 * maximum).astype(np.int32)
