"""Labelling the cells of open layers, with the predictions for the others drawn on them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points

from napari_tas.core.arrays import LazyArray
from napari_tas.core.colours import colour
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, finish
from napari_tas.phenotype.labelling import Cells, Labelling
from napari_tas.phenotype.settings import MeasureSettings
from napari_tas.plugin.outputs import find_output, go_to, require_open, show_output
from napari_tas.plugin.phenotype.channels import covering_images
from napari_tas.plugin.phenotype.frames import Frames, Role, colour_by_class, show_classes

_VIEW_IN_CELLS = 4


class OpenCells(NamedTuple):
    """The cells of each frame, their label image, and one row of `table` for each."""

    frames: Frames
    cells: list[Cells]
    data: LazyArray
    table: pd.DataFrame


class CellLabeller:
    """The cells of one image in a viewer, joined to the `labelling` of all images.

    A cell is known by its row in `table`. `current` is the one that `next_uncertain` chose.
    """

    def __init__(self, viewer: ViewerModel, labelling: Labelling, opened: OpenCells) -> None:
        self.viewer, self.labelling = viewer, labelling
        self.frames, self._cells, self._data, self._places = opened
        self._rows = self._places.to_dict("records")
        self._firsts = np.cumsum([0, *(len(cells.regions) for cells in self._cells)])
        self.table = self._places.assign(prediction="", confidence=np.nan, unfamiliar=False)
        self.current: int | None = None
        self._visited: set[int] = set()
        self._show_cells()
        self.show_marks()

    @property
    def layers(self) -> list[Labels | Points]:
        found = (find_output(self.viewer, self.frames.source, r) for r in (Role.MARKS, Role.CELLS))
        return [layer for layer in found if layer is not None]

    def row_at(self, world: Sequence[float]) -> int | None:
        """The cell under a position of the viewer's cursor."""
        require_open(self.viewer, self.frames.source)
        for other in covering_images(self.viewer, self.frames.layers):
            if other.visible:
                raise InputError(
                    f"'{other.name}' covers the image that is being labelled. "
                    "Press 'Label this image' to go on with it, or hide it."
                )
        point = np.rint(self.frames.source.world_to_data(world)).astype(int)[-self._data.ndim :]
        if (point < 0).any() or (point >= self._data.shape).any():
            return None
        label = int(self._data[tuple(point)])
        return int(np.searchsorted(self._places["label"], label)) if label else None

    def mark(self, label: int, name: str | None) -> None:
        """Give the cell with this label a class, or none, and update the predictions."""
        rows = np.flatnonzero(self._places["label"] == label)
        if not len(rows):
            raise InputError(f"There is no cell with the label {label}.")
        self.mark_row(int(rows[0]), name)
        self.show_predictions(finish(self.predict_job()))

    def mark_row(self, row: int, name: str | None) -> None:
        frame = int(np.searchsorted(self._firsts, row, side="right")) - 1
        self.labelling.mark(self._cells[frame], row - int(self._firsts[frame]), name)
        self.current = None
        self.show_marks()

    def predict_job(self) -> Job[list[dict[str, Any]]]:
        return self.labelling.predict_job(self._cells)

    def show_predictions(self, columns: list[dict[str, Any]]) -> None:
        """Colour the cells. Those that the person labelled keep that class."""
        parts = zip(columns, self._cells, strict=True)
        tables = [pd.DataFrame(each).head(len(cells.regions)) for each, cells in parts]
        table = pd.concat([self._places, pd.concat(tables, ignore_index=True)], axis=1)
        table["labelled"] = table.index.isin(self._marked)
        table.loc[list(self._marked), "prediction"] = list(self._marked.values())
        table.loc[table["labelled"], ["confidence", "unfamiliar"]] = 1.0, False
        self.table = table
        layer = find_output(self.viewer, self.frames.source, Role.CELLS)
        if layer is None:
            self._show_cells()
        else:
            colour_by_class(layer, table, self.labelling.labels.classes)
        fixed = find_output(self.viewer, self.frames.source, Role.REGIONS)
        if fixed is not None and fixed.visible:  # A model's outlines would hide the live ones.
            fixed.visible, self.layers[-1].visible = False, True

    def show_marks(self) -> None:
        """Draw a dot on each labelled cell, and a ring round the current one."""
        self._marked = {
            int(first) + row: mark.name
            for first, cells in zip(self._firsts, self._cells, strict=False)
            for row, mark in self.labelling.adopt(cells).items()
        }
        classes = self.labelling.labels.classes
        faces = [colour(classes.index(name)) for name in self._marked.values()]
        rows, sizes = list(self._marked), [0.25] * len(faces)
        if self.current is not None:
            rows, sizes, faces = [*rows, self.current], [*sizes, 1.5], [*faces, "transparent"]
        points = np.array([self._centre(row) for row in rows]).reshape(-1, self._data.ndim)
        layer = show_output(self.viewer, self.frames.source, Role.MARKS, Points, points)
        layer.editable = False
        if rows:
            layer.size = self._places["span"].to_numpy()[rows] * sizes
            layer.face_color, layer.border_color = faces, "white"
            layer.border_width = 0.03 / np.array(sizes)

    def next_uncertain(self) -> int:
        """Move the view to the least certain cell that has no label yet, and return its label."""
        require_open(self.viewer, self.frames.source)
        confidence = self.table["confidence"].dropna().drop(list(self._marked), errors="ignore")
        if confidence.empty:
            raise InputError("Every cell here is labelled. Choose another image, or train.")
        unseen = confidence.drop(list(self._visited), errors="ignore")
        if unseen.empty:
            self._visited, unseen = set(), confidence
        self.current = row = int(unseen.idxmin())
        self._visited.add(row)
        self.show_marks()
        span = _VIEW_IN_CELLS * self._places["span"].iloc[row]
        go_to(self.viewer, self.layers[0], self._centre(row), span)
        return int(self._places["label"].iloc[row])

    def _centre(self, row: int) -> list[int]:
        return self.frames.place_of(self._rows[row])[-self._data.ndim :]

    def _show_cells(self) -> None:
        source, classes = self.frames.source, self.labelling.labels.classes
        show_classes(self.viewer, source, Role.CELLS, self._data, self.table, classes)


