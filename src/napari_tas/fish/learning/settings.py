"""Settings for training a dot classifier."""

from typing import Literal

from napari_tas.core.settings import Settings, option


class DotTrainingSettings(Settings):
    """Which classifier learns from which features, and how it is validated."""

    dot_classifier: Literal["auto", "logistic", "svm", "simple", "hierarchical"] = option(
        "auto",
        "auto, logistic and svm are the classifiers used for phenotypes; "
        "simple and hierarchical are the FISH paper's networks.",
        expert=True,
    )
    dot_features: tuple[str, ...] = option(
        (),
        "local (contrast, shape, likeness across channels), paper (its eight), or single features "
        "by name or by the paper's number, such as 1,4,7. Empty: paper for its networks, "
        "else local.",
        expert=True,
    )
    folds: int | None = option(
        None, "Parts that the images are split into for validation. Empty: 5.", expert=True, ge=2
    )
