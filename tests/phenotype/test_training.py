import shutil

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_tas as nt
from napari_tas.simulate.localisation import localisation_field
from support.phenotypes import CLASSES, class_folders, mixed_field, one_cell, set_of


@pytest.fixture
def folders(tmp_path):
    return shutil.copytree(class_folders(), tmp_path / "set")


def listing(folders):
    files = sorted(folders.glob("*/*.tif"))
    paths = [file.relative_to(folders) for file in files]
    return pd.DataFrame({"path": paths, "class": [file.parent.name for file in files]})


def test_distinct_patterns_are_told_apart():
    result = nt.evaluate(class_folders())
    assert result.accuracy == 1
    assert np.array_equal(result.confusion.loc[CLASSES, CLASSES], 5 * np.eye(3))
    assert result.errors.empty


def test_a_mislabelled_image_is_the_error_and_accuracy_is_pooled(folders):
    one_cell("golgi").save(folders / "vesicles" / "stray.tif")
    result = nt.evaluate(folders)
    assert result.errors["path"].tolist() == [str(folders / "vesicles" / "stray.tif")]
    assert result.errors["prediction"].tolist() == ["golgi"]
    assert result.accuracy == 15 / 16  # No mean of five folds gives sixteenths.


def test_cells_of_one_image_cannot_give_each_other_away():
    rng = np.random.default_rng(0)
    images = np.arange(40).repeat(5)
    values = rng.normal(size=(40, 20))[images] + rng.normal(0, 0.01, (200, 20))
    meaningless = {"class": np.where(images % 2, "a", "b")}
    assert nt.evaluate(set_of(values, **meaningless)).accuracy > 0.95
    assert nt.evaluate(set_of(values, images, **meaningless)).accuracy < 0.7
    assert nt.evaluate(set_of(values, well=images, **meaningless), group="Well").accuracy < 0.7


def test_frames_and_copies_stay_with_their_image(folders):
    original = tifffile.imread(folders / "golgi" / "simulated_golgi_00.tif")
    brighter = original.astype(np.uint16) * 16 + 100
    tifffile.imwrite(folders / "golgi" / "z_copy.tif", brighter, metadata={"axes": "CYX"})
    film = np.stack([one_cell("golgi", seed).data for seed in (50, 51)])
    tifffile.imwrite(folders / "golgi" / "z_film.tif", film, metadata={"axes": "TCYX"})
    measured = nt.measure_set(folders / "golgi")
    assert measured.images.tolist() == [0, 1, 2, 3, 4, 0, 5, 5]
    assert measured.table["time"].tolist()[-2:] == [0, 1]


def test_bad_files_are_named_and_the_rest_is_used(folders):
    (folders / "golgi" / "a_cut.tif").write_bytes(b"II*\0broken")
    tifffile.imwrite(folders / "golgi" / "a_grey.tif", one_cell("golgi").protein)
    blank = np.zeros((2, 96, 96), np.uint8)
    tifffile.imwrite(folders / "golgi" / "blank.tif", blank, metadata={"axes": "CYX"})
    with pytest.warns(UserWarning, match="a_cut.tif"):
        result = nt.evaluate(folders)
    assert len(result.failures) == 2
    assert "a_grey.tif: It is 2D with 1 channel, but most" in result.failures[1]
    assert "blank.tif" in result.notes()[0]
    assert (len(result.table), result.accuracy) == (15, 1)


def in_colour(grey, *tint):
    return grey[..., None] * np.uint8(tint)


def grey_cells(folder, save_as):
    """The proteins of ten cells as PNG files, in the forms of `save_as` by turns."""
    for name in ("golgi", "vesicles"):
        (folder / name).mkdir(parents=True)
        for seed in range(5):
            pixels = save_as[seed % len(save_as)](one_cell(name, seed).protein)
            iio.imwrite(folder / name / f"{seed}.png", pixels)
    return folder


def test_one_stain_is_the_same_in_grey_and_in_any_colour(tmp_path):
    forms = [np.copy, lambda a: in_colour(a, 0, 1, 0), lambda a: in_colour(a, 1, 0, 1)]
    grey = nt.train(grey_cells(tmp_path / "grey", forms[:1]))
    expected = grey.predict(tmp_path / "grey")["confidence"]
    mixed = nt.train(grey_cells(tmp_path / "mixed", forms))
    assert mixed.validation == grey.validation
    assert grey.predict(tmp_path / "mixed")["confidence"].equals(expected)
    green = nt.train(grey_cells(tmp_path / "green", forms[1:2]))
    assert green.predict(tmp_path / "grey")["confidence"].equals(expected)
    red = in_colour(one_cell("golgi").protein, 1, 0, 0)
    assert green.predict(red)["reason"].item() == "channel green is blank or only noise"
    assert len(nt.measure_set(tmp_path / "green", crop=True).table) >= 10


