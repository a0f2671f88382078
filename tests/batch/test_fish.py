from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_tas as nt
from napari_tas.batch.fish import fish_files_job
from napari_tas.simulate.fish import fish_field
from support.folders import cut, write_images


@pytest.fixture(scope="module")
def fields():
    return [
        fish_field(red, (160, 160), nuclei=3, counts={"red": red, "green": 2}) for red in (1, 4)
    ]


def write_channels(folder, name, field):
    folder.mkdir(parents=True, exist_ok=True)
    for channel, image in (("DAPI", field.nuclear), *field.probes.items()):
        tifffile.imwrite(folder / f"{name}_{channel}.tif", image)


def test_a_folder_of_channel_files_gives_the_counts_of_count_dots(tmp_path, fields, cli):
    write_channels(tmp_path / "anna", "f1", fields[0])
    output = tmp_path / "anna/results"
    assert cli("fish", tmp_path / "anna", "-o", output).status == 0
    direct = nt.count_dots(fields[0].nuclear, fields[0].probes)
    columns = ["label", "count_red", "count_green"]
    nuclei, dots = pd.read_csv(output / "nuclei.csv"), pd.read_csv(output / "dots.csv")
    assert len(nuclei) and nuclei[columns].to_dict("list") == direct.nuclei[columns].to_dict("list")
    assert dots["accepted"].sum() == direct.dots["accepted"].sum()
    np.testing.assert_array_equal(nt.read_image(output / "labels/f1_DAPI.tif").data, direct.labels)
    assert nt.read_image(output / "overlays/f1_DAPI.jpg").axes == "YXC"
    assert "f1_DAPI.tif" in (output / "report.html").read_text(encoding="utf-8")
    assert "up to date" in cli("fish", tmp_path / "anna", "-o", output).err


def test_a_dot_model_decides_as_in_count_dots(tmp_path, fields, cli):
    write_channels(tmp_path / "in", "f1", fields[1])
    model = Path(__file__).parents[1] / "fixtures/dots.tasmodel"
    assert cli("fish", tmp_path / "in", "--model", model, "-o", tmp_path / "out").status == 0
    probes = dict(sorted(fields[1].probes.items()))  # In the order of their files.
    direct = nt.count_dots(fields[1].nuclear, probes, model=nt.load_model(model)).dots
    found = pd.read_csv(tmp_path / "out/dots.csv")["probability"]
    np.testing.assert_allclose(found.sort_values(), direct["probability"].sort_values())


def test_samples_are_never_pooled(tmp_path, fields):
    for sample, field in zip(("anna", "ben & co"), fields, strict=True):
        write_channels(tmp_path / "in" / sample, "f1", field)
    write_channels(tmp_path / "in/anna", "f2", fields[0])
    cut(tmp_path / "in/anna/f2_red.tif")
    roles = {"HER2": "red", "CEP17": "green"}
    result = nt.fish_files(
        tmp_path / "in", tmp_path / "out", assay="her2", role=roles, min_nuclei=1
    )
    assert [note.split(",")[0] for note in result.notes[-2:]] == [
        "anna: Group 5",
        "ben & co: Group 1",
    ]
    anna, ben = (path.read_text("utf-8") for path in sorted(tmp_path.glob("out/samples/*/*.html")))
    assert "f2_red.tif" in anna and "ben &" not in anna and "anna" not in ben
    assert ">ben &amp; co</a>" in (tmp_path / "out/report.html").read_text("utf-8")
    assert len(list(tmp_path.glob("out/labels/*.tif"))) == 2


def test_a_resumed_run_equals_an_unbroken_one_and_overwriting_leaves_nothing_old(tmp_path, fields):
    for name, field in zip(("a-1", "b-1"), fields, strict=True):
        write_channels(tmp_path / "in", name, field)
    pattern = {"file_pattern": "{sample}-*_{channel}"}
    nt.fish_files(tmp_path / "in", tmp_path / "whole", **pattern)
    job = fish_files_job(tmp_path / "in", tmp_path / "out", **pattern)
    next(step for step in job if step.done)
    job.close()
    nt.fish_files(tmp_path / "in", tmp_path / "out", **pattern)
    for name in ("nuclei.csv", "dots.csv", "labels/a_a-1_DAPI.tif", "samples/b/report.html"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    nt.fish_files(tmp_path.glob("in/a*"), tmp_path / "out", overwrite=True, **pattern)
    assert [path.name for path in tmp_path.glob("out/**/*.tif")] == ["a-1_DAPI.tif"]
    assert not list(tmp_path.glob("out/samples/*/*"))


def test_a_blank_field_gives_empty_tables(tmp_path):
    tifffile.imwrite(tmp_path / "blank.tif", np.zeros((64, 64, 3), np.uint8))
    result = nt.fish_files(tmp_path / "blank.tif", tmp_path / "out")
    table = pd.read_csv(result.table)
    assert not result.failures and table.empty and {"count_red", "count_green"} <= {*table}
    assert f"No nuclei: {tmp_path / 'blank.tif'}." in result.notes


def test_a_screen_resolution_gives_counts_in_pixels_and_says_so(tmp_path, fields):
    for name, dots_per_inch in (("screen", 96), ("stated", 127_000)):
        path, resolution = tmp_path / f"{name}.tif", (dots_per_inch, dots_per_inch)
        tifffile.imwrite(path, fields[0].rgb(), resolution=resolution, resolutionunit="inch")
    result = nt.fish_files(tmp_path, tmp_path / "out")
    assert f"sizes are in pixels: {tmp_path / 'screen.tif'}." in result.notes[0]
    areas = pd.read_csv(result.table).groupby("unit")["area"].sum()
    assert areas["um"] == pytest.approx(areas["pixels"] * 0.2**2) and areas["um"] > 0


def test_lone_channels_are_told_the_pattern_that_joins_them(tmp_path, cli):
    write_images(tmp_path / "in", ["2hr-hoe.tif", "2hr-foci.tif"])
    status, _, said = cli("fish", tmp_path / "in", "-o", tmp_path / "out")
    assert status == 1 and "--file-pattern '*hr-{channel}'" in said
    shown = cli("preview", tmp_path / "in", "--file-pattern", "*hr-{channel}").out
    assert "2hr-foci.tif + 2hr-hoe.tif" in shown and "channels: foci, hoe" in shown


def test_the_user_s_own_labels_folder_is_left_alone(tmp_path):
    write_images(tmp_path, ["a.tif", "labels/a.tif"])
    with pytest.raises(nt.InputError, match="holds other files"):
        nt.fish_files(tmp_path / "a.tif", tmp_path, overwrite=True)
