"""Rows to learn from or to classify: features, what they were taken from, and what they lack."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import PositiveInt

from napari_tas.core.arrays import SIZE_TOLERANCE, Array, LazyArray, Spacing
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job
from napari_tas.features.plane import Plane
from napari_tas.features.survey import survey
from napari_tas.io.image import FieldOfView
from napari_tas.io.inputs import Input
from napari_tas.io.reading import read_fields
from napari_tas.phenotype.channels import Channels
from napari_tas.phenotype.fields import FieldRows, field_rows_job
from napari_tas.phenotype.settings import MeasureSettings, PredictSettings, SetSettings

_BLANK = "the image is blank or only noise"


@dataclass(frozen=True)
class ImageKind:
    """What images must share for their features to be comparable.

    `regions` says what a row is: a field, a cell that was found, or a region of given labels.
    `pixel_sizes` is the range in µm, `side` the typical size of a row's image in pixels, and
    `blank` lists the measured channels, by their order, that showed nothing.
    """

    channels: Channels
    regions: Literal["field", "cells", "labels"]
    ndim: int
    side: PositiveInt
    spacing: Spacing | None = None
    pixel_sizes: tuple[float, float] | None = None
    blank: tuple[int, ...] = ()

    @property
    def layout(self) -> tuple[int, int]:
        return self.ndim, len(self.channels.measured)

    def fits(self, other: "ImageKind") -> bool:
        """Whether each feature means the same in both."""
        in_order = self.channels.ordered_like(other.channels) == self.channels
        return self.layout == other.layout and in_order

    def merged_with(self, other: "ImageKind") -> Self:
        sizes = (*(self.pixel_sizes or ()), *(other.pixel_sizes or ()))
        return replace(
            self,
            channels=self.channels.merged_with(other.channels),
            spacing=self.spacing or other.spacing,
            pixel_sizes=(min(sizes), max(sizes)) if sizes else None,
            blank=tuple(sorted({*self.blank, *other.blank})),
        )


class Examples(NamedTuple):
    """The rows of one field. Those that are not `usable` get no class, for their `reason`."""

    rows: FieldRows
    origin: dict[str, Any]
    usable: Array
    kind: ImageKind


def examples_job(
    field: FieldOfView,
    channels: Channels,
    settings: MeasureSettings,
    labels: LazyArray | None = None,
    field_side: int | None = None,
) -> Job[Examples]:
    """Measure a field, and find what is blank in it whichever features are chosen."""
    rows = yield from field_rows_job(field, channels, settings, labels, field_side)
    usable: Array = np.isfinite(rows.values).sum(axis=1) > 0
    blank = yield from _blank_job(field, channels, rows)
    if all(blank):
        rows = rows._replace(reasons=[reason or _BLANK for reason in rows.reasons])
        usable[:] = False
    shape = field.data.shape
    kind = ImageKind(
        channels,
        regions="field" if rows.labels is None else "cells" if labels is None else "labels",
        ndim=len(shape) - 1 if rows.labels is None else rows.labels.ndim,
        side=round((shape[-1] * shape[-2]) ** 0.5),
        spacing=field.spacing,
        pixel_sizes=(field.spacing[-1],) * 2 if field.spacing else None,
        blank=tuple(np.flatnonzero(blank).tolist()),
    )
    return Examples(rows, rows.origin(field), usable, kind)


def _blank_job(field: FieldOfView, channels: Channels, rows: FieldRows) -> Job[list[bool]]:
    """Whether each measured channel shows nothing. Some feature sets give noise values too."""
    if own := [column for column, name in enumerate(rows.names) if name.startswith("mtas_")]:
        # mtas has tested this already, and also sees cells that are fainter than the noise.
        missing = np.isnan(rows.values[:, own]).all(axis=0)
        return [bool(part.all()) for part in missing.reshape(len(channels.measured), -1)]
    return (yield from _survey_job(field, channels.measured))


def _survey_job(field: FieldOfView, channels: Iterable[int]) -> Job[list[bool]]:
    blank = []
    for index in channels:
        blank.append(bool((yield from survey(Plane(field.data[index]))).reason))
    return blank


def comparable_examples_job(
    kind: ImageKind,
    settings: MeasureSettings,
    field: FieldOfView,
    labels: LazyArray | None,
    wishes: PredictSettings,
) -> Job[Examples]:
    """Measure a new field as the images of `kind` were, or name how it differs from them."""
    try:
        channels = kind.channels.find_in(field, wishes.use_channels)
    except InputError:
        # A blank image has no channels to speak of: black in colour is read as grey.
        if not all((yield from _survey_job(field, range(len(field.data))))):
            raise
        channels, names = kind.channels, kind.channels.names
        field = replace(field, data=field.data[[0] * len(names)], channel_names=names)
    ndim = field.data.ndim - 1 if labels is None else labels.ndim
    if ndim != kind.ndim:
        raise InputError(
            f"The model was trained on {kind.ndim}D images, but this one is {ndim}D. "
            "Check how its axes are named, or train on images like it."
        )
    if not wishes.any_pixel_size:
        _check_pixel_size(kind, field)
    if labels is None and kind.regions == "labels" and not wishes.each_cell:
        raise InputError(
            "The model was trained on regions from a label image. Give labels like those, or "
            "have cells found automatically with --each-cell ('Each cell' in the widget)."
        )
    if wishes.each_cell and not settings.finds_cells:
        settings = MeasureSettings.resolve(settings, crop=True)
    # Sizes in the settings are in µm only if the training images had a pixel size.
    field = replace(field, spacing=kind.spacing and (field.spacing or kind.spacing))
    field_side = kind.side if kind.regions == "field" else None
    examples = yield from examples_job(field, channels, settings, labels, field_side)
    lost = [place for place in examples.kind.blank if place not in kind.blank]
    is_part = examples.rows.labels is None and len(channels.measured) < len(channels.names)
    if not lost or not (examples.usable.any() or is_part):
        return examples
    reason = f"channel {channels.names[channels.measured[lost[0]]]} is blank or only noise"
    rows = examples.rows._replace(reasons=[reason] * len(examples.usable))
    return examples._replace(rows=rows, usable=np.zeros_like(examples.usable))


def _check_pixel_size(kind: ImageKind, field: FieldOfView) -> None:
    if not (kind.pixel_sizes and field.spacing):
        return
    (low, high), size = kind.pixel_sizes, field.spacing[-1]
    if not low / SIZE_TOLERANCE <= size <= high * SIZE_TOLERANCE:
        trained = " to ".join(dict.fromkeys((f"{low:.3g}", f"{high:.3g}")))
        raise InputError(
            f"The model was trained at a pixel size of {trained} µm, but this image has "
            f"{size:.3g} µm, and magnification changes the features. Train on images like it, or "
            "accept that with --any-pixel-size ('Any pixel size' in the widget)."
        )


def labelled_fields(
    item: Input, settings: SetSettings
) -> Iterator[tuple[FieldOfView, LazyArray | None]]:
    """Each field of a file, with its regions if `labels_column` names a label image."""
    fields = list(read_fields(item, settings))
    if settings.labels_column is None:
        return ((field, None) for field in fields)
    if not (path := item.columns.get(settings.labels_column)):
        raise InputError(f"It has no label image in the column '{settings.labels_column}'.")
    axes = settings.axes and settings.axes.replace("C", "")
    masks = list(read_fields(path, axes=axes))
    if len(masks) not in (1, len(fields)) or len(masks[0].data) > 1:
        raise InputError(f"{path} must have one channel, and one frame or as many as the image.")
    return ((field, masks[index % len(masks)].data[0]) for index, field in enumerate(fields))
