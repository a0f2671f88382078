import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_tas as nt
from napari_tas.batch import phenotypes
from napari_tas.batch.journal import Journal
from napari_tas.batch.phenotypes import measure_files_job
from napari_tas.batch.plate_results import PlateResults
from napari_tas.batch.record import RunRecord, fingerprint
from napari_tas.io.formats import common
from napari_tas.io.tables import numbers, read_table
from napari_tas.simulate.localisation import write_training_set
from support.folders import cut, texture, write_images
from support.vendor_files import write_zarr_plate

FIXTURES = Path(__file__).parents[1] / "fixtures"


def measure(inputs, output, **options):
    return nt.measure_files(inputs, output, **{"features": "tas"} | options)


@pytest.fixture
def images(tmp_path):
    return write_images(tmp_path / "in", [f"{row}0{n}_s1.tif" for row in "AB" for n in range(1, 7)])


@pytest.fixture
def measured(monkeypatch):
    """The name of each file whose field is measured from now on."""
    names, real = [], phenotypes.field_rows_job

    def spy(field, *rest):
        names.append(Path(field.source["path"]).name)
        return real(field, *rest)

    monkeypatch.setattr(phenotypes, "field_rows_job", spy)
    return names


def break_off(tmp_path, after, **options):
    job = measure_files_job(tmp_path / "in", tmp_path / "out.csv", features="tas", **options)
    next(step for step in job if step.done >= after)
    job.close()


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_rows_are_the_features_of_each_file_in_order(tmp_path, images, cli, name):
    assert cli("features", tmp_path / "in", "--features", "tas", "-o", tmp_path / name).status == 0
    table = (pd.read_csv if name == "out.csv" else pd.read_parquet)(tmp_path / name)
    assert table["path"].tolist() == list(map(str, images))
    assert table["well"].tolist() == [path.name[:3] for path in images]
    np.testing.assert_allclose(
        table.filter(like="tas_"), [nt.tas(each) for each in images.values()]
    )
    record = RunRecord.load(tmp_path / f"{name}.run.json")
    assert (record.settings["features"], record.versions["numpy"]) == (["tas"], np.__version__)


def test_csv_and_parquet_hold_the_same_for_mixed_images(tmp_path):
    write_images(tmp_path, ["grey, '1'.tif"])
    tifffile.imwrite(tmp_path / "rgb.tif", np.dstack([texture(1), texture(2), 0 * texture(3)]))
    (tmp_path / "list.csv").write_text("path;name\ngrey, '1'.tif;=a\nrgb.tif;007\n")
    stored = pd.read_parquet(measure(tmp_path / "list.csv", tmp_path / "out.parquet").table)
    text = read_table(measure(tmp_path / "list.csv", tmp_path / "out.csv").table)
    assert stored["name"].tolist() == text["name"].tolist() == ["=a", "007"]
    assert stored["reason"].tolist() == text["reason"].tolist() != ["", ""]
    for column, truth in (
        ("tas_band_0", [nt.tas(texture(0))[0], np.nan]),
        ("tas_red_band_0", [np.nan, nt.tas(texture(1))[0]]),
    ):
        np.testing.assert_array_equal(stored[column], truth)
        np.testing.assert_allclose(numbers(text, column, "out"), truth)


def test_the_number_type_of_a_file_does_not_change_the_default_features(tmp_path):
    image = texture(0, (160, 160))
    copies = [image, image * np.uint16(16) + 2**15, image / np.float32(255), image - 100.0]
    for index, copy in enumerate(copies):
        tifffile.imwrite(tmp_path / f"{index}.tif", copy)
    table = pd.read_csv(nt.measure_files(tmp_path, tmp_path / "out.csv").table)
    values = table.drop(columns=["path", "reason"]).to_numpy()
    assert values[0].std() > 0
    np.testing.assert_allclose(values, values[[0] * 4], atol=1e-3)  # float32 rounds the pixels.


def test_the_settings_beside_a_table_repeat_it(tmp_path, images, cli):
    measure(tmp_path / "in", tmp_path / "a.csv", cutoff=50, features="tas,intensity")
    saved = tmp_path / "a.csv.run.settings.json"
    cli("features", tmp_path / "in", "--settings", saved, "-o", tmp_path / "b.csv")
    assert (tmp_path / "b.csv").read_bytes() == (tmp_path / "a.csv").read_bytes()


def test_bad_files_are_named_and_mending_them_completes_the_run(tmp_path, images, cli, measured):
    first, second, *_ = images
    cut(first)
    second.write_bytes(b"")
    (tmp_path / "in/._A01_s1.tif").write_bytes(b"resource fork")
    command = ("features", tmp_path / "in", "--features", "tas", "-o", tmp_path / "out.csv")
    status, _, said = cli(*command)
    assert status == 1
    assert f"{first}: It is truncated" in said and f"{second}: The file is empty" in said
    assert "._A01" not in said and len(pd.read_csv(tmp_path / "out.csv")) == 10
    tifffile.imwrite(first, images[first])
    second.unlink()
    assert cli(*command).status == 0
    assert len(pd.read_csv(tmp_path / "out.csv")) == len(measured) == 11


