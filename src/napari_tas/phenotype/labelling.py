"""Labelling cells one by one, with predictions for the others as the labels come."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from napari_tas.core.arrays import Array, LazyArray
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job
from napari_tas.features.regions import Regions, find_regions_job
from napari_tas.io.atomic import PathLike
from napari_tas.io.image import FieldOfView
from napari_tas.learning.classifier import TunedClassifier
from napari_tas.phenotype.cell_labels import CellLabels, LabelledImage, Mark, pack
from napari_tas.phenotype.channels import Channels, fingerprints
from napari_tas.phenotype.evaluation import evaluate_set_job
from napari_tas.phenotype.examples import Examples, examples_job
from napari_tas.phenotype.model import PhenotypeModel, class_columns, fit_job
from napari_tas.phenotype.sets import MeasuredSet
from napari_tas.phenotype.settings import MeasureSettings, TrainSettings

MAX_CLASSES = 9


@dataclass(frozen=True)
class Cells:
    """The measured cells of one field. Row i of `examples` is region i."""

    examples: Examples
    regions: Regions
    record: LabelledImage

    def row_at(self, point: Sequence[int]) -> int | None:
        labels: LazyArray = self.examples.rows.labels
        if len(point) != labels.ndim or any(np.greater_equal(point, labels.shape)):
            return None
        label = int(labels[tuple(point)])
        return int(np.searchsorted(self.regions.ids, label)) if label else None

    def heart(self, row: int) -> tuple[int, ...]:
        """A cell's deepest pixel, which a new segmentation is the least likely to give away."""
        depth = ndimage.distance_transform_edt(np.pad(self.regions.mask(row), 1))
        deepest = np.unravel_index(depth.argmax(), depth.shape)
        box = self.regions.slices(row)
        return tuple(int(part.start + at - 1) for part, at in zip(box, deepest, strict=True))


