"""The channels of a field's layers, under the names that the command line gives them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from napari.layers import Image

from napari_tas.core.arrays import LazyArray, middle
from napari_tas.io.image import RGB, nuclear_channel
from napari_tas.plugin.sources import layer_image

_COLOURS = {name[0]: name for name in RGB}


class Channel(NamedTuple):
    layer: Image
    name: str  # The same in every field: without the part of a layer's name that its mates share.
    title: str


def channels_of(layers: Sequence[Image], stack_axes: str | None) -> list[Channel]:
    """The channels of `layers` in order, each with a name of its own."""
    found = []
    for layer in layers:
        own = layer_image(layer, stack_axes).channel_names
        found += [
            Channel(layer, name, f"{layer.name}: {name}" if len(own) > 1 else layer.name)
            for name in own
        ]
    names = [each.name for each in found]
    unnamed = any(each.name.isdecimal() or each.name == each.title for each in found)
    if len(layers) > 1 and (unnamed or len(set(names)) < len(names)):
        names = _telling_words([each.title for each in found])
    return [each._replace(name=name) for each, name in zip(found, names, strict=True)]


def likely_nuclear(channels: Sequence[Channel], stack_axes: str | None) -> int:
    """By its name, as the one layer shown in blue, or else as the channel that fills the most."""
    if (named := nuclear_channel(tuple(each.name for each in channels))) is not None:
        return named
    blue = [row for row, each in enumerate(channels) if each.layer.colormap.name == "blue"]
    if len(blue) == 1:
        return blue[0]
    layers = dict.fromkeys(each.layer for each in channels)
    images = [image for layer in layers for image in layer_image(layer, stack_axes).data]
    return int(np.argmax([_filled(image) for image in images]))


def _filled(image: LazyArray) -> float:
    """The mean of the middle of an image, between its darkest and its brightest."""
    planes = [length // 2 for length in image.shape[:-2]]
    window = middle(image, 1024, step=2)
    values = np.nan_to_num(np.asarray(image[(*planes, *window)], np.float32))
    low, high = np.percentile(values, [1, 99.9])
    return float((values.mean() - low) / (high - low or np.inf))


def _telling_words(names: list[str]) -> list[str]:
    """The names without the words that all of them hold, if that still tells them apart."""
    words = [re.split(r"[\s_:-]+", name) for name in names]
    shared = set(words[0]).intersection(*words)
    short = [" ".join(word for word in own if word not in shared) for own in words]
    short = [_COLOURS.get(name.casefold(), name) for name in short]
    return short if shared and len(set(short) - {""}) == len(names) else names
