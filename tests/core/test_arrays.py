import numpy as np
import pytest

from napari_tas.core.arrays import middle, read_plane, tiles


@pytest.mark.parametrize(
    ("shape", "size", "halo"), [((10, 17), 4, 1), ((3, 3), 8, 5), ((5, 9, 9), (2, 9, 4), 2)]
)
def test_tiles_own_each_pixel_once(shape, size, halo):
    image = np.arange(np.prod(shape)).reshape(shape)
    owners = np.zeros(shape, int)
    for tile in tiles(shape, size, halo):
        owners[tile.inner] += 1
        np.testing.assert_array_equal(image[tile.outer][tile.crop], image[tile.inner])
    assert (owners == 1).all()


def test_the_halo_stops_at_the_border():
    assert [tile.outer for tile in tiles((10,), 4, 1)] == [
        (slice(0, 5),),
        (slice(3, 9),),
        (slice(7, 10),),
    ]


def test_the_middle_of_a_stack_is_read_as_one_plane_or_as_the_brightest():
    stack = np.arange(2 * 3 * 9).reshape(2, 3, 9)
    window = middle(stack, 4)
    assert np.array_equal(read_plane(stack, window, [0]), stack[0, :, 2:6])
    assert np.array_equal(read_plane(stack, window), stack[1, :, 2:6])
