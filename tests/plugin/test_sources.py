import dask.array as da
import numpy as np
import pytest
from napari.layers import Image, Labels, Points

from napari_tas.core.errors import InputError
from napari_tas.plugin.sources import labels_on_grid, layer_fields, layer_image, require

PIXELS = np.random.default_rng(0).integers(0, 255, (40, 60), np.uint8)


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
