from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
import tifffile
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points
from napari.utils.colormaps import CyclicLabelColormap, DirectLabelColormap
from npe2 import PluginManifest

from napari_tas import InputError
from napari_tas.io.formats import common
from napari_tas.plugin import save_layers
from napari_tas.plugin.reader import get_reader
from napari_tas.plugin.sources import layer_image
from napari_tas.plugin.writer import saved_layers
from support.folders import pixels, write_images
from support.vendor_files import write_zarr, zarr_group

FIXTURE = Path(__file__).parents[1] / "fixtures" / "layers.taslayers"
same = np.testing.assert_array_equal


@pytest.fixture(autouse=True)
def _registered(npe2pm):
    for name in ("napari", "napari-tas"):
        npe2pm.register(PluginManifest.from_distribution(name))


def example_layers():
    place = {"scale": (0.5, 0.25), "translate": (3, 4), "rotate": 10, "units": "um"}
    plane = np.arange(48, dtype=np.uint16).reshape(6, 8)
    nuclei = pd.DataFrame({"label": pd.array([None, 1, 2]), "excluded": ["", "=edge", ""]})
    colours = DirectLabelColormap(color_dict={None: "gray", 0: "transparent", 1: "red", 2: "blue"})
    marks = {
        "size": [3, 5],
        "symbol": ["x", "disc"],
        "face_color": ["red", "blue"],
        "text": "{snr}",
    }
    return [
        Image(plane, name="DAPI", colormap="blue", contrast_limits=(2, 40), **place),
        Labels(plane % 3, name="nuclei", features=nuclei, colormap=colours, **place),
        Points([[1.5, 2], [3, 4]], name="dots", features={"snr": [4.5, 9]}, **marks, **place),
        Points(name="none", ndim=3, metadata={"probe": "red"}),
    ]


def assert_same_layers(opened):
    for layer, truth in zip(opened, example_layers(), strict=True):
        same(layer.data, truth.data)
        for name in ("name", "units", "ndim", "metadata"):
            assert getattr(layer, name) == getattr(truth, name)
        corner = np.full(layer.ndim, 5)
        np.testing.assert_allclose(layer.data_to_world(corner), truth.data_to_world(corner))
        if not isinstance(truth, Image):
            assert layer.features.to_dict("list") == truth.features.to_dict("list")
    assert (opened[0].colormap.name, opened[0].contrast_limits) == ("blue", [2, 40])
    same(opened[1].get_color(2), [0, 0, 1, 1])
    same(opened[2].face_color, [[1, 0, 0, 1], [0, 0, 1, 1]])
    assert opened[2].text.values.tolist() == ["4.5", "9.0"]


@pytest.mark.parametrize("lazy_bytes", [0, 2**20])
def test_saved_layers_reopen_whole(tmp_path, monkeypatch, lazy_bytes):
    monkeypatch.setattr(common, "LAZY_BYTES", lazy_bytes)
    viewer = ViewerModel()
    viewer.layers.extend(example_layers())
    (path,) = viewer.layers.save(str(tmp_path / "work.taslayers"))
    assert_same_layers(ViewerModel().open(path, plugin=None))


def test_outlines_stay_outlines_in_their_colours(tmp_path):
    labels = example_layers()[1]
    labels.contour, labels.colormap = 2, CyclicLabelColormap(colors=["red", "cyan", "lime"])
    (opened,) = ViewerModel().open(save_layers(tmp_path / "a", [labels]), plugin=None)
    assert opened.contour == 2 and opened.features.equals(labels.features)
    same(opened.get_color(2), labels.get_color(2))


def test_a_saved_picture_remembers_its_file(tmp_path):
    iio.imwrite(tmp_path / "field.png", np.eye(8, dtype=np.uint8))
    layers = ViewerModel().open(tmp_path / "field.png", plugin="napari")
    (opened,) = ViewerModel().open(save_layers(tmp_path / "a", layers), plugin=None)
    assert opened.metadata["path"] == str(tmp_path / "field.png")


def test_the_stored_fixture_opens():
    assert_same_layers(ViewerModel().open(FIXTURE, plugin="napari-tas"))


def test_newer_and_damaged_layer_files_get_a_message(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("napari_tas.io.layer_files._Contents.VERSION", 2)
        path = save_layers(tmp_path / "a", example_layers()[:1])
    with pytest.raises(InputError, match="newer"):
        saved_layers(path)
    truth, random = saved_layers(FIXTURE), np.random.default_rng(0)
    for _ in range(25):
        content = np.fromfile(FIXTURE, np.uint8)
        content[random.integers(len(content))] ^= 1 << random.integers(8)
        content.tofile(path)
        try:
            for (data, look, _), (true_data, true_look, _) in zip(
                saved_layers(path), truth, strict=True
            ):
                same(data, true_data)
                assert look.keys() == true_look.keys()
        except InputError as error:
            assert path.name in str(error)


def test_a_hyperstack_opens_with_scale_names_and_colours(tmp_path):
    data = pixels(3, 2, 8, 9)
    stated = {"axes": "ZCYX", "unit": "um", "spacing": 0.4, "Labels": ["FITC", "DAPI"] * 3}
    tifffile.imwrite(tmp_path / "a.tif", data, imagej=True, resolution=(4, 4), metadata=stated)
    layers = ViewerModel().open(tmp_path / "a.tif", plugin="napari-tas")
    assert [(each.name, each.colormap.name) for each in layers] == [
        ("FITC", "green"),
        ("DAPI", "blue"),
    ]
    image = layer_image(layers)
    assert (image.axes, image.pixel_size) == ("CZYX", {"Z": 0.4, "Y": 0.25, "X": 0.25})
    same(image.data, data.swapaxes(0, 1))


def test_ome_zarr_opens_with_its_labels(tmp_path):
    path = write_zarr(tmp_path / "a.zarr", [(pixels(1, 8, 9), 500)], "cyx", channels=["Lamin"])
    zarr_group(path / "labels", "0.5", labels=["cells"])
    write_zarr(path / "labels/cells", [(pixels(16, 18), 250)], "yx")
    image, labels = ViewerModel().open(path, plugin="napari-tas")
    assert (image.colormap.name, image.scale[0], labels.scale[0]) == ("magenta", 0.5, 0.25)


def test_ordinary_images_are_left_to_napari(tmp_path):
    write_images(tmp_path, ["a.tif"])
    tifffile.imwrite(tmp_path / "stack.tif", pixels(5, 8, 9))
    for name in ("a.tif", "stack.tif", "a.png", "a.jpg", "."):
        assert get_reader(str(tmp_path / name)) is None


def test_ordinary_tiffs_still_open_if_the_user_picks_this_reader(tmp_path, viewer):
    images = write_images(tmp_path, ["a.tif", "b.tif"])
    (layer,) = viewer.open(list(images), stack=True, plugin="napari-tas")
    same(layer.data, list(images.values()))
