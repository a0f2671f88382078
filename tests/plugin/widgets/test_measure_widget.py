import numpy as np
import pandas as pd

import napari_tas as nt
from napari_tas.plugin.widgets.measure import MeasureWidget
from napari_tas.simulate.localisation import localisation_field


def test_the_widget_measures_the_sample_and_exports(viewer, dock, settle, tmp_path):
    cells, *_ = viewer.open_sample("napari-tas", "localisation")
    widget = dock(MeasureWidget)
    widget.run_button.click()
    assert "Measured" in settle(widget)
    widget.ask_save = lambda *_: tmp_path / "regions.csv"
    widget.export_button.click()
    exported = pd.read_csv(tmp_path / "regions.csv")
    assert exported["label"].tolist() == np.unique(cells.data)[1:].tolist()


def test_without_labels_the_widget_measures_the_whole_image(viewer, dock, settle, tmp_path):
    protein = localisation_field(shape=(96, 96)).protein
    viewer.add_image(protein)
    widget = dock(MeasureWidget)
    widget.form.show_values({"features": ("tas",)})
    widget.run_button.click()
    assert "whole image" in settle(widget)
    widget.ask_save = lambda *_: tmp_path / "field.csv"
    widget.export_button.click()
    exported = pd.read_csv(tmp_path / "field.csv").filter(like="tas_")
    np.testing.assert_allclose(exported, [nt.tas(protein)], atol=1e-6)
