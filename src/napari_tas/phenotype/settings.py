"""Settings of the phenotype job."""

from typing import Literal

from pydantic import field_validator

from napari_tas.core.settings import Settings, option, split_list
from napari_tas.features.settings import FeatureSettings
from napari_tas.io.settings import ReadSettings
from napari_tas.learning.settings import ClassifierSettings
from napari_tas.segmentation.settings import CellSettings


def _as_texts(value: object) -> object:
    """Lists may be written ``"a,b"``, and channels may be numbers."""
    if isinstance(value, list | tuple):
        return tuple(map(str, value))
    return split_list(str(value)) if isinstance(value, str | int) else value


class MeasureSettings(CellSettings, FeatureSettings):
    """What is measured in a field of view."""

    crop: bool = option(
        False,
        "Find the cells and measure each one, instead of the whole field.",
        title="Crop to cells",
    )
    channels: tuple[str, ...] = option(
        (), "The channels to measure, by name or by index from 0. By default all.", expert=True
    )
    nuclear: str | None = option(
        None,
        "The channel of the nuclear stain, by name or by index from 0. "
        "By default a usual name (DAPI, Hoechst, ...), or blue.",
        expert=True,
        coerce_numbers_to_str=True,
    )

    _split_channels = field_validator("channels", mode="before")(_as_texts)

    @property
    def finds_cells(self) -> bool:
        return self.crop or self.interphase_only


class SetSettings(ReadSettings, MeasureSettings):
    """How a set of files is read and measured."""

    labels_column: str | None = option(
        None,
        "The column of the set's table that gives each image's own label image. "
        "Each of its regions is then measured.",
        expert=True,
    )
    most_cells: int = option(
        10_000,
        "The most cells to use, shared evenly between the files. A file with more than its share "
        "gives a random sample. Time and memory grow with this number.",
        expert=True,
        ge=10,
    )


class GroupSettings(Settings):
    group: str | None = option(
        None,
        "The column whose images belong together, such as well, plate or compound "
        "(several: plate,well). By default each image stands alone.",
        title="Group by",
    )


class TrainSettings(ClassifierSettings, GroupSettings, SetSettings):
    """How a classifier is trained and validated."""

    folds: int | None = option(
        None,
        "The number of parts that are held out in turn. By default 5, or one for each group if "
        "those are fewer. As many folds as groups leaves one group out.",
        expert=True,
        ge=2,
    )
    splits: int = option(
        0,
        "Also validate on this many random class-balanced 4/5 : 1/5 splits. The paper uses 1000.",
        expert=True,
        ge=0,
        le=100_000,
    )


class CompareSettings(TrainSettings):
    """Which feature sets are compared."""

    features: tuple[str, ...] = option(  # type: ignore[assignment]
        ("tas", "haralick", "zernike", "tas+haralick", "pftas", "mtas"),
        "The feature sets to compare; + joins several. The random splits use the first.",
        min_length=1,
    )
    regions: Literal["both", "field", "cells"] = option(
        "both", "Compare on whole fields, on cropped cells, or on both."
    )
    splits: int = option(
        1000, "Random class-balanced splits for the accuracy per class.", ge=0, le=100_000
    )


class PredictSettings(Settings):
    """How a model is applied to images that differ from those it was trained on."""

    each_cell: bool = option(
        False,
        "Find the cells and classify each one, though the model was trained on whole fields or "
        "on given labels. A model that was trained with --crop does this anyway, and better.",
    )
    use_channels: tuple[str, ...] = option(
        (),
        "The image's channels that stand for the model's, in the model's order, by name or by "
        "index from 0. By default they are matched by name.",
        expert=True,
    )
    any_pixel_size: bool = option(
        False,
        "Classify images even if their pixel size differs from that in training.",
        expert=True,
    )

    _split_channels = field_validator("use_channels", mode="before")(_as_texts)


class ApplySettings(ReadSettings, PredictSettings):
    """How files are read and classified."""


class MapSettings(PredictSettings):
    tile: int | None = option(
        None,
        "The side of each tile of a class map, in pixels. By default the size of the training "
        "images.",
        expert=True,
        ge=16,
    )


class ClusterSettings(Settings):
    clusters: int | None = option(
        None, "The number of clusters. By default the best separated of 2 to 10.", ge=2, le=1000
    )
    map_method: Literal["pca", "tsne"] = option(
        "pca",
        "The 2D map: pca keeps large distances, tsne keeps neighbours and is slower.",
        expert=True,
    )


class DifferenceSettings(GroupSettings):
    by: str = option("class", "The column that names each image's condition.")
    between: tuple[str, ...] = option(
        (), "The two conditions to compare. Needed when there are more than two."
    )
    group: str | None = option(
        None,
        "The column that names the independent samples, such as well or animal (several: "
        "plate,well). By default wells where the set names them, and otherwise images.",
        title="Group by",
    )
    permutations: int = option(
        9999, "How often the conditions are shuffled.", expert=True, ge=99, le=10**6
    )

    _split_conditions = field_validator("between", mode="before")(_as_texts)
