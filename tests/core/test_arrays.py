import numpy as np
import pytest

from napari_tas.core.arrays import tiles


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
