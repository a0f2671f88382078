import dask.array as da
import numpy as np
import pytest
import tifffile
from matplotlib.colors import to_rgb
from napari.components import ViewerModel

import napari_tas as nt
from napari_tas import plugin
from napari_tas.core.colours import colour
from napari_tas.core.jobs import finish
from napari_tas.phenotype.settings import TrainSettings
from napari_tas.plugin.phenotype.channels import channel_layers
from support.phenotypes import (
    CLASSES,
    class_folders,
    field_model,
    mixed_field,
    one_cell,
    two_of_each,
)

PLACE = {"scale": (2, 3), "translate": (40, -7), "rotate": 30}


def add(viewer, data, **place):
    return viewer.add_image(data, channel_axis=-3, name=["protein", "DAPI"], **place)


def test_regions_are_coloured_by_class_on_the_source_and_updated_in_place():
    viewer, field = ViewerModel(), mixed_field()
    image = [
        viewer.add_image(c, name=n, **PLACE)
        for c, n in zip(field.data, ["protein", "DAPI"], strict=True)
    ]
    labels = viewer.add_labels(field.cells, **PLACE)
    layer = plugin.classify_phenotypes(viewer, field_model(), image, labels)
    assert plugin.region_table(layer).set_index("label")["prediction"].to_dict() == field.classes
    for label, name in field.classes.items():
        assert np.allclose(layer.get_color(label)[:3], to_rgb(colour(CLASSES.index(name))))
    assert np.allclose(layer.data_to_world((9, 5)), labels.data_to_world((9, 5)))
    assert plugin.classify_phenotypes(viewer, field_model(), image, labels) is layer


def test_each_frame_gets_its_own_class():
    viewer = ViewerModel()
    image = add(viewer, np.stack([one_cell(name).data for name in CLASSES]))
    captions = plugin.classify_phenotypes(viewer, field_model(), image, stack_axes="T")
    assert captions.features["prediction"].tolist() == CLASSES
    assert captions.data[:, 0].tolist() == [0, 1, 2]
    labels = viewer.add_labels(np.full((96, 96), 7))
    for axis in "TZ":
        layer = plugin.classify_phenotypes(viewer, field_model(), image, labels, stack_axes=axis)
        table = plugin.region_table(layer).set_index("label").loc[layer.data[:, 0, 0]]
        assert table[["region", "prediction"]].values.tolist() == [[7, name] for name in CLASSES]


def test_a_class_map_lies_on_a_lazy_multiscale_slide():
    viewer = ViewerModel()
    slide = da.from_array(np.concatenate([one_cell(name).data for name in CLASSES], axis=2))
    image = [
        viewer.add_image([channel, channel[::2, ::2]], name=name, **PLACE)
        for channel, name in zip(slide, ["protein", "DAPI"], strict=True)
    ]
    for _ in range(2):
        layer = plugin.map_classes(viewer, field_model(), image)
        assert plugin.region_table(layer)["prediction"].tolist() == CLASSES
        assert np.allclose(layer.data_to_world((-0.5, 0.5)), image[0].data_to_world((-0.5, 95.5)))


def test_labelling_colours_the_rest_and_survives_new_regions():
    viewer, field = ViewerModel(), mixed_field()
    image = add(viewer, field.data)
    labeller = plugin.label_cells(viewer, image, viewer.add_labels(field.cells))
    for label, name in two_of_each(field).items():
        labeller.mark(label, name)
    table = labeller.table.set_index("label")
    assert table["prediction"].to_dict() == field.classes
    doubtful = labeller.next_uncertain()
    assert doubtful == table["confidence"].idxmin()
    assert field.cells[tuple(np.int64(viewer.scene.camera.center[1:]))] == doubtful
    assert labeller.next_uncertain() != doubtful

    again = plugin.label_cells(viewer, image, labelling=labeller.labelling).table
    assert again["labelled"].sum() == 6
    truth = [field.classes[label] for label in field.cells[again["y"], again["x"]]]
    assert again["prediction"].tolist() == truth


def test_an_example_replaces_the_one_before_and_its_channels_belong_together():
    viewer = ViewerModel()
    own = viewer.add_image(one_cell("golgi").protein, scale=(0.4, 0.4))
    for file in sorted(class_folders().glob("golgi/*"))[:2]:
        layers = plugin.open_example(viewer, {"path": str(file)})
    assert list(viewer.layers) == [own, *layers]
    assert np.array_equal(layers[0].data, one_cell("golgi", 1).protein)
    assert channel_layers(viewer, layers[1]) == layers


def test_files_of_one_channel_each_are_classified_as_on_disk(tmp_path):
    viewer = ViewerModel()
    for well, name in (("A01", "golgi"), ("A02", "vesicles")):
        for stain, pixels in zip(("protein", "DAPI"), one_cell(name).data, strict=True):
            tifffile.imwrite(path := tmp_path / f"{well}_{stain}.tif", pixels)
            viewer.add_image(pixels, name=path.stem, metadata={"path": str(path)})
    channels = channel_layers(viewer, viewer.layers["A02_DAPI"])
    assert {layer.name for layer in channels} == {"A02_protein", "A02_DAPI"}
    shown = plugin.classify_phenotypes(viewer, field_model(), channels).features
    assert shown["confidence"].item() == field_model().predict(tmp_path)["confidence"][1]


def test_the_layers_of_one_array_are_channels_but_separate_arrays_are_not():
    viewer, field = ViewerModel(), one_cell("golgi")
    split = add(viewer, field.data)
    assert channel_layers(viewer, split[1]) == split
    other = viewer.add_image(field.protein)
    assert channel_layers(viewer, other) == [other]


def test_a_click_on_another_image_does_not_label_the_one_below():
    viewer, field = ViewerModel(), one_cell("golgi")
    labeller = plugin.label_cells(viewer, add(viewer, field.data), viewer.add_labels(field.cells))
    other = viewer.add_image(field.protein, metadata={"path": "other.tif"})
    with pytest.raises(nt.InputError, match="covers the image"):
        labeller.row_at((48, 48))
    other.visible = False
    assert labeller.row_at((48, 48)) == 0


def test_a_model_keeps_the_colours_of_labelling_and_yields_to_new_labels():
    viewer, field = ViewerModel(), mixed_field()
    image, regions = add(viewer, field.data), viewer.add_labels(field.cells)
    labeller = plugin.label_cells(viewer, image, regions)
    for name in reversed(CLASSES):
        labeller.labelling.add_class(name)
    for label, name in two_of_each(field).items():
        labeller.mark(label, name)
    model, _ = finish(labeller.labelling.train_job(TrainSettings()))
    live, fixed = labeller.layers[-1], plugin.classify_phenotypes(viewer, model, image, regions)
    for label in field.classes:
        assert np.array_equal(fixed.get_color(label)[:3], live.get_color(label)[:3])
    assert (live.visible, fixed.visible) == (False, True)
    labeller.mark(1, "golgi")
    assert (live.visible, fixed.visible) == (True, False)


def test_no_layer_gets_a_plain_message():
    with pytest.raises(nt.InputError, match="Choose an Image layer"):
        plugin.classify_phenotypes(ViewerModel(), field_model(), None)
