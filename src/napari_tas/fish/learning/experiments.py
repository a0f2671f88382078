"""Table 2 and Figure 4 of Clocksin and Lerner, on the user's own marked dots."""

from collections.abc import Iterable, Sequence
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, blocking
from napari_tas.fish.learning.features import feature_names
from napari_tas.fish.learning.model import NETWORKS
from napari_tas.fish.learning.paper_features import PAPER_FEATURES
from napari_tas.fish.learning.settings import DotValidationSettings
from napari_tas.fish.learning.training import Examples, LabelSource, examples_job
from napari_tas.learning.folds import FOLDS, deal, group_codes
from napari_tas.learning.network import HierarchicalClassifier, SimpleClassifier
from napari_tas.learning.selection import rank_subsets

# The first is that of Figure 4.
PAPER_SUBSETS = ((1, 4, 7), (4, 7, 8), (4, 5, 6), (1, 4, 8))
_FIGURE_HIDDEN_UNITS = (1, 2, 3, 4, 6, 8, 10, 12, 15, 20)


class PaperResults(NamedTuple):
    """Accuracies are shares from 0 to 1, in columns that end in ``training`` and ``testing``."""

    table_2: pd.DataFrame
    figure_4a: pd.DataFrame
    figure_4b: pd.DataFrame
    split_by: str


class _Trial(NamedTuple):
    """Features and classes, with a row of `training` and of `testing` flags for each fold."""

    features: Array
    classes: Array
    training: Array
    testing: Array

    def run(self, networks: Sequence[Any]) -> dict[str, float]:
        """Fit one network to each fold, and pool their accuracies."""
        right = [
            network.fit(self.features[rows], self.classes[rows]).predict(self.features)
            == self.classes
            for network, rows in zip(networks, self.training, strict=True)
        ]
        pooled = np.array(right)
        return {"training": pooled[self.training].mean(), "testing": pooled[self.testing].mean()}


def rank_features(examples: Examples, size: int = 3) -> pd.DataFrame:
    """All subsets of `size` features by J1. The paper's features go by their numbers."""
    ranking = rank_subsets(examples.features, examples.classes, size)
    return ranking.assign(features=ranking["features"].map(_subset_name))


def paper_experiments_job(
    labels: LabelSource,
    subsets: Iterable[Sequence[int | str]] = (),
    settings: DotValidationSettings | None = None,
    **options: Any,
) -> Job[PaperResults]:
    """Both networks on each subset of the eight features, and Figure 4 for the first subset.

    Without `subsets` they are the paper's four, and the three features with the highest J1.
    """
    settings = DotValidationSettings.resolve(settings, **options)
    examples = yield from examples_job(labels, ["paper"], settings)
    classes = examples.classes
    split_by, groups = examples.split(classes, settings.folds)
    groups, codes = group_codes(groups, len(classes)), np.unique(classes, return_inverse=True)[1]
    random = np.random.default_rng(0)
    fold = deal(codes, groups, min(settings.folds or FOLDS, groups.max() + 1), random)
    testing = fold == np.unique(fold)[:, None]
    trials = {
        names: _Trial(examples.features[list(names)].to_numpy(), classes, ~testing, testing)
        for names in _chosen(examples, list(subsets))
    }
    first = next(iter(trials.values()))
    table = yield from _table_job(examples, trials, settings.epochs)
    by_units = yield from _hidden_units_job(first, settings.epochs)
    tenth = deal(codes, groups, min(10, groups.max() + 1), random) == 0
    by_size = yield from _sample_size_job(first, tenth, settings.epochs, random)
    name = _subset_name(next(iter(trials)))
    return PaperResults(
        table, by_units.assign(features=name), by_size.assign(features=name), split_by
    )


paper_experiments = blocking(paper_experiments_job)


def _subset_name(names: Iterable[str]) -> str:
    return ", ".join(str(PAPER_FEATURES.index(n) + 1) if n in PAPER_FEATURES else n for n in names)


def _chosen(examples: Examples, subsets: Sequence[Sequence[int | str]]) -> list[tuple[str, ...]]:
    if not subsets:
        best = rank_subsets(examples.features, examples.classes)["features"][0]
        subsets = [*PAPER_SUBSETS, best]
    named = [set(feature_names(subset, examples.imaging.probes)) for subset in subsets]
    if not all(names and names <= set(PAPER_FEATURES) for names in named):
        raise InputError("A subset lists some of the paper's features 1 to 8, such as 1,4,7.")
    return [tuple(name for name in PAPER_FEATURES if name in names) for names in named]


def _table_job(
    examples: Examples, trials: dict[tuple[str, ...], _Trial], epochs: int
) -> Job[pd.DataFrame]:
    rows: list[dict[str, Any]] = []
    for names, trial in trials.items():
        ranking = rank_features(examples, len(names))
        row = ranking[ranking["features"] == _subset_name(names)][["features", "j1", "rank"]]
        cells = row.iloc[0].to_dict()
        for strategy, kind in NETWORKS.items():
            yield Progress("Table 2", len(rows), len(trials))
            networks = [kind(epochs=epochs) for _ in trial.training]
            accuracies = trial.run(networks)
            cells[f"{strategy}_hidden"] = _hidden_units(networks)
            cells |= {f"{strategy}_{part}": value for part, value in accuracies.items()}
        rows.append(cells)
    return pd.DataFrame(rows).sort_values("j1", ascending=False, ignore_index=True)


def _hidden_units(networks: Sequence[Any]) -> str:
    """The median over folds; for a hierarchy, of the colour network and of the others."""
    levels = [networks]
    if isinstance(networks[0], HierarchicalClassifier):
        verdicts = [network for each in networks for network in each.verdict_networks_]
        levels = [[each.colour_network_ for each in networks], verdicts]
    return ", ".join(str(median_low(net.hidden_units_ for net in level)) for level in levels)


def _hidden_units_job(trial: _Trial, epochs: int) -> Job[pd.DataFrame]:
    rows: list[dict[str, float]] = []
    for units in _FIGURE_HIDDEN_UNITS:
        yield Progress("Figure 4a", len(rows), len(_FIGURE_HIDDEN_UNITS))
        networks = [SimpleClassifier(units, epochs) for _ in trial.training]
        rows.append({"hidden_units": units, **trial.run(networks)})
    return pd.DataFrame(rows)


def _sample_size_job(
    trial: _Trial, testing: Array, epochs: int, random: np.random.Generator
) -> Job[pd.DataFrame]:
    """Training sets that grow in nine steps, all tested on the same unseen dots."""
    order = random.permutation(np.flatnonzero(~testing))
    sizes = np.unique(np.ceil(np.arange(1, 10) * len(order) / 9)).astype(int)
    rows: list[dict[str, float]] = []
    for size in sizes:
        yield Progress("Figure 4b", len(rows), len(sizes))
        training = np.isin(np.arange(len(testing)), order[:size])
        part = trial._replace(training=training[None], testing=testing[None])
        accuracies = part.run([SimpleClassifier(epochs=epochs)])
        rows.append({"dots": size, "share": size / len(testing), **accuracies})
    return pd.DataFrame(rows)
