"""The review that belongs to a viewer, and which layers show each of its fields."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Points

from napari_tas.core.errors import InputError
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.review.session import Review
from napari_tas.plugin.fish.drawing import output_layers
from napari_tas.plugin.fish.images import STAND_IN, field_layers, moment_axes
from napari_tas.plugin.fish.layers import FishLayers, points_on
from napari_tas.plugin.outputs import go_to, require_open
from napari_tas.plugin.state import ViewerState


class Session(ViewerState):
    """Corrections live in `review`, so deleting a layer or closing the widget loses none."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.review = Review()
        self.model: Path | None = None  # The dot model that the widget counts with.
        # By the names of a field's channels: which is nuclear, and each one's probe name and tick.
        self.channel_choices: dict[tuple[str, ...], tuple[int, list[tuple[str, bool]]]] = {}
        self.sources: dict[FieldReview, Sequence[Layer]] = {}
        self.shown: dict[FieldReview, FishLayers] = {}

    def add(
        self,
        field: FieldReview,
        sources: Sequence[Layer],
        confirm: Callable[[str], bool] | None = None,
    ) -> None:
        """Take a new count of `sources`. It replaces, and inherits from, an earlier one."""
        require_open(self.viewer, sources[0])
        earlier = self._earlier_count(field, sources)
        if earlier and (lost := field.adopt(earlier)):
            fault = f"{lost} of your corrections do not fit the new count of {sources[0].name}."
            if not (confirm and confirm(f"{fault} Lose them?")):
                raise InputError(f"{fault} The earlier count is kept.")
        self.review.add(field, earlier)
        self.sources[field] = sources
        if earlier:
            del self.sources[earlier]
            if old := self.shown.pop(earlier, None):
                old.release()
                if isinstance(sources[0], Image):
                    self._discard(old, keeping=self.show(field).layers)
        self.changed()

    def show(self, field: FieldReview) -> FishLayers:
        """The field's layers, which are made if they are not open."""
        shown, source = self.shown.get(field), self.sources[field][0]
        if shown and all(
            each in self.viewer.layers for each in (shown.nuclei, *shown.dots.values())
        ):
            return shown
        if shown and shown.borrowed:
            return self.follow(field, shown.nuclei, shown.dots)
        if shown:
            shown.release()
        if source not in self.viewer.layers:
            self.viewer.layers.extend(s for s in self.sources[field] if s not in self.viewer.layers)
        layers = output_layers(self.viewer, source, field)
        self.shown[field] = FishLayers(self.viewer, field, *layers, self.changed)
        return self.shown[field]

    def follow(self, field: FieldReview, nuclei: Labels, dots: Mapping[str, Points]) -> FishLayers:
        """Let the user's own layers be those of `field`."""
        for layer in (nuclei, *dots.values()):
            if layer not in self.viewer.layers:
                self.viewer.layers.append(layer)
        if shown := self.shown.get(field):
            shown.release()
        for probe, layer in dots.items():
            field.set_points(probe, points_on(layer, nuclei))
        self.shown[field] = FishLayers(self.viewer, field, nuclei, dots, None, self.changed)
        return self.shown[field]

    def remove(self, field: FieldReview) -> None:
        self.review.fields.remove(field)
        del self.sources[field]
        if shown := self.shown.pop(field, None):
            shown.release()
            self._discard(shown)
        self.changed()

    def show_alone(self, field: FieldReview) -> None:
        """Fields lie on top of each other: hide the others, and their images."""
        shown, own = self.show(field), self.sources[field]
        for other, layers in self.shown.items():
            if other is not field:
                for layer in layers.layers:
                    layer.visible = False
        for layer in shown.layers:
            layer.visible = layer is not shown.rejected or "probability" in field.dots
        self.viewer.layers.selection.active = next(iter(shown.dots.values()))
        groups = field_layers(self.viewer)
        if len(groups) > 1 and isinstance(own[0], Image):
            for group in groups:
                for layer in group:
                    layer.visible = any(mate in own for mate in group)
        for axis, at in moment_axes(own[0], field).items():
            self.viewer.dims.set_point(
                axis - own[0].ndim, own[0].data_to_world([at] * own[0].ndim)[axis]
            )

    def visit(self, field: FieldReview, label: int) -> None:
        """Zoom to a nucleus, and make it the one that the brush paints."""
        nuclei, shape = self.show(field).nuclei, field.shapes.loc[label]
        centre = shape[["z", "y", "x"]].tolist()[-nuclei.ndim :]
        go_to(self.viewer, nuclei, centre, span=2 * shape["pixels"] ** (1 / nuclei.ndim))
        nuclei.selected_label = label

    def _earlier_count(self, new: FieldReview, sources: Sequence[Layer]) -> FieldReview | None:
        """The count of the same layer, or of the same pixels opened anew: none may count twice."""
        marks = set(new.fingerprints.values()) - {0}
        for field, layers in self.sources.items():
            if field.source | {"path": ""} != new.source | {"path": ""}:
                continue  # Another time or position.
            nuclei = [self.shown[field].nuclei] if field in self.shown else []
            is_related = (
                field.source == new.source
                or any(layer in sources for layer in layers)
                or STAND_IN in layers[0].metadata
                or layers[0] not in self.viewer.layers
            )
            same_pixels = not marks.isdisjoint(field.fingerprints.values())
            if sources[0] in [layers[0], *nuclei] or (same_pixels and is_related):
                return field
        return None

    def _discard(self, shown: FishLayers, keeping: Sequence[Layer] = ()) -> None:
        ours = [shown.counts] if shown.borrowed else shown.layers
        for layer in ours:
            if layer in self.viewer.layers and layer not in keeping:
                self.viewer.layers.remove(layer)
