"""The table of nuclei, with the reason why a nucleus should not be scored."""

import numpy as np
import pandas as pd

from napari_tas.core.arrays import Array, LazyArray, Spacing
from napari_tas.features.regions import Regions, find_regions
from napari_tas.segmentation.inputs import as_spacing, one_channel, same_grid
from napari_tas.segmentation.outlines import Outlines

BORDER = "border"
TOO_SMALL = "too small"
TOO_LARGE = "too large"
OVERLAPPING = "overlapping"
OUT_OF_FOCUS = "out of focus"
TOO_FAINT = "too faint"
TOO_BRIGHT = "too bright"

# Areas are plausible within this factor of the median.
AREA_FACTOR = 4
# Two equal discs share a fifth of their outlines when a tenth of their area overlaps.
_MOST_CONTACT = 0.2
_MOST_CROWDING = 1 / 3
# Under this share of the median area, a region that touches a nucleus may be its lobe.
_LOBE = 0.5
# A region pinched more than this is likely two nuclei.
_MOST_WAIST = 0.06
# An edge is blurred when it is this many times as wide as the median and this share of the
# nucleus's diameter. Where all are blurred alike, the larger share decides alone.
_BLUR_FACTOR, _BLUR_SHARE, _HOPELESS_SHARE = 1.8, 0.2, 0.36
_SHARP_PIXELS = 4
# Beyond this factor of the median contrast lie haze, dirt and dying cells.
_CONTRAST_FACTOR = 3
# Fewer nuclei than this say nothing about what is usual.
_ENOUGH = 3


def describe_nuclei(
    labels: LazyArray, image: LazyArray | None = None, pixel_size: float | Spacing | None = None
) -> pd.DataFrame:
    """One row for each region of YX or ZYX `labels`, with any ids, lazy or not.

    Columns: ``label``; the centre (``z``,) ``y``, ``x`` in pixels; ``area`` (of the largest
    section) and ``diameter``, in µm when `pixel_size` is given and otherwise in pixels;
    ``contact``, the largest share of the outline that one neighbour touches; ``edge_width``, in
    the unit of the diameter, when the nuclear `image` is given; and ``excluded``, the reason not
    to score the nucleus, or "".

    >>> labels = np.zeros((20, 20), int)
    >>> labels[:5, :5], labels[9:14, 9:14] = 1, 7
    >>> describe_nuclei(labels)["excluded"].tolist()
    ['border', '']
    """
    labels = one_channel(labels, "label image")
    spacing = as_spacing(pixel_size, len(labels.shape))
    regions = find_regions(labels)
    centres = _centres(regions)
    area, at_ends = _sections(regions)
    diameter = np.sqrt(4 * area / np.pi)
    outlines = Outlines(labels, regions, centres)
    contact = outlines.contact()
    contrast, edge = np.full((2, len(regions)), np.nan)
    if image is not None:
        image = one_channel(image, "nuclear image")
        same_grid(labels, image, "label image")
        contrast, edge = outlines.edges(image, diameter)

    cut = _cut(regions, at_ends / area)
    usual_area, usual_edge, usual_contrast = (_usual(v[~cut]) for v in (area, edge, contrast))
    blurred = (edge > _BLUR_FACTOR * usual_edge) & (edge > _BLUR_SHARE * diameter)
    blurred |= edge > _HOPELESS_SHARE * diameter
    lobes = (area < _LOBE * usual_area) & (contact > 0) & ~cut
    clumped = (outlines.crowding() > _MOST_CROWDING) | (outlines.waist() > _MOST_WAIST)
    clumped |= lobes | outlines.touch(regions.ids[lobes])
    reasons = {
        BORDER: cut,
        TOO_SMALL: area < usual_area / AREA_FACTOR,
        TOO_LARGE: area > usual_area * AREA_FACTOR,
        OVERLAPPING: (contact > _MOST_CONTACT) | clumped,
        OUT_OF_FOCUS: blurred & (edge > _SHARP_PIXELS),
        TOO_FAINT: contrast < usual_contrast / _CONTRAST_FACTOR,
        TOO_BRIGHT: contrast > usual_contrast * _CONTRAST_FACTOR,
    }
    unit = np.sqrt(np.prod(spacing[-2:])) if spacing else 1.0
    places = dict(list(zip("zyx", centres.T, strict=True))[-len(labels.shape) :])
    return pd.DataFrame(
        {
            "label": regions.ids,
            **places,
            "area": area * unit**2,
            "diameter": diameter * unit,
            "contact": contact,
            "edge_width": edge * unit,
            "excluded": np.select(list(reasons.values()), list(reasons), ""),
        }
    )


def _usual(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) >= _ENOUGH else np.nan


def _centres(regions: Regions) -> Array:
    z, y, x, length = regions.runs.T.astype(float)
    moments = np.stack([z, y, x + (length - 1) / 2], axis=1) * length[:, None]
    return np.add.reduceat(moments, regions.spans[:, 0]) / regions.areas[:, None]


def _sections(regions: Regions) -> tuple[Array, Array]:
    """Each region's largest section, and its larger one in the stack's first and last plane."""
    planes = (1, *regions.shape)[-3]
    owner = np.arange(len(regions)).repeat(np.diff(regions.spans)[:, 0])
    keys = owner * planes + regions.runs[:, 0]
    areas = np.bincount(keys, regions.runs[:, 3], len(regions) * planes).reshape(-1, planes)
    return areas.max(axis=1).astype(float), np.maximum(areas[:, 0], areas[:, -1])


def _cut(regions: Regions, share_at_ends: Array) -> Array:
    """At a side of the image, or with a wide section at just one end of a stack."""
    first, last = regions.boxes[:, 0] == 0, regions.boxes[:, 1] == (1, *regions.shape)[-3:]
    return (first | last)[:, 1:].any(axis=1) | ((first != last)[:, 0] & (share_at_ends > 0.75))
