import pandas as pd
from napari.components import ViewerModel

import napari_tas as nt
from napari_tas import plugin
from napari_tas.simulate.localisation import localisation_field


def test_layers_give_the_numbers_of_the_arrays():
    viewer, field = ViewerModel(), localisation_field(shape=(192, 192))
    image, labels = viewer.add_image(field.protein), viewer.add_labels(field.cells * 3)
    plugin.measure_regions(image, labels, features=["tas", "shape"])
    expected = nt.measure(field.protein, field.cells * 3, features=["tas", "shape"])
    pd.testing.assert_frame_equal(plugin.region_table(labels), expected, check_dtype=False)


def test_measuring_keeps_the_columns_that_the_layer_had():
    viewer, field = ViewerModel(), localisation_field(shape=(192, 192))
    notes = {"index": [4, 2], "note": ["mitotic", "dead"]}
    image, labels = viewer.add_image(field.protein), viewer.add_labels(field.cells, features=notes)
    for features in (["tas"], ["shape"], ["tas"]):
        plugin.measure_regions(image, labels, features=features)
    table = plugin.region_table(labels).set_index("label")
    assert table["note"].dropna().to_dict() == {2: "dead", 4: "mitotic"}
    assert {"tas_band_0", "shape_area"} <= set(table)
