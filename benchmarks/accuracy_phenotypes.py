"""Phenotype accuracy on real and simulated images, and its independence of the number type."""

from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
import pandas as pd
from dim_cells import dimmed, nuclear_cells, organelle_cells, real_nuclei
from timing import data_folder

from napari_tas.features.measure import feature_columns, measure
from napari_tas.learning.classifier import TunedClassifier
from napari_tas.learning.validation import cross_validate

DESIGNS = [("mtas", "auto"), ("mtas", "svm"), ("tas", "svm"), ("pftas,haralick", "svm")]
COPIES = {
    "12-bit with an offset": lambda image: np.rint(image * (4095 / 255)).astype(np.uint16) + 32768,
    "0–1 float": lambda image: image.astype(np.float32) / 255,
}


class ImageSet(NamedTuple):
    name: str
    images: list[np.ndarray]
    classes: np.ndarray
    groups: np.ndarray | None


def image_sets(data: Path) -> list[ImageSet]:
    sets = []
    for name, group in [("bbbc021", "compound"), ("yeast", "field")]:
        table = pd.read_csv(data / "phenotypes" / name / "images.csv")
        images = [iio.imread(data / "phenotypes" / name / path) for path in table["path"]]
        columns = map(np.asarray, (table["class"], table[group]))
        sets.append(ImageSet(f"{name}, one {group} out", images, *columns))
    for name, (images, classes) in [
        ("simulated nuclear patterns, 5-fold", nuclear_cells(130, seed=1)),
        ("simulated dim organelles, 5-fold", organelle_cells(60, seed=1)),
    ]:
        sets.append(ImageSet(name, images, np.array(classes), None))
    return sets


def features_of(images: list[np.ndarray], features: str) -> np.ndarray:
    channel_axis = -1 if images[0].ndim == 3 else None
    tables = [measure(image, features=features, channel_axis=channel_axis) for image in images]
    return pd.concat(tables)[feature_columns(tables[0])].to_numpy()


def print_accuracy(chosen: ImageSet, features: str, classifier: str) -> None:
    """An image that gets no values counts as an error."""
    table = features_of(chosen.images, features)
    result = cross_validate(
        TunedClassifier(classifier),
        table,
        chosen.classes,
        chosen.groups,
        folds=None if chosen.groups is None else len(set(chosen.groups)),
    )
    measured = np.isfinite(table).any(axis=1)
    right = (result.predictions == chosen.classes) & measured
    print(
        f"| {chosen.name} | {features}, {classifier} | {right.mean():.1%} "
        f"| {np.mean(result.confidences):.1%} | {np.count_nonzero(~measured)} |",
        flush=True,
    )


def print_agreement(chosen: ImageSet) -> None:
    """Train on every other 8-bit image, and classify the rest and their copies."""
    model = TunedClassifier().fit(features_of(chosen.images[::2], "mtas"), chosen.classes[::2])
    expected = model.predict(features_of(chosen.images[1::2], "mtas"))
    for name, convert in COPIES.items():
        found = model.predict(
            features_of([convert(image) for image in chosen.images[1::2]], "mtas")
        )
        print(f"| {chosen.name.split(',')[0]} | {name} | {np.mean(found == expected):.1%} |")


def print_dim_limit(data: Path) -> None:
    """How many real nuclei keep their values as they fade into the noise, down to noise alone."""
    nuclei, rng = real_nuclei(data), np.random.default_rng(0)
    print(f"\n| grey levels above the background (noise 1) | of {len(nuclei)}, with values |")
    print("|---|---|")
    for levels in (5, 3, 2, 1, 0):
        table = features_of([dimmed(nucleus, levels, rng) for nucleus in nuclei], "mtas")
        print(f"| {levels} | {np.isfinite(table).all(axis=1).mean():.1%} |")


if __name__ == "__main__":
    folder = data_folder(__doc__)
    everything = image_sets(folder)
    print("| set | design | accuracy | mean confidence | no values |\n|---|---|---|---|---|")
    for design in DESIGNS:
        for image_set in everything:
            print_accuracy(image_set, *design)
    print("\n| set | copy | same class as the 8-bit image |\n|---|---|---|")
    for image_set in everything:
        if image_set.images[0].dtype == np.uint8:
            print_agreement(image_set)
    print_dim_limit(folder)
