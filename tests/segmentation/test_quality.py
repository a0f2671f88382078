import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from skimage.measure import regionprops_table

import napari_tas as nt
from napari_tas.core.errors import InputError
from napari_tas.segmentation.quality import describe_nuclei
from support.nuclei import discs, exposed, field, glow

CASES = [
    ((50, 50, 20), ""),
    ((50, 130, 22), ""),
    ((50, 210, 17), ""),
    ((130, 50, 20), ""),  # These two only touch.
    ((130, 89, 20), ""),
    ((130, 170, 20), "overlapping"),
    ((130, 196, 20), "overlapping"),
    ((8, 290, 20), "border"),
    ((130, 290, 20), "out of focus"),
    ((220, 60, 7), "too small"),
    ((230, 200, 48), "too large"),
]


@pytest.fixture(scope="module")
def slide():
    labels = discs((300, 350), *(circle for circle, _ in CASES))
    blurred = labels == 9
    return exposed(
        glow(labels * ~blurred, 40) + ndimage.gaussian_filter(600.0 * blurred, 5)
    ), labels


def test_each_fault_has_its_reason(slide):
    image, labels = slide
    assert describe_nuclei(labels, image)["excluded"].tolist() == [reason for _, reason in CASES]


def test_found_nuclei_with_faults_stay_in_the_table(slide):
    image, _ = slide
    found = nt.segment_nuclei(image)
    reasons = describe_nuclei(found, image).set_index("label")["excluded"]
    assert [reasons[found[y, x]] for (y, x, _), _ in CASES] == [reason for _, reason in CASES]


def test_two_nuclei_in_one_region_overlap_but_a_bean_or_a_rod_does_not():
    pair = discs((100, 100), (50, 35, 18), (50, 65, 18)) > 0
    bean = discs((100, 100), (50, 50, 22)) > discs((100, 100), (50, 72, 8))
    rod = np.pad(np.ones((16, 60), bool), ((42, 42), (20, 20)))
    labels = np.hstack([1 * pair, 2 * bean, 3 * rod])
    assert describe_nuclei(labels)["excluded"].tolist() == ["overlapping", "", ""]


def test_a_nucleus_and_what_may_be_its_lobe_are_not_scored_but_a_small_one_alone_is():
    circles = (40, 40, 20), (40, 71, 12), (40, 130, 12), (40, 190, 20), (40, 250, 20), (40, 310, 20)
    reasons = describe_nuclei(discs((80, 350), *circles))["excluded"].tolist()
    assert reasons == ["overlapping"] * 2 + [""] * 4


def test_contrast_is_judged_against_the_local_background():
    labels = discs((80, 560), *((40, x, 20) for x in range(40, 560, 80)))
    light = np.array([0, 500, 100, 300, 500, 1000, 2000, 500])[labels] + 2 * np.arange(560)
    reasons = describe_nuclei(labels, exposed(light))["excluded"].tolist()
    assert reasons == ["", "too faint", "", "", "", "too bright", ""]


def test_nucleus_inside_a_clump_overlaps():
    ring = 37 * np.exp(2j * np.pi * np.arange(5) / 5) + 70 + 70j
    labels = discs((140, 140), (70, 70, 20), *((round(z.real), round(z.imag), 20) for z in ring))
    assert describe_nuclei(labels)["excluded"].tolist() == ["overlapping"] + [""] * 5


@pytest.mark.parametrize("diameter", [8, 20, 100])
def test_good_nuclei_of_any_size_are_scored(diameter):
    image, labels = field(diameter)
    assert set(describe_nuclei(labels, image)["excluded"]) == {""}


def test_field_that_is_wholly_out_of_focus_is_not_scored():
    labels = discs((120, 360), (60, 60, 20), (60, 180, 20), (60, 300, 20))
    image = exposed(ndimage.gaussian_filter(600.0 * (labels > 0), 10))
    assert set(describe_nuclei(labels, image)["excluded"]) == {"out of focus"}


def test_measures_equal_regionprops(slide):
    _, labels = slide
    names = "label", "centroid", "area", "equivalent_diameter_area"
    expected = pd.DataFrame(regionprops_table(labels, properties=names)) * [1, 1, 1, 0.25, 0.5]
    table = describe_nuclei(labels, pixel_size=0.5)
    np.testing.assert_allclose(table[["label", "y", "x", "area", "diameter"]], expected)


def test_lazy_arrays_and_huge_ids_give_the_same_table(slide):
    image, labels = slide
    sparse = labels.astype(np.uint32) * 300_000_000
    table = describe_nuclei(da.from_array(sparse, 128), da.from_array(image, 100))
    expected = describe_nuclei(labels, image)
    assert table.pop("label").tolist() == [300_000_000 * label for label in range(1, 12)]
    pd.testing.assert_frame_equal(table, expected.drop(columns="label"))


def test_no_regions_and_a_single_pixel():
    labels = np.zeros((9, 9), int)
    assert describe_nuclei(labels, labels).empty
    labels[4, 4] = 5
    assert describe_nuclei(labels, labels)[["label", "y", "area"]].to_numpy().tolist() == [
        [5, 4, 1]
    ]


def test_other_grid_is_refused():
    with pytest.raises(InputError, match="same grid"):
        describe_nuclei(np.zeros((9, 9), int), np.zeros((9, 10)))
