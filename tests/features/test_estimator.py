import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils import estimator_checks

import napari_tas as nt
from napari_tas.features.estimator import FeatureExtractor
from support.texture import reference_tas, textured

IMAGES = [textured((30 + seed, 40), seed) for seed in range(6)]


# scikit-learn's other checks feed tables of numbers, which are not images.
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
        "check_transformers_unfitted",
    ],
)
def test_passes_the_checks_that_apply(check):
    getattr(estimator_checks, check)("FeatureExtractor", FeatureExtractor())


def test_rows_names_and_pickling():
    extractor = FeatureExtractor(["tas"], cutoff=40).set_output(transform="pandas")
    with pytest.raises(NotFittedError):
        clone(extractor).get_feature_names_out()
    table = pickle.loads(pickle.dumps(extractor.fit(IMAGES))).transform(IMAGES)
    assert table.columns[0] == "tas_band_0"
    assert_allclose(table, [reference_tas(image, cutoff=40) for image in IMAGES])


def test_is_tuned_in_a_pipeline():
    speckled = [np.random.default_rng(0).permuted(image) for image in IMAGES]
    pipeline = make_pipeline(FeatureExtractor(["tas"]), SVC())
    search = GridSearchCV(pipeline, {"featureextractor__margin": [20, 30]}, cv=2)
    assert search.fit(IMAGES + speckled, [0] * 6 + [1] * 6).best_score_ == 1


def test_other_dimensions_are_named():
    with pytest.raises(nt.InputError, match="Image 1 has other"):
        FeatureExtractor(["tas"]).fit_transform([IMAGES[0], textured((5, 20, 20))])
