"""Count tables and counted fields with known contents."""

import functools

import numpy as np
import pandas as pd

from napari_tas.fish.counting import FishResult
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.settings import FishSettings
from napari_tas.fish.tally import regions_at, tally
from napari_tas.simulate.fish import fish_field


def counts(probes, *groups):
    """``counts("a b", (3, 2, 2), (1, 4, 0))``: three nuclei with 2 and 2, one with 4 and 0."""
    rows = [row for times, *row in groups for _ in range(times)]
    return pd.DataFrame(rows, columns=[f"count_{probe}" for probe in probes.split()])


def three_nuclei(path="slide/1.tif", ids=(1, 2, 3), shift=0.0, probes=("red", "green")):
    """Squares at x = 5, 35 and 65 with 2R2G, 3R1G and 1R0G; the last is excluded.

    A red dot lies outside them. `ids` and `shift` stand for another detection of the field.
    """
    labels = np.zeros((60, 100), np.int32)
    for label, left in zip(ids, (5, 35, 65), strict=True):
        labels[5:26, left : left + 21] = label
    red = [(10, 10), (20, 20), (10, 40), (15, 45), (20, 50), (15, 75), (45, 45)]
    green = [(10, 12), (20, 10), (20, 40)]
    places = np.array(red + green, float) + shift
    dots = pd.DataFrame(places, columns=["y", "x"]).assign(
        probe=[probes[0]] * len(red) + [probes[1]] * len(green),
        label=regions_at(labels, places),
        size=2.0,
        snr=20.0,
    )
    inside = dots["label"] > 0
    dots = dots.assign(
        accepted=inside, signals=inside.astype(int), reason=np.where(inside, "", "outside nuclei")
    )
    nuclei = pd.DataFrame(
        {"label": ids, "y": 15.0, "x": [15.0, 45.0, 75.0], "excluded": ["", "", "out of focus"]}
    )
    nuclei = tally(nuclei[nuclei["label"] > 0], dots, probes)
    noise = np.random.default_rng(list(path.encode())).random((2, *labels.shape))
    result = FishResult(labels, dots, nuclei, probes, FishSettings())
    return FieldReview(result, {"path": path}, labels > 0, dict(zip(probes, noise, strict=True)))


def red_counts(field):
    """From left to right, of the nuclei that are there."""
    return field.result.nuclei.sort_values(["y", "x"])["count_red"].tolist()


def mutations(text, count, seed=0):
    """Seeded copies of a stored file's text, each damaged in one place."""
    rng = np.random.default_rng(seed)
    pieces = ["", "-1", "9" * 12, "null", "1e999", '"', "[]", "x", ",", "\\n"]
    for start in rng.integers(len(text), size=count):
        yield text[:start] + rng.choice(pieces) + text[start + rng.integers(4) :]


@functools.cache
def simulated(seed=0):
    """Six nuclei with four red and two green dots each."""
    return fish_field(seed, (200, 240), nuclei=6, counts={"red": 4, "green": 2})
