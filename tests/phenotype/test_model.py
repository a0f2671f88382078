import json
import zipfile
from dataclasses import replace
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_tas as nt
from napari_tas.io.image import FieldOfView
from napari_tas.phenotype.model import PhenotypeModel
from support.phenotypes import CLASSES, class_folders, damage, field_model, mixed_field, one_cell

STORED = Path(__file__).parents[1] / "fixtures" / "phenotypes.tasmodel"


def test_files_folders_and_arrays_give_the_same_prediction():
    model, folder = field_model(), class_folders() / "golgi"
    pixels = one_cell("golgi", 0).data
    by_folder = model.predict(folder)
    assert by_folder["prediction"].tolist() == ["golgi"] * 5
    same = [by_folder["path"][0], [pixels], np.moveaxis(pixels, 0, -1), da.from_array(pixels)]
    for source in [*same, nt.read_image(same[0])]:
        assert model.predict(source)["confidence"].item() == by_folder["confidence"][0]


def test_the_number_type_does_not_change_the_class():
    pixels = one_cell("vesicles").data
    table = field_model().predict([pixels, pixels.astype(np.uint16) * 16 + 32768, pixels / 255])
    assert table["prediction"].tolist() == ["vesicles"] * 3
    assert np.ptp(table["confidence"]) < 0.01


def test_a_model_of_fields_classifies_each_region():
    field = mixed_field()
    table = field_model().predict(field.data, field.cells)
    assert dict(zip(table["label"], table["prediction"], strict=True)) == field.classes
    stack = field_model().predict(np.stack([field.data] * 2), field.cells, axes="ZCYX")
    assert stack.query("z == 1")["confidence"].tolist() == pytest.approx(table["confidence"])
    assert len(field_model().predict(field.data, each_cell=True)) == len(table)


@pytest.mark.parametrize("features", ["mtas", "tas", "haralick,intensity"])
def test_blank_images_and_noise_get_no_class(features):
    model = nt.train(class_folders(), features=features)
    noise = np.random.default_rng(0).poisson(100, (2, 96, 96)).astype(np.uint8)
    unstained = np.stack([noise[0], one_cell("golgi").nuclear])
    table = model.predict([noise * 0, noise, unstained])
    assert table["prediction"].tolist() == [""] * 3
    assert table["confidence"].isna().all()
    assert table["reason"].str.contains("blank|noise|cut-off").all()


def test_an_image_unlike_any_in_training_is_marked():
    stripes = np.tile(np.uint8([0] * 5 + [200] * 7), (2, 96, 8))
    table = field_model().predict([stripes, one_cell("golgi").data])
    assert table["unfamiliar"].tolist() == [True, False]


def test_channels_are_found_by_name_or_the_difference_is_named():
    model, field = field_model(), one_cell("golgi").field
    expected = model.predict_field(field)
    swapped = replace(field, data=field.data[::-1], channel_names=("dapi", "Protein"))
    pd.testing.assert_frame_equal(model.predict_field(swapped), expected)
    other = {"channel_names": ["Hoechst", "GFP"]}
    with pytest.raises(nt.InputError, match=r"\(protein, DAPI\), but .* \(Hoechst, GFP\)"):
        model.predict(swapped.data, **other)
    mapped = model.predict(swapped.data, use_channels=["GFP", "Hoechst"], **other)
    pd.testing.assert_frame_equal(mapped, expected)
    with pytest.raises(nt.InputError, match="has 1 channel"):
        model.predict(field.data[0])


def test_another_pixel_size_or_dimension_is_named():
    model, pixels = field_model(), one_cell("golgi").data
    with pytest.raises(nt.InputError, match=r"0\.4 µm, but this image has 0\.1 µm"):
        model.predict(pixels, pixel_size=0.1)
    assert model.predict(pixels, pixel_size=0.1, any_pixel_size=True)["prediction"][0] == "golgi"
    with pytest.raises(nt.InputError, match="2D images, but this one is 3D"):
        model.predict(np.stack([pixels] * 5), axes="ZCYX")


def test_a_bad_file_gets_a_row_and_a_warning(tmp_path):
    one_cell("golgi").save(tmp_path / "a.tif")
    (tmp_path / "b.tif").touch()
    with pytest.warns(UserWarning, match="b.tif"):
        table = field_model().predict(tmp_path)
    assert table["prediction"].tolist() == ["golgi", ""]
    assert "empty" in table["reason"][1]


def test_a_class_map_shows_where_each_class_lies():
    tiles = [[one_cell("golgi").data, np.zeros((2, 96, 96), np.uint8)]]
    tiles += [[one_cell("membrane").data, one_cell("vesicles").data]]
    slide = FieldOfView(da.from_array(np.block(tiles), chunks=70), ("protein", "DAPI"))
    table = nt.class_map(field_model(), slide)
    assert table["prediction"].tolist() == ["golgi", "", "membrane", "vesicles"]
    assert table[["y", "x"]].values.tolist() == [[48, 48], [48, 144], [144, 48], [144, 144]]


def test_a_tile_at_the_edge_reaches_back_for_a_full_tile():
    pixels = np.concatenate([np.zeros((2, 96, 10), np.uint8), one_cell("golgi").data], axis=2)
    table = nt.class_map(field_model(), FieldOfView(pixels, ("protein", "DAPI")))
    assert table["confidence"][1] == field_model().predict(pixels[..., 10:])["confidence"].item()


def test_a_saved_model_needs_nothing_else(tmp_path):
    field_model().save(tmp_path / "m.tasmodel")
    loaded, pixels = nt.load_model(tmp_path / "m.tasmodel"), one_cell("membrane").data
    pd.testing.assert_frame_equal(loaded.predict(pixels), field_model().predict(pixels))
    assert (loaded.classes, loaded.validation.accuracy) == (CLASSES, 1)
    assert loaded.settings == field_model().settings


def test_a_stored_model_gives_the_same_results():
    table = nt.load_model(STORED).predict([one_cell(name).data for name in CLASSES])
    assert table["prediction"].tolist() == CLASSES
    assert table["confidence"].tolist() == pytest.approx([0.9185, 0.9324, 0.9332], abs=2e-3)


def with_header(path, change):
    with zipfile.ZipFile(STORED) as stored, zipfile.ZipFile(path, "w") as changed:
        for name in stored.namelist():
            content = stored.read(name)
            if name.endswith(".json"):
                change(header := json.loads(content))
                content = json.dumps(header)
            changed.writestr(name, content)
    return path


def test_a_newer_model_asks_for_an_upgrade(tmp_path):
    newer = with_header(tmp_path / "m.tasmodel", lambda header: header.update(version=99))
    with pytest.raises(nt.InputError, match="newer"):
        PhenotypeModel.load(newer)


def test_a_damaged_header_gives_a_message_or_a_prediction(tmp_path):
    rng, pixels, refused = np.random.default_rng(0), one_cell("golgi").data, 0
    for _ in range(80):
        path = with_header(tmp_path / "m.tasmodel", lambda header: damage(header, rng))
        try:
            assert len(PhenotypeModel.load(path).predict(pixels, pixel_size=0.4))
        except nt.InputError:
            refused += 1
    assert refused > 20


def test_each_frame_of_a_file_gets_its_own_frame_of_labels(tmp_path):
    frames = [one_cell(name) for name in ("golgi", "vesicles")]
    pixels, labels = np.stack([f.data for f in frames]), np.stack([f.cells for f in frames])
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, metadata={"axes": "TCYX"})
    table = field_model().predict(tmp_path / "a.tif", labels)
    assert table[["time", "prediction"]].values.tolist() == [[0, "golgi"], [1, "vesicles"]]
