import numpy as np
import pytest
from napari.components import ViewerModel

import napari_tas as nt
from napari_tas import plugin
from napari_tas.core.errors import InputError
from support.adjacency import TEXTURE, shares


def test_a_label_is_the_neighbour_count_plus_one():
    viewer = ViewerModel()
    block = np.pad(np.full((3, 3), 100, np.uint8), 2)
    for layer in plugin.threshold_adjacency(viewer, viewer.add_image(block)):
        assert layer.data[2:5, 2:5].tolist() == [[4, 6, 4], [6, 9, 6], [4, 6, 4]]
        assert layer.data.sum() == 49
        np.testing.assert_allclose(shares([layer]) * 9, [0, 0, 0, 4, 0, 4, 0, 0, 1])


def test_frames_volumes_and_colours_are_told_apart():
    viewer = ViewerModel()
    stack, rgb = viewer.add_image(TEXTURE), viewer.add_image(np.dstack(TEXTURE), rgb=True)
    series = plugin.threshold_adjacency(viewer, stack, stack_axes="T")
    np.testing.assert_allclose(shares(series, "share_time_2"), nt.tas(TEXTURE[2]))
    volume = plugin.threshold_adjacency(viewer, stack, stack_axes="Z")
    np.testing.assert_allclose(shares(volume), nt.tas(TEXTURE, axes="ZYX"))
    green = plugin.threshold_adjacency(viewer, rgb, channel="green")
    np.testing.assert_allclose(shares(green), nt.tas(TEXTURE[1]))
    with pytest.raises(InputError, match="Choose a channel"):
        plugin.threshold_adjacency(viewer, rgb)
