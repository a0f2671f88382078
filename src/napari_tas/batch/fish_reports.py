"""A score and a report for each sample of a FISH batch."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import jinja2
import pandas as pd

from napari_tas.batch.run import Run
from napari_tas.batch.tasks import printable
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import Job, Progress
from napari_tas.fish.report.html import report_paths, write_report
from napari_tas.fish.report.pictures import FieldSummary
from napari_tas.fish.scoring.assay import load_assay
from napari_tas.fish.scoring.score import score_sample
from napari_tas.fish.scoring.settings import ScoreSettings

_INDEX = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>FISH samples</title>
<style>body{font:15px sans-serif;margin:2em}td,th{padding:.3em 1em .3em 0;text-align:left}</style>
<h1>FISH samples</h1>
<p>Each sample is scored by itself, and has its own report. For research use.</p>
<table><tr><th>Sample</th><th>Result</th></tr>
{% for sample, summary in rows %}<tr><td>
{% if sample.report in written %}<a href="{{ sample.report|urlencode }}">{{ sample.name }}</a>
{% else %}{{ sample.name }}{% endif %}</td><td>{{ summary }}</td></tr>
{% endfor %}</table></html>
"""


class Sample(NamedTuple):
    name: str
    inputs: list[int]
    report: str  # Relative to the results.


def reports_job(run: Run) -> Job[list[str]]:
    """Write report.html in the work folder; with several samples it links to one for each.

    Returns the names of the reports. Each sample's result is added to the run's notes.
    """
    run.notes += _field_notes(run)
    samples = _samples(run)
    written, summaries = [], []
    for done, sample in enumerate(samples):
        yield Progress("Writing the reports", done, len(samples))
        try:
            summaries.append(_report(run, sample))
            written.append(sample.report)
            run.notes.append(f"{sample.name}: {summaries[-1]}.")
        except InputError as error:
            summaries.append(f"Not scored: {error}")
            if any(run.fields(sample.inputs)):  # Otherwise each of its files is named already.
                run.failures[f"sample {sample.name}"] = [f"Sample {sample.name}: {error}"]
    if "report.html" not in written:
        page = jinja2.Template(_INDEX, autoescape=True)
        text = page.render(rows=zip(samples, summaries, strict=True), written={*written})
        (run.work_folder / "report.html").write_text(text, encoding="utf-8")
        written.append("report.html")
    return written


def _field_notes(run: Run) -> list[str]:
    empty, uncalibrated = [], []
    for field in _pictures(run):
        empty += [field.name] * (not field.nuclei)
        uncalibrated += [field.name] * (not field.calibrated)
    findings = {"No pixel size is stated, so sizes are in pixels": uncalibrated, "No nuclei": empty}
    return [
        f"{finding}: {fields[0]}" + f" and {len(fields) - 1:,} more" * (len(fields) > 1) + "."
        for finding, fields in findings.items()
        if fields
    ]


def _samples(run: Run) -> list[Sample]:
    members: dict[str, list[int]] = defaultdict(list)
    for index, item in enumerate(run.items):
        members[item.columns["sample"]].append(index)
    members.pop("", None)
    reports = [path.as_posix() for path in report_paths("samples", members)]
    names = reports if len(members) > 1 else ["report.html"]
    return [Sample(*each) for each in zip(members, members.values(), names, strict=True)]


def _report(run: Run, sample: Sample) -> str:
    # The samples are settled, so no pattern or column may divide them again.
    settings = ScoreSettings.resolve(run.settings, sample_pattern=None, sample_column="sample")
    nuclei = _table(run, sample, "nuclei.csv")
    dots = _table(run, sample, "dots.csv") if load_assay(settings.assay).pairs else None
    score = score_sample(nuclei, dots, name=sample.name, settings=settings)
    paths = (printable(run.items[index].path) for index in sample.inputs)
    failures = [fault for path in paths for fault in run.failures.get(path, ())]
    pictures = _pictures(run, sample.inputs)
    write_report(run.work_folder / sample.report, score, pictures, run.settings, failures)
    return score.summary


def _table(run: Run, sample: Sample, name: str) -> pd.DataFrame:
    """As text, just as ``napari-tas score`` would read it."""
    parts = [
        pd.DataFrame(result.tables[name].cells(), columns=list(result.tables[name].kinds)).assign(
            sample=sample.name, path=printable(item.path), **result.source
        )
        for item, result in run.fields(sample.inputs)
    ]
    if not parts:
        raise InputError("None of its files could be counted.")
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def _pictures(run: Run, inputs: list[int] | None = None) -> Iterator[FieldSummary]:
    for _, result in run.fields(inputs):
        yield FieldSummary.model_validate_json(
            (run.work_folder / f"{result.name}.json").read_bytes()
        )
