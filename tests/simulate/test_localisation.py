import numpy as np
import pytest

from napari_tas.core.errors import InputError
from napari_tas.simulate.localisation import localisation_field


def test_a_seed_fixes_the_field():
    first, again, other = (localisation_field(seed=seed, shape=(96, 200)) for seed in (1, 1, 2))
    assert np.array_equal(first.data, again.data)
    assert not np.array_equal(first.data, other.data)


def test_the_truth_describes_the_pixels():
    field = localisation_field(["nucleus", "cytoplasm"], shape=(192, 288))
    assert set(np.unique(field.cells)) == {0, *field.classes}
    assert sorted(field.classes.values()) == ["cytoplasm"] * 3 + ["nucleus"] * 3
    for label, name in field.classes.items():
        nucleus = field.nuclei == label
        around = (field.cells == label) & ~nucleus
        assert (field.cells[nucleus] == label).all()
        assert field.nuclear[nucleus].mean() > 5 * field.nuclear[around].mean()
        is_nuclear = field.protein[nucleus].mean() > field.protein[around].mean()
        assert is_nuclear == (name == "nucleus")


def test_an_unknown_class_lists_the_choices():
    with pytest.raises(InputError, match="mitochondria"):
        localisation_field("ribosome")
