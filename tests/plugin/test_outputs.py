import numpy as np
import pandas as pd
import pytest
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points

from napari_tas.core.errors import InputError
from napari_tas.plugin.outputs import region_table, set_region_table, show_output

PIXELS = np.random.default_rng(0).integers(0, 255, (40, 60), np.uint8)
PLACE = {
    "scale": (0.5, 2),
    "translate": (10, -3),
    "rotate": 30,
    "shear": [0.2],
    "affine": [[1, 0, 5], [0, 2, 0], [0, 0, 1]],
    "units": ("µm", "µm"),
    "axis_labels": ("y", "x"),
}


@pytest.mark.parametrize(("kind", "data"), [(Labels, PIXELS), (Points, np.ones((1, 2)))])
def test_outputs_lie_on_their_source_and_are_updated(kind, data):
    viewer = ViewerModel()
    source = viewer.add_image(PIXELS, **PLACE)
    first = show_output(viewer, source, "result", kind, data)
    first.name = "renamed"
    source.translate = (0, 7)
    second = show_output(viewer, source, "result", kind, data + 1)
    assert second is first and len(viewer.layers) == 2
    np.testing.assert_array_equal(second.data, data + 1)
    np.testing.assert_allclose(second.data_to_world((7, 11)), source.data_to_world((7, 11)))
    assert (second.units, second.axis_labels) == (source.units, source.axis_labels)


def test_a_source_deleted_during_a_run_gives_a_message():
    with pytest.raises(InputError, match="no longer open"):
        show_output(ViewerModel(), Image(PIXELS), "result", Labels, PIXELS)


@pytest.mark.parametrize("last", [9, 4_000_000_000])
def test_hover_and_export_follow_the_true_ids(last):
    layer = Labels(np.array([[0, 3], [last, last]], np.uint32))
    table = pd.DataFrame({"label": [3, last], "count": [1, 2], "flag": [True, False], "x": 0.5})
    set_region_table(layer, table)
    assert "count: 2" in layer.get_status((1, 1))["coordinates"]
    pd.testing.assert_frame_equal(region_table(layer), table)
    assert len(layer.features) == (10 if last == 9 else 2)
