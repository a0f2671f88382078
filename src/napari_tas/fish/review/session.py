"""A review of many fields, which are scored and reported by sample."""

from pathlib import Path
from typing import Self

import pandas as pd

from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress, blocking
from napari_tas.fish.report.html import PICTURED_FIELDS, write_report
from napari_tas.fish.report.pictures import list_field, summarise_field
from napari_tas.fish.review.field import FieldReview
from napari_tas.fish.review.stored import MAX_NUCLEUS_PIXELS, StoredField, StoredReview
from napari_tas.fish.scoring.result import Score
from napari_tas.fish.scoring.samples import sample_names
from napari_tas.fish.scoring.score import check_probes, score_sample
from napari_tas.fish.scoring.settings import ScoreSettings
from napari_tas.fish.scoring.table import field_names
from napari_tas.io.atomic import PathLike
from napari_tas.io.tables import write_table


class Review:
    """Counted `fields` with their corrections, and the `settings` that score them."""

    def __init__(self, settings: ScoreSettings | None = None) -> None:
        self.fields: list[FieldReview] = []
        self.settings = settings or ScoreSettings()

    @property
    def unsaved(self) -> bool:
        return any(field.unsaved for field in self.fields)

    def require_fields(self) -> Self:
        if not self.fields:
            raise InputError("Nothing is counted yet. Count a field first.")
        return self

    def add(self, field: FieldReview, replacing: FieldReview | None = None) -> None:
        """Add a field, or put it in the place of one whose corrections it has adopted."""
        others = [other.source for other in self.fields if other is not replacing]
        path, copy = field.source["path"], 1
        while field.source in others:
            copy += 1
            field.source["path"] = f"{path} ({copy})"
        if replacing in self.fields:
            self.fields[self.fields.index(replacing)] = field
        else:
            self.fields.append(field)

    def samples(self) -> dict[str, list[FieldReview]]:
        """Fields by their `sample`, else by folder. One that is in no folder is its own sample."""
        paths = [str(field.source["path"]) for field in self.fields]
        found: dict[str, list[FieldReview]] = {}
        for field, path, folder in zip(self.fields, paths, sample_names(paths), strict=True):
            usual = folder if Path(path).name != path else path
            found.setdefault(field.sample or usual, []).append(field)
        return found

    def table(self, kind: str = "nuclei", sample: str | None = None) -> pd.DataFrame:
        """The ``nuclei`` or ``dots`` of one sample or of all, each row with its origin."""
        samples = (
            self.require_fields().samples() if sample is None else dict([self._sample(sample)])
        )
        parts = []
        for name, fields in samples.items():
            for field in fields:
                rows, origin = getattr(field, kind), {"sample": name, **field.source}
                parts.append(pd.concat([pd.DataFrame(origin, rows.index), rows], axis=1))
        return pd.concat(parts, ignore_index=True)

    def score(self, sample: str | None = None) -> Score:
        """The score of a sample, which need not be named if there is only one."""
        sample, fields = self._sample(sample)
        if len({frozenset(field.probes) for field in fields}) > 1:
            raise InputError(
                f"The fields of '{sample}' have different probes. Count them again under the "
                "same names, or give them different samples."
            )
        assay = check_probes(fields[0].probes, self.settings)
        dots = self.table("dots", sample) if assay.pairs else None
        return score_sample(self.table("nuclei", sample), dots, name=sample, settings=self.settings)

    def report_job(self, path: PathLike, sample: str | None = None) -> Job[Score]:
        """Write the report of a sample, as it stands at the time of the call."""
        score = self.score(sample)
        fields = self._sample(sample)[1]
        names = field_names(pd.DataFrame([field.source for field in fields]))
        shown = [
            (f.result, f.nuclear, f.images, name) for f, name in zip(fields, names, strict=True)
        ]
        used = [{**dict(f.automatic.settings), "dot_model": f.notes.get("model")} for f in fields]
        settings = {
            name: " / ".join(dict.fromkeys(str(each.get(name)) for each in used))
            if any(each.get(name) != value for each in used)
            else value
            for name, value in used[0].items()
        } | dict(self.settings)

        def job() -> Job[Score]:
            summaries = [list_field(result, name) for result, _, _, name in shown]
            for done, field in enumerate(pictured := shown[:PICTURED_FIELDS]):
                yield Progress("Drawing the report", done, len(pictured))
                summaries[done] = summarise_field(*field)
            write_report(path, score, summaries, settings)
            return score

        return job()

    report = blocking(report_job)

    def export(self, folder: PathLike) -> None:
        """Write ``nuclei.csv`` and ``dots.csv``, which ``napari-tas score`` reads."""
        for kind in ("nuclei", "dots"):
            write_table(self.table(kind), Path(folder, f"{kind}.csv"))

    def save(self, path: PathLike) -> None:
        if sum(field.runs[:, -1].sum() for field in self.fields) > MAX_NUCLEUS_PIXELS:
            raise InputError(
                "These fields are larger than a review can hold, so it could not be opened again. "
                "Export the tables, then drop some fields and save the rest."
            )
        for field in self.fields:
            if field.labels.shape != field.automatic.labels.shape:
                raise InputError(
                    f"The labels of {field.source['path']} have changed size. Count them again."
                )
        fields = [StoredField.of(field) for field in self.fields]
        StoredReview(scoring=self.settings, fields=fields).save(path)
        for field in self.fields:
            field.unsaved = False

    @classmethod
    def load(cls, path: PathLike) -> Self:
        stored = StoredReview.load(path)
        review, pixels_left = cls(stored.scoring), MAX_NUCLEUS_PIXELS
        try:
            for each in stored.fields:
                review.add(field := each.restore(pixels_left))
                pixels_left -= int(field.runs[:, -1].sum())
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise InputError(f"{path} is damaged ({error}).") from None
        return review

    def _sample(self, name: str | None) -> tuple[str, list[FieldReview]]:
        samples = self.require_fields().samples()
        if name is None and len(samples) == 1:
            (name,) = samples
        if name not in samples:
            raise InputError(f"Name the sample: one of {', '.join(samples)}.")
        return name, samples[name]
