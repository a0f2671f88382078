"""The table of nuclei, with the reason why a nucleus should not be scored."""

import numpy as np
import pandas as pd
from skimage.measure import regionprops_table

from napari_tas.core.arrays import LazyArray, Spacing


def describe_nuclei(
    labels: LazyArray, image: LazyArray | None = None, pixel_size: float | Spacing | None = None
) -> pd.DataFrame:
    """One row for each label: `label`, (`z`,) `y`, `x`, `area` and `excluded`."""
    labels = np.asarray(labels)
    table = pd.DataFrame(regionprops_table(labels, properties=("label", "centroid", "area")))
    table.columns = ["label", *"zyx"[-labels.ndim :], "area"]
    edge = np.union1d(labels[..., [0, -1]], labels[..., [0, -1], :])
    table["excluded"] = np.where(table["label"].isin(edge), "border", "")
    return table
