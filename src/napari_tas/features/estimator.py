"""Feature extraction as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import finish, ordered_map
from napari_tas.features.rows import Rows, measure_rows_job
from napari_tas.features.settings import FeatureSettings


class FeatureExtractor(TransformerMixin, BaseEstimator):
    """Turns a sequence of images, of any sizes, into a matrix with one row for each.

    The parameters are those of `measure` and `FeatureSettings`; None takes the default. `fit`
    learns only the column names. A blank image gives NaN, which `TunedClassifier` accepts.

    >>> images = np.zeros((2, 9, 9), np.uint8)
    >>> images[:, 3:6, 3:6] = 100
    >>> FeatureExtractor(["tas"]).fit_transform(images).shape
    (2, 27)
    """

    def __init__(
        self,
        features: Sequence[str] | None = None,
        *,
        channel_axis: int | None = None,
        axes: str | None = None,
        cutoff: int | None = None,
        margin: int | None = None,
        cutoff_method: str | None = None,
        intensity_range: tuple[float, float] | None = None,
        haralick_levels: int | None = None,
    ) -> None:
        self.features = features
        self.channel_axis = channel_axis
        self.axes = axes
        self.cutoff = cutoff
        self.margin = margin
        self.cutoff_method = cutoff_method
        self.intensity_range = intensity_range
        self.haralick_levels = haralick_levels

    def fit(self, X: Sequence[LazyArray], y: Any = None) -> Self:
        if not len(X):
            raise InputError("There are no images. Give a list of arrays.")
        self.feature_names_ = self._measure(next(iter(X)), self._settings()).names
        return self

    def transform(self, X: Sequence[LazyArray]) -> Array:
        """Shape (images, features)."""
        check_is_fitted(self)
        settings = self._settings()
        matrix = np.empty((len(X), len(self.feature_names_)))
        for index, rows in enumerate(ordered_map(lambda image: self._measure(image, settings), X)):
            if rows.names != self.feature_names_:
                raise InputError(
                    f"Image {index} has other channels or dimensions than the first fitted image."
                )
            matrix[index] = rows.values[0]
        return matrix

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array(self.feature_names_, object)

    def _settings(self) -> FeatureSettings:
        given = {name: getattr(self, name) for name in FeatureSettings.model_fields}
        return FeatureSettings.resolve(**{k: v for k, v in given.items() if v is not None})

    def _measure(self, image: LazyArray, settings: FeatureSettings) -> Rows:
        rows = finish(
            measure_rows_job(
                image, channel_axis=self.channel_axis, axes=self.axes, settings=settings
            )
        )
        if len(rows.values) > 1:
            raise InputError("Each image must be one field. Give each time point by itself.")
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags
