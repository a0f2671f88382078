"""Whole commands: a folder to a TAS table, start-up, two cores, and memory at scale."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from timing import data_folder

from napari_tas import read_image

NAPARI_TAS = [str(Path(sys.executable).with_name("napari-tas"))]
PEER_SCRIPT = """
import csv, pathlib, sys
import mahotas.features, tifffile
with open(sys.argv[2], "w", newline="") as table:
    for path in sorted(pathlib.Path(sys.argv[1]).glob("*.tif")):
        csv.writer(table).writerow([path, *mahotas.features.tas(tifffile.imread(path))])
"""
# A process starts with its parent's peak memory, so a small one stands in between.
PEAK_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(command: list[object], cores: int = 1) -> str:
    allowed = sorted(os.sched_getaffinity(0))[-cores:]
    return subprocess.run(
        list(map(str, command)),
        check=True,
        capture_output=True,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    ).stdout


def seconds(command: list[object], cores: int = 1, repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run(command, cores)
        times.append(time.perf_counter() - start)
    return min(times)


def peak_mib(command: list[object]) -> float:
    return int(run([sys.executable, "-c", PEAK_SCRIPT, *command], cores=2)) / 1024


def features(source: Path, *options: str) -> list[object]:
    output = source.with_suffix(".csv")
    return [*NAPARI_TAS, "features", source, "-o", output, "--overwrite", *options]


def crops(data: Path, count: int, shape: tuple[int, int]) -> Iterator[np.ndarray]:
    """Random windows of the real U2OS fields."""
    fields = [read_image(path).data for path in sorted(data.glob("nuclei/u2os/images/*.png"))]
    random = np.random.default_rng(0)
    for index in range(count):
        field = fields[index % len(fields)]
        y, x = random.integers(np.subtract(field.shape, shape) + 1)
        yield field[y : y + shape[0], x : x + shape[1]]


def write_folder(folder: Path, images: Iterator[np.ndarray]) -> Path:
    folder.mkdir()
    for index, image in enumerate(images):
        tifffile.imwrite(folder / f"{index:05}.tif", image)
    return folder


def report(work: str, ours: float, peer: str, other: float) -> None:
    print(f"| {work} | {ours:.2f} s | {peer} | {other:.2f} s | {other / ours:.2f}× |", flush=True)


def start_up() -> None:
    ours = seconds([*NAPARI_TAS, "--help"], repeats=7)
    peer = seconds([sys.executable, "-c", "import pandas"], repeats=7)
    report("`napari-tas --help`", ours, "`import pandas`", peer)


def folder_to_table(folder: Path) -> None:
    ours = seconds(features(folder, "--features", "tas"), repeats=4)
    peer = seconds([sys.executable, "-c", PEER_SCRIPT, folder, folder.with_suffix(".peer")])
    report("503 fields to a TAS table", ours, "tifffile + mahotas", peer)


def two_cores(work: str, fields: int, command: list[object]) -> None:
    two = seconds(command, cores=2, repeats=2)
    one = seconds(command, cores=1)
    report(f"{work}, two cores", two, "one core", one)
    print(f"| a million such fields | {one / fields * 1e6 / 3600:.1f} core-hours |")


def memory(data: Path, scratch: Path) -> None:
    for count in (1000, 10_000):
        folder = write_folder(scratch / f"crops{count}", crops(data, count, (64, 64)))
        print(f"| peak memory, {count:,} images | {peak_mib(features(folder)):.0f} MiB |")
    slide, side = scratch / "slide.tif", 96 * 512
    tiles = crops(data, 96**2, (512, 512))
    tifffile.imwrite(slide, tiles, shape=(side, side), dtype="uint8", tile=(512, 512), bigtiff=True)
    start = time.perf_counter()
    peak = peak_mib(features(slide, "--features", "tas"))
    print(
        f"| TAS of 2.4 gigapixels, tiled | {peak:.0f} MiB | {time.perf_counter() - start:.0f} s |"
    )


def main() -> None:
    data = data_folder(__doc__)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        start_up()
        folder = write_folder(scratch / "fields", crops(data, 503, (512, 768)))
        folder_to_table(folder)
        two_cores("503 fields, default features", 503, features(folder))
        two_cores("503 fields, TAS + Haralick", 503, features(folder, "--features", "tas,haralick"))
        rgb = read_image(data / "fish/cultured/SampleFISH.jpg").data
        fish = write_folder(scratch / "fish", (np.rot90(rgb, turn) for turn in range(40)))
        two_cores(
            "40 FISH fields", 40, [*NAPARI_TAS, "fish", fish, "-o", scratch / "out", "--overwrite"]
        )
        memory(data, scratch)


if __name__ == "__main__":
    main()
