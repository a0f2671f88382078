"""What the benchmarks of whole commands share: folders of real fields, and runs on set cores."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import tifffile

from napari_tas import read_image

NAPARI_TAS = Path(sys.executable).with_name("napari-tas")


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


def job(name: str, source: Path, output: Path, *options: str) -> list[object]:
    return [NAPARI_TAS, name, source, "-o", output, "--overwrite", *options]


def crops(data: Path, count: int, shape: tuple[int, int]) -> Iterator[np.ndarray]:
    """Random windows of the real U2OS fields."""
    fields = [read_image(path).data for path in sorted(data.glob("nuclei/u2os/images/*.png"))]
    random = np.random.default_rng(0)
    for index in range(count):
        field = fields[index % len(fields)]
        y, x = random.integers(np.subtract(field.shape, shape) + 1)
        yield field[y : y + shape[0], x : x + shape[1]]


def write_folder(folder: Path, images: Iterable[np.ndarray]) -> Path:
    folder.mkdir()
    for index, image in enumerate(images):
        tifffile.imwrite(folder / f"{index:05}.tif", image)
    return folder
