"""A trained dot classifier and its ``.tasmodel`` file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.stats import fisher_exact

from napari_tas.core.arrays import Array, LazyArray, Spacing
from napari_tas.core.errors import InputError
from napari_tas.fish.learning.crops import crop_batches
from napari_tas.fish.learning.features import feature_names, measure_crops
from napari_tas.fish.learning.imaging import Imaging
from napari_tas.fish.learning.settings import DotTrainingSettings
from napari_tas.io.atomic import PathLike
from napari_tas.io.documents import Document
from napari_tas.learning.classifier import TunedClassifier
from napari_tas.learning.model_file import read_model, write_model
from napari_tas.learning.network import HierarchicalClassifier, SimpleClassifier
from napari_tas.learning.validation import Validation

Classifier: TypeAlias = TunedClassifier | SimpleClassifier | HierarchicalClassifier

NETWORKS: dict[str, type[SimpleClassifier | HierarchicalClassifier]] = {
    "simple": SimpleClassifier,
    "hierarchical": HierarchicalClassifier,
}


class DotModelHeader(Document):
    """`by_probe` is False when the training dots named no probe, as for foci in all of them."""

    KIND: ClassVar[str] = "dot model"

    settings: DotTrainingSettings
    imaging: Imaging
    by_probe: bool
    features: tuple[str, ...] = Field(min_length=1)
    classes: tuple[str, ...] = Field(min_length=2)
    images: int
    split_by: Literal["image", "dot"]
    validation: Validation
    versions: dict[str, str]


@dataclass(frozen=True)
class DotModel:
    """Tells real signals from artefacts. Give it to `count_dots` as ``model``."""

    header: DotModelHeader
    classifier: Classifier

    @property
    def validation(self) -> Validation:
        return self.header.validation

    @property
    def beats_guessing(self) -> bool:
        """Whether validation tells real from artefact better than chance, at the 1% level."""
        confusion, real = np.array(self.validation.confusion), _is_real(self.validation.classes)
        sides = np.array([real, ~real], int)
        return bool(fisher_exact(sides @ confusion @ sides.T, "greater").pvalue < 0.01)

    def summary(self) -> str:
        """The validated accuracy, and what it rests on."""
        header, validation = self.header, self.validation
        text = f"{validation.accuracy:.1%} correct on {len(validation.predictions)} held-out dots"
        if not self.beats_guessing:
            return f"{text}, which guessing could reach. Check the marks, and mark more."
        if header.split_by == "image":
            return f"{text}, split by image ({header.images} images, {validation.folds} folds)."
        return f"{text}, not split by image, which flatters. Mark each kind in a second image."

    def confusion(self) -> pd.DataFrame:
        """Held-out dots, with a row for each class as marked and a column for each as called."""
        classes = self.validation.classes
        table = pd.DataFrame(self.validation.confusion, columns=[f"called {c}" for c in classes])
        table.insert(0, "marked", classes)
        return table

    def check(self, probes: Iterable[str], spacing: Spacing | None = None) -> None:
        """Raise an `InputError` that names how an image differs from those of the training."""
        self.header.imaging.check(Imaging.of(probes, spacing), "The dot model")

    def dot_probabilities(
        self, dots: pd.DataFrame, probes: Mapping[str, LazyArray], nuclear: LazyArray
    ) -> Array:
        """For each row of `dots` (``probe``, ``y``, ``x``), the probability that it is real."""
        self.check(probes)
        header = self.header
        if not header.by_probe:
            dots = dots.assign(probe="")
        values = np.empty((len(dots), len(header.features)))
        for rows, crops in crop_batches(dots, header.imaging.arrange(probes), nuclear):
            values[rows] = measure_crops(crops, header.imaging.probes, header.features)
        return real_probabilities(self.classifier, values)

    def predict(
        self, dots: pd.DataFrame, probes: Mapping[str, LazyArray], nuclear: LazyArray
    ) -> pd.DataFrame:
        """`dots` with a ``prediction`` (real or artefact) and the ``probability`` of real."""
        probability = self.dot_probabilities(dots, probes, nuclear)
        prediction = np.where(probability >= 0.5, "real", "artefact")
        return dots.assign(prediction=prediction, probability=probability)

    def save(self, path: PathLike) -> None:
        write_model(path, self.header, self.classifier.to_arrays())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        header, arrays = read_model(path, DotModelHeader)
        kind = NETWORKS.get(header.settings.dot_classifier, TunedClassifier)
        try:
            classifier = kind.from_arrays(arrays, header.classes)
            # A trial finds arrays that do not fit the header, before any image is read.
            trial = np.zeros((1, len(feature_names(header.features, header.imaging.probes))))
            with np.errstate(all="ignore"):
                sound = bool(np.isfinite(real_probabilities(classifier, trial)).all())
        except (ValueError, LookupError, TypeError):
            sound = False
        if not sound:
            raise InputError(f"{path} is damaged: its parts do not fit together. Train it again.")
        return cls(header, classifier)


def real_probabilities(classifier: Classifier, features: Array) -> Array:
    """The total probability of the real classes, of whatever colour."""
    if not len(features):
        return np.zeros(0)
    return classifier.predict_proba(features) @ _is_real(classifier.classes_)


def _is_real(classes: Iterable[str]) -> Array:
    return np.array([name.startswith("real") for name in classes])
