"""Where a field was counted, so that a saved review finds its images again."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer
from npe2 import PluginManager
from pydantic import BaseModel

from napari_tas.fish.review.field import FieldReview, fingerprint
from napari_tas.io.formats.registry import is_image_name
from napari_tas.plugin.fish.images import STAND_IN, backdrop
from napari_tas.plugin.sources import layer_fields


class _Source(BaseModel):
    name: str
    path: str | None
    reader: str | None


class Origin(BaseModel):
    """The layers and channels that a field was counted in."""

    layers: list[_Source]
    stack_axes: str | None
    number: int
    nuclear: int | None
    probes: dict[str, int]

    @classmethod
    def of(
        cls,
        layers: Sequence[Layer],
        stack_axes: str | None = None,
        number: int = 0,
        nuclear: int | None = None,
        probes: dict[str, int] | None = None,
    ) -> Self:
        sources = [
            _Source(name=layer.name, path=layer.source.path, reader=layer.source.reader_plugin)
            for layer in layers
        ]
        return cls(
            layers=sources,
            stack_axes=stack_axes,
            number=number,
            nuclear=nuclear,
            probes=probes or {},
        )

    @classmethod
    def reopen(cls, viewer: ViewerModel, field: FieldReview, folder: Path) -> Sequence[Layer]:
        """The field's layers, which give it its pixels; or else an empty stand-in."""
        try:
            return cls.model_validate(field.notes["origin"])._reopen(viewer, field, folder)
        except (LookupError, OSError, ValueError):
            shape = field.labels.shape
            if "z" in field.dots and len(shape) == 2:
                shape = (int(np.max(field.dots["z"].to_numpy(), initial=0)) + 2, *shape)
            name = f"{Path(str(field.source['path'])).name} (not found)"
            blank = np.broadcast_to(np.uint8(0), shape)
            return [Image(blank, name=name, rgb=False, visible=False, metadata={STAND_IN: True})]

    def _reopen(self, viewer: ViewerModel, field: FieldReview, folder: Path) -> Sequence[Layer]:
        kind = "labels" if self.nuclear is None else None
        layers = [_find(viewer, source, folder, kind) for source in self.layers]
        if self.nuclear is None:
            if layers[0].ndim != 2 + ("z" in field.dots):
                raise LookupError(layers[0].name)
            field.nuclear = backdrop(viewer, layers[0])
            return layers
        data = layer_fields(layers, self.stack_axes)[self.number].data
        images = {name: data[self.probes[name]] for name in field.probes}
        if {name: fingerprint(image) for name, image in images.items()} != field.fingerprints:
            raise LookupError("The pixels are not those that were counted.")
        field.nuclear, field.images = data[self.nuclear], images
        return layers


def _find(viewer: ViewerModel, source: _Source, folder: Path, kind: str | None) -> Layer:
    """The open layer of this file and name. napari adds [1] to a name that is taken."""
    if source.path is None:
        return viewer.layers[source.name]
    file = Path(source.path)
    file = file if file.exists() else folder / file.name
    layers = [layer for layer in viewer.layers if layer.source.path in (source.path, str(file))]
    # Only images: napari's own reader would run a Python file.
    if not layers and file.exists() and is_image_name(file):
        PluginManager.instance().discover()  # A viewer without a window knows no readers yet.
        layers = viewer.open(file, plugin=source.reader, layer_type=kind)
    by_name = {layer.name: layer for layer in layers}
    return by_name[difflib.get_close_matches(source.name, by_name, 1, 0)[0]]
