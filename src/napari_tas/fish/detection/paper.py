"""Clocksin and Lerner's method: connected regions at 90% of the channel's maximum or more."""

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_tas.core.arrays import Array, Tile
from napari_tas.core.jobs import Job, Progress
from napari_tas.fish.detection.candidates import Candidates
from napari_tas.fish.detection.channel import Channel, owns
from napari_tas.fish.detection.fitting import fit_dots
from napari_tas.fish.detection.peaks import FWHM, ScaleSpace
from napari_tas.fish.detection.pixels import prepare
from napari_tas.fish.tally import regions_at

_SHARE_OF_MAXIMUM = 0.9
_HALO = 128


def paper_level(channel: Channel) -> float:
    """The least value of a pixel that belongs to a region."""
    blocks = (channel.read(tile.inner) for tile in channel.tiles())
    tops = [block[np.isfinite(block)].astype(float).max(initial=0) for block in blocks]
    return _SHARE_OF_MAXIMUM * max(tops) or np.inf


def find_regions_job(channel: Channel) -> Job[Candidates]:
    """A row for each region, at its centroid, measured like the dots of the default method."""
    level, tiles, parts = paper_level(channel), channel.tiles(_HALO), []
    for done, tile in enumerate(tiles):
        yield Progress("Finding dots", done, len(tiles))
        parts.append(_regions(channel, tile, level))
    return Candidates.joined(parts)


def _regions(channel: Channel, tile: Tile, level: float) -> dict[str, Array]:
    image = channel.read(tile.outer)
    image = image.reshape(-1, *image.shape[-2:])
    bright = np.isfinite(image) & (image >= level)
    # A flat image is one region with no outline, which is no dot.
    regions = ndimage.label(bright & ~bright.all(), np.ones((3, 3, 3)))[0]
    by_region = pd.DataFrame(np.argwhere(regions)).groupby(regions[regions > 0])
    centres: Array = by_region.mean().to_numpy(float)
    centres = centres[owns(tile, centres.round())]
    space = ScaleSpace(prepare(image), channel.aspect)
    fit = fit_dots(space.pixels.values, centres, np.full(len(centres), 1.5), channel.stretch)
    places, count = centres + np.array([0, *(span.start for span in tile.outer)]), len(centres)
    nuclei = channel.nuclei
    return dict(zip("zyx", places.T, strict=True)) | {
        "label": np.ones(count, int) if nuclei is None else regions_at(nuclei, places),
        "size_px": FWHM * fit.sigma,
        "depth_px": FWHM * fit.sigma_z,
        "height": fit.height,
        "snr": space.snr_at(centres),
        "sharpness": fit.sharpness,
        "saturated": space.pixels.saturated[*centres.round().astype(np.intp).T],
        "shoulder": np.zeros(count, bool),
        "reason": np.full(count, "", object),
    }
