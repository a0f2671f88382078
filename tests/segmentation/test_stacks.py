import numpy as np
import pytest
from scipy import ndimage

import napari_tas as nt
from napari_tas.segmentation.quality import describe_nuclei
from napari_tas.segmentation.stacks import linked
from support.nuclei import errors, exposed, field, glow

SPACING = (0.75, 0.25, 0.25)


def balls(shape, centres, blur=(0.7, 1, 1)):
    """A stack of nuclei 30 pixels across, whose planes are 3 pixels apart, and its labels."""
    z, y, x = np.indices(shape)
    labels = np.zeros(shape, np.int32)
    for label, (k, i, j) in enumerate(centres, 1):
        labels[(3 * (z - k)) ** 2 + (y - i) ** 2 + (x - j) ** 2 < 15**2] = label
    return exposed(ndimage.gaussian_filter(500.0 * (labels > 0), blur)), labels


def test_thin_stack_has_its_projections_outlines():
    _, truth = field()
    light = glow(truth, 30)
    stack = exposed(np.stack([ndimage.gaussian_filter(light, abs(z)) for z in range(-2, 3)]))
    found = nt.segment_nuclei(stack, pixel_size=SPACING)
    assert (found == nt.segment_nuclei(stack.max(axis=0))).all()
    assert errors(found[2], truth, 0.7) == (0, 0)


@pytest.mark.parametrize("pixel_size", [SPACING, None])
@pytest.mark.parametrize("second", [(19, 30, 30), (17, 36, 38), (17, 30, 30)])
def test_nuclei_above_one_another_stay_apart(second, pixel_size):
    stack, truth = balls((27, 64, 110), [(7, 30, 30), second, (12, 32, 82)])
    found = nt.segment_nuclei(stack, pixel_size=pixel_size)
    assert errors(found, truth, 0.6) == (0, 0)
    assert describe_nuclei(found, stack, pixel_size)["excluded"].tolist() == [""] * 3


def test_projection_can_be_asked_for():
    stack, _ = balls((27, 64, 64), [(7, 30, 30), (19, 30, 30)])
    assert nt.segment_nuclei(stack, pixel_size=SPACING, nucleus_stack="projection").max() == 1


def test_nucleus_cut_by_the_end_of_the_stack_is_at_the_border():
    _, labels = balls((20, 64, 110), [(0, 30, 30), (10, 32, 82)])
    assert describe_nuclei(labels)["excluded"].tolist() == ["border", ""]


def test_linking_bridges_a_missed_plane_and_drops_a_lone_section():
    planes = np.zeros((9, 20, 30), np.int32)
    planes[1:8, 2:10, 2:10] = np.arange(1, 8)[:, None, None]
    stack = 100.0 * (planes > 0)
    truth = (planes > 0).astype(int)
    planes[4] = 0
    planes[2, 12:18, 20:26], stack[2, 12:18, 20:26] = 9, 100
    assert np.array_equal(linked(planes, stack, 0), truth)
