"""Dots marked real or artefact, gathered from any number of images."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Literal, NamedTuple, Self, TypeAlias, cast

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field
from scipy.spatial import KDTree

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.fish.learning.crops import SIDE, Crops, crop_batches
from napari_tas.fish.learning.imaging import DotImage, Imaging
from napari_tas.fish.tally import positions
from napari_tas.io.atomic import PathLike
from napari_tas.io.documents import Document
from napari_tas.io.tables import write_table
from napari_tas.learning.model_file import read_model, write_model

Verdict: TypeAlias = Literal["real", "artefact"]

SUFFIX = ".tasdots"
# In pixels: a new detection may place the same dot this far away.
_SAME_DOT = 2.0


class Mark(BaseModel):
    """One dot's verdict. `image` is a fingerprint; an empty `probe` means all probes."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    image: str
    source: dict[str, str | int]
    probe: str
    position: tuple[float, ...] = Field(min_length=2, max_length=3)
    verdict: Verdict


class _Example(NamedTuple):
    mark: Mark
    pixels: Array
    dark: Array


class _Header(Document):
    KIND: ClassVar[str] = "dot labels"

    imaging: Imaging
    marks: list[Mark]


_ByImage: TypeAlias = dict[str, tuple[_Example, ...]]


class DotLabels:
    """Marks belong to places in images, not to a detection, and keep the pixels round them.

    So they outlast a new detection, and training needs no image files.

    >>> image = DotImage(np.ones((40, 40)), {"red": np.eye(40)})
    >>> labels = DotLabels()
    >>> labels.mark(image, pd.DataFrame({"probe": ["red"], "y": [9], "x": [9]}), "real")
    >>> labels.verdicts(image, pd.DataFrame({"probe": "red", "y": [9.4, 30], "x": [9, 30]}))
    array(['real', ''], dtype=object)
    """

    def __init__(self) -> None:
        self._imaging: Imaging | None = None
        self._by_image: _ByImage = {}
        self._history: list[tuple[Imaging | None, _ByImage]] = []
        self._saved: list[Mark] = []

    def __len__(self) -> int:
        return sum(map(len, self._by_image.values()))

    @property
    def imaging(self) -> Imaging:
        return cast(Imaging, self.require_marks()._imaging)

    @property
    def marks(self) -> list[Mark]:
        return [example.mark for example in self._examples()]

    @property
    def unsaved(self) -> bool:
        return bool(len(self)) and self.marks != self._saved

    def require_marks(self) -> Self:
        if not any(self._by_image.values()):
            raise InputError("No dot is marked yet. Mark some as real and some as artefacts.")
        return self

    def mark(self, image: DotImage, dots: pd.DataFrame, verdicts: str | Iterable[str]) -> None:
        """Mark `dots` (``probe``, (``z``,) ``y``, ``x``) real or artefact; ``""`` unmarks."""
        words = np.broadcast_to(verdicts if isinstance(verdicts, str) else [*verdicts], len(dots))
        if unknown := set(words.tolist()) - {"real", "artefact", ""}:
            raise InputError(f"A verdict is 'real', 'artefact' or '', not {unknown.pop()!r}.")
        imaging = self._joined(image.imaging)
        dots = _with_probes(dots, imaging.probes)
        probes, points = dots["probe"].tolist(), positions(dots).tolist()
        new = {}
        for rows, crops in crop_batches(dots, imaging.arrange(image.probes), image.nuclear):
            for row, pixels, dark in zip(rows, crops.pixels, crops.dark, strict=True):
                if words[row]:
                    mark = Mark(
                        image=image.fingerprint,
                        source=dict(image.source),
                        probe=probes[row],
                        position=points[row],
                        verdict=words[row],
                    )
                    new[mark.probe, mark.position] = _Example(mark, pixels, dark)
        kept = self._others(image.fingerprint, probes, points)
        self._change(imaging, {image.fingerprint: (*kept, *new.values())})

    def verdicts(self, image: DotImage, dots: pd.DataFrame) -> Array:
        """For each of `dots`, the verdict of the mark at its place, or ``""``."""
        marks = [example.mark for example in self._by_image.get(image.fingerprint, ())]
        dots = _with_probes(dots, tuple(image.probes))
        rows = _nearest(marks, dots["probe"].to_numpy(), positions(dots))
        verdicts = np.full(len(dots) + 1, "", object)
        verdicts[rows] = [mark.verdict for mark in marks]
        return verdicts[:-1]

    def add(self, other: "DotLabels") -> None:
        """Take over the marks of `other`. Where both have marked a dot, `other` holds."""
        imaging = self._joined(other.imaging)
        order = [*map(other.imaging.probes.index, imaging.probes), -1]
        changes = {}
        for image, examples in other._by_image.items():
            marks = [example.mark for example in examples]
            kept = self._others(image, [m.probe for m in marks], [m.position for m in marks])
            added = (_Example(mark, pixels[order], dark[order]) for mark, pixels, dark in examples)
            changes[image] = (*kept, *added)
        if not len(self):
            self._saved = other._saved
        self._change(imaging, changes)

    def snapshot(self) -> "DotLabels":
        """The marks as they are now, for work on another thread."""
        copy = DotLabels()
        copy._imaging, copy._by_image = self._imaging, dict(self._by_image)
        return copy

    def clear(self) -> None:
        self._change(self._imaging, dict.fromkeys(self._by_image, ()))

    def undo(self) -> None:
        """Take back the latest `mark`, `add` or `clear` that has not been taken back."""
        if not self._history:
            raise InputError("There is nothing to undo.")
        self._imaging, before = self._history.pop()
        self._by_image.update(before)

    def table(self) -> pd.DataFrame:
        """A row for each mark: its source, ``image``, ``probe``, position and ``verdict``."""
        rows = [
            mark.source
            | {"image": mark.image, "probe": mark.probe}
            | dict(zip("zyx"[-len(mark.position) :], mark.position, strict=True))
            | {"verdict": mark.verdict}
            for mark in self.marks
        ]
        return pd.DataFrame(rows or {name: [] for name in ("image", "probe", "y", "x", "verdict")})

    def crops(self) -> Crops:
        """The pixels round each mark, in the order of `table`."""
        probes = pd.Index(self.imaging.probes)
        marks, pixels, dark = zip(*self._examples(), strict=True)
        return Crops(np.array(pixels), np.array(dark), probes.get_indexer([m.probe for m in marks]))

    def export(self, path: PathLike) -> None:
        """Write `table` as CSV or Parquet."""
        write_table(self.table(), path)

    def save(self, path: PathLike) -> None:
        crops = self.crops()
        header = _Header(imaging=self.imaging, marks=self.marks)
        write_model(path, header, {"pixels": crops.pixels, "dark": crops.dark})
        self._saved = header.marks

    @classmethod
    def load(cls, path: PathLike) -> Self:
        header, arrays = read_model(path, _Header)
        shape = len(header.marks), len(header.imaging.probes) + 1
        expected = {"pixels": ((*shape, SIDE, SIDE), "float32"), "dark": (shape, "float32")}
        found = {name: (array.shape, array.dtype.name) for name, array in arrays.items()}
        if found != expected or {m.probe for m in header.marks} - {"", *header.imaging.probes}:
            raise InputError(f"{path} is damaged: its marks and pixels do not fit together.")
        grouped: dict[str, list[_Example]] = {}
        for example in map(_Example, header.marks, arrays["pixels"], arrays["dark"]):
            grouped.setdefault(example.mark.image, []).append(example)
        labels = cls()
        labels._imaging, labels._saved = header.imaging, header.marks
        labels._by_image = {image: tuple(examples) for image, examples in grouped.items()}
        return labels

    def _examples(self) -> list[_Example]:
        return [example for examples in self._by_image.values() for example in examples]

    def _joined(self, other: Imaging) -> Imaging:
        """What holds for all marks once some from an image like `other` are among them."""
        if self._imaging is None or not any(self._by_image.values()):
            return other
        self._imaging.check(other, "The set of marks")
        pixel_size = self._imaging.pixel_size or other.pixel_size
        return Imaging(probes=self._imaging.probes, pixel_size=pixel_size)

    def _others(
        self, image: str, probes: Sequence[str], points: Sequence[Sequence[float]]
    ) -> list[_Example]:
        """The examples of an image that lie at none of the given dots."""
        examples = self._by_image.get(image, ())
        if not (examples and points):
            return list(examples)
        axes = min(map(len, points))
        places = np.array([point[-axes:] for point in points])
        rows = _nearest([example.mark for example in examples], np.array(probes), places)
        return [example for example, row in zip(examples, rows, strict=True) if row == len(places)]

    def _change(self, imaging: Imaging | None, changes: _ByImage) -> None:
        before = {image: self._by_image.get(image, ()) for image in changes}
        self._history.append((self._imaging, before))
        self._imaging = imaging
        self._by_image.update(changes)


