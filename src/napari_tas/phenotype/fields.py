"""From one field of view to rows of features: one for the field, or one for each cell."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, finish
from napari_tas.features.regions import Regions, find_regions_job
from napari_tas.features.rows import Rows, feature_names, measure_rows_job
from napari_tas.io.image import FieldOfView, nuclear_channel
from napari_tas.phenotype.channels import Channels, fingerprints, spell
from napari_tas.phenotype.settings import MeasureSettings

NO_CELLS = "no cells were found"
NOT_IN_INTERPHASE = "not in interphase"
_MARGIN = 0.15


class FieldRows(NamedTuple):
    """`values` (rows, features) with their `names`, and for each row the reason for any NaN.

    `places` holds the columns that locate a cell: its `label`, and the centre and `span` of its
    bounding box in pixels. `labels` are the regions that were measured, if any.
    """

    places: dict[str, Array]
    names: tuple[str, ...]
    values: Array
    reasons: list[str]
    labels: LazyArray | None

    def origin(self, field: FieldOfView) -> dict[str, Any]:
        """The columns that trace each row back to its file and cell."""
        rows = len(self.values)
        return {name: [value] * rows for name, value in field.source.items()} | self.places


def field_rows_job(
    field: FieldOfView,
    channels: Channels,
    settings: MeasureSettings,
    labels: LazyArray | None = None,
    field_side: int | None = None,
) -> Job[FieldRows]:
    """Measure `channels`. A field in which no cell is found keeps one empty row that says so.

    Features of a masked region mean nothing to a model of whole fields. For such a model, give
    the side of its fields: the box round each region is then measured as a small field.
    """
    is_automatic = labels is None and settings.finds_cells
    if is_automatic:
        labels = yield from find_cells_job(field, channels, settings)
    everything = channels.measured == tuple(range(len(channels.names)))
    data = field.data if everything else field.data[list(channels.measured)]
    stains = tuple(channels.names[index] for index in channels.measured)
    axes = "C" + "ZYX"[1 - data.ndim :]
    measure = partial(measure_rows_job, channel_names=stains, settings=settings)
    if labels is None:
        return FieldRows(*(yield from measure(data, axes=axes)), None)
    regions = yield from find_regions_job(labels)
    if field_side:
        rows = yield from _as_fields_job(data, regions, field_side, stains, settings)
    else:
        rows = yield from measure(data, labels, axes=axes)
    places, names, values, reasons = rows
    places |= _boxes(regions, places["label"])
    if is_automatic and not reasons:
        places = {name: np.zeros(1, column.dtype) for name, column in places.items()}
        return FieldRows(places, names, np.full((1, len(names)), np.nan), [NO_CELLS], labels)
    if settings.interphase_only:
        for row in np.flatnonzero(np.isin(places["label"], _dividing(field, channels, labels))):
            values[row], reasons[row] = np.nan, NOT_IN_INTERPHASE
    return FieldRows(places, names, values, reasons, labels)


def find_cells_job(field: FieldOfView, channels: Channels, settings: MeasureSettings) -> Job[Array]:
    """Label the cells, from the nuclear stain if there is one and the other measured channels."""
    from napari_tas.segmentation.cells import segment_cells_job

    nuclear = nuclear_channel(channels.names) if channels.nuclear is None else channels.nuclear
    if nuclear is not None and not fingerprints(field, [nuclear]):
        nuclear = None  # A colour picture may have nothing in blue.
    stains = [index for index in channels.measured if index != nuclear] or channels.measured
    protein = field.data[stains[0]]
    if len(stains) > 1:
        protein = field.data[list(stains)].mean(axis=0, dtype=np.float32)
    return segment_cells_job(
        protein,
        None if nuclear is None else field.data[nuclear],
        pixel_size=field.spacing,
        settings=settings,
        interphase_only=False,  # Dividing cells keep their rows, with the reason.
    )


def _dividing(field: FieldOfView, channels: Channels, labels: LazyArray) -> Array:
    from napari_tas.segmentation.interphase import not_in_interphase

    if channels.nuclear is None:
        raise InputError(
            f"Interphase is told from a nuclear stain, and none is known among the "
            f"{spell(channels.names)}. Name it with --nuclear, or keep all cells."
        )
    nuclear = field.data[channels.nuclear]
    return not_in_interphase(labels, nuclear.max(axis=0) if nuclear.ndim > labels.ndim else nuclear)


def _as_fields_job(
    data: LazyArray, regions: Regions, side: int, stains: tuple[str, ...], settings: MeasureSettings
) -> Job[Rows]:
    ndim = len(regions.shape)
    if data.shape[-ndim:] != regions.shape or data.ndim <= ndim:
        raise InputError(
            f"Labels of shape {regions.shape} do not lie on an image of shape {data.shape[1:]}."
        )
    # 2D labels on a volume apply plane by plane, as they would to a time series.
    planes = data.shape[1] if data.ndim > ndim + 1 else 0
    axes = "C" + "T" * bool(planes) + "ZYX"[-ndim:]
    names = feature_names(settings.features, stains, ndim, False)
    values, reasons = [np.empty((0, len(names)))], []
    for index in range(len(regions)):
        yield Progress("Measuring cells", index, len(regions))
        window = np.asarray(data[..., *_window(regions.slices(index), side)])
        rows = finish(measure_rows_job(window, axes=axes, channel_names=stains, settings=settings))
        values.append(rows.values)
        reasons += rows.reasons
    places = {"z": np.tile(np.arange(planes), len(regions))} if planes else {}
    places["label"] = regions.ids.repeat(planes or 1)
    return Rows(places, names, np.concatenate(values), reasons)


def _window(box: tuple[slice, ...], side: int) -> list[slice]:
    """A box with some background round it; as large as the fields, if those held one cell."""
    *depth, rows, columns = box
    span = max(rows.stop - rows.start, columns.stop - columns.start)
    window = []
    for part in (rows, columns):
        length = part.stop - part.start
        margin = (side - length) // 2 if span < side <= 2 * span else int(_MARGIN * length) + 2
        window.append(slice(max(part.start - margin, 0), part.stop + margin))
    return depth + window


def _boxes(regions: Regions, ids: Array) -> dict[str, Array]:
    start, stop = regions.boxes[np.searchsorted(regions.ids, ids)].transpose(1, 0, 2)
    centres = dict(zip("zyx", ((start + stop - 1) // 2).T, strict=True))
    spans = (stop - start)[:, 1:].max(axis=1)
    return {axis: centres[axis] for axis in "zyx"[-len(regions.shape) :]} | {"span": spans}
