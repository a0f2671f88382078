import json
from pathlib import Path

import imageio.v3 as iio
import pandas as pd
import pytest

import napari_tas as nt

STORED = Path(__file__).parents[1] / "fixtures" / "settings.json"


@pytest.fixture
def image(tmp_path):
    field = nt.fish_field(0, (200, 200), nuclei=4, counts={"red": 4, "green": 2})
    iio.imwrite(tmp_path / "field.png", field.rgb())
    return tmp_path / "field.png"


def test_stored_settings_still_run(cli, image, tmp_path):
    assert cli("fish", image, "--settings", STORED, "-o", tmp_path / "out").status == 0
    nuclei = pd.read_csv(tmp_path / "out/nuclei.csv")
    assert nuclei[["count_HER2", "count_CEP17"]].to_numpy().tolist() == [[4, 2]] * 4
    assert "Group 1" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer napari-tas"),
        ({"settings": []}, "is damaged"),
        ({"settings": {"min_nuclei": "many"}}, "min_nuclei"),
    ],
)
def test_newer_or_damaged_settings_get_a_message(cli, image, tmp_path, change, message):
    (tmp_path / "s.json").write_text(json.dumps(json.loads(STORED.read_bytes()) | change))
    status, _, err = cli("fish", image, "--settings", tmp_path / "s.json", "-o", tmp_path / "out")
    assert status == 1 and message in err
