import numpy as np
import pytest
from scipy import ndimage

from napari_tas.features.regions import find_regions


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "i4", "u8", "f2", "f4"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 65), (70, 1), (5, 63), (3, 64), (4, 3, 129)])
def test_regions_have_the_pixels_and_boxes_that_scipy_finds(shape, dtype):
    rng = np.random.default_rng(sum(shape))
    runs = rng.integers(4, size=600).repeat(rng.choice([1, 2, 70], 600))
    labels = runs[: np.prod(shape)].reshape(shape).astype(dtype)[..., ::-1]
    ids, numbered = np.unique(np.append(labels, 0), return_inverse=True)
    numbered = numbered[:-1].reshape(shape)
    regions = find_regions(labels)
    assert regions.ids.tolist() == ids[1:].tolist()
    np.testing.assert_array_equal(regions.numbered(), numbered)
    assert [regions.slices(i) for i in range(len(regions))] == ndimage.find_objects(numbered)


def test_minus_zero_is_background():
    assert find_regions(np.array([[-0.0, 0, 2, 2]])).areas.tolist() == [2]
