"""How well the defaults find nuclei and dots: on public images, on noise, and on planted dots."""

import accuracy_nuclei
import imageio.v3 as iio
import numpy as np
import pandas as pd
from planted_dots import plant
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial.distance import cdist
from skimage.metrics import contingency_table
from skimage.segmentation import clear_border
from timing import data_folder

import napari_tas as nt

MATCH_PIXELS = 3
NOISE_MEANS = (2, 5, 10, 30, 100, 300, 1000, 3000)
NOISE_SHAPE = (2000, 2000)


def marked_images(data):
    """For each set, its images with the (n, 2) dots that the authors marked."""
    crops = pd.read_csv(data / "dots/dna_fish/dots.csv")
    cells, tissue = data / "dots/smfish_cells", data / "dots/smfish_tissue"
    sets = {
        "dna_fish": [
            (iio.imread(path), crops[crops["path"] == path.name])
            for path in sorted((data / "dots/dna_fish").glob("*.tif"))
        ],
        "smfish_cells": [(iio.imread(cells / "image.png"), pd.read_csv(cells / "dots.csv"))],
        "smfish_tissue": [(iio.imread(tissue / "image.tif")[1], pd.read_csv(tissue / "dots.csv"))],
    }
    return {
        name: [(image, dots[["y", "x"]].to_numpy()) for image, dots in images]
        for name, images in sets.items()
    }


def dot_matches(found, truth):
    """One-to-one pairs, found dots, and true dots."""
    near = csr_array(cdist(found[["y", "x"]], truth) <= MATCH_PIXELS)
    return np.array([np.sum(maximum_bipartite_matching(near) >= 0), len(found), len(truth)])


def marked_rows(data):
    print("| set | marked dots | F1 | precision | recall | F1 of the paper's method |")
    print("|---" * 6 + "|")
    for name, images in marked_images(data).items():
        (pairs, found, true), paper = (
            sum(dot_matches(nt.detect_dots(image, dot_method=method), at) for image, at in images)
            for method in ("local", "paper")
        )
        print(
            f"| {name} | {true} | {2 * pairs / (found + true):.3f} | {pairs / found:.3f} "
            f"| {pairs / true:.3f} | {2 * paper[0] / paper[1:].sum():.3f} |"
        )


def noise_fields():
    """For each kind of noise, its fields."""
    rng = np.random.default_rng(0)

    def poisson(mean):
        return rng.poisson(mean, NOISE_SHAPE).astype(np.uint16)

    def clipped(below):
        return rng.normal(-10 * below, 10, NOISE_SHAPE).clip(0).round()

    def multiplied(mean):
        return (rng.gamma(poisson(mean), 30) + rng.normal(100, 3, NOISE_SHAPE)).round()

    def jpeg(spread, quality):
        grey = rng.normal(20, spread, NOISE_SHAPE).clip(0).round().astype(np.uint8)
        return iio.imread(iio.imwrite("<bytes>", grey, extension=".jpg", quality=quality))

    return {
        "blank": map(poisson, [0]),
        "Poisson, means 2 to 3000": map(poisson, NOISE_MEANS),
        "clipped 0.5 to 2 standard deviations above its mean": map(clipped, (0.5, 1, 2)),
        "0.05 to 1 photons a pixel, multiplied": map(multiplied, (0.05, 0.2, 1)),
        "JPEG of quality 30 to 90": map(jpeg, (5, 2, 1, 3), (30, 50, 75, 90)),
    }


def noise_rows():
    print("| simulated noise | dots per megapixel, in the worst field |")
    print("|---|---|")
    for kind, fields in noise_fields().items():
        worst = max(1e6 * len(nt.detect_dots(field)) / field.size for field in fields)
        print(f"| {kind} | {worst:g} |")


def counted_nuclei(result, truth, counts):
    """Scored nuclei that are exact, real and all; then whole true nuclei that are scored, and all.

    A nucleus is real if it overlaps a true one by more than half of their union.
    """
    shared = contingency_table(truth.astype(int), result.labels, sparse_type="array").toarray()
    table = result.nuclei[result.nuclei["excluded"] == ""]
    own = table["label"].to_numpy()
    true = shared[:, own].argmax(axis=0)
    matched = (true > 0) & (3 * shared[true, own] > shared.sum(1)[true] + shared.sum(0)[own])
    exact = np.all([table[f"count_{name}"] == counts[name][true] for name in counts], axis=0)
    whole = np.setdiff1d(clear_border(truth), 0)
    scored = np.isin(whole, true[matched])
    return np.array([np.sum(matched & exact), matched.sum(), len(table), scored.sum(), len(whole)])


def planted_row(name, paths):
    rng, ours, given = np.random.default_rng(1), 0, 0
    for path in paths:
        nuclear, truth = iio.imread(path), iio.imread(path.parents[1] / "labels" / path.name)
        probes, counts = {}, {}
        for probe in ("red", "green"):
            probes[probe], counts[probe] = plant(nuclear, truth, rng)
        ours += counted_nuclei(nt.count_dots(nuclear, probes), truth, counts)
        given += counted_nuclei(nt.count_dots(nuclear, probes, nuclei=truth), truth, counts)
    exact, real, scored, whole_scored, whole = ours
    shares = whole_scored / whole, exact / scored, exact / real, given[0] / given[2]
    print(f"| {name} | {whole} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")


def planted_rows(data):
    exact = "both counts exact | without false nuclei | with the true outlines"
    print(f"| simulated dots in | whole nuclei | scored | {exact} |")
    print("|---" * 6 + "|")
    planted_row("dsb2018, held out", accuracy_nuclei.dsb2018(data, held_out=True))
    for name in ("u2os", "nih3t3"):
        planted_row(name, sorted((data / "nuclei" / name / "images").glob("*.png")))


def main():
    data = data_folder(__doc__)
    accuracy_nuclei.main()
    print()
    marked_rows(data)
    print()
    noise_rows()
    print()
    planted_rows(data)


if __name__ == "__main__":
    main()
