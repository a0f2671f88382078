"""How quickly counts follow an edit, and how long review, scoring and the report take.

The fields are simulated, so no data folder is needed. napari's own drawing is not timed.
"""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from timing import best_time, use_one_core

import napari_tas as nt
from napari_tas.fish.review.field import FieldReview
from napari_tas.plugin import count_fish_dots, count_in_layers, fish_review
from napari_tas.plugin.widgets.fish.cards import Cards, ordered
from napari_tas.simulate.fish import fish_field

TILE = fish_field(0, (512, 512), nuclei=63, nucleus_diameter=36, counts={"red": 2, "green": 2})


def row(work: str, call) -> None:
    print(f"| {work} | {best_time(call, budget=0.5) * 1e3:,.0f} ms |")


def counted(rows: int, columns: int):
    """A viewer with a mosaic of the tile, counted in its true nuclei."""
    first = 63 * np.arange(rows * columns).reshape(rows, columns)
    labels = np.block([[(TILE.labels + n) * (TILE.labels > 0) for n in line] for line in first])
    viewer = ViewerModel()
    image = viewer.add_image(np.tile(TILE.rgb(), (rows, columns, 1)), rgb=True)
    return viewer, count_fish_dots(viewer, image, nuclei=viewer.add_labels(labels))


def time_edits(name: str, shown) -> None:
    name = f"{len(shown.field.nuclei):,} nuclei, {name}"
    points, nuclei = shown.dots["red"], shown.nuclei
    centres = itertools.cycle(shown.field.nuclei[["y", "x"]].to_numpy())
    ids = itertools.count(len(shown.field.nuclei) + 1)

    def move() -> None:
        points.data = np.vstack([next(centres), points.data[1:]])

    row(f"Add a point ({name})", lambda: points.add(next(centres)))
    row(f"Move a point ({name})", move)
    row(f"Delete a point ({name})", lambda: points.remove([0]))
    row(f"Paint a nucleus ({name})", lambda: nuclei.paint(next(centres), next(ids)))


def time_review(viewer: ViewerModel, shown, file: Path) -> None:
    review, field, labels = fish_review(viewer), shown.field, itertools.count(1)
    size, cards = f"{len(field.nuclei):,} nuclei", Cards(field)
    cards.follow()
    row(f"Sort the gallery by doubt ({size})", lambda: ordered([field], "doubt"))
    row(f"Draw a page of 9 nuclei ({size})", lambda: [cards.picture(n) for n in range(1, 10)])
    row(f"Exclude a nucleus ({size})", lambda: shown.decide(next(labels), excluded=True))
    row(f"Score again ({size})", review.score)
    row(f"Save the review ({size})", lambda: review.save(file))
    row(f"Resume it ({size})", lambda: nt.Review.load(file))


def time_reports(file: Path) -> None:
    result = nt.count_dots(TILE.nuclear, TILE.probes, nuclei=TILE.labels)
    for fields in (10, 100):
        review = nt.Review()
        for number in range(fields):
            source = {"path": f"slide/{number}.tif"}
            review.add(FieldReview(result, source, TILE.nuclear, TILE.probes))
        review.report(file)
        size = f"{fields} fields, {63 * fields:,} nuclei, {file.stat().st_size / 1e6:.1f} MB"
        row(f"Report ({size})", lambda review=review: review.report(file))


def main() -> None:
    use_one_core()
    _, shown = counted(4, 4)
    other = ViewerModel()
    points = [other.add_points(layer.data, name=name) for name, layer in shown.dots.items()]
    labels = other.add_labels(shown.nuclei.data.copy())
    time_edits("our layers", shown)
    time_edits("another tool's layers", count_in_layers(other, labels, points))
    with tempfile.TemporaryDirectory() as folder:
        time_review(*counted(4, 8), Path(folder, "review.json"))
        time_reports(Path(folder, "report.html"))
    counts = np.random.default_rng(0).integers(1, 6, (100_000, 2))
    table = pd.DataFrame(counts, columns=["count_HER2", "count_CEP17"])
    row("Score a table of 100,000 nuclei", lambda: nt.score(table, assay="her2"))


if __name__ == "__main__":
    main()
