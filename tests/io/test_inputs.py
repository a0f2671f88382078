from pathlib import Path

import numpy as np
import pytest
import tifffile

from napari_tas import InputError
from napari_tas.io.inputs import find_inputs, mark_as_output, read_set
from napari_tas.io.names import well_and_site
from napari_tas.io.reading import read_fields
from support.folders import pixels, write_images


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def test_folders_are_searched_in_a_fixed_order_without_clutter(tmp_path):
    wanted = ["a2.TIF", "a10.Jpeg", "Zelle ü/核 1.png"]
    touch(tmp_path, *wanted[::-1], "._a2.TIF", "Thumbs.db", "__MACOSX/b.tif", "out/labels.tif")
    mark_as_output(tmp_path / "out")
    found = find_inputs([tmp_path, tmp_path / "a2.TIF"])
    assert [Path(item.path) for item in found] == [tmp_path / name for name in wanted]
    assert sorted(find_inputs(tmp_path.glob("*")), key=found.index) == found


def test_no_images_is_said(tmp_path):
    with pytest.raises(InputError, match="no images"):
        find_inputs(touch(tmp_path, "notes.txt"))


@pytest.mark.parametrize(
    ("names", "channels"),
    [
        ("A01_s1_w1 A01_s1_w2 A01_s2_w1 A01_s2_w2", [("w1", "w2")] * 2),
        ("x_w1DAPI_s1 x_w2GFP_s1", [("DAPI", "GFP")]),
        ("r02c03f01p01-ch1sk1fk1 r02c03f01p01-ch2sk1fk1", [("ch1", "ch2")]),
        (
            "case_40_Acridine case_40_DAPI case_40_FITC case_40_merge",
            [("Acridine", "DAPI", "FITC"), ()],
        ),
        ("GFP_1_DAPI GFP_1_Cy3 RFP_1_DAPI RFP_1_Cy3", [("Cy3", "DAPI")] * 2),
        ("a_B a_G a_R", [("red", "green", "blue")]),
        ("a_A a_B a_G", [()] * 3),
        ("cells_GFP cells_control", [()] * 2),
        ("1_DAPI 2_DAPI 1_mask", [()] * 3),
        ("A01_w1 A02_w1", [()] * 2),
        ("img_DAPI img_1 img_2", [()] * 3),
        ("img_DAPI img_488", [("488", "DAPI")]),
        ("A01_w1 A01_w2 A01_w1_thumb A01_w2_Thumb5F2A", [("w1", "w2")]),
        ("A01(wv~Cy3) A01(wv~UV)", [("Cy3", "UV")]),
    ],
)
def test_usual_channel_names_are_grouped(tmp_path, names, channels):
    files = [f"{name.replace('~', ' ')}.tif" for name in names.split()]
    found = find_inputs(touch(tmp_path, *files))
    assert [item.channels for item in found] == channels


def test_a_pattern_names_channels_and_columns(tmp_path):
    images = list(
        write_images(tmp_path, ["p7 b3-hoe.tif", "p7 b3-probe.tif", "other.tif"]).values()
    )
    stray, item = find_inputs(tmp_path, file_pattern="{sample} {well}-{channel}")
    assert item.columns == {"sample": "p7", "well": "B03"}
    np.testing.assert_array_equal(next(read_fields(item)).channel("probe"), images[1])
    assert "does not fit" in stray.fault


def test_a_field_that_lacks_a_channel_is_named(tmp_path):
    write_images(tmp_path, ["1_DAPI.tif", "1_FITC.tif", "2_DAPI.tif"])
    with pytest.raises(InputError, match=r"2_DAPI.tif.*FITC is missing"):
        list(read_fields(find_inputs(tmp_path)[1]))
    assert len(find_inputs(tmp_path, group_channels=False)) == 3


def test_tinted_channel_files_are_one_channel_but_colour_images_are_not(tmp_path):
    plane = pixels(8, 9)
    tifffile.imwrite(tmp_path / "a_DAPI.tif", np.dstack([plane * 0, plane // 2, plane]))
    tifffile.imwrite(tmp_path / "a_FITC.tif", plane)
    np.testing.assert_array_equal(next(read_fields(find_inputs(tmp_path)[0])).data, [plane, plane])
    tifffile.imwrite(tmp_path / "a_FITC.tif", pixels(8, 9, 3))
    with pytest.raises(InputError, match="--no-group-channels"):
        next(read_fields(find_inputs(tmp_path)[0]))


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("Week1_150607_B02_s3_w1", ("B02", "3")),
        ("r02c03f04p01-ch1sk1", ("B03", "4")),
        ("P01_A01_F02", ("A01", "2")),
        ("C - 07(fld 2 wv DAPI)", ("C07", "2")),
        ("plate_H12f05d0", ("H12", "5")),
        ("WellD04_Seq0001", ("D04",)),
        ("bbbc021v1_10", ()),
        ("HER2_CEP17_s1", ()),
    ],
)
def test_wells_and_sites(name, told):
    assert tuple(well_and_site(name).values()) == told


def test_sets_from_folders_and_tables_agree(tmp_path):
    touch(tmp_path, "er/1.tif", "golgi/day 2/1.tif", "overview.png")
    (tmp_path / "set.csv").write_text(f"Path;Class\ner\\1.tif;er\n{tmp_path / 'golgi'};golgi\n")
    columns = ["path", "class"]
    assert read_set(tmp_path)["class"].tolist() == ["er", "golgi"]
    assert read_set(tmp_path / "set.csv")[columns].equals(read_set(tmp_path)[columns])


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ("a.tif,x\nb.tif,\n", "line 3"),
        ("a.tif,x\na.tif,y\n", "both x and y"),
        ("a.tif,er\nb.tif,ER\n", "'er' and 'ER'"),
    ],
)
def test_faults_of_a_set_are_named(tmp_path, rows, fault):
    (tmp_path / "set.csv").write_text(f"path,class\n{rows}")
    with pytest.raises(InputError, match=fault):
        read_set(tmp_path / "set.csv")


@pytest.mark.parametrize("name", ["x_z{:02}_ch0{}.tif", "r01c01f01p{:02}-ch{}sk1.tif"])
def test_a_file_for_each_plane_and_channel_gives_one_stack(tmp_path, name):
    images = write_images(tmp_path, [name.format(z, c) for c in (1, 2) for z in range(8, 12)])
    (item,) = find_inputs(tmp_path)
    (field,) = read_fields(item, pixel_size=0.1, z_step=0.3)
    np.testing.assert_array_equal(field.data, np.reshape([*images.values()], (2, 4, 48, 64)))
    assert field.spacing == (0.3, 0.1, 0.1)
    for c in (1, 2):
        (tmp_path / name.format(9, c)).unlink()
    assert "gap" in find_inputs(tmp_path)[0].fault


def test_notes_among_several_inputs_fail_by_themselves(tmp_path):
    (touch(tmp_path, "a.tif") / "notes.txt").write_text("Stained on Monday")
    image, notes = find_inputs(sorted(tmp_path.iterdir()))
    assert not image.fault and "no column path" in notes.fault


def test_a_table_finds_a_file_whose_accents_macos_has_split(tmp_path):
    write_images(tmp_path, ["u\u0308.tif"])
    (tmp_path / "list.csv").write_text("path\n\u00fc.tif\n", encoding="utf-8")
    assert Path(find_inputs(tmp_path / "list.csv")[0].path).exists()
