"""Which nuclei deserve a look first."""

import numpy as np
import pandas as pd

from napari_tas.core.arrays import Array
from napari_tas.fish.tally import patterns


def doubt(nuclei: pd.DataFrame, dots: pd.DataFrame) -> Array:
    """For each nucleus, the doubt of its least certain dot (0 to 1), and more for a rare pattern.

    A dot is doubtful if its probability is near a half or, without a model, if it is weak but
    counted, or strong but rejected. A cluster is always doubtful. This only orders the review.
    """
    dots = dots[(dots["label"] != 0) & (dots["edit"] == "")]
    measured = dots.reindex(columns=["snr", "probability"]).astype(float)
    usual = measured["snr"].where(dots["accepted"]).groupby(dots["probe"]).transform("median")
    strength = (measured["snr"] / usual).clip(0, 1)
    unsure = (1 - strength).where(dots["accepted"], strength)
    unsure = (
        (1 - (2 * measured["probability"] - 1).abs()).fillna(unsure).mask(dots["signals"] > 1, 1)
    )
    worst = unsure.groupby(dots["label"]).max().reindex(nuclei["label"]).fillna(0)
    pattern = patterns(nuclei)
    alike = pattern.map(pattern.value_counts()).to_numpy(float)
    return worst.to_numpy() + (1 - alike / np.max(alike, initial=1)) / 2
