"""The other uses of image statistics: typical images, similar images, and clusters."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, blocking, finish
from napari_tas.io.atomic import PathLike
from napari_tas.io.inputs import find_inputs
from napari_tas.learning.scaling import Scaling
from napari_tas.phenotype.examples import comparable_examples_job, labelled_fields
from napari_tas.phenotype.sets import MeasuredSet
from napari_tas.phenotype.settings import ClusterSettings, PredictSettings, SetSettings

_COMPONENTS = 30
_MOST_AUTOMATIC_CLUSTERS = 10
_SILHOUETTE_ROWS = 2000


def most_typical(measured: MeasuredSet, by: str | None = None) -> pd.DataFrame:
    """The set ranked by `distance` from its mean; `rank` 1 is the most typical.

    With `by`, each value of that column, such as each class, is ranked round its own mean.
    Distances are root mean squares over the features, in standard deviations.

    >>> from napari_tas.phenotype.measuring import measure_set
    >>> from napari_tas.simulate.localisation import write_training_set
    >>> images = measure_set(write_training_set("set", ["golgi", "vesicles"], per_class=5))
    >>> most_typical(images, by="class").query("rank == 1")["class"].tolist()
    ['golgi', 'vesicles']
    """
    rows = standardised(measured)
    parts = pd.factorize(measured.column(by), sort=True)[0] if by else np.zeros(len(rows), int)
    return _ranked(measured, rows - means_by(rows, parts)[parts], parts)


def most_similar(measured: MeasuredSet, like: int | PathLike) -> pd.DataFrame:
    """The set ranked by `distance` from one of its rows, or from an image file.

    The file need not be in the set. One with several cells or frames stands for their mean.
    """
    scale = Scaling.of(measured.values).apply
    if isinstance(like, int | np.integer):
        if not 0 <= like < len(measured.values):
            raise InputError(
                f"There is no row {like}. Choose from 0 to {len(measured.values) - 1}."
            )
        values = measured.values[[like]]
    else:
        values = _values_of(measured, like)
    offsets = scale(measured.values) - scale(values).mean(axis=0)
    return _ranked(measured, offsets, np.zeros(len(offsets), int))


def cluster_job(
    measured: MeasuredSet, settings: ClusterSettings | None = None, **options: Any
) -> Job[pd.DataFrame]:
    """The set's table with each row's `cluster` (1 is the largest) and `map_x`, `map_y`.

    Clusters are k-means on the first 30 principal components. Classes play no part.
    """
    settings = ClusterSettings.resolve(settings, **options)
    rows = standardised(measured)
    distinct = len(np.unique(rows.sum(axis=1)))
    if distinct <= (settings.clusters or 2):
        raise InputError(
            f"{distinct} different {measured.unit} are too few for {settings.clusters or 2} "
            "clusters. Add images."
        )
    yield Progress("Finding principal components")
    points = PCA(min(_COMPONENTS, *rows.shape), random_state=0).fit_transform(rows)
    counts = range(2, min(_MOST_AUTOMATIC_CLUSTERS + 1, distinct))
    trials = []
    for count in [settings.clusters] if settings.clusters else counts:
        yield Progress("Clustering")
        found = KMeans(count, n_init=5, random_state=0).fit_predict(points)
        score = silhouette_score(points, found, sample_size=_SILHOUETTE_ROWS, random_state=0)
        trials.append((score, found))
    found = max(trials, key=lambda trial: trial[0])[1]
    if settings.map_method == "tsne":
        yield Progress("Drawing the map")
        points = TSNE(perplexity=min(30, len(points) / 4), random_state=0).fit_transform(points)
    by_size = np.argsort(-np.bincount(found), kind="stable").argsort()
    return measured.table.assign(cluster=by_size[found] + 1, map_x=points[:, 0], map_y=points[:, 1])


cluster = blocking(cluster_job)


def standardised(measured: MeasuredSet) -> Array:
    """The features on the scale on which the classifier sees them."""
    return Scaling.of(measured.values).apply(measured.values)


def means_by(rows: Array, parts: Array) -> Array:
    """The mean row of each part, for parts numbered from 0."""
    return pd.DataFrame(rows, copy=False).groupby(parts).mean().to_numpy()


def _ranked(measured: MeasuredSet, offsets: Array, parts: Array) -> pd.DataFrame:
    """The table keeps its index, so that a row leads back to `measured.values`."""
    distance = np.sqrt(np.mean(offsets**2, axis=1))
    order = np.lexsort((distance, parts))
    table = measured.table.assign(distance=distance).iloc[order]
    return table.assign(rank=table.groupby(parts[order]).cumcount() + 1)


def _values_of(measured: MeasuredSet, path: PathLike) -> Array:
    settings = SetSettings.resolve(measured.settings)
    item, *others = find_inputs(path, settings)
    if others:
        raise InputError(f"{path} holds several images. Choose one file.")
    known = next((each for each in measured.items.values() if item.path in each.files), item)
    parts = [
        finish(comparable_examples_job(measured.kind, settings, field, labels, PredictSettings()))
        for field, labels in labelled_fields(known, settings)
    ]
    values = np.concatenate([part.rows.values[part.usable] for part in parts])
    if not len(values):
        raise InputError(f"{path} is blank or shows no cells. Choose another image.")
    return values
