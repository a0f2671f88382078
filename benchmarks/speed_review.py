"""How quickly counts follow an edit, and how long scoring and the report take.

The fields are simulated and 2048² or larger. Drawing is not timed. Run with no arguments.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from timing import best_time, use_one_core

import napari_tas as nt
from napari_tas.plugin import count_fish_dots, count_in_layers, fish_review
from napari_tas.simulate.fish import fish_field


def row(work: str, call) -> None:
    print(f"| {work} | {best_time(call) * 1e3:.0f} ms |")


def time_edits(name: str, shown) -> None:
    name = f"{name}, {len(shown.field.nuclei)} nuclei"
    points, nuclei = shown.dots["red"], shown.nuclei
    centres = iter(np.tile(shown.field.nuclei[["y", "x"]].to_numpy(), (4, 1)))
    ids = iter(range(len(shown.field.nuclei) + 1, 10**6))
    row(f"Add a point ({name})", lambda: points.add(next(centres)))
    row(f"Delete a point ({name})", lambda: points.remove([0]))
    row(f"Paint a nucleus ({name})", lambda: nuclei.paint(next(centres), next(ids)))
    row(f"Exclude a nucleus ({name})", lambda: shown.decide(1, excluded=True))


def main() -> None:
    use_one_core()
    tile = fish_field(0, (512, 512), nuclei=63, nucleus_diameter=36, counts={"red": 2, "green": 2})
    for across in (4, 6):
        viewer = ViewerModel()
        image = viewer.add_image(np.tile(tile.rgb(), (across, across, 1)), rgb=True)
        shown = count_fish_dots(viewer, image)
        time_edits("our layers", shown)
        review, size = fish_review(viewer), len(shown.field.nuclei)
        row(f"Live score, {size} nuclei", review.score)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "file")
            row(f"Report, {size} nuclei", lambda: review.report(file))  # noqa: B023
            row(f"Save a review, {size} nuclei", lambda: review.save(file))  # noqa: B023

        other = ViewerModel()
        points = [other.add_points(layer.data, name=name) for name, layer in shown.dots.items()]
        labels = other.add_labels(shown.nuclei.data.copy())
        time_edits("another tool's layers", count_in_layers(other, labels, points))

    counts = np.random.default_rng(0).integers(1, 6, (100_000, 2))
    table = pd.DataFrame(counts, columns=["count_HER2", "count_CEP17"])
    row("Score 100,000 nuclei", lambda: nt.score(table, assay="her2"))


if __name__ == "__main__":
    main()
