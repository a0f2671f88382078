import json

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_tas as nt
from napari_tas.fish.learning.training import train_dots
from support.dot_marks import marked_field, marks_of


@pytest.fixture
def marks(tmp_path):
    marks_of(range(4)).save(tmp_path / "marks.tasdots")
    return tmp_path / "marks.tasdots"


def test_train_gives_the_numbers_of_python_and_keeps_an_existing_model(cli, marks, tmp_path):
    model = tmp_path / "dots.tasmodel"
    result = json.loads(cli("dots", "train", marks, "-o", model, "--json").out)
    assert result["accuracy"] == train_dots(marks).validation.accuracy
    assert nt.load_model(model).validation.confusion == result["confusion"]
    again = cli("dots", "train", marks, "-o", model)
    assert (again.status, "--overwrite" in again.err) == (1, True)


def test_a_table_with_a_missing_image_gives_a_model_that_fish_uses(cli, tmp_path):
    marks_of(range(3)).export(tmp_path / "marks.csv")
    for seed in (0, 1):
        image = marked_field(seed)[0]
        rgb = np.dstack([*image.probes.values(), image.nuclear])
        tifffile.imwrite(tmp_path / f"field{seed}.tif", rgb)
    model = tmp_path / "dots.tasmodel"
    trained = cli("dots", "train", tmp_path / "marks.csv", "-o", model)
    assert (trained.status, "field2.tif" in trained.err, "2 images" in trained.out) == (
        1,
        True,
        True,
    )
    cli("fish", tmp_path / "field0.tif", "--model", model, "-o", tmp_path / "out")
    dots = pd.read_csv(tmp_path / "out" / "dots.csv")
    assert dots["probability"][dots["reason"] == "classifier"].max() < 0.5


def test_analyse_ranks_subsets_and_draws_plots(cli, marks, tmp_path):
    outcome = cli("dots", "analyse", marks, "-o", tmp_path, "--features", "1,4,7", "--size", 2)
    assert outcome.status == 0
    # Hue tells the colours apart, which the other two cannot.
    assert pd.read_csv(tmp_path / "ranking.csv")["features"].tolist()[-1] == "1, 4"
    assert len(pd.read_csv(tmp_path / "features.csv")) == len(marks_of(range(4)))
    assert {path.name for path in tmp_path.glob("*.png")} == {"densities.png", "scatter.png"}


def test_paper_writes_table_2_and_figure_4(cli, marks, tmp_path):
    assert cli("dots", "paper", marks, "-o", tmp_path, "--epochs", 15, "--folds", 2).status == 0
    table = pd.read_csv(tmp_path / "table_2.csv", index_col="features")
    assert {"4, 7, 8", "4, 5, 6", "1, 4, 7", "1, 4, 8"} <= set(table.index)
    assert table["rank"].iloc[0] == 1
    for column in ("simple_testing", "hierarchical_testing"):
        assert table[column]["1, 4, 7"] > 0.75 > 0.6 > table[column]["1, 4, 8"]
    by_units, by_size = (pd.read_csv(tmp_path / f"figure_4{part}.csv") for part in "ab")
    assert by_units["testing"].iloc[0] < by_units["testing"].iloc[-1]
    assert len(by_size) == 9
    assert (tmp_path / "figure_4.png").exists()