def test_nothing_is_left_when_every_file_fails(tmp_path):
    result = measure(tmp_path / "gone.tif", tmp_path / "out.csv")
    assert result.table is None and "No such file" in result.failures[0]
    assert not list(tmp_path.iterdir())


def test_a_broken_run_resumes_to_the_same_table(tmp_path, images, measured):
    measure(tmp_path / "in", tmp_path / "whole.csv")
    break_off(tmp_path, after=5)
    assert not (tmp_path / "out.csv").exists()
    journal = next(tmp_path.glob(".*/journal"))
    os.truncate(journal, journal.stat().st_size - 40)  # As a kill in mid-line leaves it.
    measured.clear()
    measure(tmp_path / "in", tmp_path / "out.csv")
    assert len(measured) == 12 - 4
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no limit on a file's size.")
def test_a_command_that_cannot_write_says_so_and_resumes(tmp_path, images, measured):
    whole = measure(tmp_path / "in", tmp_path / "whole.csv").table
    capped = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000));"
        "import napari_tas.cli.__main__"
    )
    arguments = ["features", tmp_path / "in", "--features", "tas", "-o", tmp_path / "out.csv"]
    # -B: the limit would cut Python's own cache files short.
    ended = subprocess.run([sys.executable, "-B", "-c", capped, *arguments], capture_output=True)
    assert ended.returncode == 1 and b"Make room" in ended.stderr
    assert not (tmp_path / "out.csv").exists()
    measured.clear()
    assert measure(tmp_path / "in", tmp_path / "out.csv").table.read_bytes() == whole.read_bytes()
    assert 0 < len(measured) < 12


def test_a_full_disk_loses_nothing(tmp_path, images, measured, monkeypatch):
    add, room = Journal.add, iter(range(7))

    def add_until_full(*arguments):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        add(*arguments)

    with monkeypatch.context() as patch, pytest.raises(nt.InputError, match="Make room"):
        patch.setattr(Journal, "add", add_until_full)
        measure(tmp_path / "in", tmp_path / "out.csv")
    measured.clear()
    assert len(pd.read_csv(measure(tmp_path / "in", tmp_path / "out.csv").table)) == 12
    assert len(measured) == 5


@pytest.mark.parametrize("change", ["settings", "pixels"])
def test_old_results_are_not_mixed_with_new(tmp_path, images, change):
    break_off(tmp_path, after=11, margin=10 if change == "settings" else 30)
    if change == "pixels":
        for path, image in images.items():
            before = path.stat()
            image[:] = image[::-1].T.reshape(image.shape)
            tifffile.imwrite(path, image)
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns + (os.name == "nt") * 100))
    table = pd.read_csv(measure(tmp_path / "in", tmp_path / "out.csv").table)
    np.testing.assert_allclose(
        table.filter(like="tas_"), [nt.tas(each) for each in images.values()]
    )


def test_results_are_not_overwritten_unasked(tmp_path, images):
    output = measure(tmp_path / "in", tmp_path / "out.csv").table
    assert "up to date" in str(measure(tmp_path / "in", output))
    for inputs, options in ((tmp_path / "in", {"margin": 5}), (list(images)[:3], {})):
        with pytest.raises(nt.InputError, match="--overwrite"):
            measure(inputs, output, **options)
    output.write_text("edited by hand")
    with pytest.raises(nt.InputError, match="--overwrite"):
        measure(tmp_path / "in", output)
    assert output.read_text() == "edited by hand"
    assert len(pd.read_csv(measure(tmp_path / "in", output, overwrite=True).table)) == 12


@pytest.mark.parametrize("lazy_bytes", [0, 2**20])
def test_rows_trace_back_to_position_and_time(tmp_path, monkeypatch, lazy_bytes):
    monkeypatch.setattr(common, "LAZY_BYTES", lazy_bytes)
    planes = np.array([[texture(3 * p + t) for t in range(3)] for p in range(2)])
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric=1, metadata={"axes": "RTYX"})
    (tmp_path / "list.csv").write_text("path,time,name\na.tif,noon,=2+2\n")
    table = pd.read_csv(measure(tmp_path / "list.csv", tmp_path / "out.csv").table)
    assert table[["position", "time"]].to_numpy().tolist() == list(map(list, np.ndindex(2, 3)))
    assert {*table["input_time"], *table["name"]} == {"noon", "'=2+2"}
    truth = [nt.tas(plane) for plane in planes.reshape(6, 48, 64)]
    np.testing.assert_allclose(table.filter(like="tas_"), truth)


