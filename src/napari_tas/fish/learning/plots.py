"""The paper's plots, drawn on matplotlib axes for files and for the widget alike."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_tas.core.arrays import Array
from napari_tas.core.colours import colour
from napari_tas.fish.learning.experiments import PaperResults
from napari_tas.fish.learning.paper_features import PAPER_FEATURES

UNMARKED = "not marked"
_GREY = "#999999"
# Places in the palette for real and artefact, so that "real red" is never drawn green.
_SHADES = {"red": (5, 3), "green": (2, 0)}
_OTHER_SHADES = ((4, 1), (7, 6), (2, 0), (5, 3))


def feature_title(name: str) -> str:
    """A feature's name for people; the paper's come with their numbers."""
    number = f"{PAPER_FEATURES.index(name) + 1} " if name in PAPER_FEATURES else ""
    return number + name.removeprefix("paper_").replace("_", " ")


def draw_densities(axes: Axes, values: pd.Series, classes: Array) -> None:
    """A histogram estimate of each class's probability density: the paper's Figure 3a."""
    numbers = values.to_numpy(float)
    known = np.isfinite(numbers)
    edges = np.histogram_bin_edges(numbers[known], int(np.clip(np.sqrt(known.sum()), 5, 40)))
    for name, rows, shade in _each_class(classes):
        if (rows & known).any():
            density = np.histogram(numbers[rows & known], edges, density=True)[0]
            dashes = "--" if name.startswith("artefact") else "-"
            axes.stairs(density, edges, label=name, color=shade, linestyle=dashes, linewidth=1.3)
    axes.set(xlabel=feature_title(values.name), ylabel="density", yticks=[])


def draw_scatter(axes: Axes, across: pd.Series, up: pd.Series, classes: Array) -> None:
    """Two features against each other: the paper's Figure 3b."""
    for name, rows, shade in _each_class(classes):
        marker = {"real": "o", "artefact": "x"}.get(name.partition(" ")[0], ".")
        axes.plot(across[rows], up[rows], marker, label=name, color=shade, markersize=3.5)
    axes.set(xlabel=feature_title(across.name), ylabel=feature_title(up.name))


def add_legend(figure: Figure, columns: int) -> None:
    """One legend above all axes, from the first."""
    handles, names = figure.axes[0].get_legend_handles_labels()
    # Probe names are users' text, in which a dollar sign starts no formula.
    legend = figure.legend(
        handles,
        names,
        loc="outside upper center",
        ncols=columns,
        columnspacing=0.8,
        handletextpad=0.4,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def density_figure(features: pd.DataFrame, classes: Array) -> Figure:
    """`draw_densities` for every feature."""
    figure, panels = _panels(features.shape[1])
    for axes, name in zip(panels, features, strict=True):
        draw_densities(axes, features[name], classes)
    add_legend(figure, 4)
    return figure


def scatter_figure(features: pd.DataFrame, classes: Array, pairs: list[tuple[str, str]]) -> Figure:
    """`draw_scatter` for each pair of features."""
    figure, panels = _panels(len(pairs))
    for axes, (across, up) in zip(panels, pairs, strict=True):
        draw_scatter(axes, features[across], features[up], classes)
    add_legend(figure, 4)
    return figure


def draw_figure_4(figure: Figure, results: PaperResults, stacked: bool = False) -> None:
    """The Simple classifier's accuracy against hidden units, and against the sample size."""
    curves = (
        (results.figure_4a, "hidden_units", "(a) hidden units"),
        (results.figure_4b, "dots", "(b) dots in the training set"),
    )
    panels = figure.subplots(*((2, 1) if stacked else (1, 2)))
    for axes, (table, column, title) in zip(panels, curves, strict=True):
        for index, (part, style) in enumerate({"training": "o--", "testing": "s-"}.items()):
            axes.plot(table[column], 100 * table[part], style, label=part, color=colour(index))
        axes.set(xlabel=title, ylabel="% correct")
        axes.locator_params("x", integer=True)
    panels[0].set_title(
        f"Simple network, features {results.figure_4a['features'][0]}", size="medium"
    )
    add_legend(figure, 2)


def _panels(count: int) -> tuple[Figure, list[Any]]:
    columns = min(count, 4)
    rows = -(-count // columns)
    figure = Figure((max(3.2 * columns, 6), 2.8 * rows + 0.5), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _each_class(classes: Array) -> Iterator[tuple[str, Array, str]]:
    """Unmarked dots first, to lie beneath; then real and artefact of each colour in turn."""
    names = set(np.unique(classes).tolist())
    if UNMARKED in names:
        yield UNMARKED, classes == UNMARKED, _GREY
    probes = sorted({name.partition(" ")[2] for name in names - {UNMARKED}})
    for index, probe in enumerate(probes):
        shades = _SHADES.get(probe.casefold(), _OTHER_SHADES[index % len(_OTHER_SHADES)])
        for shade, verdict in zip(shades, ("real", "artefact"), strict=True):
            if (name := f"{verdict} {probe}".strip()) in names:
                yield name, classes == name, colour(shade)
