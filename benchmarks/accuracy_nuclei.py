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

METHODS = "network", "threshold", "paper"


def matches(found, truth):
    """Pairs that overlap by more than half of their union, found nuclei, and true nuclei."""
    shared = contingency_table(truth.astype(int), found, sparse_type="array").toarray()
    true, own = shared.sum(axis=1)[1:], shared.sum(axis=0)[1:]
    pairs = 3 * shared[1:, 1:] > true[:, None] + own
    return np.array([pairs.sum(), np.count_nonzero(own), np.count_nonzero(true)])


def measure(paths):
    """For each image: the matches of each method, and the network's exclusions."""
    results = []
    for path in paths:
        image, truth = iio.imread(path), iio.imread(path.parents[1] / "labels" / path.name)
        found = [segment_nuclei(image, nucleus_method=method) for method in METHODS]
        reasons = describe_nuclei(found[0], image)["excluded"].tolist()
        results.append(([matches(labels, truth) for labels in found], reasons))
    return results


def row(name, results):
    totals = np.sum([counts for counts, _ in results], axis=0)
    reasons = [reason for _, own in results for reason in own]
    scores = " | ".join(f"{2 * pairs / (own + true):.3f}" for pairs, own, true in totals)
    scored = reasons.count("") / (len(reasons) - reasons.count("border"))
    print(f"| {name} | {len(results)} | {totals[0, 2]} | {scores} | {scored:.1%} |")


def main():
    data = data_folder(__doc__)
    print("| set | images | nuclei | network | threshold | paper | scored, of those found whole |")
    print("|---" * 7 + "|")
    row("dsb2018, held out", measure(dsb2018(data, held_out=True)))
    for name in ("u2os", "nih3t3"):
        paths = sorted((data / "nuclei" / name / "images").glob("*.png"))
        # The errors on every second field guided the design.
        seen, unseen = measure(paths[::2]), measure(paths[1::2])
        row(name, seen + unseen)
        row(f"{name}, fields that guided nothing", unseen)


if __name__ == "__main__":
    main()