def label_cells(
    viewer: ViewerModel,
    image: Image | Sequence[Image],
    labels: Labels | None = None,
    *,
    labelling: Labelling | None = None,
    stack_axes: str | None = None,
    settings: MeasureSettings | None = None,
    **options: Any,
) -> CellLabeller:
    """Start labelling the regions of `labels`, or the cells that are found in `image`.

    Pass an earlier labeller's `labelling` to add to its labels, on another image or after a new
    segmentation. `options` are fields of `MeasureSettings`.
    """
    labelling = labelling or Labelling()
    frames = Frames.of(image, labels, stack_axes)
    opened = finish(open_cells_job(labelling, frames, MeasureSettings.resolve(settings, **options)))
    labeller = CellLabeller(viewer, labelling, opened)
    labeller.show_predictions(finish(labeller.predict_job()))
    return labeller


def open_cells_job(
    labelling: Labelling, frames: Frames, settings: MeasureSettings
) -> Job[OpenCells]:
    cells = []
    for field, labels in zip(frames.fields, frames.labels, strict=True):
        # A copy, as the person may go on painting their labels.
        regions = labels.copy() if isinstance(labels, np.ndarray) else labels
        cells.append((yield from labelling.measure_job(field, regions, settings)))
    parts = [each.examples for each in cells]
    data, table = frames.regions([p.rows.labels for p in parts], [p.origin for p in parts])
    if table.empty:
        raise InputError(
            "There are no cells to label. Choose other regions, or check the nuclear channel "
            "and nucleus diameter under 'What is measured'."
        )
    return OpenCells(frames, cells, data, table)
