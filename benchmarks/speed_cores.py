"""Whole commands on one core and on two, and what a million fields cost at that throughput."""

import tempfile
from pathlib import Path

import numpy as np
from commands import crops, job, run, seconds, write_folder
from timing import data_folder

from napari_tas import read_image


def report(work: str, name: str, folder: Path, output: str, *options: str) -> None:
    results = Path(tempfile.mkdtemp(dir=folder.parent))
    fields = sorted(folder.iterdir())
    run(job(name, fields[0], results / output, *options))  # Compiles the kernels.
    one, two = (seconds(job(name, folder, results / output, *options), cores) for cores in (1, 2))
    stored = sum(file.stat().st_size for file in results.rglob("*"))
    million = 1e6 / len(fields)
    print(
        f"| {work} | {len(fields):,} | {one:.1f} s | {two:.1f} s | {one / two:.2f}× "
        f"| {one * million / 3600:.1f} core-hours, {stored * million / 1e9:.1f} GB |",
        flush=True,
    )


def main() -> None:
    data = data_folder(__doc__)
    print("| job | fields | one core | two cores | ratio | a million fields |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        fields = write_folder(Path(scratch, "fields"), crops(data, 1200, (512, 768)))
        report("default features, 768×512", "features", fields, "table.csv")
        report("TAS alone, 768×512", "features", fields, "table.csv", "--features", "tas")
        rgb = read_image(data / "fish/cultured/SampleFISH.jpg").data
        fish = write_folder(Path(scratch, "fish"), (np.rot90(rgb, turn) for turn in range(60)))
        report("FISH with pictures and report, 852×852", "fish", fish, "results")


if __name__ == "__main__":
    main()
