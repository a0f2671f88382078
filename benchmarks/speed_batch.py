"""Whole commands on one core: start-up, and a folder of 503 fields to a TAS table."""

import sys
import tempfile
from pathlib import Path

from commands import NAPARI_TAS, crops, job, seconds, write_folder
from timing import data_folder

PEER_SCRIPT = """
import csv, pathlib, sys
import mahotas.features, tifffile
with open(sys.argv[2], "w", newline="") as table:
    for path in sorted(pathlib.Path(sys.argv[1]).glob("*.tif")):
        csv.writer(table).writerow([path, *mahotas.features.tas(tifffile.imread(path))])
"""


def report(work: str, ours: float, peer: str, other: float) -> None:
    print(f"| {work} | {ours:.2f} s | {peer} | {other:.2f} s | {other / ours:.1f}× |", flush=True)


def main() -> None:
    data = data_folder(__doc__)
    ours = seconds([NAPARI_TAS, "--help"], repeats=7)
    peer = seconds([sys.executable, "-c", "import pandas"], repeats=7)
    report("`napari-tas --help`", ours, "`import pandas`", peer)
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_folder(Path(scratch, "fields"), crops(data, 503, (512, 768)))
        table = Path(scratch, "tas.csv")
        ours = seconds(job("features", folder, table, "--features", "tas"), repeats=4)
        peer = seconds([sys.executable, "-c", PEER_SCRIPT, folder, table])
        report("503 fields of 768×512 to a TAS table", ours, "tifffile + mahotas", peer)


if __name__ == "__main__":
    main()
