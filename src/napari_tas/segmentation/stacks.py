"""Nuclei of a thick z-stack, from the labels of its planes."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.signal import find_peaks

from napari_tas.core.arrays import Array
from napari_tas.segmentation.tiled import through

# A nucleus may be missed in this many planes in a row.
_GAP = 2
_LEAST_OVERLAP = 0.25
# Between two nuclei the stain dips by this share of the column's brightest plane.
_DIP = 0.25
# Planes dimmer than this share of a nucleus's brightest hold only its out-of-focus light.
_FAINT = 0.15


def has_layers(stack: Array, projected: Array, background: float) -> bool:
    """Whether the stain under any of the projection's nuclei has two humps along z."""
    for old, box in enumerate(ndimage.find_objects(projected), 1):
        if box is not None:
            column = stack[through(box)][:, projected[box] == old]
            if len(_valleys(np.nansum(column - np.float64(background), axis=1))):
                return True
    return False


def linked(planes: Array, stack: Array, background: float) -> Array:
    """ZYX labels from each plane's own, joined by overlap and parted where the stain dips."""
    tracks = _tracked(planes)
    labels, count = np.zeros_like(tracks), 0
    for old, box in enumerate(ndimage.find_objects(tracks), 1):
        mask = tracks[box] == old
        seen = np.flatnonzero(mask.any(axis=(1, 2)))
        # A plane in which the nucleus was missed takes the outline from the plane before.
        nearest = seen[np.searchsorted(seen, np.arange(len(mask)), "right") - 1]
        mask = mask[nearest] & np.isin(tracks[box], (0, old))
        light = np.nansum((stack[box] - np.float64(background)) * mask, axis=(1, 2))
        for span in _nuclei_along(light):
            if span.stop - span.start > 1 or len(planes) < 2 * _GAP:
                count += 1
                labels[box][span][mask[span]] = count
    return labels


def _tracked(planes: Array) -> Array:
    """Each section continues the track whose last section it overlaps best."""
    tracks, count = np.zeros_like(planes), 0
    last_seen = np.zeros(1 + int(planes.max(axis=(1, 2)).sum()), int)
    recent = np.zeros_like(planes[0])
    for z, sections in enumerate(planes):
        recent[last_seen[recent] < z - 1 - _GAP] = 0
        new_ids = _continued(sections, recent)
        unmatched = np.setdiff1d(sections[new_ids[sections] == 0], 0)
        new_ids[unmatched] = count + 1 + np.arange(len(unmatched))
        count += len(unmatched)
        tracks[z] = new_ids[sections]
        last_seen[new_ids] = z
        recent = np.where((sections > 0) | (last_seen[recent] == z), tracks[z], recent)
    return tracks


def _continued(sections: Array, recent: Array) -> Array:
    """For each section id, the track that it continues, or 0. No track is continued twice."""
    both = (sections > 0) & (recent > 0)
    span = int(recent.max()) + 1
    pairs, shared = np.unique(
        sections[both].astype(np.int64) * span + recent[both], return_counts=True
    )
    section, track = np.divmod(pairs, span)
    areas = np.bincount(sections.ravel())[section], np.bincount(recent.ravel())[track]
    new_ids, taken = np.zeros(sections.max() + 1, np.int32), set()
    for i in np.argsort(-shared, kind="stable"):
        enough = shared[i] >= _LEAST_OVERLAP * max(areas[0][i], areas[1][i])
        within = shared[i] >= (1 - _LEAST_OVERLAP) * min(areas[0][i], areas[1][i])
        if (enough or within) and not new_ids[section[i]] and track[i] not in taken:
            new_ids[section[i]] = track[i]
            taken.add(track[i])
    return new_ids


def _valleys(light: Array) -> Array:
    smooth = ndimage.gaussian_filter1d(light, 0.7, mode="nearest")
    return find_peaks(-smooth, prominence=_DIP * max(smooth.max(), 1e-30))[0]


def _nuclei_along(light: Array) -> Iterator[slice]:
    """The planes of each nucleus in a column, from the column's light in each plane."""
    for planes in np.split(np.arange(len(light)), _valleys(light)):
        bright = planes[light[planes] >= _FAINT * light[planes].max()]
        if bright.size:
            yield slice(bright[0], bright[-1] + 1)
