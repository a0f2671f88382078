import filecmp

import imageio.v3 as iio
import psutil
import pytest

import napari_tas as nt
from napari_tas.batch import cluster
from napari_tas.batch.phenotypes import measure_files_job
from napari_tas.core.jobs import finish
from support.folders import texture, write_images
from support.vendor_files import write_czi

distributed = pytest.importorskip("distributed")


def test_a_scheduler_gives_the_local_table_even_when_a_worker_is_killed(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("napari_tas.batch.scheduling._BUNDLES_ON_A_CLUSTER", 50)
    write_images(tmp_path / "in", [f"{index}.tif" for index in range(120)])
    scenes = [(texture(s, (200, 200)).astype("u2"), {"S": s}) for s in range(3)]
    write_czi(tmp_path / "in/0 large.czi", scenes)
    local = nt.measure_files(tmp_path / "in", tmp_path / "local.csv", features="tas").table
    iio.imwrite(tmp_path / "fish.png", nt.fish_field(0, (200, 200), nuclei=4).rgb())
    nt.fish_files(tmp_path / "fish.png", tmp_path / "local")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        preload=["import napari_tas.io.formats.common as common\ncommon.LAZY_BYTES = 2**16"],
    ) as workers:
        address, victim = workers.scheduler_address, psutil.Process(workers.workers[0].pid)
        job = measure_files_job(
            tmp_path / "in", tmp_path / "a.csv", features="tas", scheduler=address
        )
        next(step for step in job if step.done >= 3)
        victim.kill()
        assert not finish(job).failures
        remote = "--scheduler", address
        cli("features", tmp_path / "in", "--features", "tas", *remote, "-o", tmp_path / "b.csv")
        cli("fish", tmp_path / "fish.png", *remote, "-o", tmp_path / "remote")
    for name in ("a.csv", "b.csv"):
        assert (tmp_path / name).read_bytes() == local.read_bytes()
    for name in ("nuclei.csv", "dots.csv"):
        assert filecmp.cmp(tmp_path / "remote" / name, tmp_path / "local" / name, shallow=False)


def test_a_wrong_address_gets_a_plain_message():
    with pytest.raises(nt.InputError, match="No scheduler answers"):
        cluster.executor_for("nonsense://").__enter__()
