"""From results to layers that lie exactly on their source, and are updated by a second run."""

from collections.abc import Sequence
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points

from napari_tas.core.errors import InputError
from napari_tas.io.atomic import PathLike
from napari_tas.io.tables import write_table

L = TypeVar("L", bound=Layer)

# Beyond this many cells, a table padded to its highest id would cost more than it gives.
_MAX_PADDED_CELLS = 20_000_000
# Kept outside layer metadata, so that renamed layers are found and copies of them are not.
_outputs: WeakKeyDictionary[Layer, WeakValueDictionary[str, Layer]] = WeakKeyDictionary()


def placement(source: Layer, axes: Sequence[int]) -> dict[str, Any]:
    """The attributes that put a layer on the given axes of `source`."""
    axes = list(axes)
    square, homogeneous = np.ix_(axes, axes), np.ix_([*axes, -1], [*axes, -1])
    shear = np.eye(source.ndim)
    if np.ndim(source.shear) == 2:
        shear = np.array(source.shear)
    else:
        shear[np.triu_indices(source.ndim, 1)] = source.shear
    return {
        "scale": np.take(source.scale, axes),
        "translate": np.take(source.translate, axes),
        "rotate": source.rotate[square],
        "shear": shear[square],
        "affine": source.affine.affine_matrix[homogeneous],
        "units": [source.units[axis] for axis in axes],
        "axis_labels": [source.axis_labels[axis] for axis in axes],
    }


def find_output(viewer: ViewerModel, source: Layer, role: str) -> Layer | None:
    """The layer that `show_output` made for this source and role, if it is still open."""
    layer = _outputs[source].get(role) if source in _outputs else None
    return layer if layer is not None and layer in viewer.layers else None


def show_output(
    viewer: ViewerModel, source: Layer, role: str, kind: type[L], data: Any, **style: Any
) -> L:
    """Add a layer named after `source` and `role` on the source's last axes, or update it.

    `style` applies to a new layer only, so a second run keeps how the user set it to look.
    """
    require_open(viewer, source)
    ndim = np.shape(data)[1] if kind is Points else data.ndim
    place = placement(source, range(source.ndim - ndim, source.ndim))
    layer = find_output(viewer, source, role)
    if layer is not None and layer.ndim == ndim:
        if kind is Points:
            layer.selected_data = set()
        layer.data = data
        for name, before in placement(layer, range(ndim)).items():
            if not np.array_equal(before, place[name]):  # Each assignment redraws the layer.
                setattr(layer, name, place[name])
        return layer
    layer = kind(data, name=f"{source.name} {role}", **place, **style)
    _outputs.setdefault(source, WeakValueDictionary())[role] = layer
    viewer.add_layer(layer)
    return layer


def require_open(viewer: ViewerModel, layer: Layer) -> None:
    if layer not in viewer.layers:
        raise InputError(f"'{layer.name}' is no longer open. Choose a layer and run again.")


def set_region_table(layer: Labels, table: pd.DataFrame) -> None:
    """Attach a table with a ``label`` column to a Labels layer.

    napari's hover reads the column ``index`` and its table widget reads the row position, so
    both are right only when row n describes label n. Missing ids get empty rows.
    """
    rows = int(table["label"].max()) + 1 if len(table) else 1
    features = table.set_axis(table["label"].to_numpy())
    if features.index.is_unique and (rows - len(table)) * table.shape[1] <= _MAX_PADDED_CELLS:
        # Nullable types keep counts whole and flags true or false beside the empty rows.
        for name, dtype in features.dtypes.items():
            if isinstance(dtype, np.dtype) and dtype.kind in "iub":
                features[name] = pd.array(features[name].to_numpy())
        features = features.reindex(range(rows))
    features.insert(0, "index", features.index)
    layer.features = features.reset_index(drop=True)


def add_region_columns(layer: Labels, table: pd.DataFrame) -> None:
    """`set_region_table`, keeping the layer's other columns, which may be the user's own."""
    old = layer.features
    key = next((name for name in ("label", "index") if name in old), None)
    ids = pd.to_numeric(old[key], errors="coerce") if key else old.index
    kept = old.drop(columns=["index", *table.columns], errors="ignore").set_axis(ids)
    kept = kept[kept.index.notna() & ~kept.index.duplicated(keep=False)]
    if kept.size:
        table = table.join(kept.reindex(table["label"]).set_axis(table.index))
    set_region_table(layer, table)


def region_table(layer: Labels | Points) -> pd.DataFrame:
    """A layer's feature table, without the padding that napari needs."""
    table = layer.features
    if not isinstance(layer, Labels) or "label" not in table:
        return table.copy()
    table = table[table["label"].notna()].drop(columns="index", errors="ignore")
    for name, dtype in table.dtypes.items():
        if hasattr(dtype, "numpy_dtype") and not table[name].hasnans:
            table[name] = table[name].astype(dtype.numpy_dtype)
    return table.reset_index(drop=True)


def export_table(layer: Labels | Points, path: PathLike) -> None:
    """Write a layer's feature table as CSV or Parquet."""
    table = region_table(layer)
    if table.empty:
        raise InputError(f"'{layer.name}' has no table yet. Measure it first.")
    write_table(table, path)


def go_to(viewer: ViewerModel, layer: Layer, position: Sequence[float], span: float = 0) -> None:
    """Centre the view on a pixel of `layer`, zoomed to show about `span` pixels if given."""
    world = layer.data_to_world(position)
    for axis, coordinate in enumerate(world[:-2], viewer.dims.ndim - layer.ndim):
        viewer.dims.set_point(axis, coordinate)
    viewer.scene.camera.center = tuple(world[-viewer.dims.ndisplay :])
    if span:
        viewer.scene.camera.zoom = 400 / (span * abs(layer.scale[-1]))
