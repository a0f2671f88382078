"""The adapters between layers and arrays."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points

from napari_tas.core.errors import InputError
from napari_tas.plugin.outputs import region_table, set_region_table, show_output
from napari_tas.plugin.sources import labels_on_grid, layer_fields, layer_image, require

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


@pytest.mark.parametrize(("layer", "cause"), [(None, "Choose an"), (Points(), "is not an Image")])
def test_a_missing_or_wrong_layer_gives_a_message(layer, cause):
    with pytest.raises(InputError, match=cause):
        require(layer, Image)


def test_a_multiscale_layer_gives_its_finest_level_lazily():
    pyramid = [da.from_array(PIXELS), da.from_array(PIXELS[::2, ::2])]
    data = layer_image(Image(pyramid, multiscale=True)).data
    assert isinstance(data, da.Array)
    np.testing.assert_array_equal(data[0], PIXELS)


def test_rgba_gives_three_named_channels():
    image = layer_image(Image(np.dstack([PIXELS, PIXELS // 2, PIXELS // 3, PIXELS]), rgb=True))
    assert image.channel_names == ("red", "green", "blue")
    np.testing.assert_array_equal(image.data[1], PIXELS // 2)


def test_stack_axes_are_never_guessed():
    stack = Image(np.stack([PIXELS] * 5))
    with pytest.raises(InputError, match="stack_axes"):
        layer_fields(stack)
    assert [field.data.shape for field in layer_fields(stack, "z")] == [(1, 5, 40, 60)]
    stack.axis_labels = ("Time", "y", "x")
    assert [field.source["time"] for field in layer_fields(stack)] == list(range(5))


def test_only_units_of_length_give_a_pixel_size():
    assert layer_image(Image(PIXELS, scale=(2, 2))).pixel_size is None
    sized = Image(PIXELS, scale=(200, 100), units=("nm", "nm"))
    assert layer_image(sized).pixel_size == pytest.approx({"Y": 0.2, "X": 0.1})


def test_channels_on_different_grids_are_refused():
    with pytest.raises(InputError, match="differ in size, scale or position"):
        layer_image([Image(PIXELS), Image(PIXELS, translate=(1, 0))])


def test_coarser_labels_are_matched_to_the_image():
    coarse = Labels(PIXELS[::2, ::2], scale=(2, 2), translate=(0.5, 0.5))
    expected = PIXELS[::2, ::2].repeat(2, 0).repeat(2, 1)
    np.testing.assert_array_equal(labels_on_grid(coarse, Image(PIXELS)), expected)


@pytest.mark.parametrize("place", [{"translate": (3, 0)}, {"scale": (2, 2)}, {"rotate": 10}])
def test_labels_elsewhere_are_refused(place):
    with pytest.raises(InputError, match="does not lie on"):
        labels_on_grid(Labels(PIXELS, **place), Image(PIXELS))


@pytest.mark.parametrize("last", [9, 4_000_000_000])
def test_hover_and_export_follow_the_true_ids(last):
    layer = Labels(np.array([[0, 3], [last, last]], np.uint32))
    table = pd.DataFrame({"label": [3, last], "count": [1, 2], "flag": [True, False], "x": 0.5})
    set_region_table(layer, table)
    assert "count: 2" in layer.get_status((1, 1))["coordinates"]
    pd.testing.assert_frame_equal(region_table(layer), table)
    assert len(layer.features) == (10 if last == 9 else 2)
