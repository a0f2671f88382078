"""OME-Zarr 0.4 and 0.5: single images, collections and plates, and their labels."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.io.formats import common
from napari_tas.io.image import Image

_LETTERS = {"time": "T", "channel": "C"}


def open_series(path: Path) -> list[Image]:
    root = zarr.open(path, mode="r")
    if isinstance(root, zarr.Array):
        found = [Image(root, "Q" * (root.ndim - 2) + "YX")]
    else:
        found = list(_images(root))
    arrays = [image.data for image in found]
    large = common.are_large(arrays, _stored_bytes(path, sum(each.nbytes for each in arrays)))
    return [_loaded(image, large) for image in found]


def open_labels(path: Path) -> dict[str, Image]:
    """The label images of a single image, each from its level that lies on the image's grid."""
    root = zarr.open(path, mode="r")
    if isinstance(root, zarr.Array) or "labels" not in root or "multiscales" not in _ome(root):
        return {}
    wanted = _scales(root)[0][-2:]
    labels = {}
    for name in _ome(root["labels"]).get("labels", ()):
        group = root["labels"][name]
        level = np.abs(np.log(_scales(group)[:, -2:] / wanted)).sum(axis=1).argmin()
        image = replace(_multiscale(group, level), coarser=())
        labels[name] = _loaded(image, image.data.nbytes > common.LAZY_BYTES)
    return labels


def _stored_bytes(path: Path, claimed: int) -> int:
    """The size on disk, counted only until it makes the claim credible."""
    total = 0
    for total in accumulate(file.stat().st_size for file in path.rglob("*") if file.is_file()):
        if total * common.MAX_COMPRESSION >= claimed:
            break
    return total


def _ome(group: Any) -> dict[str, Any]:
    attributes = group.attrs.asdict()
    return attributes.get("ome", attributes)


def _images(root: Any) -> Iterator[Image]:
    metadata = _ome(root)
    if "multiscales" in metadata:
        yield _multiscale(root)
    elif "plate" in metadata:
        for well in metadata["plate"]["wells"]:
            for site in _ome(root[well["path"]])["well"]["images"]:
                name = f"{well['path']}/{site['path']}"
                yield replace(_multiscale(root[name]), name=name, well=well["path"])
    elif "0" in root:
        for name in takewhile(root.__contains__, map(str, count())):
            yield _multiscale(root[name])
    else:
        raise InputError("It has no OME-Zarr image. Choose the folder of an image or a plate.")


def _scales(group: Any) -> Array:
    """One row for each level: the size of a pixel along each axis."""
    pyramid = _ome(group)["multiscales"][0]

    def scale(owner: dict[str, Any]) -> Array:
        steps = owner.get("coordinateTransformations", ())
        ones = [1.0] * len(pyramid["axes"])
        return np.prod([ones, *(step["scale"] for step in steps if "scale" in step)], axis=0)

    return np.array([scale(level) * scale(pyramid) for level in pyramid["datasets"]])


def _multiscale(group: Any, level: int | np.integer[Any] = 0) -> Image:
    pyramid = _ome(group)["multiscales"][0]
    axes = ""
    sizes: dict[str, float] = {}
    for axis, size in zip(pyramid["axes"], _scales(group)[level], strict=True):
        axes += _LETTERS.get(axis.get("type"), axis["name"][0].upper())
        sizes |= common.micrometres({axes[-1]: size}, axis.get("unit"))
    finest, *coarser = (group[each["path"]] for each in pyramid["datasets"][level:])
    channels = _ome(group).get("omero", {}).get("channels", ())
    return Image(
        finest,
        axes,
        sizes,
        tuple(channel.get("label") or "" for channel in channels),
        tuple(f"#{channel['color'].lower()}" for channel in channels if channel.get("color")),
        tuple(coarser),
    )


def _loaded(image: Image, lazily: bool) -> Image:
    levels = (image.data, *image.coarser)
    for level in levels:
        if any(
            getattr(each, "codec_id", "") == "pickle"
            for each in (*level.filters, *level.compressors)
        ):
            raise InputError("It is stored as a pickle, which could run code. Export it again.")
        common.check_shape(level.shape, image.axes)
        common.check_block(level.chunks, level.dtype.itemsize)
    if not lazily:
        return replace(image, data=image.data[...], coarser=())
    finest, *coarser = (common.lazy(level, image.axes, level.chunks) for level in levels)
    return replace(image, data=finest, coarser=tuple(coarser))
