"""Opening a ``.tasmodel`` of either kind."""

from napari_tas.fish.learning.model import DotModel
from napari_tas.io.atomic import PathLike
from napari_tas.learning.model_file import model_kind
from napari_tas.phenotype.model import PhenotypeModel


def load_model(path: PathLike) -> PhenotypeModel | DotModel:
    """Open a phenotype model or a dot model. It needs no other file, and runs no code."""
    if model_kind(path) == "dot model":
        return DotModel.load(path)
    return PhenotypeModel.load(path)
