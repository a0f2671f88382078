"""Simulated cells in which a protein lies in one of several organelles, with known truth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from scipy import ndimage

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.io.atomic import PathLike
from napari_tas.io.image import FieldOfView

CHANNEL_NAMES = ("protein", "DAPI")
PIXEL_SIZE = 0.4  # µm
_CELL_RADIUS = 36  # pixels
_NUCLEUS_RADIUS = 13
_PITCH = 88  # pixels between the centres of neighbouring cells
_REACH = 52  # half the side of the patch in which one cell is drawn
_Y, _X = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1].astype(np.float32)


@dataclass(frozen=True)
class LocalisationField:
    """Two 8-bit channels, the true label images, and the class of each cell by its label."""

    protein: Array
    nuclear: Array
    cells: Array
    nuclei: Array
    classes: dict[int, str]

    @property
    def data(self) -> Array:
        """Both channels as CYX, in the order of `CHANNEL_NAMES`."""
        return np.stack([self.protein, self.nuclear])

    @property
    def field(self) -> FieldOfView:
        return FieldOfView(self.data, CHANNEL_NAMES, (PIXEL_SIZE, PIXEL_SIZE))

    def save(self, path: PathLike) -> None:
        """Write both channels as a TIFF with their names and the pixel size."""
        tifffile.imwrite(
            path,
            self.data,
            imagej=True,
            resolution=(1 / PIXEL_SIZE, 1 / PIXEL_SIZE),
            metadata={"axes": "CYX", "unit": "um", "Labels": list(CHANNEL_NAMES)},
        )


class _Cell(NamedTuple):
    """Distance from the centre over a patch, scaled to be 1 on the cell's or nucleus's edge."""

    outline: Array
    nucleus: Array

    @property
    def cytosol(self) -> Array:
        return _inside(self.outline, 0.04) * (1 - 0.9 * _inside(self.nucleus, 0.1))


def _inside(distance: Array, softness: float) -> Array:
    return np.clip((1 - distance) / (2 * softness) + 0.5, 0, 1)


def _texture(rng: np.random.Generator, grain: float) -> Array:
    smooth = ndimage.gaussian_filter(rng.standard_normal(_Y.shape, np.float32), grain)
    return smooth / smooth.std()


def _ink(points: Array, width: float) -> Array:
    """Blurred marks at `points` (2, ...), which are measured from the cell's centre."""
    marks = np.zeros(_Y.shape, np.float32)
    marks[tuple(np.clip(np.rint(points) + _REACH, 0, 2 * _REACH).astype(int))] = 1
    marks = ndimage.gaussian_filter(marks, width)
    return marks / np.percentile(marks, 99.7)


def _polar(radius: Array | float, angle: Array) -> Array:
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)])


def _strands(rng: np.random.Generator, start: Array, angle: Array, length: int) -> Array:
    """Gently bending lines, one from each `start` (2, n) along each `angle` (n)."""
    heading = angle[:, None] + rng.normal(0, 0.3 / length**0.5, (len(angle), length)).cumsum(1) * 2
    return start[..., None] + _polar(1.0, heading).cumsum(2)


def _nucleus(cell: _Cell, rng: np.random.Generator) -> Array:
    return _inside(cell.nucleus, 0.08) * (0.8 + 0.09 * _texture(rng, 1.5))


def _nucleoli(cell: _Cell, rng: np.random.Generator) -> Array:
    angles = rng.uniform(0, 1.2, 3) + np.arange(3) * 2.1
    return _inside(cell.nucleus, 0.08) * (0.2 + 0.8 * _ink(_polar(6.0, angles), 2.0))


def _cytoplasm(cell: _Cell, rng: np.random.Generator) -> Array:
    return cell.cytosol * (0.9 - 0.5 * cell.outline**2) * (1 + 0.06 * _texture(rng, 2.5))


def _membrane(cell: _Cell, rng: np.random.Generator) -> Array:
    rim = np.exp(-(((cell.outline - 0.94) / 0.05) ** 2))
    return 0.7 * rim * (1 + 0.2 * _texture(rng, 3)) + 0.15 * _inside(cell.outline, 0.04)


def _golgi(cell: _Cell, rng: np.random.Generator) -> Array:
    angles = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.45, 30)
    return cell.cytosol * _ink(_polar(rng.normal(_NUCLEUS_RADIUS + 6, 2.5, 30), angles), 1.3)


def _vesicles(cell: _Cell, rng: np.random.Generator) -> Array:
    radii = rng.uniform(_NUCLEUS_RADIUS, _CELL_RADIUS + 4, 55)
    return cell.cytosol * _ink(_polar(radii, rng.uniform(0, 2 * np.pi, 55)), 0.9)


def _mitochondria(cell: _Cell, rng: np.random.Generator) -> Array:
    angles = rng.uniform(0, 2 * np.pi, 32)
    starts = _polar(rng.uniform(_NUCLEUS_RADIUS, _CELL_RADIUS - 6, 32), angles)
    return cell.cytosol * _ink(_strands(rng, starts, angles + rng.normal(0, 1, 32), 9), 0.9)


def _microtubules(cell: _Cell, rng: np.random.Generator) -> Array:
    angles = rng.uniform(0, 2 * np.pi, 48)
    starts = _polar(8.0, rng.uniform(0, 2 * np.pi, 1)) + rng.normal(0, 2, (2, 48))
    return cell.cytosol * _ink(_strands(rng, starts, angles, 55), 0.6)


