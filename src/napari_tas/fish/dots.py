"""Finding the dots of one channel."""

from typing import Any

import numpy as np
import pandas as pd

from napari_tas.core.arrays import LazyArray, Spacing
from napari_tas.core.jobs import Job, blocking
from napari_tas.fish.detection.candidates import Candidates
from napari_tas.fish.detection.channel import Channel
from napari_tas.fish.detection.local import find_peaks_job
from napari_tas.fish.detection.paper import find_regions_job
from napari_tas.fish.settings import DotSettings

# Columns that later steps need and users do not.
_WORKING = ["shoulder", "depth_px"]


def detect_dots_job(
    image: LazyArray,
    nuclei: LazyArray | None = None,
    *,
    pixel_size: float | Spacing | None = None,
    settings: DotSettings | None = None,
    **options: Any,
) -> Job[pd.DataFrame]:
    """The dots of a YX or ZYX image, which may be lazy; only those in `nuclei`, if given.

    One row per dot, doublets and clusters included: (``z``,) ``y`` and ``x`` in pixels, ``size``
    (the full width at half maximum, in µm with a `pixel_size` and else in pixels), ``size_px``,
    ``height`` above the background, ``snr``, ``sharpness`` (0 to 1) and ``saturated``. With
    `nuclei` also ``label``, and with a `pixel_size` also (``z_um``,) ``y_um`` and ``x_um``.
    `options` are the fields of `DotSettings`.

    >>> from napari_tas.simulate.fish import fish_field
    >>> len(detect_dots(fish_field(nuclei=5).probes["red"]))
    10
    """
    settings = DotSettings.resolve(settings, **options)
    channel = Channel.checked(image, nuclei, pixel_size, settings.project_z)
    dots = yield from find_candidates_job(channel, settings)
    dots = dots.only(dots["reason"] == "")
    del dots["reason"]
    if nuclei is None:
        del dots["label"]
    return presented(dots, channel)


detect_dots = blocking(detect_dots_job)


def find_candidates_job(channel: Channel, settings: DotSettings) -> Job[Candidates]:
    """Every candidate of a channel, from the top down. Those that pass have no ``reason``."""
    if settings.dot_method == "paper":
        dots = yield from find_regions_job(channel)
    else:
        dots = yield from find_peaks_job(channel, settings)
    dots["reason"][(dots["label"] == 0) & (dots["reason"] == "")] = "outside nuclei"
    if len(channel.image.shape) == 2:
        del dots["z"]
    return dots.only(np.lexsort((dots["x"], dots["y"])))


def presented(dots: Candidates, channel: Channel) -> pd.DataFrame:
    """Candidates as users get them: without working columns, and in µm where that is known."""
    spacing, columns = channel.spacing or (), {}
    for name, values in dots.items():
        if name == "size_px":
            columns["size"] = values * (spacing[-1] if spacing else 1)
        if name not in _WORKING:
            columns[name] = pd.Series(values, dtype=str) if values.dtype == object else values
    axes = zip("zyx"[3 - len(spacing) :], spacing, strict=True)
    return pd.DataFrame(columns | {f"{axis}_um": dots[axis] * step for axis, step in axes})
