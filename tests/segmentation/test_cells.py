import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage.segmentation import expand_labels

import napari_tas as nt
from napari_tas.core.errors import InputError
from napari_tas.segmentation import tiled
from napari_tas.segmentation.cells import segment_cells
from napari_tas.segmentation.interphase import not_in_interphase
from support.nuclei import discs, errors, exposed, glow, grid_of_nuclei


def culture(diameter=24, rows=3, columns=4, pitch=3.2):
    """A cytoplasmic protein, the nuclear stain, and the labels of cells and of nuclei."""
    nuclei = grid_of_nuclei(diameter, rows, columns, pitch=pitch)
    cells = expand_labels(nuclei, 0.65 * diameter)
    protein = exposed(glow(cells, diameter, 1) * np.where(nuclei, 0.1, 1))
    return protein, exposed(glow(nuclei, diameter)), cells, nuclei


@pytest.mark.parametrize("diameter", [10, 24, 70])
@pytest.mark.parametrize("pitch", [2, 3.2], ids=["confluent", "apart"])
def test_cells_grow_from_their_nuclei(diameter, pitch):
    protein, nuclear, truth, _ = culture(diameter, pitch=pitch)
    cells, nuclei = segment_cells(protein, nuclear), nt.segment_nuclei(nuclear)
    assert errors(cells, truth, 0.7) == (0, 0)
    assert np.array_equal(cells[nuclei > 0], nuclei[nuclei > 0])


@pytest.mark.parametrize("diameter", [10, 24, 70])
def test_cells_from_the_protein_alone(diameter):
    protein, _, truth, _ = culture(diameter)
    assert errors(segment_cells(protein), truth, 0.7) == (0, 0)


def test_cell_without_protein_keeps_its_nucleus():
    protein, nuclear, _, nuclei = culture()
    for empty in (0 * protein, exposed(0 * protein)):
        assert errors(segment_cells(empty, nuclear), expand_labels(nuclei, 4), 0.7) == (0, 0)


@pytest.mark.parametrize("image", [np.zeros((200, 200)), exposed(np.zeros((200, 200)))])
def test_blank_and_noise_have_no_cells(image):
    assert not segment_cells(image).any()
    assert not segment_cells(image, image).any()


@pytest.mark.parametrize("stained", [True, False])
def test_lazy_stack_in_tiles(stained, monkeypatch):
    monkeypatch.setattr(tiled, "TILE_DIAMETERS", 6)
    protein, nuclear, truth, _ = culture(16, 2, 16)
    protein, nuclear = (da.from_array(np.stack([a // 2, a]), 64) for a in (protein, nuclear))
    cells = segment_cells(protein, nuclear if stained else None)
    assert np.array_equal(cells[0], cells[1])
    assert errors(cells[0], truth, 0.7) == (0, 0)


def test_dividing_cell_is_left_out_when_asked():
    protein, _, truth, nuclei = culture()
    nuclei[(nuclei == 6) & ~ndimage.binary_erosion(nuclei == 6, iterations=3)] = 0
    light = glow(nuclei, 24)
    nuclear = exposed(light * np.where(truth == 6, 1300 / light[nuclei == 6].mean(), 1))
    assert not_in_interphase(nuclei, nuclear).tolist() == [6]
    assert not_in_interphase(truth, nuclear).tolist() == [6]
    assert errors(segment_cells(protein, nuclear), truth) == (0, 0)
    kept = segment_cells(protein, nuclear, interphase_only=True)
    assert errors(kept, truth * (truth != 6)) == (0, 0)


def test_uneven_light_is_not_mitosis():
    nuclei = grid_of_nuclei(16, 5, 30)
    nuclear = exposed(glow(nuclei, 16) * np.geomspace(0.5, 2, nuclei.shape[1]))
    assert not_in_interphase(nuclei, nuclear).size == 0


def test_two_nuclei_are_too_few_to_compare():
    nuclei = discs((40, 80), (20, 20, 12), (20, 60, 8))
    assert not_in_interphase(nuclei, nuclei**3).size == 0


def test_bad_input_is_named():
    with pytest.raises(InputError, match="nuclear stain"):
        segment_cells(np.zeros((9, 9)), interphase_only=True)
    with pytest.raises(InputError, match="same grid"):
        segment_cells(np.zeros((9, 9)), np.zeros((9, 10)))
