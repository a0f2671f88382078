"""Counting the dots of each probe in each nucleus."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from napari_tas.core.arrays import Array, LazyArray, Spacing
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, blocking
from napari_tas.features.regions import find_regions_job
from napari_tas.fish.clusters import find_clusters_job
from napari_tas.fish.crosstalk import reject_crosstalk, unmix
from napari_tas.fish.detection.candidates import Candidates
from napari_tas.fish.detection.channel import Channel, nucleus_width
from napari_tas.fish.detection.paper import paper_level
from napari_tas.fish.dots import find_candidates_job, presented
from napari_tas.fish.doublets import merge_doublets
from napari_tas.fish.learning.paper_features import nucleus_features, signal_features
from napari_tas.fish.rim import take_in_rim_dots
from napari_tas.fish.settings import FishSettings
from napari_tas.fish.signal_unit import single_signals
from napari_tas.fish.tally import COUNT_PREFIX, sum_by_region
from napari_tas.io.image import FieldOfView, nuclear_channel
from napari_tas.segmentation.inputs import one_channel, same_grid
from napari_tas.segmentation.nuclei import segment_nuclei_job
from napari_tas.segmentation.quality import describe_nuclei

# A model judges how a dot looks. It does not overrule where it lies or what else shows there.
_JUDGED_BY_MODEL = ["", "faint", "ridge", "too wide"]
_TRANSMITTED_LIGHT = ("brightfield", "bright field", "phase", "dic", "bf", "trans", "td", "alpha")


class DotClassifier(Protocol):
    """What `count_dots` needs of a model."""

    def check(self, probes: Iterable[str], spacing: Spacing | None = None) -> None:
        """Raise `InputError` unless the model suits these probes and this pixel size."""

    def dot_probabilities(
        self, dots: pd.DataFrame, probes: dict[str, Array], nuclear: Array
    ) -> Array:
        """For each row of `dots`, the probability that it is a real signal."""


@dataclass(frozen=True)
class FishResult:
    """The nuclei and dots of one field.

    `dots` has every candidate: ``probe``, the columns of `detect_dots`, ``label`` (0 outside
    nuclei), ``accepted``, ``reason`` (why not; else empty), ``signals`` (what it adds to the
    count), ``cluster`` and, with a model, ``probability``.
    `nuclei` has ``label``, ``count_<probe>``, ``clustered_<probe>`` (how many of those signals lie
    in clusters), ``excluded`` (why it is not scored; else empty) and measurements.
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
    """Count each probe's dots in each nucleus. Images are YX or ZYX, and may be lazy.

    `nuclei` is a label image to use in place of our own, `model` a trained dot classifier, and
    `pixel_size` is in µm, for all axes or for each. `options` are the fields of `FishSettings`.

    >>> from napari_tas.simulate.fish import fish_field
    >>> field = fish_field(nuclei=3, counts={"red": 3})
    >>> count_dots(field.nuclear, field.probes).nuclei["count_red"].tolist()
    [3, 3, 3]
    """
    settings = FishSettings.resolve(settings, **options)
    stain = Channel.checked(nuclear_image, nuclei, pixel_size, settings.project_z, "nuclear image")
    images = _probe_images(probes, one_channel(nuclear_image, "nuclear image"), settings)
    if model is not None:
        _check_model(model, images, stain.spacing)
    if stain.nuclei is None:
        job = segment_nuclei_job(stain.image, pixel_size=stain.spacing, settings=settings)
        stain = replace(stain, nuclei=(yield from job))
    channels = {name: replace(stain, image=image) for name, image in images.items()}

    shared_detail = False
    if settings.reject_crosstalk:
        channels, shared_detail = unmix(stain, channels)
    dots = yield from _candidates_job(channels, settings)
    if nuclei is None and settings.dot_method == "local":
        diameter = nucleus_width(stain.read_nuclei(stain.sample_window()))
        take_in_rim_dots(dots, np.asarray(stain.nuclei), diameter)
    if settings.reject_crosstalk:
        yield Progress("Comparing channels")
        reject_crosstalk(dots, images, stain.image, shared_detail)
    if model is not None:
        _classify(dots, model, images, stain.image)
    dots = yield from _signals_job(dots, channels, settings)

    yield Progress("Measuring nuclei")
    table, signals = _nuclei_table(stain, dots, images), presented(dots, stain)
    if settings.paper_features:
        is_paper = settings.dot_method == "paper"
        levels = {name: paper_level(one) for name, one in channels.items()} if is_paper else None
        signals = signals.join(signal_features(signals, images, stain.image, levels))
        table = table.join(nucleus_features(stain.nuclei, images, stain.image), on="label")
    return FishResult(stain.nuclei, signals, table, tuple(images), settings, stain.spacing)


count_dots = blocking(count_dots_job)


def count_field_job(
    field: FieldOfView, settings: FishSettings, model: DotClassifier | None = None
) -> Job[FishResult]:
    """`count_dots` on the channels of a field that `settings` names, or on the usual ones."""
    nuclear, probes = fish_channels(field, settings)
    images = {name: field.data[index] for name, index in probes.items()}
    return count_dots_job(
        field.data[nuclear], images, model=model, pixel_size=field.spacing, settings=settings
    )


