import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import napari_tas as nt
from napari_tas.features import plane, tiling
from napari_tas.features.adjacency import neighbour_labels
from napari_tas.features.measure import measure_job
from support.texture import blobs, textured, values_of

STREAMED = ["tas", "pftas", "haralick", "zernike", "intensity"]


def image_of(shape, dtype):
    image = textured(shape).astype(dtype) * (1 if dtype == "u1" else 9)
    if dtype == "f4":
        image.flat[::101] = np.nan
    return image


@pytest.mark.parametrize(
    ("shape", "dtype"), [((70, 90), "u1"), ((65, 97), "u2"), ((70, 90), "f4"), ((70, 9, 20), "u2")]
)
def test_tiles_give_the_whole_result(monkeypatch, shape, dtype):
    image, labels = image_of(shape, dtype), blobs(shape)
    field, regions = (
        values_of(image, features=STREAMED),
        values_of(image, labels, features=STREAMED),
    )
    statistics = nt.tas(image, cutoff_method="isodata")
    monkeypatch.setattr(tiling, "TILE_PIXELS", 32 * 32 if len(shape) == 2 else 64 * 64)
    assert_array_equal(nt.tas(da.from_array(image, 32), cutoff_method="isodata"), statistics)
    assert_allclose(values_of(image, features=STREAMED), field, atol=1e-9)
    assert_allclose(values_of(image, labels, features=STREAMED), regions, atol=1e-9)


def test_zarr_images_and_labels(monkeypatch):
    image, labels = np.stack([textured((50, 70), seed) for seed in (0, 1)]), blobs((50, 70))
    expected = values_of(image, labels, channel_axis=0, features=["tas"])
    monkeypatch.setattr(tiling, "TILE_PIXELS", 32 * 32)
    lazy = zarr.array(image, chunks=(1, 32, 32)), zarr.array(labels, chunks=(32, 32))
    assert_array_equal(values_of(*lazy, channel_axis=0, features=["tas"]), expected)


def test_each_chunk_is_read_once_a_pass(monkeypatch):
    monkeypatch.setattr(tiling, "TILE_PIXELS", 32 * 32)
    reads = []
    lazy = da.from_array(textured((96, 96)), 32)
    nt.tas(lazy.map_blocks(lambda chunk: reads.append(1) or chunk, meta=lazy._meta))
    assert len(reads) == 2 * 9


def test_neighbour_labels_stay_lazy(monkeypatch):
    image = image_of((70, 90), "f4")
    expected = neighbour_labels(image)
    monkeypatch.setattr(tiling, "TILE_PIXELS", 32 * 32)
    layers = neighbour_labels(da.from_array(image, 32))
    assert isinstance(layers, da.Array)
    assert_array_equal(layers, expected)


def test_a_slide_reports_progress_and_is_never_loaded():
    slide = da.zeros((50_000, 50_000), dtype=np.uint8, chunks=10_000)
    with pytest.raises(nt.InputError, match="limit"):
        nt.measure(slide, features=["shape"])
    job = measure_job(slide.rechunk(2048), features=["tas"])
    assert next(job).total > 100


def test_a_huge_region_is_refused(monkeypatch):
    monkeypatch.setattr(tiling, "TILE_PIXELS", 32 * 32)
    monkeypatch.setattr(plane, "MAX_LOADED_PIXELS", 2000)
    with pytest.raises(nt.InputError, match="smaller regions"):
        nt.measure(da.from_array(textured((70, 90))), np.ones((70, 90), int), features=["tas"])
