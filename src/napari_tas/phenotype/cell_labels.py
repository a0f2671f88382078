"""The stored record of cells that a person has given a class."""

import base64
from collections import Counter
from functools import reduce
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BaseModel, Field

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.features.settings import FeatureSettings
from napari_tas.io.documents import Document
from napari_tas.phenotype.examples import ImageKind
from napari_tas.phenotype.sets import MeasuredSet
from napari_tas.phenotype.settings import MeasureSettings


def pack(values: Array) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def unpack(text: str) -> Array:
    return np.frombuffer(base64.b64decode(text, validate=True), "<f4")


class Mark(BaseModel):
    """A class at a pixel. It belongs to whichever region covers that pixel.

    `label`, `span` and `features` are that region's, as last measured, so that the image need
    not be open to train. `features` is empty while no measurable region covers the pixel.
    """

    point: tuple[Annotated[int, Field(ge=0)], ...] = Field(min_length=2, max_length=3)
    name: str
    label: int = 0
    span: int = 0
    features: Annotated[str, AfterValidator(lambda text: pack(unpack(text)))] = ""


class LabelledImage(BaseModel):
    """A field is known by its pixels, so it is found again after a file is moved or renamed."""

    source: dict[str, str | int]
    fingerprints: tuple[int, ...]
    kind: ImageKind
    settings: MeasureSettings
    feature_count: int
    marks: list[Mark] = []

    def is_same_field(self, other: "LabelledImage") -> bool:
        """With more or fewer channels too, but not with another stain beside the same nuclei."""
        own, theirs = set(self.fingerprints), set(other.fingerprints)
        return (own <= theirs or own >= theirs) if own and theirs else self.source == other.source

    def is_measured_like(self, other: "LabelledImage") -> bool:
        fields = set(FeatureSettings.model_fields)
        recipes = [(i.feature_count, i.settings.model_dump(include=fields)) for i in (self, other)]
        return recipes[0] == recipes[1] and self.kind.fits(other.kind)

    def examples(self) -> list[Mark]:
        """The latest mark of each measured region."""
        return list({mark.label: mark for mark in self.marks if mark.features}.values())


class CellLabels(Document):
    """Labelled cells of any number of images. The last image is the one last worked on."""

    KIND: ClassVar[str] = "cell labels"

    classes: list[str] = Field(default_factory=list)
    images: list[LabelledImage] = Field(default_factory=list)

    def table(self) -> pd.DataFrame:
        """One row for each mark: its file, frame, region `label`, pixel and `class`."""
        return pd.DataFrame([_row(image, mark) for image in self.images for mark in image.marks])

    def counts(self) -> Counter[str]:
        return Counter(mark.name for image in self.images for mark in image.marks)

    def usable(self) -> list[tuple[LabelledImage, Mark]]:
        """The marks on regions that were measured in the same way as the latest image."""
        alike = [image for image in self.images if image.is_measured_like(self.images[-1])]
        return [(image, mark) for image in alike for mark in image.examples()]

    def measured(self) -> MeasuredSet:
        """The labelled cells as a set, for `train` and `evaluate`."""
        usable = self.usable()
        if not usable:
            raise InputError("No label is in use. Choose a class, then click some cells.")
        if len({len(mark.features) for _, mark in usable}) > 1:
            raise InputError("The labels' features are damaged. Open their images to renew them.")
        kinds = dict.fromkeys(image.kind for image, _ in usable)
        # Frames of one file show the same cells.
        places = [
            f"{image.source.get('path')} {image.source.get('position')}" for image, _ in usable
        ]
        return MeasuredSet(
            table=pd.DataFrame([_row(image, mark) for image, mark in usable]),
            values=np.array([unpack(mark.features) for _, mark in usable], float),
            names=(),
            images=np.unique(places, return_inverse=True)[1],
            kind=reduce(ImageKind.merged_with, kinds, self.images[-1].kind),
            settings=self.images[-1].settings,
        )


def _row(image: LabelledImage, mark: Mark) -> dict[str, str | int]:
    point = dict(zip("zyx"[-len(mark.point) :], mark.point, strict=True))
    region = {"label": mark.label} | point | {"span": mark.span}
    return {"path": ""} | image.source | region | {"class": mark.name}