count_field = blocking(count_field_job)


def fish_channels(field: FieldOfView, settings: FishSettings) -> tuple[int, dict[str, int]]:
    """The index of the nuclear channel, and of each probe by name.

    Unless named, the probes are all other channels but those of transmitted light.
    """
    names = field.channel_names
    listed = ", ".join(f"{index} ({name})" for index, name in enumerate(names))
    if len(names) < 2 and not (settings.nuclear and settings.probe):
        raise InputError(
            "Counting needs a nuclear channel and a probe, but this image has one channel. "
            "If each channel is a file of its own, group the files into fields."
        )
    nuclear = field.channel_index(settings.nuclear) if settings.nuclear else nuclear_channel(names)
    if nuclear is None:
        raise InputError(
            f"No channel's name shows that it holds the nuclei: {listed}. "
            "Choose one with --nuclear (in Python, nuclear=)."
        )
    if settings.probe:
        return nuclear, {name: field.channel_index(key) for name, key in settings.probe.items()}
    others = [
        (name, index)
        for index, name in enumerate(names)
        if index != nuclear and name.casefold() not in _TRANSMITTED_LIGHT
    ]
    if not others or len(dict(others)) < len(others):
        raise InputError(
            f"It is not clear which channels are probes: {listed}. "
            "Name each with --probe NAME=CHANNEL (in Python, probe={'NAME': 'CHANNEL'})."
        )
    return nuclear, dict(others)


def _probe_images(
    probes: Mapping[str, LazyArray], nuclear: LazyArray, settings: FishSettings
) -> dict[str, LazyArray]:
    named = isinstance(probes, Mapping) and all(isinstance(n, str) and n.strip() for n in probes)
    if not named or not probes:
        raise InputError("Give each probe's image by name, such as {'red': a, 'green': b}.")
    images = {}
    for name, image in probes.items():
        same_grid(one_channel(image, f"probe '{name}'"), nuclear, f"probe '{name}'")
        images[name] = Channel.checked(image, None, None, settings.project_z).image
    return images


def _check_model(model: DotClassifier, probes: Iterable[str], spacing: Spacing | None) -> None:
    if not hasattr(model, "dot_probabilities"):
        raise InputError(
            f"The model is a {type(model).__name__}, not a dot classifier. "
            "Pass what load_model gives for a file saved by Train dot classifier."
        )
    model.check(probes, spacing)


def _candidates_job(channels: dict[str, Channel], settings: FishSettings) -> Job[Candidates]:
    tables = []
    for name, channel in channels.items():
        table = yield from find_candidates_job(channel, settings)
        ones = np.ones(len(table["y"]), np.int64)
        probe = np.full(len(ones), name, object)
        tables.append({"probe": probe, **table, "cluster": ones == 0, "signals": ones})
    return Candidates.joined(tables)


def _classify(
    dots: Candidates, model: DotClassifier, probes: dict[str, LazyArray], nuclear: LazyArray
) -> None:
    judged = np.isin(dots["reason"], _JUDGED_BY_MODEL) & (dots["label"] != 0)
    probability = dots["probability"] = np.full(len(judged), np.nan)
    if judged.any():
        table = pd.DataFrame(dots.only(judged))
        probability[judged] = model.dot_probabilities(table, probes, nuclear)
    dots["reason"][judged] = np.where(probability[judged] >= 0.5, "", "classifier")


def _signals_job(
    candidates: Candidates, channels: dict[str, Channel], settings: FishSettings
) -> Job[Candidates]:
    """What each candidate adds to the count, once clusters and doublets are known."""
    tables = {name: candidates.only(candidates["probe"] == name) for name in channels}
    if settings.dot_method == "local":
        nuclei = yield from find_regions_job(next(iter(channels.values())).nuclei)
        for name, unit in single_signals(tables).items():
            tables[name] = yield from find_clusters_job(tables[name], channels[name], nuclei, unit)
    if settings.merge_doublets:
        for name, table in tables.items():
            merge_doublets(table, channels[name].spacing)
    dots = Candidates.joined(tables.values())
    dots["accepted"] = dots["reason"] == ""
    dots["signals"] *= dots["accepted"]
    return dots


def _nuclei_table(stain: Channel, dots: Candidates, probes: Collection[str]) -> pd.DataFrame:
    labels: LazyArray = stain.nuclei
    flat = Channel.checked(stain.image, None, stain.spacing, len(labels.shape) == 2)
    table = describe_nuclei(labels, flat.image, flat.spacing)
    parts = {COUNT_PREFIX: dots["signals"], "clustered_": dots["signals"] * dots["cluster"]}
    counts = {
        prefix + name: sum_by_region(table["label"], dots["label"], part * (dots["probe"] == name))
        for prefix, part in parts.items()
        for name in probes
    }
    return pd.concat([table, pd.DataFrame(counts)], axis=1)
