"""Both jobs from files to results, on simulated images whose truth is known."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from napari_tas.batch.fish import fish_files_job
from napari_tas.batch.phenotypes import measure_files_job, predict_files_job
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress
from napari_tas.fish.tally import regions_at, scored
from napari_tas.io.atomic import atomic_path
from napari_tas.io.reading import read_image
from napari_tas.io.tables import write_table
from napari_tas.phenotype.settings import TrainSettings
from napari_tas.phenotype.training import train_job
from napari_tas.simulate.fish import fish_field
from napari_tas.simulate.localisation import DEFAULT_CLASSES, write_training_set

_TITLE = "napari-tas demo. Every image here is simulated.\n"
_CONTENTS = """
phenotypes/predictions.csv, predictions.png   the class of each new image
phenotypes/tas.csv                            its threshold adjacency statistics
phenotypes/model.tasmodel                     the classifier, trained on training-images/
fish/report.html                              the scored sample, with pictures
fish/nuclei.csv, dots.csv, overlays/          the counts, and what was counted
"""


def demo_job(folder: Path) -> Job[str]:
    """Write images and results into `folder`, which must be new or an earlier demo's."""
    readme = folder / "README.txt"
    is_ours = readme.exists() and readme.read_bytes().startswith(_TITLE.strip().encode())
    if not is_ours and folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} holds other files. Choose a new folder with --output.")
    with atomic_path(readme) as draft:
        draft.write_text(_TITLE + _CONTENTS, encoding="utf-8")
    phenotypes = yield from _classify(folder / "phenotypes")
    fish = yield from _count(folder / "fish-images", folder / "fish")
    return f"{_TITLE}\n{phenotypes}\n{fish}\n\nIn {folder.absolute()}:{_CONTENTS}"


def _classify(folder: Path) -> Job[str]:
    yield Progress("Simulating cells")
    training = write_training_set(folder / "training-images", per_class=10, seed=0)
    unseen = write_training_set(folder / "new-images", per_class=2, seed=100)
    model = yield from train_job(training, TrainSettings())
    model.save(folder / "model.tasmodel")
    yield from measure_files_job(unseen, folder / "tas.csv", overwrite=True, features=("tas",))
    yield from predict_files_job(
        folder / "model.tasmodel", unseen, folder / "predictions.csv", overwrite=True
    )
    table = pd.read_csv(folder / "predictions.csv")
    truth = [Path(path).parent.name for path in table["path"]]
    _draw_predictions(table, truth, folder)
    right = (table["prediction"] == truth).sum()
    return f"Phenotypes: {right} of {len(table)} new images classified rightly."


def _draw_predictions(table: pd.DataFrame, truth: list[str], folder: Path) -> None:
    figure = Figure(figsize=(2.2 * len(DEFAULT_CLASSES), 5.4), layout="constrained")
    figure.suptitle("Predicted localisation in simulated images")
    panels = np.ravel(figure.subplots(2, len(DEFAULT_CLASSES)), order="F")
    for panel, row, true in zip(panels, table.itertuples(), truth, strict=True):
        panel.imshow(read_image(folder / row.path).data[0], cmap="gray")
        panel.set_title(f"{row.prediction}, {row.confidence:.0%}\n(truth: {true})", fontsize=10)
        panel.axis("off")
    with atomic_path(folder / "predictions.png") as draft:
        figure.savefig(draft)


def _count(images: Path, folder: Path) -> Job[str]:
    yield Progress("Simulating a FISH sample")
    field = fish_field(0, (900, 1200), nuclei=80, counts={"red": [3] * 9 + [2], "green": [2]})
    with atomic_path(images / "simulated.png") as draft:
        iio.imwrite(draft, field.rgb())
    write_table(field.nuclei, images / "truth.csv")
    yield from fish_files_job(images, folder, overwrite=True)
    found = scored(pd.read_csv(folder / "nuclei.csv", keep_default_na=False))
    planted = field.nuclei.set_index("label").reindex(
        regions_at(field.labels, found[["y", "x"]].to_numpy())
    )
    counts = ["count_red", "count_green"]
    exact = (found[counts].to_numpy() == planted[counts].to_numpy()).all(axis=1).sum()
    return f"FISH: both counts are exact in {exact} of {len(found)} scored nuclei."
