import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import napari_tas as nt
from napari_tas.core.jobs import finish
from napari_tas.phenotype.labelling import Labelling
from napari_tas.phenotype.settings import MeasureSettings, TrainSettings
from support.phenotypes import CLASSES, damage, mixed_field, one_cell, two_of_each

STORED = Path(__file__).parents[1] / "fixtures" / "cell-labels.json"


def opened(work, field, labels=None, **options):
    regions = field.cells if labels is None else labels
    cells = finish(work.measure_job(field.field, regions, MeasureSettings(**options)))
    work.adopt(cells)
    return cells


def predicted(work, cells):
    return list(finish(work.predict_job([cells]))[0]["prediction"])


def test_two_labels_for_each_class_predict_the_rest():
    work, field = Labelling(), mixed_field()
    cells = opened(work, field)
    for label, name in two_of_each(field).items():
        work.mark(cells, label - 1, name)
    assert predicted(work, cells) == list(field.classes.values())


def test_labels_add_up_across_images_and_files(tmp_path):
    for name in CLASSES:
        work = Labelling()
        for seed in (1, 2):
            work.mark(opened(work, one_cell(name, seed)), 0, name)
        assert work.unsaved
        work.save(tmp_path / f"{name}.json")
        assert not work.unsaved
    for name in CLASSES:
        work.open(tmp_path / f"{name}.json")
    assert sorted(work.labels.table()["class"]) == sorted(CLASSES * 2)
    field = mixed_field()
    assert predicted(work, opened(work, field)) == list(field.classes.values())


def test_labels_survive_a_new_segmentation_and_one_that_misses_them():
    work, field = Labelling(), mixed_field()
    work.mark(opened(work, field), 2, "golgi")
    opened(work, field, np.where(field.cells == 3, 0, field.cells))
    assert (len(work.labels.table()), work.labels.usable()) == (1, [])
    opened(work, field, ndimage.grey_erosion(field.cells, 9) * 1000)
    assert [(mark.label, mark.name) for _, mark in work.labels.usable()] == [(3000, "golgi")]


def test_labels_measured_with_other_features_wait_until_their_image_is_opened():
    work = Labelling()
    work.mark(opened(work, one_cell("golgi")), 0, "golgi")
    work.mark(opened(work, one_cell("vesicles"), features="tas"), 0, "vesicles")
    assert len(work.labels.usable()) == 1
    opened(work, one_cell("golgi"), features="tas")
    assert work.labels.measured().values.shape == (2, 54)


def test_another_stain_beside_the_same_nuclei_is_another_image():
    work, field = Labelling(), one_cell("golgi")
    work.mark(opened(work, field), 0, "golgi")
    assert not work.adopt(opened(work, replace(field, protein=one_cell("vesicles").protein)))
    assert work.adopt(opened(work, replace(field, nuclear=field.nuclear * 0)))


def test_relabelling_erasing_renaming_and_undoing():
    work = Labelling()
    cells = opened(work, mixed_field())
    for name in ("a", "b", None):
        work.mark(cells, 0, name)
    assert work.labels.table().empty
    work.rename_class("b", "c")
    work.undo()
    assert work.labels.table()[["label", "class"]].values.tolist() == [[1, "c"]]
    work.remove_class("a")
    work.undo()
    assert (work.labels.classes, len(work.labels.table())) == (["c"], 0)


def test_cells_of_one_image_give_a_model_but_no_accuracy():
    work, field = Labelling(), mixed_field(shape=(360, 450))
    cells = opened(work, field)
    for label, name in field.classes.items():
        work.mark(cells, label - 1, name)
    model, obstacle = finish(work.train_job(TrainSettings()))
    assert model.validation is None
    assert "one group or image" in obstacle
    other = mixed_field(seed=7)
    assert model.predict(other.data, other.cells)["prediction"].tolist() == [
        *other.classes.values()
    ]


def test_stored_labels_open_and_give_the_same_results():
    work, field = Labelling(), mixed_field(seed=1)
    work.open(STORED)
    stored = work.labels.measured().values
    cells = opened(work, field, features="tas")
    assert {row + 1: mark.name for row, mark in work.adopt(cells).items()} == field.classes
    assert np.allclose(np.sort(work.labels.measured().values, 0), np.sort(stored, 0), atol=0.01)
    assert nt.evaluate(STORED).accuracy == 1


def test_labels_with_features_of_another_version_wait_for_their_image():
    work = Labelling()
    work.open(STORED)
    for image in work.labels.images:
        image.feature_count += 1
    field = mixed_field(seed=1)
    work.adopt(opened(work, field, features="tas"))
    assert len(work.labels.measured().table) == len(field.classes) < len(work.labels.table())


def test_newer_or_damaged_labels_get_a_message(tmp_path):
    path, rng, field, refused = tmp_path / "l.json", np.random.default_rng(0), one_cell("golgi"), 0
    path.write_text(json.dumps(json.loads(STORED.read_text()) | {"version": 99}))
    with pytest.raises(nt.InputError, match="newer"):
        Labelling().open(path)
    for _ in range(80):
        damage(content := json.loads(STORED.read_text()), rng)
        path.write_text(json.dumps(content))
        try:
            (work := Labelling()).open(path)
            assert len(predicted(work, opened(work, field, features="tas"))) == 1
        except nt.InputError:
            refused += 1
    assert refused > 20


def test_exported_labels_trace_back_to_file_frame_and_region():
    source = {"path": "plate.nd2", "position": 2, "time": 5}
    work, field = Labelling(), mixed_field()
    cells = finish(
        work.measure_job(replace(field.field, source=source), field.cells, MeasureSettings())
    )
    work.adopt(cells)
    work.mark(cells, 1, "golgi")
    (row,) = work.labels.table().to_dict("records")
    assert row.items() >= (source | {"label": 2, "class": "golgi"}).items()
    assert field.cells[row["y"], row["x"]] == 2


def test_undo_and_open_bring_back_no_features_of_other_settings(tmp_path):
    work, field = Labelling(), mixed_field()
    cells = opened(work, field, features="tas")
    for row in (0, 1):
        work.mark(cells, row, "a")
    work.save(tmp_path / "tas.json")
    fresh = opened(work, field, features="pftas").examples.rows.values
    work.undo()
    assert np.allclose(work.labels.measured().values, fresh[:1])
    work.open(tmp_path / "tas.json")
    assert np.allclose(work.labels.measured().values, fresh[:1])
    assert len(work.labels.table()) == 2
