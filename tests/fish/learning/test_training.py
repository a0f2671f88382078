from dataclasses import replace

import numpy as np
import pytest

import napari_tas as nt
from napari_tas.core.errors import InputError
from napari_tas.fish.learning.labels import DotLabels
from napari_tas.fish.learning.training import train_dots
from napari_tas.simulate.fish import fish_field
from support.dot_marks import marked_field, marks_of


@pytest.fixture(scope="module")
def model():
    return train_dots(marks_of(range(6), (0.1, 0.1)))


def accuracy(model, image, dots):
    return (
        model.predict(dots, image.probes, image.nuclear)["prediction"] == dots["verdict"]
    ).mean()


def test_the_validated_accuracy_holds_on_new_fields(model):
    unseen = np.mean([accuracy(model, *marked_field(seed)) for seed in range(6, 10)])
    assert unseen > 0.88
    assert model.validation.accuracy == pytest.approx(unseen, abs=0.06)
    assert "split by image (6 images, 5 folds)" in model.summary()
    marked = marks_of(range(6)).table()["verdict"].value_counts()
    assert model.confusion().set_index("marked").sum(axis=1).to_dict() == marked.to_dict()


def test_validation_never_trains_on_the_image_that_it_tests():
    # Each image's verdicts are the opposite of the other's, so only a leak could get them right.
    labels, (image, dots) = marks_of([0]), marked_field(1)
    labels.mark(image, dots, np.where(dots["real"], "artefact", "real"))
    assert train_dots(labels).validation.accuracy < 0.3


def test_one_image_trains_and_says_that_its_accuracy_flatters():
    assert "not split by image" in train_dots(marks_of([0])).summary()


def test_a_model_of_random_marks_says_that_it_guesses(model):
    labels, rng = DotLabels(), np.random.default_rng(0)
    for image, dots in map(marked_field, range(3)):
        labels.mark(image, dots, rng.choice(["real", "artefact"], len(dots)))
    assert "guessing" in train_dots(labels).summary()
    assert model.beats_guessing


def test_one_probe_is_enough():
    labels = DotLabels()
    for image, dots in map(marked_field, range(6)):
        red = dots[dots["probe"] == "red"].drop(columns="probe")
        labels.mark(replace(image, probes={"HER2": image.probes["red"]}), red, red["verdict"])
    assert train_dots(labels).validation.accuracy > 0.85


@pytest.mark.parametrize("classifier", ["svm", "simple", "hierarchical"])
def test_each_classifier_predicts_the_same_from_its_file(classifier, tmp_path):
    options = {"dot_classifier": classifier, "dot_features": (1, 4, 7), "epochs": 25, "folds": 2}
    trained = train_dots(marks_of(range(4)), **options)
    trained.save(tmp_path / "dots.tasmodel")
    loaded, (image, dots) = nt.load_model(tmp_path / "dots.tasmodel"), marked_field(7)
    assert loaded.header == trained.header
    assert len(loaded.header.classes) == (2 if classifier == "svm" else 4)
    assert accuracy(loaded, image, dots) > 0.75
    probabilities = [
        m.dot_probabilities(dots, image.probes, image.nuclear) for m in (loaded, trained)
    ]
    np.testing.assert_array_equal(*probabilities)


def test_counts_come_closer_to_the_truth_and_rejected_dots_stay_listed(model):
    field = fish_field(20, (256, 256), nuclei=8, artefacts=2)
    plain, classified = (
        nt.count_dots(field.nuclear, field.probes, nuclei=field.labels, model=used)
        for used in (None, model)
    )
    errors = [
        (r.nuclei.filter(like="count_") - 2).abs().sum(axis=None) for r in (plain, classified)
    ]
    assert errors[1] < errors[0] / 2
    rejected = classified.dots[classified.dots["reason"] == "classifier"]
    assert len(rejected) > 5
    assert (rejected["probability"] < 0.5).all()


def test_other_probes_and_another_pixel_size_are_named(model):
    image, _ = marked_field(0)
    red, green = image.probes.values()
    with pytest.raises(InputError, match="probes red, green, but this image has red, aqua"):
        nt.count_dots(image.nuclear, {"red": red, "aqua": green}, model=model)
    with pytest.raises(InputError, match=r"0\.1 µm, but this image has 0\.25 µm"):
        nt.count_dots(image.nuclear, image.probes, model=model, pixel_size=0.25)


def test_blank_images_and_no_dots_give_probabilities_without_an_error(model):
    blank, (_, dots) = np.zeros((200, 200)), marked_field(0)
    probes = {"green": blank, "red": blank}
    assert (model.dot_probabilities(dots, probes, blank) < 0.5).all()
    assert model.dot_probabilities(dots[:0], probes, blank).shape == (0,)


def test_too_few_marks_and_unknown_features_say_what_to_do():
    labels, (image, dots) = DotLabels(), marked_field(0)
    with pytest.raises(InputError, match="No dot is marked yet"):
        train_dots(labels)
    labels.mark(image, dots[:7], "real")
    with pytest.raises(
        InputError, match=r"at least 5 real dots and 5 artefacts.*7 real, 0 artefact"
    ):
        train_dots(labels)
    with pytest.raises(InputError, match="no dot feature '9'"):
        train_dots(labels, dot_features=[9])
