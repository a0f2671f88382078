"""Counting the dots of each probe in each nucleus."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from napari_tas.core.arrays import Array, LazyArray, Spacing
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, blocking
from napari_tas.fish.dots import find_candidates_job
from napari_tas.fish.settings import FishSettings
from napari_tas.fish.tally import tally
from napari_tas.io.image import FieldOfView, nuclear_channel
from napari_tas.segmentation.nuclei import segment_nuclei_job
from napari_tas.segmentation.quality import describe_nuclei


class DotClassifier(Protocol):
    """What `count_dots` needs of a model."""

    def dot_probabilities(
        self, dots: pd.DataFrame, probes: dict[str, Array], nuclear: Array
    ) -> Array:
        """For each row of `dots`, the probability that it is a real signal."""


@dataclass(frozen=True)
class FishResult:
    """The nuclei and dots of one field.

    `dots` has every candidate: ``probe``, (``z``,) ``y``, ``x`` in pixels, ``label`` (0 outside
    nuclei), ``accepted``, ``reason`` (why not; else empty), ``signals`` (what it adds to the
    count), ``cluster``, ``size`` (FWHM; µm with a `spacing`, else pixels), ``size_px``, ``snr``,
    ``sharpness``, ``height`` and, with a model, ``probability``.
    `nuclei` has ``label``, ``count_<probe>``, ``excluded`` (empty when scored) and measurements.
    """

    labels: LazyArray
    dots: pd.DataFrame
    nuclei: pd.DataFrame
    probes: tuple[str, ...]
    settings: FishSettings
    spacing: Spacing | None = None


def count_dots_job(
    nuclear_image: LazyArray,
    probes: Mapping[str, LazyArray],
    *,
    nuclei: LazyArray | None = None,
    model: DotClassifier | None = None,
    pixel_size: float | Spacing | None = None,
    settings: FishSettings | None = None,
    **options: Any,
) -> Job[FishResult]:
    """Count each probe's dots in each nucleus of YX or ZYX images."""
    settings = FishSettings.resolve(settings, **options)
    spacing = (
        (pixel_size,) * nuclear_image.ndim if isinstance(pixel_size, int | float) else pixel_size
    )
    if nuclei is None:
        nuclei = yield from segment_nuclei_job(nuclear_image, pixel_size=spacing, settings=settings)
    tables = []
    for name, image in probes.items():
        table = yield from find_candidates_job(image, nuclei, spacing, settings)
        table.insert(0, "probe", name)
        tables.append(table)
    dots = pd.concat(tables, ignore_index=True)
    if model is not None:
        dots["probability"] = model.dot_probabilities(dots, dict(probes), nuclear_image)
        verdict = np.where(dots["probability"] >= 0.5, "", "classifier")
        dots["reason"] = dots["reason"].where(dots["label"] == 0, verdict)
    dots["accepted"] = dots["reason"] == ""
    dots["signals"] *= dots["accepted"]
    table = tally(describe_nuclei(nuclei, nuclear_image, spacing), dots, probes)
    return FishResult(nuclei, dots, table, tuple(probes), settings, spacing)


def fish_channels(field: FieldOfView, settings: FishSettings) -> tuple[int, dict[str, int]]:
    """The index of the nuclear channel, and of each probe by name."""
    names = field.channel_names
    nuclear = field.channel_index(settings.nuclear) if settings.nuclear else nuclear_channel(names)
    if nuclear is None:
        raise InputError(f"Which of the channels {', '.join(names)} shows nuclei? Set --nuclear.")
    if settings.probe:
        return nuclear, {name: field.channel_index(c) for name, c in settings.probe.items()}
    return nuclear, {name: index for index, name in enumerate(names) if index != nuclear}


def count_field_job(
    field: FieldOfView, settings: FishSettings, model: DotClassifier | None = None
) -> Job[FishResult]:
    """`count_dots` on the channels of a field that `settings` names, or on the usual ones."""
    nuclear, probes = fish_channels(field, settings)
    images = {name: field.data[index] for name, index in probes.items()}
    return count_dots_job(
        field.data[nuclear], images, model=model, pixel_size=field.spacing, settings=settings
    )


count_dots = blocking(count_dots_job)
count_field = blocking(count_field_job)
