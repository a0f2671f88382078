"""Accuracy of the dot classifiers, split by image: on rated foci, and on simulated fields."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import data_folder

from napari_tas.core.jobs import finish
from napari_tas.fish.learning.imaging import DotImage
from napari_tas.fish.learning.label_tables import read_dot_labels
from napari_tas.fish.learning.labels import DotLabels
from napari_tas.fish.learning.training import examples_job
from napari_tas.learning.classifier import TunedClassifier
from napari_tas.learning.network import HierarchicalClassifier, SimpleClassifier
from napari_tas.learning.validation import cross_validate
from napari_tas.simulate.fish import fish_field


def rated_foci(folder: Path) -> DotLabels:
    table = pd.read_csv(folder / "ratings.csv")
    table["verdict"] = table.filter(like="rating").mean(axis=1) >= 5
    table["path"] = [folder.absolute() / name for name in table["path"]]
    with tempfile.TemporaryDirectory() as scratch:
        table.to_csv(Path(scratch, "marks.csv"), index=False)
        return read_dot_labels(Path(scratch, "marks.csv"))


def simulated() -> DotLabels:
    labels = DotLabels()
    for seed in range(100, 110):
        field = fish_field(seed, artefacts=2)
        verdicts = np.where(field.dots["real"], "real", "artefact")
        labels.mark(DotImage(field.nuclear, field.probes), field.dots, verdicts)
    return labels


def held_out_hits(labels, classifier, features, splits):
    """The marks, and for each seeded split whether each was classed rightly while held out."""
    examples = finish(examples_job(labels, features))
    by_verdict = isinstance(classifier, TunedClassifier)
    classes = examples.marks["verdict"].to_numpy(str) if by_verdict else examples.classes
    runs = [
        cross_validate(classifier, examples.features, classes, examples.marks["image"], seed=seed)
        for seed in range(splits)
    ]
    return examples.marks, np.array([run.predictions == classes for run in runs])


def mean_and_spread(hits):
    return f"{hits.mean():.1%} ± {100 * hits.mean(axis=1).std():.1f}"


def main() -> None:
    default, simple = TunedClassifier("logistic"), SimpleClassifier()
    foci = rated_foci(data_folder(__doc__) / "dots" / "rated_foci")
    print("| rated foci | features | all images | the half that did not guide the design |")
    for name, classifier, features in (
        ("default", default, "local"),
        ("default", default, "paper"),
        ("Simple", simple, "local"),
        ("Simple", simple, "paper"),
        ("Simple", simple, "1 4 7"),
    ):
        marks, hits = held_out_hits(foci, classifier, features.split(), splits=10)
        names = np.sort(marks["path"].unique())
        unseen = marks["path"].isin(np.random.default_rng(0).permutation(names)[len(names) // 2 :])
        print(f"| {name} | {features} | {mean_and_spread(hits)} | {hits[:, unseen].mean():.1%} |")

    fields = simulated()
    print(f"\n| features, {len(fields)} simulated dots | Simple | Hierarchical | default |")
    for features in ("1 4 7", "1 4 8", "paper", "local"):
        cells = [
            mean_and_spread(held_out_hits(fields, classifier, features.split(), splits=2)[1])
            for classifier in (simple, HierarchicalClassifier(), default)
        ]
        print(f"| {features} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
