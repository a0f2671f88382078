import io
import zipfile

import numpy as np
import pytest

from napari_tas.core.errors import InputError
from napari_tas.io.saved_settings import SavedSettings
from napari_tas.learning import model_file
from napari_tas.learning.model_file import read_model, write_model

HEADER = SavedSettings(settings={"name": "é"})
ARRAYS = {"weights": np.arange(12.0).reshape(3, 4).T, "bias": np.array(2)}


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "a.tasmodel", HEADER, ARRAYS)
    return tmp_path / "a.tasmodel"


def add_member(path, write):
    content = io.BytesIO()
    write(content)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("extra.npy", content.getvalue())


def test_a_model_comes_back_whole(path):
    header, arrays = read_model(path, SavedSettings)
    assert header == HEADER
    np.testing.assert_equal(arrays, ARRAYS)


def test_a_pickle_is_never_loaded(path):
    add_member(path, lambda file: np.save(file, np.array([{"a": 1}]), allow_pickle=True))
    with pytest.raises(InputError, match="allow_pickle"):
        read_model(path, SavedSettings)


def test_a_claimed_shape_is_never_allocated(path):
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    add_member(path, lambda file: np.lib.format.write_array_header_1_0(file, claim))
    with pytest.raises(InputError, match="shorter than its stated shape"):
        read_model(path, SavedSettings)


def test_a_model_that_unpacks_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        read_model(path, SavedSettings)


def test_damage_gives_a_message_and_never_other_numbers(path):
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(400):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] ^= rng.integers(1, 256)
        path.write_bytes(damaged)
        try:
            _, arrays = read_model(path, SavedSettings)
        except InputError:
            refused += 1
        else:
            np.testing.assert_equal(arrays, {name: ARRAYS[name] for name in arrays})
    assert refused > 200
