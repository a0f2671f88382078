import dask.array as da
import numpy as np
import pytest
import zarr
from scipy import ndimage

import napari_tas as nt
from napari_tas.core.jobs import finish
from napari_tas.segmentation import tiled
from napari_tas.segmentation.nuclei import segment_nuclei_job
from support.nuclei import errors, field, grid_of_nuclei


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiled, "TILE_DIAMETERS", 6)


def test_two_thousand_nuclei_in_several_tiles():
    image, truth = field(10, 36, 56)
    steps = []
    found = finish(segment_nuclei_job(image), steps.append)
    assert steps[-1].done == steps[-1].total > 1
    assert errors(found, truth) == (0, 0)
    assert found.max() == truth.max()


@pytest.mark.parametrize("method", ["network", "threshold"])
def test_seams_change_no_nucleus(method, request):
    image, truth = field(24, 8, 9)
    whole = nt.segment_nuclei(image, nucleus_method=method)
    request.getfixturevalue("small_tiles")
    assert len(tiled.tiles_for(image.shape, 24)) >= 4
    by_tile = nt.segment_nuclei(image, nucleus_method=method)
    assert errors(by_tile, whole, 0.85) == errors(by_tile, truth) == (0, 0)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("planes", [(), (3,)])
def test_tiles_that_disagree_lose_and_double_nothing(seed, planes, small_tiles):
    """Each tile sees the objects shifted, and in a stack some tiles answer with a projection."""
    truth, rng = grid_of_nuclei(12, 14, 14, seed), np.random.default_rng(seed)

    def find(window):
        seen = ndimage.shift(truth[window], rng.integers(-1, 2, 2), order=0)
        if planes and rng.random() < 0.5:
            return np.stack([0 * seen, seen, seen])
        return seen

    found = finish(tiled.label_by_tile_job((*planes, *truth.shape), find, 12, ""))
    assert errors(tiled.projection(found), truth) == (0, 0)
    assert found.max() == truth.max()


@pytest.mark.parametrize("lazy", [da.from_array, zarr.array])
def test_lazy_image_gives_the_same_labels(lazy, small_tiles):
    image, _ = field(24, 3, 9)
    assert np.array_equal(nt.segment_nuclei(lazy(image, chunks=(50, 70))), nt.segment_nuclei(image))


def test_large_image_is_read_in_parts_and_labelled_on_disk(small_tiles, monkeypatch):
    monkeypatch.setattr(tiled, "_VOXELS_IN_MEMORY", 1000)
    monkeypatch.setattr(tiled, "_SURVEY_SIDE", 256)
    image, truth = field(24, 2, 30)
    reads = []

    class Slide:
        shape, dtype, ndim = image.shape, image.dtype, 2

        def __getitem__(self, window):
            reads.append(image[window].size)
            return image[window]

    found = nt.segment_nuclei(Slide())
    assert isinstance(found, np.memmap)
    assert max(reads) < image.size / 3
    assert errors(found, truth) == (0, 0)
