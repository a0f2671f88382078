"""The page that explores a set of images without training."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from qtpy.QtWidgets import QComboBox

from napari_tas.core.colours import PALETTE, colour
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress
from napari_tas.phenotype.difference import difference_job
from napari_tas.phenotype.exploring import cluster_job, most_similar, most_typical
from napari_tas.phenotype.measuring import measure_set_job
from napari_tas.phenotype.sets import MeasuredSet
from napari_tas.phenotype.settings import ClusterSettings, DifferenceSettings
from napari_tas.plugin.sources import file_of
from napari_tas.plugin.widgets.controls import folded, labelled, row, text_label
from napari_tas.plugin.widgets.form import SettingsForm
from napari_tas.plugin.widgets.phenotype.page import ExampleGallery, Page, failure_lines
from napari_tas.plugin.widgets.plots import Plot

if TYPE_CHECKING:
    from napari_tas.plugin.widgets.phenotype.widget import ClassifyWidget

_MARKERS = "os^Dv"


class ExplorePage(Page):
    """Find typical and similar images, cluster them, or test whether two conditions differ."""

    def __init__(self, host: "ClassifyWidget") -> None:
        super().__init__(host)
        self.measured: MeasuredSet | None = None
        self.table: pd.DataFrame | None = None
        button = host.button
        sets = self.set_buttons(
            "Measure every image in a folder. Its subfolders count as classes.",
            "Measure the images of a table with a path column.",
            self.choose,
        )
        sets.layout().addWidget(
            button("Export CSV…", "Save the ranking or the clusters.", self._export)
        )
        self.about = text_label("Choose the images to explore.")
        self.typical_button = button(
            "Most typical", "Rank the images by their distance from the mean.", self.typical
        )
        self.similar_button = button(
            "Most similar",
            "Rank them by likeness to the chosen picture or open image.",
            self.similar,
        )
        self.cluster_button = button("Cluster", "Group them, and draw a 2D map.", self.cluster)
        self.within = QComboBox(toolTip="Find the most typical of the whole set, or of each class.")
        self.within.addItem("the whole set", None)
        self.within.addItem("each class", "class")
        self.cluster_form = SettingsForm(ClusterSettings)
        self.map = Plot(host.viewer, "Similar images lie close. Click a point to open it.", 190)
        self.map.mpl_connect("pick_event", self._picked)
        self.gallery = ExampleGallery(host, "Click a picture to open it.")
        self.test_form = SettingsForm(DifferenceSettings)
        self.test_button = button(
            "Test", "A permutation test on images or wells, never on cells.", self.test
        )

        self.lay_out(
            sets,
            self.about,
            row(self.typical_button, self.similar_button, self.cluster_button),
            self.map,
            self.gallery,
            folded("Options", labelled({"Typical of": self.within}), self.cluster_form),
            folded("Do two conditions differ?", self.test_form, self.test_button),
            stretch=self.gallery,
        )

    def choose(self, source: Path) -> None:
        def done(measured: MeasuredSet) -> None:
            self.measured, self.table = measured, None
            self.map.hide()
            self.gallery.show_rows(measured, measured.table, _caption)
            size = f"{source.name}: {len(measured.table)} {measured.unit}."
            lines = [size, *failure_lines(measured.failures), *measured.notes()]
            self.about.setText("\n".join(lines))
            self.host.say("Rank or cluster the images, or test for a difference.")

        self.host.start(measure_set_job(source, settings=self.host.form.read()), done)

    def typical(self) -> None:
        table = most_typical(self._require_set(), self.within.currentData())
        self._show_ranking(table.sort_values("rank", kind="stable"))
        self.host.say("The most typical come first. Click one to open it.")

    def similar(self) -> None:
        measured, like, image = self._require_set(), self.gallery.current_row, self.host.image.layer
        path = "" if image is None else file_of(image)
        if like is None and not (path and Path(path).exists()):
            raise InputError("Click a picture, or open an image file, to compare the others with.")

        def job() -> Job[pd.DataFrame]:
            yield Progress("Ranking")
            return most_similar(measured, path if like is None else like)

        def done(table: pd.DataFrame) -> None:
            self._show_ranking(table)
            self.host.say("The most similar come first. Click one to open it.")

        self.host.start(job(), done)

    def cluster(self) -> None:
        measured = self._require_set()

        def done(table: pd.DataFrame) -> None:
            self.table = table = table.sort_values("cluster", kind="stable")
            self.map.show_drawing(partial(_draw_map, table))
            self.gallery.show_rows(measured, table, _caption)
            self.host.say(f"{table['cluster'].max()} clusters. Click a point to open its image.")

        self.host.start(cluster_job(measured, self.cluster_form.read()), done)

    def test(self) -> None:
        job = difference_job(self._require_set(), self.test_form.read())
        self.host.start(job, lambda result: self.host.say(str(result)))

    def _require_set(self) -> MeasuredSet:
        if self.measured is None:
            raise InputError("Choose images first: press Folder or CSV.")
        return self.measured

    def _show_ranking(self, table: pd.DataFrame) -> None:
        self.table = table
        self.map.hide()
        self.gallery.show_rows(self._require_set(), table, _caption)

    def _export(self) -> None:
        self.host.export_table(self.table, "exploration.csv")

    def _picked(self, event: Any) -> None:
        dots, click = event.artist, event.mouseevent
        places = dots.axes.transData.transform(dots.get_offsets()[event.ind])
        nearest = event.ind[np.hypot(*(places - (click.x, click.y)).T).argmin()]
        # Each cluster's dots know where that cluster starts in the gallery.
        self.gallery.choose(int(dots.get_gid()) + int(nearest))


def _caption(example: pd.Series) -> str:
    if "cluster" in example:
        return f"{example['class']}\ncluster {example['cluster']}"
    detail = (
        f"distance {example['distance']:.2f}" if "rank" in example else Path(example["path"]).stem
    )
    return f"{example['class']}\n{detail}"


def _draw_map(table: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    first = 0
    for number, points in table.groupby("cluster"):
        marker = _MARKERS[(number - 1) % len(_MARKERS)]
        dots = axes.scatter(points["map_x"], points["map_y"], 12, colour(number - 1), marker=marker)
        dots.set(label=str(number), picker=3, gid=str(first))
        first += len(points)
    axes.set(xticks=[], yticks=[])
    if table["cluster"].max() <= len(PALETTE) + 1:
        figure.legend(loc="outside right upper", title="cluster")
