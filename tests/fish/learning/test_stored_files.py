import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from napari_tas.core.errors import InputError
from napari_tas.fish.learning.features import measure_crops
from napari_tas.fish.learning.labels import DotLabels
from napari_tas.fish.learning.model import DotModel, real_probabilities
from napari_tas.fish.learning.training import train_dots
from napari_tas.learning.model_file import write_model

FIXTURES = Path(__file__).parents[2] / "fixtures"
MARKS = FIXTURES / "dot_marks.tasdots"
LOADERS = {
    "dot_marks.tasdots": DotLabels.load,
    "dots.tasmodel": DotModel.load,
    "dots_hierarchical.tasmodel": DotModel.load,
}


def edited(name, folder, edit):
    """A copy of a fixture whose members have gone through `edit`, with right checksums."""
    with zipfile.ZipFile(FIXTURES / name) as old, zipfile.ZipFile(folder / name, "w") as new:
        for member in old.namelist():
            new.writestr(member, edit(old.read(member)))
    return folder / name


def test_stored_marks_open_and_train_without_their_images():
    labels = DotLabels.load(MARKS)
    assert labels.table()["verdict"].value_counts().to_dict() == {"real": 6, "artefact": 6}
    assert not labels.unsaved
    assert train_dots(labels).header.imaging.probes == ("red", "green")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dots.tasmodel", [0.919, 0.145, 0.963, 0.009, 0.176, 0.939]),
        ("dots_hierarchical.tasmodel", [0.102, 0.87, 0.01, 0.652, 0.003, 1.0]),
    ],
)
def test_stored_models_give_the_probabilities_of_when_they_were_saved(name, expected):
    model, crops = DotModel.load(FIXTURES / name), DotLabels.load(MARKS).crops()
    features = measure_crops(crops, model.header.imaging.probes, model.header.features)
    assert real_probabilities(model.classifier, features)[::2] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("name", LOADERS)
def test_a_newer_or_truncated_file_gets_a_clear_message(name, tmp_path):
    newer = edited(name, tmp_path, lambda text: text.replace(b'"version": 1', b'"version": 99'))
    with pytest.raises(InputError, match="newer napari-tas"):
        LOADERS[name](newer)
    newer.write_bytes(newer.read_bytes()[:-200])
    with pytest.raises(InputError, match="damaged"):
        LOADERS[name](newer)


def test_marks_and_models_are_not_mistaken_for_each_other():
    with pytest.raises(InputError, match="is a dot labels file"):
        DotModel.load(MARKS)
    with pytest.raises(InputError, match="is a dot model file"):
        DotLabels.load(FIXTURES / "dots.tasmodel")


@pytest.mark.parametrize("name", ["dots.tasmodel", "dots_hierarchical.tasmodel"])
def test_a_model_with_any_array_cut_short_is_refused(name, tmp_path):
    model = DotModel.load(FIXTURES / name)
    arrays = model.classifier.to_arrays()
    for key in (key for key, array in arrays.items() if array.size > 1):
        write_model(tmp_path / name, model.header, arrays | {key: arrays[key][..., :-1]})
        with pytest.raises(InputError, match="damaged"):
            DotModel.load(tmp_path / name)


@pytest.mark.parametrize("name", LOADERS)
def test_fuzzed_files_open_or_are_refused_with_a_message(name, tmp_path):
    rng, opened = np.random.default_rng(0), 0

    def garble(content):
        spot = rng.integers(min(len(content), 1500))
        letter = bytes([rng.choice(list(b'019-"[]ax'))]) if rng.random() < 0.3 else b""
        return content[:spot] + letter + content[spot + len(letter) :]

    for _ in range(60):
        with suppress(InputError):
            LOADERS[name](edited(name, tmp_path, garble))
            opened += 1
    assert 0 < opened < 60
