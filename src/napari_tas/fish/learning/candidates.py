"""The candidate dots of one image, ready to be marked: their features, doubt and pictures."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from PIL import ImageColor
from skimage.filters import threshold_otsu

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress
from napari_tas.fish.learning.crops import RADIUS, SIDE, crop_batches, read_plane
from napari_tas.fish.learning.features import feature_names, measure_crops
from napari_tas.fish.learning.imaging import DotImage
from napari_tas.fish.learning.model import DotModel
from napari_tas.fish.report.painter import probe_styles
from napari_tas.fish.tally import positions

ALL_FEATURES = ("paper", "local")
_NUCLEAR_TINT = (35, 45, 90)
_CONTRAST_SAMPLE = 64


@dataclass(frozen=True, eq=False)
class Candidates:
    """`dots` has ``probe``, (``z``,) ``y``, ``x`` and, once a model has spoken, ``probability``."""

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

        Before any model, a dot is in doubt if it is neither clearly bright nor clearly faint.
        """
        if "probability" in self.dots:
            certainty = np.abs(self.dots["probability"].fillna(0.5).to_numpy() - 0.5)
        else:
            snr = self.features["snr_2"].fillna(0).to_numpy()
            certainty = np.abs(snr - threshold_otsu(snr))
        return np.lexsort((certainty, verdicts != ""))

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
        """(SIDE, SIDE, channels). Unlike `crop_batches`, this reads no more than it shows."""
        *plane, y, x = np.rint(self.points[row]).astype(int).clip(0)
        plane = [min(z, len(self.image.nuclear) - 1) for z in plane]
        top, left = max(y - RADIUS, 0), max(x - RADIUS, 0)
        window = np.s_[top : y + RADIUS + 1, left : x + RADIUS + 1]
        channels = *self.image.probes.values(), self.image.nuclear
        seen = np.dstack([read_plane(channel, window, plane) for channel in channels])
        pixels = np.full((SIDE, SIDE, len(channels)), np.nan)
        pixels[top - y + RADIUS :, left - x + RADIUS :][: len(seen), : seen.shape[1]] = seen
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
    dots = dots[dots["label"] != 0].filter(["probe", "z", "y", "x", "label", "probability"])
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
