"""The first call after a fresh install, and the feature kernels on older processors.

Each processor gets a process of its own with an empty numba cache. Its values must equal those
of this machine's. Only numba is limited: NumPy and mahotas run as they always do.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mahotas
import numpy as np
from speed_features import mosaic, on_each_region, ours, paper_field
from timing import best_time, data_folder, use_one_core

import napari_tas as nt

PROCESSORS = {
    "this machine": {},
    "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"},
    "generic": {"NUMBA_CPU_NAME": "generic"},
}


def time_kernels(data: Path, processor: str, answers: Path) -> None:
    use_one_core()
    field, cells = paper_field(data), mosaic(data)[1]
    peers = mahotas.features
    jobs = {
        "tas, field": (lambda: nt.tas(field), lambda: peers.tas(field)),
        "tas, cells": (ours("tas", *cells), on_each_region(peers.tas, *cells)),
        "haralick, field": (ours("haralick", field), lambda: peers.haralick(field)),
        "mtas, field (peer: its `tas`)": (ours("mtas", field), lambda: peers.tas(field)),
    }
    for number, (work, (call, peer)) in enumerate(jobs.items()):
        start = time.process_time()
        result = call()
        first = time.process_time() - start
        values = result if number == 0 else result[nt.feature_columns(result)].to_numpy()
        stored = answers / f"{number}.npy"
        if not stored.exists():
            np.save(stored, values)
        # mtas works in single precision, where the order of a sum shows.
        np.testing.assert_allclose(values, np.load(stored), atol=5e-3 if "mtas" in work else 1e-9)
        own, other = best_time(call, 0.3), best_time(peer, 0.3)
        print(f"| {work} | {processor} | {first:.1f} s | {own * 1e3:.3g} ms | {other / own:.1f}× |")


def main() -> None:
    data = data_folder(__doc__)
    if processor := os.environ.get("PROCESSOR"):
        time_kernels(data, processor, Path(os.environ["NUMBA_CACHE_DIR"]).parent)
        return
    print("| work | processor | first call | then | ratio to mahotas |\n|---|---|---|---|---|")
    sys.stdout.flush()
    with tempfile.TemporaryDirectory() as folder:
        for name, limits in PROCESSORS.items():
            variables = {"PROCESSOR": name, "NUMBA_CACHE_DIR": str(Path(folder, name)), **limits}
            subprocess.run([sys.executable, *sys.argv], env=os.environ | variables, check=True)


if __name__ == "__main__":
    main()
