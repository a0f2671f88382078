"""The pixels round each dot: all that its features, its picture and its label need."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from napari_tas.core.arrays import Array, LazyArray, read_plane
from napari_tas.core.errors import InputError
from napari_tas.fish.tally import positions

RADIUS = 15
SIDE = 2 * RADIUS + 1
# Each crop pixel's offset from the dot.
ROWS, COLUMNS = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]
ALL_PROBES = -1
BATCH = 256
_TILE = 2048
_DARK_PERCENTILE = 1
_DARK_SAMPLES = 2**16


class Crops(NamedTuple):
    """Channels are the probes in order, then the nuclear stain."""

    pixels: Array  # (dots, channels, SIDE, SIDE) float32; NaN where nothing is known
    dark: Array  # (dots, channels): the image's level where nothing shines
    probe: Array  # (dots,): each dot's own channel, or ALL_PROBES


def colour_order(probes: Iterable[str]) -> tuple[str, ...]:
    """The probes from red to green: as given, unless their names say otherwise."""
    return tuple(sorted(probes, key=lambda name: {"red": -1, "green": 1}.get(name.casefold(), 0)))


def colour_mix(probes: tuple[str, ...]) -> Array:
    """The (3, channels) matrix to RGB. Probes are spread from red to green; nuclei are blue."""
    green = np.linspace(0, 1, len(probes))
    if [name.casefold() for name in probes] == ["green"]:
        green = np.ones(1)
    return np.array([[*(1 - green), 0], [*green, 0], [*(0 * green), 1]], np.float32)


def crop_batches(
    dots: pd.DataFrame, probes: Mapping[str, LazyArray], nuclear: LazyArray
) -> Iterator[tuple[Array, Crops]]:
    """Row numbers of `dots` and their crops, a few at a time. Lazy images are read by tile.

    In a stack, a dot with a ``z`` is cropped from its own plane, any other from the projection.
    A dot whose ``probe`` is missing or empty belongs to all probes.
    """
    channels = [*probes.values(), nuclear]
    points = _nearest_pixels(dots, channels)
    probe = pd.Index(list(probes)).get_indexer(dots.get("probe", [""] * len(dots)))
    places = pd.DataFrame(np.column_stack([points[:, :-2], points[:, -2:] // _TILE * _TILE]))
    for (*plane, top, left), rows in places.groupby(list(places)).indices.items():
        tile, dark = _read_tile(channels, plane, top, left)
        windows = np.moveaxis(sliding_window_view(tile, (SIDE, SIDE), axis=(1, 2)), 0, 2)
        for start in range(0, len(rows), BATCH):
            batch = rows[start : start + BATCH]
            pixels = windows[points[batch, -2] - top, points[batch, -1] - left]
            yield batch, Crops(pixels, np.tile(dark, (len(batch), 1)), probe[batch])


def _nearest_pixels(dots: pd.DataFrame, channels: list[LazyArray]) -> Array:
    shape = channels[0].shape
    if len(shape) not in (2, 3) or any(channel.shape != shape for channel in channels):
        shapes = ", ".join(str(channel.shape) for channel in channels)
        raise InputError(f"The channels have shapes {shapes}. Give YX or ZYX images of one size.")
    points = np.floor(positions(dots)[:, -len(shape) :] + 0.5)
    limits = np.array(shape[-points.shape[1] :])
    # A sub-pixel position may lie just past the last pixel's centre.
    outside = ~((points >= -1) & (points <= limits)).all(axis=1)
    if outside.any():
        where = ", ".join(f"{value:g}" for value in points[outside][0])
        raise InputError(
            f"The dot at ({where}) lies outside the image of shape {shape}. "
            "Give y as the row and x as the column, in pixels."
        )
    return points.clip(0, limits - 1).astype(np.intp)


def _read_tile(
    channels: list[LazyArray], plane: list[int], top: int, left: int
) -> tuple[Array, Array]:
    """A tile with a margin of `RADIUS`, and each channel's dark level."""
    height, width = np.minimum(np.subtract(channels[0].shape[-2:], (top, left)), _TILE)
    above, before = min(top, RADIUS), min(left, RADIUS)
    window = np.s_[top - above : top + height + RADIUS, left - before : left + width + RADIUS]
    tile = np.full((len(channels), height + 2 * RADIUS, width + 2 * RADIUS), np.nan, np.float32)
    dark = np.zeros(len(channels), np.float32)
    for index, channel in enumerate(channels):
        pixels = read_plane(channel, window, plane)
        if pixels.dtype.kind == "f":
            pixels = np.where(np.isfinite(pixels), pixels, np.nan)
        tile[index, RADIUS - above :, RADIUS - before :][: len(pixels), : pixels.shape[1]] = pixels
        step = int(np.sqrt(pixels.size / _DARK_SAMPLES)) + 1
        sample = tile[index, ::step, ::step]
        if np.isfinite(sample).any():
            dark[index] = np.nanpercentile(sample, _DARK_PERCENTILE, method="lower")
    return tile, dark
