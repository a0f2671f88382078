"""F1 of `segment_nuclei` with its defaults, and of the other methods, on public images."""

import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from skimage.metrics import contingency_table
from timing import data_folder

from napari_tas.segmentation.nuclei import segment_nuclei
from napari_tas.segmentation.quality import describe_nuclei

sys.path.append(str(Path(__file__).parents[1] / "training"))
from split import dsb2018


def matches(found, truth):
    """Pairs that overlap by more than half of their union, found nuclei, and true nuclei."""
    shared = contingency_table(truth.astype(int), found, sparse_type="array").toarray()
    true, own = shared.sum(axis=1)[1:], shared.sum(axis=0)[1:]
    pairs = 3 * shared[1:, 1:] > true[:, None] + own
    return np.array([pairs.sum(), np.count_nonzero(own), np.count_nonzero(true)])


def row(name, paths):
    totals, reasons = dict.fromkeys(("network", "threshold", "paper"), 0), []
    for path in paths:
        image, truth = iio.imread(path), iio.imread(path.parents[1] / "labels" / path.name)
        for method in totals:
            found = segment_nuclei(image, nucleus_method=method)
            totals[method] += matches(found, truth)
            if method == "network":
                reasons += describe_nuclei(found, image)["excluded"].tolist()
    scores = " | ".join(f"{2 * pairs / (own + true):.3f}" for pairs, own, true in totals.values())
    scored = reasons.count("") / (len(reasons) - reasons.count("border"))
    print(f"| {name} | {len(paths)} | {totals['network'][2]} | {scores} | {scored:.1%} |")


def main():
    data = data_folder(__doc__)
    print("| set | images | nuclei | network | threshold | paper | whole nuclei scored |")
    print("|---" * 7 + "|")
    row("dsb2018, held out", dsb2018(data, ["test"]))
    for name in ("u2os", "nih3t3"):
        row(name, sorted((data / "nuclei" / name / "images").glob("*.png")))


if __name__ == "__main__":
    main()
