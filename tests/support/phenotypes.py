"""Small simulated sets and models that the phenotype tests share."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from napari_tas.phenotype.channels import Channels
from napari_tas.phenotype.examples import ImageKind
from napari_tas.phenotype.sets import MeasuredSet
from napari_tas.phenotype.settings import MeasureSettings
from napari_tas.phenotype.training import train
from napari_tas.simulate.localisation import localisation_field, write_training_set

CLASSES = ["golgi", "membrane", "vesicles"]
ONE_CELL = (96, 96)


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory()


@functools.cache
def class_folders():
    """Five one-cell images of each class. Tests must not change them."""
    return write_training_set(Path(_scratch().name, "set"), CLASSES, 5, shape=ONE_CELL)


@functools.cache
def field_model():
    return train(class_folders())


def one_cell(name, seed=100):
    return localisation_field(name, seed, ONE_CELL)


def mixed_field(seed=100, shape=(270, 360)):
    return localisation_field(CLASSES, seed, shape)


def two_of_each(field):
    """Labels of two cells of each class, with their classes."""
    return pd.Series(field.classes).groupby(field.classes).head(2).to_dict()


def set_of(values, images=None, **columns):
    """A measured set with the given features and columns, and no files behind it."""
    rows = len(values)
    images = np.arange(rows) if images is None else np.asarray(images)
    table = pd.DataFrame({"path": [f"{image}.tif" for image in images], **columns})
    kind = ImageKind(Channels(("0",), (0,)), "field", ndim=2, side=64)
    return MeasuredSet(table, np.asarray(values, float), (), images, kind, MeasureSettings())


def damage(content, rng):
    """Replace one value, somewhere in nested JSON, by an odd one."""
    key = list(content if isinstance(content, dict) else range(len(content)))[
        rng.integers(len(content))
    ]
    if isinstance(content[key], dict | list) and content[key] and rng.random() < 0.85:
        damage(content[key], rng)
    else:
        content[key] = [None, -1, 0, 7, "x", [], {}, 1e300][rng.integers(8)]
