"""The pictures of a counted field, small enough to store for each field of a batch."""

import base64
import io
from collections.abc import Mapping
from typing import Annotated

import numpy as np
import pandas as pd
from PIL import Image
from pydantic import BaseModel, Field

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.fish.counting import FishResult
from napari_tas.fish.report.painter import Marks, Painter
from napari_tas.fish.tally import COUNT_PREFIX, patterns

Jpeg = Annotated[str, Field(pattern=r"^[A-Za-z0-9+/=]*$")]  # In base64.
THUMBNAILS_PER_FIELD = 24


class Thumbnail(BaseModel):
    label: int
    pattern: str
    excluded: str
    corrected: bool
    lacking: list[str]  # The probes without a signal.
    picture: Jpeg


class FieldSummary(BaseModel):
    """What the report shows of one field."""

    name: str
    probes: list[str]
    nuclei: int
    scored: int
    calibrated: bool
    overlay: Jpeg = ""  # 640 to 1,600 pixels long.
    thumbnails: list[Thumbnail] = []


def list_field(result: FishResult, name: str) -> FieldSummary:
    """A summary without pictures."""
    return FieldSummary(
        name=name,
        probes=list(result.probes),
        nuclei=len(result.nuclei),
        scored=int(result.nuclei["excluded"].eq("").sum()),
        calibrated=result.spacing is not None,
    )


def summarise_field(
    result: FishResult,
    nuclear: LazyArray | None,
    probes: Mapping[str, LazyArray],
    name: str,
) -> FieldSummary:
    """The overlay, and thumbnails of nuclei spread evenly over the field's count patterns."""
    marks = Marks.of(result.dots)
    painter = Painter(nuclear, probes, marks, result.probes)
    nuclei = result.nuclei.assign(pattern=patterns(result.nuclei, result.probes))
    left_out = nuclei["excluded"] != ""
    corrected = nuclei.assign(review=nuclei.get("review", ""))["review"] == "corrected"
    edited = _spread(nuclei[corrected], THUMBNAILS_PER_FIELD // 3)
    few = _spread(nuclei[left_out & ~corrected], THUMBNAILS_PER_FIELD // 6)
    usual = _spread(nuclei[~left_out & ~corrected], THUMBNAILS_PER_FIELD - len(few) - len(edited))
    summary = list_field(result, name)
    summary.overlay = _jpeg(painter.field(result.labels, marks, nuclei["label"][left_out].tolist()))
    summary.thumbnails = [
        Thumbnail(
            label=int(row["label"]),
            pattern=row["pattern"],
            excluded=row["excluded"],
            corrected=row.get("review") == "corrected",
            lacking=[probe for probe in result.probes if not row[COUNT_PREFIX + probe]],
            picture=_jpeg(painter.nucleus(result.labels, row, marks)),
        )
        for row in pd.concat([usual, few, edited]).to_dict("records")
    ]
    return summary


def _spread(nuclei: pd.DataFrame, most: int) -> pd.DataFrame:
    rows = np.linspace(0, len(nuclei) - 1, min(most, len(nuclei))).round().astype(int)
    return nuclei.sort_values(["pattern", "label"]).iloc[rows]


def _jpeg(rgb: Array) -> str:
    file = io.BytesIO()
    # Without subsampling, so that thin coloured marks keep their colour.
    Image.fromarray(rgb).save(file, "JPEG", quality=82, subsampling=0)
    return base64.b64encode(file.getvalue()).decode()
