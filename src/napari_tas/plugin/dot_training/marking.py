"""The marks and the dot model that belong to a viewer, and the layer that shows the candidates."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Points
from napari.utils.colormaps.standardize_color import transform_color

from napari_tas.core.arrays import Array
from napari_tas.core.colours import colour
from napari_tas.core.errors import InputError
from napari_tas.fish.learning.candidates import Candidates
from napari_tas.fish.learning.labels import DotLabels
from napari_tas.fish.learning.model import DotModel
from napari_tas.fish.learning.paper_features import PAPER_FEATURES
from napari_tas.plugin.fish.images import image_layers
from napari_tas.plugin.fish.session import Session
from napari_tas.plugin.outputs import require_open, show_output
from napari_tas.plugin.state import ViewerState

VERDICTS = ("", "real", "artefact")
COLOURS = ("#bbbbbb", colour(2), colour(1))
_SYMBOLS = ("disc", "square", "diamond")


class Marking(ViewerState):
    """Marks live in `labels`, so deleting a layer or closing the widget loses none."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.labels = DotLabels()
        self.model: DotModel | None = None
        self.candidates: Candidates | None = None
        self.verdicts = np.empty(0, object)
        self._layer: Callable[[], Points | None] = lambda: None
        self._selected: list[int] = []
        self._ring = 10.0

    @property
    def layer(self) -> Points | None:
        """The layer of the candidates, while it is open."""
        layer = self._layer()
        return layer if layer in self.viewer.layers else None

    @property
    def selected(self) -> list[int]:
        return self._selected if self.layer is None else sorted(self.layer.selected_data)

    def select(self, rows: Iterable[int]) -> None:
        """Highlight candidates in the viewer. The next verdict is for them."""
        self._selected = [int(row) for row in rows]
        if self.layer is not None and self.candidates:
            self.layer.selected_data = set(self._selected)
            self._size(self.layer, self.candidates)

    def nearest(self, position: Array) -> int | None:
        """The candidate in view whose ring is nearest to a world position, if that is inside it."""
        layer, points = self.layer, self.require_candidates().points
        if layer is None:
            return None
        offsets = points - layer.world_to_data(position)
        distance = np.hypot(offsets[:, -2], offsets[:, -1])
        distance[(np.abs(offsets[:, :-2]) > 0.5).any(axis=1)] = np.inf
        return int(distance.argmin()) if distance.min() <= self._ring / 2 else None

    def begin(self, candidates: Candidates, sources: Sequence[Image]) -> Points:
        """Show an image's candidates in place of the last, and hide what would cover them."""
        require_open(self.viewer, sources[0])
        self.select([])
        previous, self.candidates = self.layer, None
        layer = show_output(
            self.viewer,
            sources[0],
            "candidates",
            Points,
            candidates.points,
            face_color="transparent",
        )
        areas = candidates.features["paper_area"][candidates.likely]
        self._ring = float(np.clip(3.5 * np.sqrt(areas.median()), 10, 24)) if len(areas) else 10
        if layer is not previous:
            layer.events.data.connect(self._on_edit)
            if previous is not None:
                self.viewer.layers.remove(previous)
        counts = [each for shown in Session.of(self.viewer).shown.values() for each in shown.layers]
        for other in (*counts, *image_layers(self.viewer), layer):
            other.visible = other is layer or other in sources
        self.viewer.layers.selection.active = layer
        self.candidates, self._layer = candidates, weakref.ref(layer)
        self.refresh()
        return layer

    def mark(self, rows: Sequence[int], verdicts: str | Iterable[str]) -> None:
        candidates = self.require_candidates()
        if not len(rows):
            raise InputError("Choose a dot first: click one in the gallery or in the viewer.")
        self.labels.mark(candidates.image, candidates.dots.iloc[list(rows)], verdicts)
        self.refresh()

    def undo(self) -> None:
        self.labels.undo()
        self.refresh()

    def add(self, labels: DotLabels) -> None:
        self.labels.add(labels)
        self.refresh()

    def trained(self, model: DotModel, judged: Candidates | None) -> None:
        self.model = model
        if judged and self.candidates and judged.image is self.candidates.image:
            self.candidates = judged
        self.refresh()

    def require_candidates(self) -> Candidates:
        if self.candidates is None:
            raise InputError("Choose an image and press Find candidates first.")
        return self.candidates

    def require_model(self) -> DotModel:
        if self.model is None:
            raise InputError("There is no model yet. Mark some dots and press Train.")
        return self.model

    def refresh(self) -> None:
        """Bring the verdicts, the layer and the widget in line with `labels`."""
        if self.candidates:
            self.verdicts = self.labels.verdicts(self.candidates.image, self.candidates.dots)
            if self.layer is not None:
                self._draw(self.layer, self.candidates)
        self.changed()

    def _draw(self, layer: Points, candidates: Candidates) -> None:
        kinds = (self.verdicts == "real") + 2 * (self.verdicts == "artefact")
        features = candidates.features[list(PAPER_FEATURES)]
        layer.features = candidates.dots.assign(verdict=self.verdicts).join(features)
        layer.border_color = transform_color(list(COLOURS))[kinds]
        layer.symbol = np.take(_SYMBOLS, kinds)
        layer.editable = False
        self._size(layer, candidates)

    def _size(self, layer: Points, candidates: Candidates) -> None:
        """Unlikely candidates are many, so their rings are small. Selected ones stand out."""
        marked = self.verdicts != ""
        sizes = np.where(marked | candidates.likely, 1, 0.4)
        borders = np.where(marked, 0.13, 0.05)
        sizes[self.selected], borders[self.selected] = 1.5, 0.13
        layer.size, layer.border_width = self._ring * sizes, borders

    def _on_edit(self, event: Any) -> None:
        """Candidates are marked, never moved or deleted: their rows must stay what they are."""
        layer, done = event.source, not event.action.endswith("ing")
        if done and self.candidates and not np.array_equal(layer.data, self.candidates.points):
            layer.selected_data = set()
            layer.data = self.candidates.points
            self.refresh()
