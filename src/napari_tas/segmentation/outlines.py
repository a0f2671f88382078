"""What lies across the outline of each nucleus, seen along rays from its centre."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.features.regions import Regions
from napari_tas.features.tiling import tile_shape

_RAYS = 32
# Across the outline, in diameters from it.
_PROFILE = np.linspace(-0.3, 0.3, 25)
_PLANES = 5
_NUCLEI_AT_ONCE = 2048


class Outlines:
    """Where each ray leaves its nucleus, and which label it meets there. Arrays are (n, rays)."""

    def __init__(self, labels: LazyArray, regions: Regions, centres: Array) -> None:
        self._centres, self._planes = centres, regions.boxes[:, :, 0] - [0, 1]
        z, ids = centres[:, :1].round().astype(int), regions.ids[:, None]
        reach = np.hypot(*np.diff(regions.boxes, axis=1)[:, 0, 1:].T)[:, None]
        inner, step = np.zeros((len(regions), _RAYS)), reach / 2
        while (step > 0.25).any():
            within = _values(labels, z, *self._along(inner + step)) == ids
            inner, step = inner + step * within, step / 2
        self._radii = inner
        met = _values(labels, z, *self._along(inner + 1.5))
        self._neighbours = np.where(met == ids, 0, met)

    def _along(self, distances: Array, rows: slice = np.s_[:]) -> tuple[Array, Array]:
        """The pixels at (..., n, rays) `distances` from the centres."""
        angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
        y = self._centres[rows, 1:2] + distances * np.sin(angles)
        x = self._centres[rows, 2:] + distances * np.cos(angles)
        return y.round().astype(int), x.round().astype(int)

    def contact(self) -> Array:
        """The largest share of the rays that end at one and the same neighbour."""
        met = self._neighbours
        alike = (met[:, :, None] == met[:, None, :]).sum(axis=2)
        return (alike * (met > 0)).max(axis=1) / _RAYS

    def crowding(self) -> Array:
        """The share of the rays that end at any neighbour."""
        return (self._neighbours > 0).mean(axis=1)

    def touch(self, ids: Array) -> Array:
        """Whether any ray ends at one of these labels."""
        return np.asarray(np.isin(self._neighbours, ids).any(axis=1))

    def waist(self) -> Array:
        """How far the outline is pinched from two opposite sides, as a share of the radius."""
        radii, dents = self._radii + 0.5, np.zeros_like(self._radii)
        for rays in (2, 4, 6):
            left, right = np.roll(radii, rays, 1), np.roll(radii, -rays, 1)
            chord = 2 * left * right * np.cos(2 * np.pi * rays / _RAYS) / (left + right)
            # Half a pixel is only the outline's roughness.
            dents = np.maximum(dents, 1 - (radii + 0.5) / chord)
        opposite = np.roll(maximum_filter1d(dents, _RAYS // 2 - 1, mode="wrap"), _RAYS // 2, 1)
        return np.minimum(dents, opposite).max(axis=1)

    def edges(self, image: LazyArray, diameters: Array) -> Array:
        """Two rows: the stain's fall across the outline, and the edge's width in pixels.

        The width is the fall over its steepest slope. Both are NaN where no edge is seen.
        """
        starts = range(0, len(diameters), _NUCLEI_AT_ONCE)
        parts = [self._edges(image, diameters, np.s_[i : i + _NUCLEI_AT_ONCE]) for i in starts]
        return np.concatenate([np.empty((2, 0)), *parts], axis=1)

    def _edges(self, image: LazyArray, diameters: Array, rows: slice) -> Array:
        across = _PROFILE[:, None] * diameters[rows]
        y, x = self._along(self._radii[rows] + across[..., None], rows)
        first, last = self._planes[rows].T
        depths = np.linspace(first, last, _PLANES if len(image.shape) == 3 else 1)
        z = depths.round().astype(int)[:, None, :, None]
        light = np.fmax.reduce(_values(image, z, y, x).astype(float))
        free = (self._neighbours[rows] == 0) & np.isfinite(light).all(axis=0)
        profile = np.where(free, light, 0).sum(axis=2)
        fall = (np.maximum.accumulate(profile) - profile).max(axis=0)
        slope = (profile[:-2] - profile[2:]).max(axis=0) / (across[2] - across[0])
        fall[slope <= 0] = np.nan
        return np.array([fall / free.sum(axis=1), fall / slope])


def _values(array: LazyArray, z: Array, y: Array, x: Array) -> Array:
    """The values at these places, or at the nearest within the array. A plane ignores `z`."""
    axes = np.broadcast_arrays(z, y, x)[-len(array.shape) :]
    places = np.array([at.clip(0, n - 1) for at, n in zip(axes, array.shape, strict=True)])
    if isinstance(array, np.ndarray):
        return np.asarray(array[tuple(places)])
    flat, sizes = places.reshape(len(places), -1), np.array(tile_shape(array))
    counts = -(-np.array(array.shape) // sizes)
    keys = np.ravel_multi_index(tuple(flat // sizes[:, None]), counts)
    values = np.zeros(keys.shape, array.dtype)
    for key in np.unique(keys):
        chosen, corner = keys == key, sizes * np.array(np.unravel_index(key, counts))
        tile = np.asarray(array[tuple(map(slice, corner, corner + sizes))])
        values[chosen] = tile[tuple(flat[:, chosen] - corner[:, None])]
    return values.reshape(places.shape[1:])
