"""Everything that a batch depends on, so that one saved file repeats it."""

from napari_tas.core.settings import option
from napari_tas.fish.scoring.settings import ScoreSettings
from napari_tas.fish.settings import FishSettings
from napari_tas.io.settings import ReadSettings
from napari_tas.phenotype.settings import MeasureSettings, PredictSettings


class BatchSettings(ReadSettings):
    """What every batch has."""

    plate_map: str | None = option(
        None, "A CSV with a 'well' column (and 'plate'), whose other columns join the results."
    )


class FeatureBatchSettings(BatchSettings, MeasureSettings):
    """The settings of ``napari-tas features``."""


class PredictBatchSettings(BatchSettings, PredictSettings):
    """The settings of ``napari-tas predict``."""


class FishBatchSettings(BatchSettings, ScoreSettings, FishSettings):
    """The settings of ``napari-tas fish``."""

    model: str | None = option(
        None, "A dot model (.tasmodel) that tells real signals from artefacts."
    )
