"""File > Open Sample: simulated fields on which every widget can be tried."""

from typing import Any

from napari_tas.core.arrays import Array
from napari_tas.simulate.fish import fish_field
from napari_tas.simulate.localisation import DEFAULT_CLASSES, PIXEL_SIZE, localisation_field

LayerData = tuple[Array, dict[str, Any], str]


def localisation_sample() -> list[LayerData]:
    """Cells of mixed classes, with their nuclei and true outlines."""
    field = localisation_field(DEFAULT_CLASSES, seed=2007, shape=(512, 768))
    place = {"scale": (PIXEL_SIZE, PIXEL_SIZE), "units": ("µm", "µm")}
    truth = {
        "name": "true cells (simulated)",
        "visible": False,
        "features": {
            "index": range(max(field.classes) + 1),
            "true_class": [field.classes.get(label, "") for label in range(max(field.classes) + 1)],
        },
    }
    return [
        (field.cells, truth | place, "labels"),
        _channel(field.nuclear, "DAPI", "blue", "simulated localisation", **place),
        _channel(field.protein, "protein", "gray", "simulated localisation", **place),
    ]


def fish_sample() -> list[LayerData]:
    """Nuclei with two green signals and mostly three red ones."""
    return _fish_layers(0, "simulated FISH")


def artefacts_sample() -> list[LayerData]:
    """The same counts, among false signals that it takes a trained classifier to reject."""
    return _fish_layers(1, "simulated FISH with artefacts")


def _fish_layers(artefacts: float, origin: str) -> list[LayerData]:
    counts = {"red": [2, 3, 3, 3, 3, 3], "green": [2]}
    field = fish_field(2000, (768, 1024), nuclei=70, counts=counts, artefacts=artefacts)
    probes = [_channel(data, name, name, origin) for name, data in field.probes.items()]
    return [_channel(field.nuclear, "DAPI", "blue", origin), *probes]


def _channel(data: Array, name: str, colormap: str, origin: str, **place: Any) -> LayerData:
    style = {"name": f"{name} (simulated)", "colormap": colormap, "blending": "additive"}
    return data, style | place | {"metadata": {"channel": name, "path": origin}}, "image"
