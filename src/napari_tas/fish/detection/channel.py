"""One channel with its nuclei, checked and read tile by tile."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from napari_tas.core.arrays import Array, LazyArray, Spacing, Tile, tiles
from napari_tas.core.errors import InputError
from napari_tas.features.layout import as_array
from napari_tas.fish.detection.haze import Haze
from napari_tas.fish.detection.pixels import Pixels, prepare
from napari_tas.segmentation.inputs import as_spacing, one_channel

TILE = 2048
_TILE_VOXELS = 2**25
_SAMPLE = 448
_ALIGNED = 64  # tiles start on the grid of every binned image and of its noise map


@dataclass(frozen=True)
class Channel:
    """A YX or ZYX image; `nuclei` has its shape, or is YX and applies to every plane."""

    image: LazyArray
    nuclei: LazyArray | None
    spacing: Spacing | None
    haze: Haze | None = None
    finest: int = 0  # the first scale at which its detail is its own

    @classmethod
    def checked(
        cls,
        image: LazyArray,
        nuclei: LazyArray | None,
        pixel_size: float | Spacing | None,
        project: bool,
        what: str = "image",
    ) -> Self:
        """Refuse what cannot be used; with `project`, flatten a stack and its nuclei."""
        image = one_channel(image, what)
        shape = tuple(image.shape)
        if nuclei is not None:
            nuclei = as_array(nuclei, "nuclei")
            if tuple(nuclei.shape) not in (shape, shape[-2:]):
                raise InputError(
                    f"The nuclei have shape {nuclei.shape} and the {what} has {shape}. "
                    "Give a label image on the same grid."
                )
            if nuclei.dtype.kind == "f":
                nuclei = _whole(np.asarray(nuclei))
        spacing = as_spacing(pixel_size, len(shape))
        if project:
            nuclei = None if nuclei is None else _projection(nuclei)
            return cls(_projection(image), nuclei, spacing and spacing[-2:])
        return cls(image, nuclei, spacing)

    @property
    def aspect(self) -> float | None:
        """A pixel's width over the distance between planes, when both are known."""
        return self.spacing[-1] / self.spacing[0] if self.spacing else None

    @property
    def stretch(self) -> float:
        """A first guess at a dot's depth in planes over its width in pixels."""
        return 2.5 * self.aspect if self.aspect else 1.0

    @property
    def tile_side(self) -> int:
        side = int(np.sqrt(_TILE_VOXELS / np.prod(self.image.shape[:-2]))) // _ALIGNED * _ALIGNED
        return min(max(side, 4 * _ALIGNED), TILE)

    def tiles(self, halo: int = 0) -> list[Tile]:
        """YX tiles, each through all planes."""
        return tiles(tuple(self.image.shape[-2:]), self.tile_side, halo)

    def loaded(self, window: tuple[slice, ...]) -> Self:
        """A window as a channel of its own, in memory."""
        haze = self.haze and self.haze._replace(stain=np.asarray(self.haze.stain[(..., *window)]))
        return replace(self, image=self.read(window), nuclei=self.read_nuclei(window), haze=haze)

    def read(self, window: tuple[slice, ...]) -> Array:
        return np.asarray(self.image[(..., *window)])

    def pixels(self, window: tuple[slice, ...]) -> Pixels:
        """A window made fit for filtering, without the haze."""
        return prepare(self.read(window), self.haze and self.haze.within(window))

    def sample_window(self) -> tuple[slice, ...]:
        """A small window that is rich in nuclei, from the first tile that has any."""
        side = _SAMPLE if len(self.image.shape) == 2 else _SAMPLE // 2
        for tile in self.tiles():
            nuclei = self.read_nuclei(tile.inner)
            if nuclei is not None and nuclei.any():
                starts = [np.arange(0, max(n - side // 2, 1), side // 2) for n in nuclei.shape[-2:]]
                windows = [np.s_[y : y + side, x : x + side] for y, x in product(*starts)]
                best = max(windows, key=lambda at: np.count_nonzero(nuclei[..., *at][..., ::8, :]))
                spans = zip(tile.inner, best, strict=True)
                return tuple(slice(a.start + b.start, a.start + b.stop) for a, b in spans)
        return np.s_[:side, :side]

    def read_nuclei(self, window: tuple[slice, ...]) -> Array | None:
        return None if self.nuclei is None else np.asarray(self.nuclei[(..., *window)])


def owns(tile: Tile, pixels: Array) -> Array:
    """Which of the (n, 3) pixels, counted from the corner of what was read, are the tile's own."""
    first, last = np.array([(span.start, span.stop) for span in tile.crop]).T
    return ((pixels[:, 1:] >= first) & (pixels[:, 1:] < last)).all(axis=1)


def nucleus_width(nuclei: Array | None) -> float:
    """From the mean length of the runs of a label along rows. Infinite without nuclei."""
    if nuclei is None:
        return np.inf
    rows = nuclei[..., ::3, :]
    runs = np.count_nonzero((rows[..., 1:] != rows[..., :-1]) & (rows[..., 1:] != 0))
    return 4 / np.pi * int(np.count_nonzero(rows)) / runs if runs else np.inf


def _whole(labels: Array) -> Array:
    if not (np.isfinite(labels) & (labels == np.floor(labels))).all():
        raise InputError("The nuclei must be labels, in whole numbers. Is this the nuclear image?")
    return labels.astype(np.int64)


def _projection(image: LazyArray) -> LazyArray:
    if len(image.shape) == 2:
        return image
    if isinstance(image, np.ndarray):
        return np.fmax.reduce(image)
    import dask.array

    return dask.array.nanmax(dask.array.asarray(image), axis=0)