def _with_probes(dots: pd.DataFrame, probes: tuple[str, ...]) -> pd.DataFrame:
    """`dots` with a checked ``probe`` column."""
    if "probe" not in dots:
        return dots.assign(probe=probes[0] if len(probes) == 1 else "")
    if unknown := set(dots["probe"].unique()) - {"", *probes}:
        raise InputError(
            f"A dot has the probe '{unknown.pop()}', but the image has {', '.join(probes)}. "
            "Give the probes the same names (--probe NAME=CHANNEL)."
        )
    return dots


def _nearest(marks: Sequence[Mark], probes: Array, points: Array) -> Array:
    """For each mark, the row of the same dot among `points`; ``len(points)`` if there is none."""
    found = np.full(len(marks), len(points))
    kinds = pd.Series([(mark.probe, len(mark.position)) for mark in marks], dtype=object)
    for (probe, axes), members in kinds.groupby(kinds).indices.items():
        rows = np.flatnonzero((probes == probe) | (probe == ""))
        axes = min(axes, points.shape[1])
        wanted = [marks[member].position[-axes:] for member in members]
        nearest = KDTree(points[rows, -axes:]).query(wanted, distance_upper_bound=_SAME_DOT)[1]
        found[members] = np.append(rows, len(points))[nearest]
    return found
