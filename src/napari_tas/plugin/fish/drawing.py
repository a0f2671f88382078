"""Making the layers that show a counted field."""

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points
from napari.utils import CyclicLabelColormap

from napari_tas.fish.report.styles import probe_styles
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.tally import positions
from napari_tas.plugin.outputs import show_output

# Pale, so that they show on any stain and are not taken for a probe.
_OUTLINES = ["white", "#ffe9a8", "#bfe6ff", "#d9ccff"]


def output_layers(
    viewer: ViewerModel, source: Layer, field: FieldReview
) -> tuple[Labels, dict[str, Points], Points]:
    """Add or update the nuclei, each probe's dots and the rejected candidates on `source`."""
    moment = "".join(f"{axis} {at} " for axis, at in field.source.items() if axis != "path")
    nuclei = show_output(
        viewer,
        source,
        f"{moment}nuclei",
        Labels,
        field.labels,
        opacity=0.9,
        blending="translucent_no_depth",  # In the 3D view, dots show through.
        colormap=CyclicLabelColormap(colors=_OUTLINES),
    )
    nuclei.contour = nuclei.contour or 1
    nuclei.selected_label = int(np.max(field.shapes.index.to_numpy(), initial=0)) + 1
    styles = probe_styles(field.probes)
    width = field.dots.loc[field.dots["accepted"]].get("size_px", pd.Series()).median()
    ring = {
        "size": 3 * width if width > 3 else 9,
        "face_color": "transparent",
        "border_width": 0.1,
    }
    dots = {
        probe: show_output(
            viewer,
            source,
            f"{moment}dots {probe}",
            Points,
            positions(field.points(probe)),
            symbol=style.symbol,
            border_color=style.colour,
            **ring,
        )
        for probe, style in styles.items()
    }
    for probe, layer in dots.items():
        layer.current_symbol, layer.current_size = styles[probe].symbol, ring["size"]
        layer.current_face_color, layer.current_border_color = "transparent", styles[probe].colour
    table = field.dots[~field.dots["accepted"] & (field.dots["label"] != 0)].reset_index(drop=True)
    rejected = show_output(
        viewer, source, f"{moment}rejected dots", Points, positions(table), symbol="x", size=6
    )
    rejected.text.string = {"constant": ""}
    rejected.features = table
    rejected.visible = "probability" in table
    if len(table):
        rejected.symbol, rejected.border_width = "x", 0
        rejected.face_color = [styles[probe].colour for probe in table["probe"]]
    if rejected.visible:
        lift = [0] * (rejected.ndim - 2) + [-6, 0]
        rejected.text = {
            "string": "{probability:.2f}",
            "color": "#bbbbbb",
            "size": 7,
            "translation": lift,
        }
    rejected.editable = False
    return nuclei, dots, rejected
