"""Finding the dots of one channel."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_tas.core.arrays import LazyArray, Spacing
from napari_tas.core.jobs import Job, Progress, blocking
from napari_tas.fish.settings import DotSettings
from napari_tas.fish.tally import regions_at


def find_candidates_job(
    image: LazyArray, nuclei: LazyArray | None, spacing: Spacing | None, settings: DotSettings
) -> Job[pd.DataFrame]:
    """Every candidate of one channel; ``reason`` is empty for those that pass."""
    yield Progress("Finding dots")
    pixels = np.asarray(image, np.float32)
    band = ndimage.gaussian_filter(pixels, 1.3) - ndimage.gaussian_filter(pixels, 2.6)
    snr = band / max(1.48 * np.median(np.abs(band)), 1e-9)
    where = np.argwhere((band == ndimage.maximum_filter(band, 3)) & (snr > 5))
    dots = pd.DataFrame(where.astype(float), columns=list("zyx")[-image.ndim :])
    dots["label"] = 0 if nuclei is None else regions_at(nuclei, where)
    dots["size"] = 3.0 * (spacing[-1] if spacing else 1)
    dots["size_px"] = 3.0
    dots["snr"] = snr[tuple(where.T)]
    dots["sharpness"] = 0.5
    dots["height"] = 3 * band[tuple(where.T)]
    dots["cluster"] = False
    dots["signals"] = 1
    dots["reason"] = np.where(dots["snr"] * settings.dot_sensitivity > 10, "", "faint")
    if nuclei is not None:
        dots.loc[dots["label"] == 0, "reason"] = "outside nuclei"
    return dots


def detect_dots_job(
    image: LazyArray,
    nuclei: LazyArray | None = None,
    *,
    pixel_size: Spacing | None = None,
    settings: DotSettings | None = None,
    **options: Any,
) -> Job[pd.DataFrame]:
    """The accepted dots of a YX or ZYX image."""
    settings = DotSettings.resolve(settings, **options)
    dots = yield from find_candidates_job(image, nuclei, pixel_size, settings)
    return dots[dots.pop("reason") == ""].reset_index(drop=True)


detect_dots = blocking(detect_dots_job)
