"""Settings for training a dot classifier."""

from typing import Any, Literal

from pydantic import field_validator

from napari_tas.core.settings import option
from napari_tas.fish.settings import FishSettings
from napari_tas.io.settings import ReadSettings


class DotSourceSettings(ReadSettings):
    """How the images that a table of marked dots names are read."""

    nuclear: str | None = option(None, FishSettings.model_fields["nuclear"].description or "")
    probe: dict[str, str] = option({}, FishSettings.model_fields["probe"].description or "")


class DotValidationSettings(DotSourceSettings):
    """How classifiers are trained and tested on marked dots."""

    folds: int | None = option(
        None, "Parts that the images are split into for validation. Empty: 5.", expert=True, ge=2
    )
    epochs: int = option(
        100, "Training steps of the paper's networks.", expert=True, ge=1, le=10**5
    )


class DotTrainingSettings(DotValidationSettings):
    """Which classifier learns from which features."""

    dot_classifier: Literal["logistic", "svm", "simple", "hierarchical"] = option(
        "logistic",
        "logistic: logistic regression; svm: an RBF support vector machine; "
        "simple and hierarchical: the FISH paper's networks.",
        expert=True,
    )
    dot_features: tuple[str, ...] = option(
        (),
        "local (contrast, shape, likeness across channels), paper (its eight), or single features "
        "by name or by the paper's number, such as 1,4,7. Empty: paper for its networks, "
        "else local.",
        expert=True,
    )

    @field_validator("dot_features", mode="before")
    @classmethod
    def _numbers_as_text(cls, features: Any) -> Any:
        return [*map(str, features)] if isinstance(features, list | tuple) else features
