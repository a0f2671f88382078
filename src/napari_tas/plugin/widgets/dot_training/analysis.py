"""The paper's feature analysis: densities, a scatter plot to select in, J1, Table 2, Figure 4."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.widgets import LassoSelector
from qtpy.QtWidgets import QSpinBox, QWidget

from napari_tas.core.jobs import Job
from napari_tas.fish.learning import plots
from napari_tas.fish.learning.candidates import ALL_FEATURES
from napari_tas.fish.learning.experiments import PaperResults, paper_experiments_job, rank_features
from napari_tas.fish.learning.labels import DotLabels
from napari_tas.fish.learning.paper_features import PAPER_FEATURES
from napari_tas.fish.learning.settings import DotTrainingSettings
from napari_tas.fish.learning.training import Examples, examples_job
from napari_tas.plugin.dot_training.marking import Marking
from napari_tas.plugin.widgets.base import JobWidget
from napari_tas.plugin.widgets.controls import column, combo, row, text_label
from napari_tas.plugin.widgets.form import SettingsForm
from napari_tas.plugin.widgets.plots import Plot
from napari_tas.plugin.widgets.table import TableView


class PlotsPanel(QWidget):
    """The marked dots of all images, over the unmarked candidates of the image in view."""

    def __init__(self, host: JobWidget, marking: Marking) -> None:
        super().__init__()
        self._host, self._marking = host, marking
        self._values, self._classes = pd.DataFrame(), np.empty(0, str)
        self.across = combo("The feature along both plots.")
        self.up = combo("The feature up the scatter plot.")
        self.plot = Plot(
            host.viewer,
            "Above: each class's density. Below: draw round dots to highlight them in the viewer.",
            height=470,
        )
        for choice in (self.across, self.up):
            choice.activated.connect(lambda: self.plot.show_drawing(self._draw))
        buttons = [
            host.button(
                f"Mark as {verdict}",
                "Give this verdict to all the highlighted dots.",
                partial(self._mark, verdict),
            )
            for verdict in ("real", "artefact")
        ]
        column(row(self.across, self.up), self.plot, row(*buttons), on=self)

    def refresh(self) -> None:
        if len(self._marking.labels):
            job = examples_job(self._marking.labels.snapshot(), ALL_FEATURES)
            self._host.start(job, self._show, live=True)
        else:
            self._show(None)

    def select_within(self, outline: list[tuple[float, float]]) -> None:
        """Highlight the candidates whose two features lie in a polygon."""
        with self._host.reporting():
            features = self._marking.require_candidates().features
            pairs = features[[self.across.currentData(), self.up.currentData()]].to_numpy()
            rows = np.flatnonzero(Path(outline).contains_points(pairs))
            self._marking.select(rows)
            self._marking.viewer.reset_view()
            self._chosen.set_data(*pairs[rows].T)
            self.plot.draw_idle()
            self._host.say(f"{len(rows)} dots of this image are highlighted in the viewer.")

    def _mark(self, verdict: str) -> None:
        self._marking.mark(self._marking.selected, verdict)

    def _show(self, examples: Examples | None) -> None:
        marking = self._marking
        parts = [] if examples is None else [(examples.features, examples.classes)]
        if marking.candidates:
            unmarked = marking.candidates.features[marking.verdicts == ""]
            parts.append((unmarked, np.full(len(unmarked), plots.UNMARKED)))
        if not parts:
            self.plot.hide()
            self._host.say("There is nothing to plot. Find candidates, or open saved marks.")
            return
        self._values = pd.concat([values for values, _ in parts], ignore_index=True)
        self._classes = np.concatenate([classes for _, classes in parts])
        for choice, usual in ((self.across, "paper_mean_intensity"), (self.up, "paper_area")):
            chosen = choice.currentData() or usual
            choice.clear()
            for name in self._values:
                choice.addItem(plots.feature_title(name), name)
            choice.setCurrentIndex(max(choice.findData(chosen), 0))
        self.plot.show_drawing(self._draw)
        self._host.say("Draw round dots in the lower plot to highlight them in the viewer.")

    def _draw(self, figure: Figure) -> None:
        across, up = (self._values[choice.currentData()] for choice in (self.across, self.up))
        above, below = figure.subplots(2, sharex=True, height_ratios=(1, 2))
        plots.draw_densities(above, across, self._classes)
        above.set_xlabel("")
        plots.draw_scatter(below, across, up, self._classes)
        ink = below.xaxis.label.get_color()
        (self._chosen,) = below.plot([], [], "o", color=ink, fillstyle="none")
        plots.add_legend(figure, 3)
        self._lasso = LassoSelector(below, self.select_within, props={"color": ink})


class ComparisonPanel(QWidget):
    """Which of the paper's features and networks suit the marked dots."""

    def __init__(
        self, host: JobWidget, marking: Marking, form: SettingsForm[DotTrainingSettings]
    ) -> None:
        super().__init__()
        self._host, self._marking, self._form = host, marking, form
        self.size_box = QSpinBox(
            minimum=1, maximum=len(PAPER_FEATURES), value=3, suffix=" features"
        )
        self.size_box.setToolTip("How many of the eight features a subset has.")
        self.rank_button = host.button(
            "Rank subsets",
            "Rank every subset by how well it separates the classes (J1).",
            self.rank,
        )
        self.compare_button = host.button(
            "Compare networks (Table 2, Figure 4)",
            "Validate the Simple and the Hierarchical network on several subsets.",
            self.compare,
        )
        self.table = TableView("Features go by their numbers, which are listed above.", height=150)
        self.plot = Plot(host.viewer, "The Simple network's accuracy.", height=300)
        key = text_label(", ".join(map(plots.feature_title, PAPER_FEATURES)))
        ranking = row(self.size_box, self.rank_button)
        column(key, ranking, self.compare_button, self.table, self.plot, on=self)

    def rank(self) -> None:
        self.plot.hide()
        job = _ranking_job(self._marking.labels.snapshot(), self.size_box.value())

        def show(ranking: pd.DataFrame) -> None:
            self.table.show_table(ranking)
            self._host.say("To train on a subset, type it under Expert settings > Dot features.")

        self._host.start(job, show)

    def compare(self) -> None:
        job = paper_experiments_job(self._marking.labels.snapshot(), settings=self._form.read())
        self._host.start(job, self._show)

    def _show(self, results: PaperResults) -> None:
        # In a narrow dock, the test results must be in view without scrolling.
        first = ["features", "rank", "simple_testing", "hierarchical_testing"]
        table = results.table_2[[*first, *results.table_2.columns.drop(first)]]
        titles = {name: name.removesuffix("_testing").replace("_", " ") for name in table}
        self.table.show_table(table.round(3).rename(columns=titles))
        self.plot.show_drawing(partial(plots.draw_figure_4, results=results, stacked=True))
        self._host.say(f"Shares correct on held-out dots, split by {results.split_by}.")


def _ranking_job(labels: DotLabels, size: int) -> Job[pd.DataFrame]:
    return rank_features((yield from examples_job(labels, ["paper"])), size)
