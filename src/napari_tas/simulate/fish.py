"""Simulated FISH fields whose nuclei and dots are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage
from skimage import draw

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.fish.tally import tally
from napari_tas.io.image import FieldOfView

ARTEFACTS = ("unfocused", "overlapping", "background")
_FWHM = 2.3548
_FULL_SCALE = 4095
_ATTEMPTS = 200


@dataclass(frozen=True)
class FishField:
    """12-bit YX images in uint16, and their truth.

    `dots` has ``probe``, ``y``, ``x``, ``label``, ``kind`` ("real" or one of `ARTEFACTS`) and
    ``real``. `nuclei` has ``label``, ``y``, ``x`` and ``count_<probe>``, of real dots only.
    """

    nuclear: Array
    probes: dict[str, Array]
    labels: Array
    dots: pd.DataFrame
    nuclei: pd.DataFrame

    def field(self) -> FieldOfView:
        """The channels DAPI and then each probe, as jobs take them."""
        return FieldOfView(np.stack([self.nuclear, *self.probes.values()]), ("DAPI", *self.probes))

    def rgb(self) -> Array:
        """(Y, X, 3) uint8: the first probe red, the second green, the nuclei blue."""
        red, green, *_ = *self.probes.values(), np.zeros_like(self.nuclear)
        return np.clip(np.dstack([red, green, self.nuclear]) / 6, 0, 255).round().astype(np.uint8)


class _Spot(NamedTuple):
    probe: str
    y: float
    x: float
    label: int
    kind: str


def fish_field(
    seed: int = 0,
    shape: tuple[int, int] = (512, 512),
    *,
    nuclei: int = 20,
    counts: Mapping[str, int | Sequence[int]] | None = None,
    fusions: int | Sequence[int] = 0,
    artefacts: float = 0.0,
    nucleus_diameter: float = 56.0,
    dot_diameter: float = 3.0,
) -> FishField:
    """Up to `nuclei` whole, separate nuclei with dots, haze and camera noise.

    `counts` gives each probe's dots per nucleus, or values to draw from; the default is two red
    and two green. `fusions` of them lie together in the first two probes. `artefacts` is the mean
    number of false signals per nucleus and probe. Diameters are in pixels.

    >>> fish_field(1, nuclei=3, counts={"red": 3}).nuclei["count_red"].tolist()
    [3, 3, 3]
    """
    rng = np.random.default_rng(seed)
    counts = counts or {"red": 2, "green": 2}
    labels, centres, rooms = _place_nuclei(rng, shape, nuclei, nucleus_diameter, dot_diameter)
    spots = []
    for label, room in enumerate(rooms, 1):
        wanted = {probe: int(rng.choice(np.ravel(count))) for probe, count in counts.items()}
        fused = int(rng.choice(np.ravel(fusions)))
        spots += _plant(rng, label, room, wanted, fused, artefacts, dot_diameter)
    dots = pd.DataFrame(spots, columns=list(_Spot._fields))
    dots["real"] = dots["kind"] == "real"

    gain = np.append(0, rng.uniform(0.7, 1.3, len(rooms)))
    body = ndimage.gaussian_filter(gain[labels], 1.2)
    probes = {}
    for probe in counts:
        light = 60 + 25 * _texture(rng, shape, 40) + 70 * body
        for spot in spots:
            if spot.probe == probe:
                _draw(rng, light, spot, dot_diameter / _FWHM)
        probes[probe] = _expose(rng, light)
    nuclear = _expose(rng, 60 + 900 * body * (0.75 + 0.5 * _texture(rng, shape, 2)))
    table = pd.DataFrame(centres, columns=["y", "x"])
    table.insert(0, "label", np.arange(1, len(rooms) + 1))
    table = tally(table, dots.assign(signals=dots["real"]), counts)
    return FishField(nuclear, probes, labels, dots, table)


def add_dot(
    image: Array, centre: Sequence[float], sigma: float | Sequence[float], height: float
) -> None:
    """Add a Gaussian dot to a float image of any number of axes, in place."""
    sigmas = np.broadcast_to(sigma, image.ndim)
    window = tuple(
        slice(max(int(at - 4 * width), 0), min(int(at + 4 * width) + 2, length))
        for at, width, length in zip(centre, sigmas, image.shape, strict=True)
    )
    steps = zip(np.ogrid[window], centre, sigmas, strict=True)
    image[window] += height * np.exp(-sum(((i - at) / width) ** 2 for i, at, width in steps) / 2)


def _place_nuclei(
    rng: np.random.Generator, shape: tuple[int, int], most: int, diameter: float, margin: float
) -> tuple[Array, list[Array], list[Array]]:
    """The label image, the centres, and for each nucleus the pixels where a dot may lie."""
    reach = 0.65 * diameter
    if min(shape) <= 2 * reach:
        raise InputError(f"Nuclei {diameter:g} pixels across need a larger shape than {shape}.")
    labels = np.zeros(shape, np.int32)
    centres: list[Array] = []
    rooms: list[Array] = []
    for _ in range(_ATTEMPTS * most):
        centre = rng.uniform(reach, np.subtract(shape, reach))
        radii = diameter / 2 * rng.uniform([0.8, 1.0], [1.0, 1.15])
        turn = rng.uniform(0, np.pi)
        if labels[draw.ellipse(*centre, *(radii + 4), shape, turn)].any():
            continue
        centres.append(centre)
        labels[draw.ellipse(*centre, *radii, shape, turn)] = len(centres)
        rooms.append(np.column_stack(draw.ellipse(*centre, *(radii - margin - 2), shape, turn)))
        if len(centres) == most:
            break
    return labels, centres, rooms


def _plant(
    rng: np.random.Generator,
    label: int,
    room: Array,
    counts: dict[str, int],
    fusions: int,
    artefacts: float,
    diameter: float,
) -> list[_Spot]:
    """The spots of one nucleus. Those of one probe lie too far apart to be a doublet."""
    spots: list[_Spot] = []
    for order, (probe, count) in enumerate(counts.items()):
        partners = [spot for spot in spots if spot.kind == "real" and order == 1]
        fused = [
            spot._replace(probe=probe, x=spot.x + diameter * rng.uniform(-0.5, 0.5))
            for spot in partners[: min(fusions, count)]
        ]
        spots += fused
        kinds = ["real"] * (count - len(fused)) + [*rng.choice(ARTEFACTS, rng.poisson(artefacts))]
        for kind in kinds:
            places = room[rng.integers(len(room), size=_ATTEMPTS)] + rng.uniform(-0.5, 0.5, 2)
            clearance = np.full(_ATTEMPTS, np.inf)
            for other in spots:
                clearance = np.minimum(clearance, np.hypot(*(places - (other.y, other.x)).T))
            y, x = places[np.argmax(np.minimum(clearance, 3.5 * diameter))]
            spots.append(_Spot(probe, y, x, label, str(kind)))
    return spots


def _draw(rng: np.random.Generator, light: Array, spot: _Spot, sigma: float) -> None:
    centre, height = np.array([spot.y, spot.x]), rng.uniform(600, 1300)
    sigma *= rng.uniform(0.9, 1.15)
    if spot.kind == "unfocused":
        blur = rng.uniform(1.3, 2.2)
        add_dot(light, centre.tolist(), sigma * blur, height / blur**1.5)
    elif spot.kind == "overlapping":
        turn = rng.uniform(0, np.pi)
        step = sigma * rng.uniform(0.6, 1.1) * np.array([np.sin(turn), np.cos(turn)])
        for part in (centre - step, centre + step):
            add_dot(light, part.tolist(), sigma, 0.8 * height)
    elif spot.kind == "background":
        add_dot(
            light, centre.tolist(), sigma * rng.uniform(0.9, 1.6), height * rng.uniform(0.2, 0.5)
        )
    else:
        add_dot(light, centre.tolist(), sigma, height)


def _texture(rng: np.random.Generator, shape: tuple[int, int], grain: float) -> Array:
    """Smooth random values from 0 to 1, with features about `grain` pixels in radius."""
    coarse = rng.random([int(length / (2 * grain)) + 2 for length in shape])
    return ndimage.zoom(coarse, np.divide(shape, coarse.shape), order=1)


def _expose(rng: np.random.Generator, light: Array) -> Array:
    counts = rng.poisson(light) + rng.normal(0, 3, light.shape)
    return np.clip(counts.round(), 0, _FULL_SCALE).astype(np.uint16)
