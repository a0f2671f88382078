"""The layers of one counted field. Editing them corrects the count."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points

from napari_tas.core.arrays import Array
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.scoring.rules import FUSED
from napari_tas.fish.scoring.table import AUTOMATIC_PREFIX
from napari_tas.fish.tally import patterns, positions
from napari_tas.plugin.outputs import add_region_columns, show_output
from napari_tas.plugin.sources import full_resolution, to_world

# Above this size, a volume is not searched for changes each time that its slider moves.
_QUICK_PIXELS = 2**24
# All that is written to the table of a user's own labels.
_COUNT_COLUMNS = r"^(count_|automatic_|(label|excluded|review|pattern)$)"
_NAMED_COUNT = re.compile(r"(?:^|, )(\d+)[ ×].*?(?=, \d+[ ×]|$)")


class FishLayers:
    """`nuclei`, `dots` by probe, the `rejected` candidates and the `counts` drawn on the nuclei.

    `field` holds the tables. `on_change` is called after each edit.
    """

    def __init__(
        self,
        viewer: ViewerModel,
        field: FieldReview,
        nuclei: Labels,
        dots: Mapping[str, Points],
        rejected: Points | None,
        on_change: Callable[[], object],
    ) -> None:
        self.field, self.nuclei, self.dots, self.rejected = field, nuclei, dict(dots), rejected
        self._on_change = on_change
        self._writing = self._painted = self._stroke_due = False
        self.counts = show_output(
            viewer,
            nuclei,
            "counts",
            Points,
            np.empty((0, 2)),
            **_COUNT_STYLE,
            features={"text": []},
        )
        usual = field.shapes["pixels"].median() ** (1 / field.labels.ndim)
        self._text_size = max(0.17 * usual, 2) if usual > 0 else 8  # In pixels of the image.
        self.counts.text.size = self._text_size * abs(nuclei.scale[-1])
        self._links: list[tuple[Any, Callable[..., None]]] = [
            (nuclei.events.paint, self._on_paint),
            (nuclei.events.labels_update, self._on_stroke),
            (nuclei.events.set_data, self._on_redraw),
            (nuclei.events.data, self._follow_labels),
            *((layer.events.data, self._on_points) for layer in self.dots.values()),
        ]
        for emitter, callback in self._links:
            emitter.connect(callback)
        nuclei.features = _users_columns(nuclei.features) if self.borrowed else None
        self.refresh()

    @property
    def layers(self) -> list[Layer]:
        rejected = [] if self.rejected is None else [self.rejected]
        return [self.nuclei, *self.dots.values(), *rejected, self.counts]

    @property
    def borrowed(self) -> bool:
        """Whether the nuclei and dots are the user's own layers."""
        return self.rejected is None

    def release(self) -> None:
        """Stop following the layers."""
        for emitter, callback in self._links:
            emitter.disconnect(callback)

    def decide(
        self, label: int, *, excluded: bool | None = None, counts: Mapping[str, int] | None = None
    ) -> None:
        """`FieldReview.decide`, shown at once."""
        self.field.decide(label, excluded=excluded, counts=counts)
        self.refresh(probes=())

    def undecide(self, label: int) -> None:
        self.field.undecide(label)
        self.refresh(probes=())

    def refresh(self, probes: tuple[str, ...] | None = None) -> None:
        """Write the field's tables to the layers: the nuclei's, and those of all or some probes."""
        nuclei = self.field.result.nuclei
        self._writing = True
        try:
            for probe in self.field.probes if probes is None else probes:
                self._write_dots(self.dots[probe], self.field.points(probe))
            nuclei = nuclei.assign(pattern=patterns(nuclei, self.field.probes))
            shown = nuclei.filter(regex=_COUNT_COLUMNS) if self.borrowed else nuclei
            add_region_columns(self.nuclei, shown.drop(columns=FUSED, errors="ignore"))
            self._write_counts(nuclei)
        finally:
            self._writing = False
        self._on_change()

    def _write_dots(self, layer: Points, dots: pd.DataFrame) -> None:
        dots = dots.reset_index(drop=True)
        if self.borrowed:
            layer.features = layer.features.assign(nucleus=dots["label"].to_numpy())
            return
        if len(layer.data) != len(dots):  # A painted nucleus has taken in dots.
            layer.selected_data = set()
            layer.data = positions(dots)
        layer.features = dots

    def _write_counts(self, nuclei: pd.DataFrame) -> None:
        shapes = self.field.shapes.reindex(nuclei["label"])
        # On the upper edge, where the text hides no dot, but not off the image onto white.
        size, width = self._text_size, self.field.labels.shape[-1]
        rows = np.maximum(shapes["top"] - size / 2, 0.8 * size)
        margin = min(2.5 * size, width / 2)
        places = np.column_stack([rows, shapes["x"].clip(margin, width - margin)])
        # Each assignment makes napari lay out all the text again.
        if not np.array_equal(places, self.counts.data):
            self.counts.data = places
        if (texts := captions(nuclei)) != self.counts.features["text"].tolist():
            self.counts.features = {"text": texts}
        self.counts.editable = False

    def _on_points(self, event: Any) -> None:
        if self._writing or event.action.endswith("ing"):  # Announced, but not yet done.
            return
        probes = tuple(name for name, layer in self.dots.items() if layer is event.source)
        for probe in probes:
            layer = self.dots[probe]
            points = points_on(layer, self.nuclei) if self.borrowed else layer.data
            self.field.set_points(probe, points)
        self.refresh(probes)

    def _on_paint(self) -> None:
        # A brush reports its stroke once it is done, but a script's is reported before.
        self._follow_labels()
        self._painted = self._stroke_due = True

    def _on_stroke(self) -> None:
        if self._stroke_due:
            self._stroke_due = False
            self._follow_labels()

    def _on_redraw(self) -> None:
        # Undo and redo have no event of their own.
        labels = self.field.labels
        if isinstance(labels, np.ndarray) and (self._painted or labels.size <= _QUICK_PIXELS):
            self._follow_labels()

    def _follow_labels(self) -> None:
        if not self._writing and self.field.set_labels(full_resolution(self.nuclei)):
            self.refresh()


