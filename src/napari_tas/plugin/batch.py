"""From a batch's results back to its images."""

from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer

from napari_tas.batch.plate_results import PlateResults
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, finish
from napari_tas.io.atomic import PathLike
from napari_tas.io.inputs import Input, find_inputs
from napari_tas.io.settings import ReadSettings
from napari_tas.plugin.reader import LayerData, file_layers

_FROM_BATCH = "opened from a batch"


def open_well(
    viewer: ViewerModel,
    results: PathLike | PlateResults,
    well: str,
    *,
    plate: str | None = None,
    field: int = 0,
    settings: ReadSettings | None = None,
    **options: Any,
) -> list[Layer]:
    """Show a field of a well in a batch's table, in the place of the well shown before."""
    results = results if isinstance(results, PlateResults) else PlateResults(results)
    settings = ReadSettings.resolve(settings, **options)
    return show_field(viewer, finish(well_layers_job(results, well, plate, field, settings)))


def well_layers_job(
    results: PlateResults, well: str, plate: str | None, field: int, settings: ReadSettings
) -> Job[list[LayerData]]:
    """`field` counts round, so that asking again and again shows each in turn."""
    yield Progress(f"Opening {well}")
    fields = results.images(well, plate)
    if not fields:
        raise InputError(f"There is no image of well {well}. Choose a coloured one.")
    items = find_inputs(fields[field % len(fields)], settings)
    return [layer for item in items for layer in file_layers(item, settings, well)]


def field_layers_job(item: Input, settings: ReadSettings) -> Job[list[LayerData]]:
    yield Progress("Opening the image")
    return file_layers(item, settings)


def show_field(viewer: ViewerModel, layers: list[LayerData]) -> list[Layer]:
    """Add `layers` in the place of those that were shown before."""
    for layer in [layer for layer in viewer.layers if layer.metadata.get(_FROM_BATCH)]:
        viewer.layers.remove(layer)
    shown = [viewer.add_layer(Layer.create(*layer)) for layer in layers]
    for layer in shown:
        layer.metadata[_FROM_BATCH] = True
    return shown
