"""Which classifier is trained."""

from typing import Literal, TypeAlias

from napari_tas.core.settings import Settings, option

ClassifierName: TypeAlias = Literal["auto", "svm", "logistic"]


class ClassifierSettings(Settings):
    classifier: ClassifierName = option(
        "auto",
        "auto: kernel ridge, from straight to curved class borders as the data ask; "
        "svm: the TAS paper's RBF support vector machine; logistic: logistic regression.",
        expert=True,
    )
