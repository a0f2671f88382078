import re

import pandas as pd


def test_demo_writes_both_jobs_and_gets_them_right(cli, tmp_path):
    status, out, _ = cli("demo", "-o", tmp_path)
    assert status == 0
    for right, total in re.findall(r"(\d+) of (\d+)", out):
        assert int(right) >= 0.9 * int(total) > 0
    assert len(pd.read_csv(tmp_path / "fish/nuclei.csv")) == 80
    assert pd.read_csv(tmp_path / "phenotypes/predictions.csv")["prediction"].notna().all()
    for name in ("phenotypes/predictions.png", "fish/overlays/simulated.jpg", "fish/report.html"):
        assert (tmp_path / name).stat().st_size > 10_000


def test_demo_leaves_a_folder_of_other_files_alone(cli, tmp_path):
    (tmp_path / "README.txt").write_text("mine")
    status, _, err = cli("demo", "-o", tmp_path)
    assert (status, (tmp_path / "README.txt").read_text()) == (1, "mine")
    assert "holds other files" in err