def test_a_second_stain_in_a_few_pictures_is_not_dropped(tmp_path):
    folder = grey_cells(tmp_path, [lambda a: in_colour(a, 0, 1, 0)])
    cell = one_cell("golgi")
    both = in_colour(cell.protein, 0, 1, 0) + in_colour(cell.nuclear, 0, 0, 1)
    iio.imwrite(folder / "golgi" / "both.png", both)
    iio.imwrite(folder / "golgi" / "black.png", both * 0)
    model = nt.train(folder)
    assert model.header.images.channels.measured == (0, 1, 2)
    assert (len(model.evaluation.table), model.evaluation.failures) == (11, ())
    assert "blank" in model.predict(folder / "golgi" / "black.png")["reason"].item()


def test_a_folder_and_its_table_in_any_order_give_one_result(folders):
    listing(folders).sample(frac=1, random_state=0).to_csv(folders / "set.csv", index=False)
    assert nt.evaluate(folders / "set.csv").validation == nt.evaluate(folders).validation


def test_channels_are_matched_by_name_within_a_set(folders):
    swapped = {"axes": "CYX", "Labels": ["DAPI", "protein"]}
    path = folders / "golgi" / "a_swapped.tif"
    tifffile.imwrite(path, one_cell("golgi", 0).data[::-1], imagej=True, metadata=swapped)
    values = nt.measure_set(folders).values
    assert np.array_equal(values[0], values[1])


def test_each_class_may_be_stained_for_another_protein(tmp_path):
    for name in ("golgi", "vesicles"):
        (tmp_path / name).mkdir()
        for seed in range(5):
            named = {"axes": "CYX", "Labels": [f"anti-{name}", "DAPI"]}
            pixels = one_cell(name, seed).data
            tifffile.imwrite(tmp_path / name / f"{seed}.tif", pixels, imagej=True, metadata=named)
    model = nt.train(tmp_path)
    assert model.predict_field(one_cell("vesicles").field)["prediction"].item() == "vesicles"


def test_label_images_from_a_column_give_one_row_for_each_region(tmp_path):
    rows = []
    for name in ("golgi", "vesicles"):
        for seed in range(3):
            field = localisation_field(name, seed, (96, 192))
            field.save(tmp_path / f"{name}{seed}.tif")
            tifffile.imwrite(tmp_path / f"{name}{seed}-mask.tif", field.cells)
            rows.append((f"{name}{seed}.tif", name, f"{name}{seed}-mask.tif"))
    pd.DataFrame(rows, columns=["path", "class", "mask"]).to_csv(tmp_path / "set.csv", index=False)
    model = nt.train(tmp_path / "set.csv", labels_column="mask")
    assert model.evaluation.table["label"].tolist() == [1, 2] * 6
    with pytest.raises(nt.InputError, match="Give labels like those"):
        model.predict(field.data)


def test_a_model_of_cropped_cells_finds_and_classifies_new_cells():
    model, field = nt.train(class_folders(), crop=True), mixed_field()
    table = model.predict(field.data)
    truth = [field.classes[label] for label in field.cells[table["y"], table["x"]]]
    assert len(table) == len(field.classes)
    assert table["prediction"].tolist() == truth


def test_crowded_images_give_an_even_sample_of_their_cells(tmp_path):
    for seed in range(2):
        field = mixed_field(seed)
        field.save(tmp_path / f"{seed}.tif")
        tifffile.imwrite(tmp_path / f"{seed}-mask.tif", field.cells)
    (listed := tmp_path / "set.csv").write_text("path,mask\n0.tif,0-mask.tif\n1.tif,1-mask.tif")
    whole = nt.measure_set(listed, labels_column="mask")
    sample = nt.measure_set(listed, labels_column="mask", most_cells=10)
    assert sample.table["path"].value_counts().tolist() == [5, 5]
    rows = sample.table.merge(whole.table.reset_index())["index"]
    assert np.array_equal(sample.values, whole.values[rows])
    assert f"leaves {len(whole.table) - 10} unused" in sample.notes()[0]


def test_random_splits_give_the_accuracy_per_class():
    splits = nt.evaluate(class_folders(), features="tas", splits=10).splits
    assert np.sum(splits.confusion, axis=1).tolist() == [10, 10, 10]
    assert splits.class_accuracy.keys() == set(CLASSES)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (slice(5), {}, "only one class"),
        (slice(7), {}, "'membrane' has too few examples"),
        (slice(None), {"group": "plate"}, "no column 'plate'"),
        (slice(None), {"group": "class"}, "lie in one group"),
        (slice(None), {"channels": "GFP"}, "no channel 'GFP'"),
    ],
)
def test_a_set_that_cannot_be_validated_says_why(folders, rows, options, message):
    listing(folders)[rows].to_csv(folders / "set.csv", index=False)
    with pytest.raises(nt.InputError, match=message):
        nt.train(folders / "set.csv", features="tas", **options)
