import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_tas as nt
from support.phenotypes import CLASSES, class_folders, field_model, one_cell


def test_train_then_predict_gives_the_numbers_of_python(cli, tmp_path):
    model, table = tmp_path / "m.tasmodel", tmp_path / "out.csv"
    assert "Accuracy 100.0%" in cli("train", class_folders(), "-o", model).out
    assert cli("predict", model, class_folders(), "-o", table).status == 0
    expected = field_model().predict(class_folders())
    assert pd.read_csv(table)["confidence"].tolist() == pytest.approx(expected["confidence"])
    assert "--overwrite" in cli("train", class_folders(), "-o", model).err


def test_a_bad_file_fails_the_run_but_not_the_result(cli, tmp_path):
    folders = shutil.copytree(class_folders(), tmp_path / "set")
    (folders / "golgi" / "empty.png").touch()
    outcome = cli("evaluate", folders, "--json")
    assert outcome.status == 1
    assert "empty.png: The file is empty" in outcome.err
    assert json.loads(outcome.out)["accuracy"] == 1


def test_compare_gives_both_tables(cli):
    outcome = cli(
        "compare", class_folders(), "--features", "tas,tas+zernike", "--splits", 5, "--json"
    )
    result = json.loads(outcome.out)
    table = pd.DataFrame(result["sets"])
    rows = [["tas", "fields"], ["tas", "cells"], ["tas+zernike", "cells"]]
    assert table[["features", "regions"]].values.tolist() == rows
    assert (table["cropping_ms"] > 0).tolist() == [False, True, True]
    assert table["accuracy"][0] == nt.evaluate(class_folders(), features="tas").accuracy
    assert table["accuracy"][1] == nt.evaluate(class_folders(), features="tas", crop=True).accuracy
    assert list(result["splits"]["class_accuracy"]) == CLASSES


def test_class_map_writes_a_row_for_each_tile(cli, tmp_path):
    field_model().save(tmp_path / "m.tasmodel")
    slide = np.concatenate([one_cell(name).data for name in CLASSES], axis=2)
    tifffile.imwrite(tmp_path / "slide.tif", slide, metadata={"axes": "CYX"})
    cli("class-map", tmp_path / "m.tasmodel", tmp_path / "slide.tif", "-o", tmp_path / "map.csv")
    assert pd.read_csv(tmp_path / "map.csv")["prediction"].tolist() == CLASSES


def test_typical_and_similar_name_files(cli):
    lines = cli("typical", class_folders(), "--by", "class").out.splitlines()[1:]
    assert [line.split()[0] for line in lines] == CLASSES
    image = class_folders() / "golgi" / "simulated_golgi_03.tif"
    assert cli("similar", image, class_folders()).out.splitlines()[1].endswith(str(image))


def test_the_cluster_map_holds_each_image_and_keeps_names_as_text(cli, tmp_path):
    files = sorted(class_folders().glob("*/*.tif"))
    pd.DataFrame({"path": files, "class": "<b>"}).to_csv(tmp_path / "set.csv", index=False)
    cli("cluster", tmp_path / "set.csv", "-o", tmp_path / "c.csv", "--map", tmp_path / "map.html")
    clusters = pd.read_csv(tmp_path / "c.csv")["cluster"].to_numpy().reshape(3, 5)
    assert sorted(clusters.tolist()) == [[1] * 5, [2] * 5, [3] * 5]
    page = (tmp_path / "map.html").read_text(encoding="utf-8")
    assert (page.count('data-jpeg="/9j/'), page.count("<b>")) == (15, 0)


def test_difference_prints_json(cli):
    outcome = cli("difference", class_folders() / "golgi", class_folders() / "membrane", "--json")
    assert json.loads(outcome.out)["p_value"] < 0.015
