"""Measuring a set of files once, for training and for exploring."""

import math
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from napari_tas.core.errors import InputError, describe
from napari_tas.core.jobs import Job, Progress, blocking, finish, ordered_map
from napari_tas.io.atomic import PathLike
from napari_tas.io.inputs import Input, find_inputs, read_set
from napari_tas.io.names import natural_order
from napari_tas.phenotype.channels import Channels, fingerprints, sole_stain, spell
from napari_tas.phenotype.examples import Examples, ImageKind, examples_job, labelled_fields
from napari_tas.phenotype.sets import MeasuredSet, linked
from napari_tas.phenotype.settings import MeasureSettings, SetSettings

Inputs: TypeAlias = PathLike | Iterable[PathLike]


class _Field(NamedTuple):
    examples: Examples
    fingerprint: tuple[int, ...]
    unsampled: int


def measure_set_job(
    inputs: Inputs,
    *,
    executor: Executor | None = None,
    settings: MeasureSettings | None = None,
    **options: Any,
) -> Job[MeasuredSet]:
    """Measure files, folders or a table of paths once, to explore them in several ways.

    Where no table gives an image's `class`, that is the name of its folder. `options` are
    fields of `SetSettings`.
    """
    settings = SetSettings.resolve(settings, **options)
    yield Progress("Finding images")
    items = [
        replace(item, columns={"class": Path(item.path).parent.name} | item.columns)
        for item in find_inputs(inputs, settings)
    ]
    sources = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    items = _with_label_paths(items, sources[0], settings)
    return (yield from measure_items_job(items, settings, executor))


measure_set = blocking(measure_set_job)


def class_items(source: PathLike, settings: SetSettings) -> list[Input]:
    """The files of a folder of class folders, or of a table with `path` and `class`."""
    items = _with_label_paths(read_set(source, settings)["item"].tolist(), source, settings)
    # One order, so that a folder and its table, however sorted, give the same folds.
    return sorted(items, key=lambda item: natural_order(item.path))


def measure_items_job(
    items: Sequence[Input], settings: SetSettings, executor: Executor | None = None
) -> Job[MeasuredSet]:
    """Measure what can be read. Files unlike most of the others are named as failures."""
    outcomes: list[list[_Field] | str] = []
    measure = partial(_measure, settings, settings.most_cells / len(items))
    for outcome in ordered_map(partial(measure, None), items, executor):
        outcomes.append(outcome)
        yield Progress("Measuring images", len(outcomes), len(items))
    parts = [part.examples for each in outcomes if isinstance(each, list) for part in each]
    if not parts:
        raise InputError(f"None of the {len(items)} images could be used. {outcomes[0]}")
    if not any(part.usable.any() for part in parts):
        reasons = Counter(reason for part in parts for reason in part.rows.reasons)
        cause = reasons.most_common(1)[0][0] if reasons else "the label images are empty"
        raise InputError(f"Nothing could be measured in this set: {cause}. Check the channels.")
    usual = _commonest([part.kind for part in parts if part.usable.any()])
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, list) and any(_differs(p.examples, usual) for p in outcome):
            yield Progress("Matching channels", index, len(items))
            outcomes[index] = measure(usual, items[index])
    return _assemble(items, outcomes, usual, settings)


def blame(path: str, error: Exception) -> str:
    """A failure's cause, after the name of its file."""
    cause = describe(error)
    return cause if path in cause else f"{path}: {cause}"


def warn_of(failures: Iterable[str]) -> None:
    """Tell a Python caller what commands print and widgets show."""
    if lines := "\n".join(failures):
        warnings.warn(f"These files were not used:\n{lines}", stacklevel=3)


def _with_label_paths(items: list[Input], table: PathLike, settings: SetSettings) -> list[Input]:
    """Label images are listed as the images are: relative to the table."""
    name, folder = settings.labels_column, Path(table).absolute().parent
    return [
        replace(item, columns=item.columns | {name: str(folder / item.columns[name])})
        if name and item.columns.get(name)
        else item
        for item in items
    ]


