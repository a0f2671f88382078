"""The candidate dots of one image, ready to be marked: their features, doubt and pictures."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from PIL import ImageColor

from napari_tas.core.arrays import Array, read_plane
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress
from napari_tas.fish.learning.crops import crop_batches
from napari_tas.fish.learning.features import feature_names, measure_crops
from napari_tas.fish.learning.imaging import DotImage
from napari_tas.fish.learning.model import DotModel
from napari_tas.fish.report.styles import probe_styles
from napari_tas.fish.tally import positions

ALL_FEATURES = ("paper", "local")
_NUCLEAR_TINT = (35, 45, 90)
_CONTRAST_SAMPLE = 64
_COLUMNS = ("probe", "z", "y", "x", "label", "accepted", "probability")
_REACH = 13
PICTURE_SIDE = 2 * _REACH + 1


@dataclass(frozen=True, eq=False)
class Candidates:
    """`dots` are rows of a count, and have a ``probability`` once a model has judged them."""

    image: DotImage
    dots: pd.DataFrame
    features: pd.DataFrame

    def judged(self, model: DotModel | None) -> "Candidates":
        """With the model's probabilities, unless it was trained on other kinds of image."""
        if model is None:
            return self
        try:
            model.check(self.image.probes, self.image.spacing)
        except InputError:
            return self
        probability = model.dot_probabilities(self.dots, self.image.probes, self.image.nuclear)
        return replace(self, dots=self.dots.assign(probability=probability))

    def by_doubt(self, verdicts: Array) -> Array:
        """The rows with the least certain first, and those that have a verdict last.

        Before any model nothing is certain, and a model of borderline dots alone would misjudge
        the plain ones. So the order is then random, with likely and unlikely dots of each probe
        taking turns.
        """
        if "probability" in self.dots:
            certainty = (self.dots["probability"] - 0.5).abs()
        else:
            shuffled = self.dots.sample(frac=1, random_state=0)
            certainty = shuffled.groupby(["probe", "accepted"]).cumcount().sort_index()
        return np.lexsort((certainty.to_numpy(float), verdicts != ""))

    @cached_property
    def likely(self) -> Array:
        """Which dots the model, or else detection, takes for real."""
        if "probability" in self.dots:
            return (self.dots["probability"] >= 0.5).to_numpy()
        return self.dots["accepted"].to_numpy(bool)

    def picture(self, row: int) -> Array:
        """RGB uint8 round a dot. All share one contrast, so that a faint dot looks faint."""
        low, high = self._limits
        level = np.nan_to_num((self._pixels(row) - low) / np.where(high > low, high - low, np.inf))
        styles = probe_styles(self.image.probes).values()
        tints = np.array([*(ImageColor.getrgb(style.colour) for style in styles), _NUCLEAR_TINT])
        return (level.clip(0, 1) @ tints).clip(0, 255).astype(np.uint8)

    @cached_property
    def points(self) -> Array:
        return positions(self.dots)

    def _pixels(self, row: int) -> Array:
        """(y, x, channels). Unlike `crop_batches`, this reads no more than it shows."""
        *plane, y, x = np.rint(self.points[row]).astype(int).clip(0)
        plane = [min(z, len(self.image.nuclear) - 1) for z in plane]
        top, left = max(y - _REACH, 0), max(x - _REACH, 0)
        window = np.s_[top : y + _REACH + 1, left : x + _REACH + 1]
        channels = *self.image.probes.values(), self.image.nuclear
        seen = np.dstack([read_plane(channel, window, plane) for channel in channels])
        pixels = np.full((PICTURE_SIDE, PICTURE_SIDE, len(channels)), np.nan)
        pixels[top - y + _REACH :, left - x + _REACH :][: len(seen), : seen.shape[1]] = seen
        return pixels

    @cached_property
    def _limits(self) -> tuple[Array, Array]:
        """For each channel, from its usual background to the peak of a bright dot."""
        rows = (
            self.features["contrast_2"]
            .fillna(0)
            .groupby(self.dots["probe"])
            .nlargest(_CONTRAST_SAMPLE // len(self.image.probes))
        )
        pixels = np.ma.masked_invalid(
            [self._pixels(row) for row in rows.index.get_level_values(-1)]
        )
        low = np.ma.median(pixels.min(axis=(1, 2)), axis=0).filled(0)
        return low, np.percentile(pixels.max(axis=(1, 2)).filled(0), 85, axis=0)


def candidates_job(image: DotImage, dots: pd.DataFrame) -> Job[Candidates]:
    """Those of a count's `dots` that lie in nuclei, as only these are left to a classifier."""
    dots = dots[dots["label"] != 0].filter(_COLUMNS)
    if dots.empty:
        raise InputError(
            "No candidate dot lies in a nucleus. Check the channels and the nuclei in "
            "Count FISH dots, then try again."
        )
    imaging = image.imaging
    names = feature_names(ALL_FEATURES, imaging.probes)
    values, done = np.empty((len(dots), len(names))), 0
    for rows, crops in crop_batches(dots, imaging.arrange(image.probes), image.nuclear):
        yield Progress("Measuring the candidates", done, len(dots))
        values[rows] = measure_crops(crops, imaging.probes, names)
        done += len(rows)
    return Candidates(image, dots.reset_index(drop=True), pd.DataFrame(values, columns=names))
