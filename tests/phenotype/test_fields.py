import numpy as np
import pandas as pd
import pytest

import napari_tas as nt
from napari_tas.core.jobs import finish
from napari_tas.io.image import FieldOfView
from napari_tas.phenotype.channels import Channels
from napari_tas.phenotype.fields import field_rows_job
from napari_tas.phenotype.settings import MeasureSettings
from support.phenotypes import mixed_field


def measure_field(field, settings, labels=None):
    rows = finish(field_rows_job(field, Channels.of(field, settings), settings, labels))
    features = dict(zip(rows.names, rows.values.T, strict=True))
    return pd.DataFrame(rows.origin(field) | features | {"reason": rows.reasons})


def test_a_row_traces_back_and_holds_the_chosen_channel():
    cells = mixed_field()
    field = FieldOfView(cells.data, ("GFP", "DAPI"), source={"path": "a.tif", "time": 3})
    table = measure_field(field, MeasureSettings(features="tas", channels="gfp"))
    assert table.iloc[0, :2].to_dict() == {"path": "a.tif", "time": 3}
    assert np.array_equal(table.filter(like="tas_").iloc[0], nt.tas(cells.protein))


def test_a_region_has_its_true_id_centre_and_span():
    labels = np.zeros((270, 360), np.uint32)
    labels[10:21, 100:131] = 4_000_000_000
    table = measure_field(mixed_field().field, MeasureSettings(features="tas"), labels)
    assert table[["label", "y", "x", "span"]].values.tolist() == [[4_000_000_000, 15, 115, 31]]


def test_a_field_without_cells_keeps_a_row_that_says_so():
    field = FieldOfView(np.zeros((1, 64, 64), np.uint8), ("0",))
    table = measure_field(field, MeasureSettings(features="tas", crop=True))
    assert table["reason"].tolist() == ["no cells were found"]


def test_a_dividing_cell_keeps_its_row_but_no_features():
    cells = mixed_field()
    nuclear = cells.nuclear // 3
    y, x = np.argwhere(cells.nuclei == 4).mean(axis=0).astype(int)
    nuclear[cells.nuclei == 4] = 3
    nuclear[y - 3 : y + 4, x - 11 : x + 12] = 240  # A metaphase plate.
    field = FieldOfView(np.stack([cells.protein, nuclear]), ("GFP", "DAPI"))
    settings = MeasureSettings(features="tas", channels="GFP", interphase_only=True)
    table = measure_field(field, settings, cells.cells).set_index("label")
    assert table["reason"][table["reason"] != ""].to_dict() == {4: "not in interphase"}
    assert table.filter(like="tas_").loc[4].isna().all()
    with pytest.raises(nt.InputError, match="nuclear stain"):
        measure_field(FieldOfView(cells.data[:1], ("GFP",)), settings, cells.cells)
