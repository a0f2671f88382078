"""Small colour pictures of the images and cells that table rows stand for."""

import base64
from collections.abc import Mapping
from importlib.resources import files
from numbers import Real
from pathlib import Path
from typing import Any

import imageio.v3 as iio
import jinja2
import numpy as np
import pandas as pd

from napari_tas.core.arrays import Array
from napari_tas.core.colours import colour
from napari_tas.core.jobs import Job, Progress, ordered_map
from napari_tas.io.atomic import PathLike, atomic_path
from napari_tas.io.image import RGB, FieldOfView, nuclear_channel
from napari_tas.io.inputs import Input
from napari_tas.io.reading import read_fields
from napari_tas.io.settings import ReadSettings
from napari_tas.phenotype.sets import MeasuredSet

MAX_MAP_POINTS = 3000
_NUCLEAR_TINT = (0.1, 0.3, 1)
_TINTS = ((0, 1, 0), (1, 0, 1), (1, 0.6, 0), (0, 1, 1))


def row_picture(row: Mapping[str, Any], item: Input, settings: ReadSettings, side: int) -> Array:
    """The field or cell of a table's row, read from its file: square RGB, about `side` across."""
    frame = {name: row[name] for name in ("position", "time") if pd.notna(row.get(name))}
    fields = read_fields(item, settings)
    field = next(f for f in fields if all(f.source.get(k, v) == v for k, v in frame.items()))
    return picture(field, row, side)


def picture(field: FieldOfView, row: Mapping[str, Any], side: int) -> Array:
    """The field, or the surroundings of the row's `y`, `x` and `span`, with stretched channels."""
    data = field.data
    if is_cell(row):
        reach = int(0.65 * row["span"]) + 2
        rows, columns = (slice(max(int(row[k]) - reach, 0), int(row[k]) + reach) for k in "yx")
        data = data[..., rows, columns]
    step = max(max(data.shape[-2:]) // (2 * side), 1)
    planes = np.nan_to_num(np.asarray(data[..., ::step, ::step], np.float32), posinf=0, neginf=0)
    planes = planes.max(axis=1) if planes.ndim == 4 else planes
    low, high = np.percentile(planes, (0.5, 99.8), axis=(1, 2), keepdims=True)
    stretched = ((planes - low) / np.where(high > low, high - low, 1)).clip(0, 1)
    mixed = np.tensordot(stretched, _tints(field.channel_names), (0, 0))
    spare = max(mixed.shape[:2]) - np.array(mixed.shape[:2])
    mixed = np.pad(mixed, [*zip(spare // 2, spare - spare // 2, strict=True), (0, 0)])
    return (255 * mixed.clip(0, 1)).astype(np.uint8)


def write_map_job(measured: MeasuredSet, clusters: pd.DataFrame, path: PathLike) -> Job[None]:
    """Write the table of `cluster` as one HTML page, on which a click shows a point's image."""
    shown = clusters.sample(min(len(clusters), MAX_MAP_POINTS), random_state=0).sort_index()
    places = shown[["map_x", "map_y"]]
    places = (places - places.min()) / (places.max() - places.min()).replace(0, 1)
    settings, rows = ReadSettings.resolve(measured.settings), shown.to_dict("records")

    def encoded(row: dict[str, Any]) -> str:
        pixels = row_picture(row, measured.items[row["path"]], settings, 96)
        return base64.b64encode(iio.imwrite("<bytes>", pixels, extension=".jpg")).decode()

    points = []
    for row, (x, y), jpeg in zip(rows, places.to_numpy(), ordered_map(encoded, rows), strict=True):
        caption = f"{row_name(row)} · {row['class']} · cluster {row['cluster']}"
        points.append((x, y, colour(row["cluster"] - 1), caption, jpeg))
        yield Progress("Drawing thumbnails", len(points), len(rows))
    source = files(__package__).joinpath("map.html.jinja").read_text(encoding="utf-8")
    sizes = clusters["cluster"].value_counts().sort_index()
    page = jinja2.Template(source, autoescape=True).render(
        points=points,
        legend=[(number, colour(number - 1), size) for number, size in sizes.items()],
        total=len(clusters),
        unit=measured.unit,
    )
    with atomic_path(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def is_cell(row: Mapping[str, Any]) -> bool:
    return isinstance(row.get("span"), Real)


def row_name(row: Mapping[str, Any]) -> str:
    """A row's file name, with its frame and cell."""
    # Text under these names comes from the user's own table.
    numbers = (key for key in ("position", "time", "label") if isinstance(row.get(key), Real))
    known = (key for key in numbers if pd.notna(row[key]))
    return ", ".join([Path(row["path"]).name, *(f"{key} {int(row[key])}" for key in known)])


def _tints(names: tuple[str, ...]) -> Array:
    if names == RGB or len(names) == 1:
        return np.eye(3) if names == RGB else np.ones((1, 3))
    nuclear = nuclear_channel(names)
    tints: list[tuple[float, ...]] = [_TINTS[index % len(_TINTS)] for index in range(len(names))]
    if nuclear is not None:
        tints.insert(nuclear, _NUCLEAR_TINT)
    return np.array(tints[: len(names)])
