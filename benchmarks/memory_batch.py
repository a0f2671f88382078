"""Peak memory of whole commands: 1,000 and 10,000 images, and a slide of 2.4 gigapixels."""

import sys
import tempfile
from pathlib import Path

import tifffile
from commands import crops, job, run, write_folder
from timing import data_folder

# A process starts with its parent's peak memory, so a small one stands in between.
PEAK_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(f"{peak:.0f} MiB | {time.perf_counter() - start:.0f} s", end="")
"""


def report(work: str, source: Path, *options: str) -> None:
    command = job("features", source, source.with_suffix(".csv"), *options)
    print(f"| {work} | {run([sys.executable, '-c', PEAK_SCRIPT, *command], cores=2)} |", flush=True)


def main() -> None:
    data = data_folder(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        for count in (1000, 10_000):
            folder = write_folder(Path(scratch, str(count)), crops(data, count, (64, 64)))
            run(job("features", folder / "00000.tif", Path(scratch, "compiled.csv")))
            report(f"default features of {count:,} images of 64×64", folder)
        slide, side = Path(scratch, "slide.tif"), 96 * 512
        tiles = crops(data, 96**2, (512, 512))
        tifffile.imwrite(
            slide, tiles, shape=(side, side), dtype="uint8", tile=(512, 512), bigtiff=True
        )
        report("TAS of a tiled TIFF of 2.4 gigapixels", slide, "--features", "tas")


if __name__ == "__main__":
    main()