def _measure(
    settings: SetSettings, share: float, usual: ImageKind | None, item: Input
) -> list[_Field] | str:
    try:
        measured, views = [], list(labelled_fields(item, settings))
        for view, labels in views:
            channels = Channels.of(view, settings)
            is_free = not settings.channels and settings.nuclear is None
            may_be_grey = is_free and (not usual or len(usual.channels.measured) == 1)
            if may_be_grey and (stain := sole_stain(view)) is not None:
                channels = channels.only(stain)
            elif usual:
                channels = channels.ordered_like(usual.channels)
            examples = finish(examples_job(view, channels, settings, labels))
            if usual and _differs(examples, usual):
                raise InputError(
                    f"It is {_spell(examples.kind)}, but most of the set is {_spell(usual)}. "
                    "Remove it, or choose channels that all images have with --channels."
                )
            kept = _sampled(examples, math.ceil(share / len(views)))
            unsampled = len(examples.usable) - len(kept.usable)
            measured.append(_Field(kept, fingerprints(view, channels.measured), unsampled))
        return measured
    except Exception as error:  # One bad file must not cost the others.
        return blame(item.path, error)


def _sampled(examples: Examples, most: int) -> Examples:
    """At most so many rows, in as little memory as will do."""
    rows, origin, usable, kind = examples
    kept = np.sort(np.random.default_rng(0).permutation(len(usable))[:most])
    reasons = [rows.reasons[row] for row in kept]
    rows = rows._replace(
        places={}, values=rows.values[kept].astype("f4"), reasons=reasons, labels=None
    )
    origin = {name: [column[row] for row in kept] for name, column in origin.items()}
    return Examples(rows, origin, usable[kept], kind)


def _differs(examples: Examples, usual: ImageKind) -> bool:
    return bool(examples.usable.any()) and not examples.kind.fits(usual)


def _spell(kind: ImageKind) -> str:
    return f"{kind.ndim}D with {spell([kind.channels.names[i] for i in kind.channels.measured])}"


def _commonest(kinds: list[ImageKind]) -> ImageKind:
    # Where some colour pictures use all their channels, the others are measured in full too.
    full = {kind.channels.names: kind for kind in kinds if len(kind.channels.measured) > 1}
    kinds = [full.get(k.channels.names, k) if len(k.channels.measured) == 1 else k for k in kinds]
    layouts = Counter(kind.layout for kind in kinds)
    names = Counter(kind.channels for kind in kinds)
    return max(kinds, key=lambda kind: (layouts[kind.layout], names[kind.channels]))


def _assemble(
    items: Sequence[Input],
    outcomes: list[list[_Field] | str],
    usual: ImageKind,
    settings: SetSettings,
) -> MeasuredSet:
    records: list[dict[str, Any]] = []
    fields: list[Examples] = []
    places: dict[object, int] = {}
    keys = []
    for item, outcome in zip(items, outcomes, strict=True):
        for examples, fingerprint, _ in outcome if isinstance(outcome, list) else ():
            fields.append(examples)
            columns = examples.origin | {"reason": examples.rows.reasons}
            for values in zip(*columns.values(), strict=True):
                row = dict(zip(columns, values, strict=True))
                records.append({"path": item.path} | item.columns | row)
                place = (item.path, row.get("position"))
                keys.append(
                    [places.setdefault(k, len(places)) for k in (place, fingerprint or place)]
                )
    table, usable = pd.DataFrame(records), np.concatenate([part.usable for part in fields])
    fields = [part for part in fields if part.usable.any()]
    kinds = [part.kind for part in fields]
    typical = replace(usual, side=int(np.median([kind.side for kind in kinds])), blank=())
    return MeasuredSet(
        table=table[usable].drop(columns="reason").reset_index(drop=True),
        values=np.concatenate([part.rows.values[part.usable] for part in fields]),
        names=fields[0].rows.names,
        images=linked(*np.array(keys)[usable].T),
        kind=reduce(ImageKind.merged_with, dict.fromkeys(kinds), typical),
        settings=settings,
        items={item.path: item for item in items},
        left_out=table[~usable].reset_index(drop=True),
        failures=tuple(outcome for outcome in outcomes if isinstance(outcome, str)),
        unsampled=sum(p.unsampled for each in outcomes if isinstance(each, list) for p in each),
    )
