import numpy as np
import pytest

import napari_tas as nt
from support.phenotypes import class_folders, one_cell, set_of

RNG = np.random.default_rng


def test_the_most_typical_is_nearest_its_mean():
    values = np.array([[0.0], [4], [5], [20], [21], [28]])
    measured = set_of(values, **{"class": list("aaabbb")})
    table = nt.most_typical(measured, by="class")
    assert table.index.tolist() == [1, 2, 0, 4, 3, 5]
    assert table["rank"].tolist() == [1, 2, 3] * 2
    assert table["distance"].tolist() == pytest.approx(np.array([1, 2, 3, 2, 3, 5]) / values.std())
    assert nt.most_typical(measured).index[0] == 3


def test_images_are_ranked_by_likeness_to_a_row_or_a_file(tmp_path):
    measured = nt.measure_set(class_folders())
    assert nt.most_similar(measured, 7)["distance"].head(1).to_dict() == {7: 0}
    one_cell("membrane").save(tmp_path / "new.tif")
    assert nt.most_similar(measured, tmp_path / "new.tif")["class"][:5].tolist() == ["membrane"] * 5


@pytest.mark.parametrize("map_method", ["pca", "tsne"])
def test_clusters_are_found_and_numbered_by_size(map_method):
    truth = np.repeat([2, 1, 3], [10, 15, 5])
    values = RNG(0).normal(size=(4, 12))[truth] * 8 + RNG(1).normal(size=(30, 12))
    table = nt.cluster(set_of(values), map_method=map_method)
    assert table["cluster"].tolist() == truth.tolist()
    points = table[["map_x", "map_y"]].to_numpy()
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1)[:, 1]
    assert np.array_equal(truth[nearest], truth)


def test_too_few_images_to_cluster_get_a_message():
    with pytest.raises(nt.InputError, match="too few"):
        nt.cluster(set_of(np.ones((9, 3))))


def test_the_p_value_is_that_of_all_permutations():
    # Of the 20 ways to choose three, only these two halves lie as far apart.
    result = nt.difference(set_of(np.c_[[0, 1, 2, 7, 8, 9]], **{"class": list("aaabbb")}))
    assert result.p_value == pytest.approx(2 / 20, abs=0.01)
    assert "cannot fall below 0.1" in str(result)


def test_random_halves_of_one_class_differ_as_often_as_chance_has_it():
    """Cells share their image's quirks and images their well's: neither may count twice."""
    rng, wells, images = RNG(0), np.arange(12).repeat(6), np.arange(36).repeat(2)
    p_values = []
    for _ in range(100):
        values = rng.normal(size=(12, 5))[wells] + 0.3 * rng.normal(size=(36, 5))[images]
        halves = {"class": rng.permutation(list("ab") * 6)[wells]}
        measured = set_of(values, images, well=[f"B{well}" for well in wells], **halves)
        p_values.append(nt.difference(measured, permutations=199).p_value)
    assert np.mean(np.less_equal(p_values, 0.05)) <= 0.1
    assert 0.4 < np.mean(p_values) < 0.6


def test_real_conditions_differ_and_unclear_ones_get_a_message():
    measured = nt.measure_set(class_folders())
    result = nt.difference(measured, between="golgi,vesicles")
    assert (result.counts, result.unit) == ((5, 5), "image")
    assert result.p_value < 0.015
    with pytest.raises(nt.InputError, match=r"golgi, membrane, vesicles\. Name two"):
        nt.difference(measured)
    with pytest.raises(nt.InputError, match="only one class"):
        nt.difference(measured, between="golgi,vesicles", group="class")
