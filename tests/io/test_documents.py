import json
from pathlib import Path

import pytest

from napari_tas.core.errors import InputError
from napari_tas.features.settings import TasSettings
from napari_tas.io.atomic import atomic_path
from napari_tas.io.saved_settings import SavedSettings


def test_settings_come_back_as_saved(tmp_path):
    settings = TasSettings(cutoff=12, intensity_range=(0, 4095))
    SavedSettings.of(settings).save(tmp_path / "s.json")
    assert TasSettings(**SavedSettings.load(tmp_path / "s.json").settings) == settings


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"format": "napari-tas settings", "version": 2}, "newer napari-tas"),
        ({"format": "napari-tas review", "version": 1}, "is a review file"),
        ({"format": "napari-tas settings", "version": 1, "settings": 3}, "damaged"),
        ([1, 2], "not a napari-tas file"),
    ],
)
def test_a_wrong_document_is_named(tmp_path, content, cause):
    (tmp_path / "s.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=cause):
        SavedSettings.load(tmp_path / "s.json")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    target = tmp_path / "table.csv"
    target.write_text("old")
    with pytest.raises(OSError, match=r"table\.csv"), atomic_path(target) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert list(Path(tmp_path).iterdir()) == [target]
    assert target.read_text() == "old"