def test_an_image_in_several_ome_files_is_measured_once(tmp_path):
    parts = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{c}.ome.tif">u{c}</UUID></TiffData>'
        for c in range(2)
    )
    for c in range(2):
        xml = (
            f'<?xml version="1.0"?><OME UUID="u{c}"><Image ID="Image:0"><Pixels SizeX="64" '
            'SizeY="48" SizeC="2" SizeZ="1" SizeT="1" DimensionOrder="XYCZT" Type="uint8">'
            f'<Channel Name="a"/><Channel Name="b"/>{parts}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{c}.ome.tif", texture(c), description=xml, metadata=None)
    result = measure(tmp_path, tmp_path / "out.csv")
    assert not result.failures
    np.testing.assert_allclose(
        pd.read_csv(result.table).filter(like="tas_b_"), [nt.tas(texture(1))]
    )
    before = fingerprint(str(tmp_path / "0.ome.tif"))
    os.utime(tmp_path / "1.ome.tif", (0, 0))
    assert fingerprint(str(tmp_path / "0.ome.tif")) != before
    assert "continues" in measure(tmp_path / "1.ome.tif", tmp_path / "part.csv").failures[0]


def test_a_plate_map_is_joined_by_plate_and_well(tmp_path):
    images = write_images(
        tmp_path / "in", ["P1/A01_s1.tif", "P1/A01_s2.tif", "P10/A01.tif", "P10/C05.tif"]
    )
    write_zarr_plate(tmp_path / "in/z P1.zarr", {"B/2": texture(9)})
    (tmp_path / "map.csv").write_text("Plate;Well;drug\nP1;a1;taxol\nP10;A01;none\nP1;B2;other\n")
    result = measure(tmp_path / "in", tmp_path / "out.csv", plate_map=str(tmp_path / "map.csv"))
    drugs = pd.read_csv(result.table)["drug"].fillna("").tolist()
    assert drugs == ["taxol", "taxol", "none", "", "other"]
    assert "C05.tif" in result.notes[0]
    means = PlateResults(result.table).means("tas_band_8", "P1")
    assert means[0, 0] == pytest.approx(
        np.mean([nt.tas(each)[8] for each in [*images.values()][:2]])
    )
    assert np.isfinite(means).sum() == 2


@pytest.mark.parametrize(("folders", "drugs"), [("P1 P2", ["taxol", ""]), ("today", ["taxol"])])
def test_the_map_of_one_plate_is_not_lent_to_another(tmp_path, folders, drugs):
    write_images(tmp_path / "in", [f"{folder}/A01.tif" for folder in folders.split()])
    (tmp_path / "map.csv").write_text("plate,well,drug\nP1,A01,taxol\n")
    result = measure(tmp_path / "in", tmp_path / "out.csv", plate_map=str(tmp_path / "map.csv"))
    assert read_table(result.table)["drug"].tolist() == drugs


def test_wells_in_folders_of_their_own_are_one_plate(tmp_path):
    write_images(tmp_path / "in", ["A01/A01_s1.tif", "B02/B02_s1.tif"])
    results = PlateResults(measure(tmp_path / "in", tmp_path / "out.csv").table)
    assert results.plates == [str(tmp_path / "in")]


@pytest.mark.parametrize(
    ("rows", "fault"),
    [("A01,x\nA1,y", "line 3.*twice"), ("first,x", "line 2.*no well"), ("H12,x", "fits none")],
)
def test_faults_of_a_plate_map_stop_the_run_early(tmp_path, images, rows, fault):
    (tmp_path / "map.csv").write_text(f"well,drug\n{rows}\n")
    with pytest.raises(nt.InputError, match=fault):
        measure(tmp_path / "in", tmp_path / "out.csv", plate_map=str(tmp_path / "map.csv"))


def test_predict_gives_the_model_s_classes_and_names_other_channels(tmp_path, cli):
    folder = write_training_set(tmp_path / "set", per_class=5, shape=(96, 96))
    model = nt.train(folder, features="tas", classifier="logistic")
    model.save(tmp_path / "m.tasmodel")
    grey = next(iter(write_images(tmp_path, ["grey.tif"])))
    status, _, said = cli(
        "predict", tmp_path / "m.tasmodel", folder, grey, "-o", tmp_path / "p.csv"
    )
    assert status == 1 and f"{grey}: " in said and "channel" in said
    columns = ["path", "prediction", "confidence"]
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "p.csv")[columns], model.predict(folder)[columns]
    )


def test_a_stored_record_opens_and_cannot_name_foreign_files():
    text = (FIXTURES / "run.json").read_text(encoding="utf-8")
    assert RunRecord.from_json(text, "it").other_files == ["labels/field.tif"]
    for change, fault in (({"version": 99}, "newer"), ({"other_files": ["../a.tif"]}, "damaged")):
        with pytest.raises(nt.InputError, match=fault):
            RunRecord.from_json(json.dumps(json.loads(text) | change), "it")


def test_a_damaged_journal_gives_only_what_was_written(tmp_path):
    entries = {f"key{n}": bytes([65 + n]) * 30 for n in range(8)}
    random = np.random.default_rng(0)
    for trial in range(30):
        path = tmp_path / str(trial)
        with Journal(path) as journal:
            for key, payload in entries.items():
                journal.add(key, payload)
        content = np.fromfile(path, np.uint8)
        content[random.integers(len(content), size=2)] = random.integers(256, size=2)
        content.tofile(path)
        with Journal(path) as journal:
            kept = {key: journal[key] for key in entries if key in journal}
        assert len(kept) >= 6 and kept.items() <= entries.items()
