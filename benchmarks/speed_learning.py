"""The time that mtas, tuning and validation take on one core, beside their peers."""

import time

import imageio.v3 as iio
import mahotas
import numpy as np
import pandas as pd
from accuracy_phenotypes import features_of
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from timing import best_time, compare, data_folder, use_one_core

from napari_tas.features.measure import measure
from napari_tas.learning import svm
from napari_tas.learning.classifier import TunedClassifier
from napari_tas.learning.folds import tuning_folds
from napari_tas.learning.scaling import Scaling
from napari_tas.learning.validation import cross_validate, repeated_splits


def time_mtas(name: str, plane: np.ndarray) -> None:
    plane = np.ascontiguousarray(plane)
    peer = {"mahotas `tas`": lambda: mahotas.features.tas(plane)}
    compare(f"mtas, {name}", lambda: measure(plane, features=["mtas"]), peer)


def time_svm(name: str, table: np.ndarray, classes: np.ndarray) -> None:
    """Our whole fit against GridSearchCV's, on the same grid, folds and standardised rows."""
    rows, everyone = Scaling.of(table).apply(table), np.arange(len(table))
    folds = tuning_folds(classes, everyone, np.random.default_rng(0))
    grid = {"C": svm.COSTS, "gamma": np.divide(svm.GAMMAS, table.shape[1])}
    peer = GridSearchCV(SVC(), grid, cv=[(np.delete(everyone, fold), fold) for fold in folds])
    own = best_time(lambda: TunedClassifier("svm").fit(table, classes))
    other = once(lambda: peer.fit(rows, classes))
    truth = classes[np.concatenate(folds)]
    best = max(np.mean(scores.argmax(1) == truth) for _, scores in svm.trials(rows, classes, folds))
    print(
        f"| SVM tuning, {name} | {own * 1e3:.0f} ms, {best:.1%} | `GridSearchCV(SVC)` "
        f"| {other * 1e3:.0f} ms, {peer.best_score_:.1%} | {other / own:.1f}× |"
    )


def once(call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


if __name__ == "__main__":
    folder = data_folder(__doc__) / "phenotypes" / "bbbc021"
    use_one_core()
    listing = pd.read_csv(folder / "images.csv")
    images = [iio.imread(folder / path) for path in listing["path"]]
    classes, compounds = pd.factorize(listing["class"])[0], listing["compound"]
    tubulin = [image[..., 1] for image in images]
    print("| work | napari-tas | peer | its time | ratio |\n|---|---|---|---|---|")
    time_mtas("64² crop", tubulin[0][96:160, 96:160])
    time_mtas("64² yeast cell, float32", iio.imread(min(folder.parent.glob("yeast/*/*.tif"))))
    time_mtas("128² crop", tubulin[0][64:192, 64:192])
    time_mtas("256² field", tubulin[0])
    time_mtas("768×512 mosaic", np.block([tubulin[:3], tubulin[3:6]]))
    mosaic = np.block([tubulin[row : row + 8] for row in range(0, 64, 8)])
    time_mtas("2048² mosaic", mosaic)
    y, x = np.indices(mosaic.shape)
    cells = (y // 64 * 32 + x // 64 + 1) * (np.hypot(y % 64 - 32, x % 64 - 32) < 20)
    seconds = best_time(lambda: measure(mosaic, cells))
    print(f"| mtas, 1,024 cells in 2048² | {seconds:.2f} s | | | |")

    tas, mtas = features_of(images, "tas"), features_of(images, "mtas")
    time_svm("660 × 81", tas, classes)
    time_svm("660 × 27", tas[:, 27:54], classes)
    per_cell = measure(mosaic, cells).filter(like="mtas_").to_numpy()
    labelled = np.arange(30)
    work = {
        "Fit 30 labelled cells, predict 1,024": lambda: (
            TunedClassifier(quick=True).fit(per_cell[labelled], labelled % 3).predict(per_cell)
        ),
        "One compound out, 18 folds": lambda: cross_validate(
            TunedClassifier(), mtas, classes, compounds, 18
        ),
        "1000 splits, defaults": lambda: repeated_splits(TunedClassifier(), mtas, classes),
        "1000 splits, tas and svm": lambda: repeated_splits(TunedClassifier("svm"), tas, classes),
    }
    for name, call in work.items():
        print(f"| {name} | {once(call):.2f} s | | | |", flush=True)
