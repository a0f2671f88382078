import pytest

from napari_tas.core.errors import InputError
from napari_tas.core.settings import split_pairs
from napari_tas.features.settings import FeatureSettings, TasSettings


def test_resolve_takes_shared_fields_then_options():
    wide = FeatureSettings(cutoff=20, margin=10, haralick_levels=8)
    assert TasSettings.resolve(wide, margin=5) == TasSettings(cutoff=20, margin=5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"cutoff": 300}, "cutoff: .*255"), ({"cutof": 3}, "cutof: there is no such name")],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        TasSettings.resolve(**options)


@pytest.mark.parametrize("texts", [["red"], ["=1"], ["red=0", "red=1"]])
def test_bad_pairs_are_refused(texts):
    with pytest.raises(InputError):
        split_pairs(texts)