class Labelling:
    """A person's cell labels over any number of images, with undo."""

    def __init__(self) -> None:
        self.labels = CellLabels()
        self.unsaved = False
        self._history: list[tuple[LabelledImage, list[Mark]]] = []

    def measure_job(
        self, field: FieldOfView, labels: LazyArray | None, settings: MeasureSettings
    ) -> Job[Cells]:
        """Measure the regions of `labels`, or the cells that are found. Changes nothing."""
        settings = MeasureSettings.resolve(settings, crop=True)
        channels = Channels.of(field, settings)
        if self.labels.images:
            channels = channels.ordered_like(self.labels.images[-1].kind.channels)
        examples = yield from examples_job(field, channels, settings, labels)
        regions = yield from find_regions_job(examples.rows.labels)
        prints = fingerprints(field, range(len(field.channel_names)))
        record = LabelledImage(
            source=field.source,
            fingerprints=prints,
            kind=examples.kind,
            settings=settings,
            feature_count=len(examples.rows.names),
        )
        return Cells(examples, regions, record)

    def adopt(self, cells: Cells) -> dict[int, Mark]:
        """Hand the field's marks to its present regions, and return those by row."""
        image, now = self._image(cells), cells.record
        if not image.is_measured_like(now):  # Undo must not bring back the old features.
            for marks in (marks for owner, marks in self._history if owner is image):
                marks[:] = [_on_row(mark, cells, cells.row_at(mark.point)) for mark in marks]
        image.source, image.kind, image.settings = now.source, now.kind, now.settings
        image.feature_count = now.feature_count
        self.labels.images.sort(key=lambda each: each is image)
        rows = [cells.row_at(mark.point) for mark in image.marks]
        image.marks = [
            _on_row(mark, cells, row) for mark, row in zip(image.marks, rows, strict=True)
        ]
        return {row: mark for row, mark in zip(rows, image.marks, strict=True) if row is not None}

    def mark(self, cells: Cells, row: int, name: str | None) -> None:
        """Give a cell a class, or with None take its class away."""
        if name is not None:
            if not cells.examples.usable[row]:
                reason = cells.examples.rows.reasons[row]
                raise InputError(f"This cell has no features ({reason}). Choose another.")
            name = self.add_class(name)
        image = self._image(cells)
        self._history.append((image, image.marks))
        image.marks = [mark for mark in image.marks if cells.row_at(mark.point) != row]
        if name is not None:
            image.marks.append(_on_row(Mark(point=cells.heart(row), name=name), cells, row))
        self.unsaved = True

    def undo(self) -> None:
        if not self._history:
            raise InputError("There is nothing to undo.")
        image, earlier = self._history.pop()
        image.marks = earlier
        self.unsaved = True

    def add_class(self, name: str) -> str:
        """The class's name without padding. Its key is its place among the classes."""
        name, classes = name.strip(), self.labels.classes
        if not name:
            raise InputError("Type a name for the class first.")
        if name not in classes:
            if len(classes) >= MAX_CLASSES:
                raise InputError(f"There can be {MAX_CLASSES} classes. Remove or rename one.")
            classes.append(name)
        return name

    def rename_class(self, old: str, new: str) -> None:
        """Renaming a class to another's name merges them."""
        if not (new := new.strip()):
            raise InputError("A class needs a name.")
        self.labels.classes = [*dict.fromkeys(new if n == old else n for n in self.labels.classes)]
        for marks in self._all_marks():
            marks[:] = [m.model_copy(update={"name": new}) if m.name == old else m for m in marks]
        self.unsaved = True

    def remove_class(self, name: str) -> None:
        """Remove a class with its labels. This cannot be undone."""
        self.labels.classes.remove(name)
        for marks in self._all_marks():
            marks[:] = [mark for mark in marks if mark.name != name]
        self.unsaved = True

    def save(self, path: PathLike) -> None:
        marked = [image for image in self.labels.images if image.marks]
        CellLabels(classes=self.labels.classes, images=marked).save(path)
        self.unsaved = False

    def open(self, path: PathLike) -> None:
        """Add the labels of a file to those here, which win where both mark one cell."""
        stored = CellLabels.load(path)
        names = [mark.name for image in stored.images for mark in image.marks]
        classes = list(dict.fromkeys([*self.labels.classes, *stored.classes, *names]))
        if len(classes) > MAX_CLASSES:
            raise InputError(f"With {path} there would be over {MAX_CLASSES} classes.")
        self.labels.classes = classes
        self.unsaved = any(image.marks for image in self.labels.images)
        self._history.clear()
        place = 0  # The image that is being worked on stays the last.
        for image in stored.images:
            own = self._known(image)
            if own is None:
                self.labels.images.insert(place, image)
                place += 1
            else:
                added = image.marks if image.is_measured_like(own) else map(_bare, image.marks)
                own.marks = list({mark.point: mark for mark in (*added, *own.marks)}.values())

    def predict_job(self, fields: Sequence[Cells]) -> Job[list[dict[str, Any]]]:
        """The prediction columns of each field. Later labels do not disturb the job."""
        names = {mark.name for _, mark in self.labels.usable()}
        return _predict_job(self.labels.measured() if len(names) > 1 else None, fields)

    def train_job(self, settings: TrainSettings) -> Job[tuple[PhenotypeModel, str]]:
        """A model of all labelled cells, and why it is not validated, if it is not."""
        return _train_job(self.labels.measured(), settings, list(self.labels.classes))

    def _all_marks(self) -> list[list[Mark]]:
        return [image.marks for image in self.labels.images] + [m for _, m in self._history]

    def _image(self, cells: Cells) -> LabelledImage:
        image = self._known(cells.record)
        if image is None:
            self.labels.images.append(image := cells.record.model_copy(update={"marks": []}))
        return image

    def _known(self, wanted: LabelledImage) -> LabelledImage | None:
        return next(filter(wanted.is_same_field, self.labels.images), None)


def _bare(mark: Mark) -> Mark:
    """Without a region and its features, until its image is measured again."""
    return Mark(point=mark.point, name=mark.name)


def _on_row(mark: Mark, cells: Cells, row: int | None) -> Mark:
    rows = cells.examples.rows
    if row is None or not cells.examples.usable[row]:
        return _bare(mark)
    region = {name: int(rows.places[name][row]) for name in ("label", "span")}
    return mark.model_copy(update=region | {"features": pack(rows.values[row])})


def _predict_job(
    labelled: MeasuredSet | None, fields: Sequence[Cells]
) -> Job[list[dict[str, Any]]]:
    if labelled is None:
        return [_undecided(cells.examples.usable) for cells in fields]
    classifier = yield from TunedClassifier(quick=True).fit_job(
        labelled.values, labelled.table["class"].to_numpy(str)
    )
    parts = [cells.examples for cells in fields]
    return [class_columns(classifier, p.rows.values, p.usable, p.rows.reasons) for p in parts]


def _undecided(usable: Array) -> dict[str, Any]:
    return {
        "prediction": [""] * len(usable),
        "confidence": np.where(usable, 0.0, np.nan),
        "unfamiliar": False,
    }


def _train_job(
    labelled: MeasuredSet, settings: TrainSettings, legend: list[str]
) -> Job[tuple[PhenotypeModel, str]]:
    evaluation, obstacle = None, ""
    try:
        evaluation = yield from evaluate_set_job(labelled, settings)
    except InputError as error:
        obstacle = str(error)
    return (yield from fit_job(labelled, settings, evaluation, legend)), obstacle
