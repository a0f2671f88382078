"""Where on a slide each phenotype lies: one class for each tile."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from napari_tas.core.arrays import Tile, tiles
from napari_tas.core.jobs import Job, Progress, blocking, finish, ordered_map
from napari_tas.io.image import FieldOfView
from napari_tas.phenotype.model import PhenotypeModel
from napari_tas.phenotype.settings import MapSettings

# Small tiles are read in blocks of about this side, as a lazy image's chunks are.
_BLOCK = 2048
_LARGEST_AUTOMATIC_TILE = 2048


def class_map_job(
    model: PhenotypeModel, field: FieldOfView, settings: MapSettings | None = None, **options: Any
) -> Job[pd.DataFrame]:
    """Classify each square tile of a field, which may be lazy and larger than memory.

    Gives one row for each tile, in reading order: its `row` and `column`, its centre `y`, `x`
    and side `span` in pixels, and the columns of a prediction. Blank tiles get no class. Under
    a model of cells, a tile has the mean probabilities of its cells.

    >>> from napari_tas.simulate.localisation import localisation_field, write_training_set
    >>> from napari_tas.phenotype.training import train
    >>> model = train(write_training_set("set", ["golgi", "vesicles"], per_class=5))
    >>> slide = localisation_field("golgi", shape=(192, 384)).field
    >>> class_map(model, slide)[["column", "prediction"]].values.tolist()
    [[0, 'golgi'], [1, 'golgi']]
    """
    settings = MapSettings.resolve(settings, **options)
    side = settings.tile or min(model.header.images.side, _LARGEST_AUTOMATIC_TILE)
    blocks = tiles(field.data.shape[-2:], side * max(_BLOCK // side, 1))
    rows: list[dict[str, Any]] = []
    yield Progress("Classifying tiles", 0, len(blocks))
    work = partial(_classify_block, model, field, side, settings)
    for done, block_rows in enumerate(ordered_map(work, blocks), start=1):
        rows += block_rows
        yield Progress("Classifying tiles", done, len(blocks))
    return pd.DataFrame(rows).sort_values(["row", "column"], ignore_index=True)


class_map = blocking(class_map_job)


def _classify_block(
    model: PhenotypeModel, field: FieldOfView, side: int, settings: MapSettings, block: Tile
) -> list[dict[str, Any]]:
    # A tile at the far edge reaches back, so that it is judged on a full tile's pixels.
    window = [slice(max(min(part.start, part.stop - side), 0), part.stop) for part in block.inner]
    pixels = np.asarray(field.data[..., window[0], window[1]])
    corner = np.array([part.start for part in window])
    rows = []
    for top in range(block.inner[0].start, block.inner[0].stop, side):
        for left in range(block.inner[1].start, block.inner[1].stop, side):
            y, x = np.minimum((top, left) - corner, np.subtract(pixels.shape[-2:], side)).clip(0)
            tile = replace(field, data=pixels[..., y : y + side, x : x + side])
            columns = finish(model.classify_job(tile, None, settings)).columns
            place = {"row": top // side, "column": left // side}
            place |= {"y": top + side // 2, "x": left + side // 2, "span": side}
            rows.append(field.source | place | _pooled(columns, model.classes))
    return rows


def _pooled(columns: dict[str, Any], classes: list[str]) -> dict[str, Any]:
    names = [f"probability_{name}" for name in classes]
    classified = columns["prediction"] != ""
    if not classified.any():
        verdict = ("prediction", "confidence", "unfamiliar", "reason", *names)
        return {name: columns[name][0] for name in verdict}
    means = np.array([columns[name][classified].mean() for name in names])
    return {
        "prediction": classes[means.argmax()],
        "confidence": means.max(),
        "unfamiliar": columns["unfamiliar"][classified].mean() > 0.5,
        "reason": "",
    } | dict(zip(names, means, strict=True))