def _reticulum(cell: _Cell, rng: np.random.Generator) -> Array:
    mesh = np.exp(-((_texture(rng, 1.8) / 0.45) ** 2))
    return cell.cytosol * (0.25 + 0.75 * mesh) * (1.1 - 0.7 * cell.outline)


_PATTERNS: dict[str, Callable[[_Cell, np.random.Generator], Array]] = {
    "cytoplasm": _cytoplasm,
    "golgi": _golgi,
    "membrane": _membrane,
    "microtubules": _microtubules,
    "mitochondria": _mitochondria,
    "nucleoli": _nucleoli,
    "nucleus": _nucleus,
    "reticulum": _reticulum,
    "vesicles": _vesicles,
}
CLASSES = tuple(_PATTERNS)
DEFAULT_CLASSES = ("golgi", "membrane", "mitochondria", "vesicles")


def localisation_field(
    classes: str | Sequence[str] = DEFAULT_CLASSES,
    seed: int = 0,
    shape: tuple[int, int] = (512, 768),
) -> LocalisationField:
    """A field in which the cells show the given `classes` (of `CLASSES`) in equal shares.

    Cells are about 72 pixels across; a 96 × 96 field holds one.

    >>> field = localisation_field("golgi", seed=1, shape=(96, 96))
    >>> field.classes
    {1: 'golgi'}
    """
    names = [classes] if isinstance(classes, str) else list(classes)
    if not names or not set(names) <= set(CLASSES):
        raise InputError(f"Choose simulated classes from {', '.join(CLASSES)}.")
    rng = np.random.default_rng([seed, *map(CLASSES.index, names)])
    padded = (shape[0] + 2 * _REACH, shape[1] + 2 * _REACH)
    protein, nuclear = np.zeros((2, *padded), np.float32)
    cells, nuclei = np.zeros((2, *padded), np.int32)
    nearest = np.full(padded, np.inf, np.float32)
    centres = _centres(shape, rng)
    truth = dict(enumerate(rng.permutation(np.resize(names, len(centres))).tolist(), start=1))
    for label, (y, x) in enumerate(centres, start=1):
        patch = np.s_[y : y + 2 * _REACH + 1, x : x + 2 * _REACH + 1]
        cell = _draw_shape(rng)
        own = cell.outline < nearest[patch]  # Touching cells meet half way.
        nearest[patch][own] = cell.outline[own]
        glow = _PATTERNS[truth[label]](cell, rng) + 0.1 * _inside(cell.outline, 0.04)
        protein[patch][own] = rng.uniform(130, 200) * glow[own]
        nuclear[patch] += rng.uniform(150, 220) * _nucleus(cell, rng)
        cells[patch][own & (cell.outline < 1)] = label
        nuclei[patch][cell.nucleus < 1] = label
    frame = np.s_[_REACH:-_REACH, _REACH:-_REACH]
    protein, nuclear = _photograph(protein[frame], rng), _photograph(nuclear[frame], rng)
    return LocalisationField(protein, nuclear, cells[frame].copy(), nuclei[frame].copy(), truth)


def write_training_set(
    folder: PathLike,
    classes: Sequence[str] = DEFAULT_CLASSES,
    per_class: int = 10,
    seed: int = 0,
    shape: tuple[int, int] = (192, 192),
) -> Path:
    """Write a folder of class folders, with `per_class` two-channel TIFFs in each."""
    for name in classes:
        target = Path(folder, name)
        target.mkdir(parents=True, exist_ok=True)
        for index in range(per_class):
            field = localisation_field(name, seed * per_class + index, shape)
            field.save(target / f"simulated_{name}_{index:02}.tif")
    return Path(folder)


def _centres(shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """A shaken grid with every other row shifted, and a few gaps in a large field."""
    rows, columns = (max(length // _PITCH, 1) for length in shape)
    grid = np.mgrid[:rows, :columns].reshape(2, -1).T + 0.5
    if rows > 1 and columns > 2:
        grid[:, 1] += np.where(grid[:, 0] % 2 < 1, 0.2, -0.2)
    centres = (grid + rng.uniform(-0.1, 0.1, grid.shape)) * np.divide(shape, (rows, columns))
    kept = np.sort(rng.permutation(len(centres))[len(centres) // 10 :])
    return centres[kept].astype(int)


def _draw_shape(rng: np.random.Generator) -> _Cell:
    radius, angle = np.hypot(_Y, _X), np.arctan2(_Y, _X)
    phases = rng.uniform(0, 2 * np.pi, 4)
    waves = [np.cos(order * angle + phase) for order, phase in enumerate(phases, start=2)]
    size = rng.uniform(0.9, 1.1)
    bulge = np.tensordot(rng.uniform(0.3, 1, 4) * (0.15, 0.08, 0.04, 0.03), waves, 1)
    oval = rng.uniform(0.04, 0.14) * waves[0]
    return _Cell(
        radius / (size * _CELL_RADIUS * (1 + bulge)), radius / (size * _NUCLEUS_RADIUS * (1 + oval))
    )


def _photograph(light: Array, rng: np.random.Generator) -> Array:
    """Optical blur, a camera offset and shot noise."""
    light = ndimage.gaussian_filter(light.clip(0), 0.6) + 8
    noisy = light + 0.5 * np.sqrt(light) * rng.standard_normal(light.shape, np.float32)
    return np.clip(noisy, 0, 255).round().astype(np.uint8)