_COUNT_STYLE = {
    "size": 0.1,
    "opacity": 1,
    "face_color": "transparent",
    "border_color": "transparent",
    "text": {"string": "{text}", "color": "white", "scaling": True},
}


def _users_columns(features: pd.DataFrame) -> pd.DataFrame:
    """Without the columns of an earlier count, and with the user's own out of this one's way."""
    if AUTOMATIC_PREFIX + "excluded" in features:
        return features.drop(columns=features.filter(regex=_COUNT_COLUMNS).columns.drop("label"))
    taken = features.filter(regex=_COUNT_COLUMNS).columns.drop("label", errors="ignore")
    return features.rename(columns={name: f"own_{name}" for name in taken})


def captions(nuclei: pd.DataFrame) -> list[str]:
    """Short counts, such as ``2R2G`` or ``4|2``; an excluded nucleus's are in brackets."""
    short = {each: _NAMED_COUNT.sub(r"|\1", each).lstrip("|") for each in set(nuclei["pattern"])}
    rows = zip(nuclei["pattern"].tolist(), nuclei["excluded"].tolist(), strict=True)
    return [f"({short[pattern]})" if excluded else short[pattern] for pattern, excluded in rows]


def points_on(points: Points, labels: Labels) -> Array:
    """The points in the pixels of `labels`. Axes that the labels lack stay as they are."""
    matrix = to_world(points)
    world = np.asarray(points.data, float) @ matrix[:-1, :-1].T + matrix[:-1, -1]
    inverse = np.linalg.inv(to_world(labels))
    pixels = np.array(points.data, float)
    pixels[:, -labels.ndim :] = world[:, -labels.ndim :] @ inverse[:-1, :-1].T + inverse[:-1, -1]
    return pixels
