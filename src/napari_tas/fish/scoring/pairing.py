"""Fusion and break-apart: the signals of two probes, paired one to one."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.fish.scoring.rules import FUSED, Pairing
from napari_tas.fish.scoring.table import field_names, refuse_rows, text, whole_numbers
from napari_tas.fish.tally import COUNT_PREFIX

_ROUNDING = 1e-9


def with_pairs(
    counts: pd.DataFrame,
    nuclei: pd.DataFrame,
    columns: Mapping[str, str],
    dots: pd.DataFrame | None,
    pairing: Pairing,
) -> pd.DataFrame:
    """`counts` with ``fused`` and ``lone <role>``. A ``fused`` cell overrules the dots."""
    stated = text(nuclei[FUSED]) != "" if FUSED in nuclei else pd.Series(False, nuclei.index)
    stated, most = stated.to_numpy(bool), counts.min(axis=1).to_numpy()
    fused = np.zeros(len(counts), np.int64)
    if stated.any():
        fused[stated] = whole_numbers(nuclei[FUSED][stated])
        fault = (
            f"{{}} fused signals exceed a probe's count. {COUNT_PREFIX}… includes the fused ones"
        )
        refuse_rows(nuclei[FUSED], pd.Series(fused > most), fault)
    if not stated.all():
        if dots is None:
            raise InputError(
                "This assay pairs signals, so it needs dots.csv beside the table (or --dots), "
                f"or a column '{FUSED}' with the number of pairs in every nucleus."
            )
        fused[~stated] = count_fused(nuclei[~stated], columns, dots, pairing)
    fused = np.minimum(fused, most)
    lone = {f"lone {role}": counts[role] - fused for role in counts}
    return pd.DataFrame({**counts, FUSED: fused, **lone})


def count_fused(
    nuclei: pd.DataFrame, columns: Mapping[str, str], dots: pd.DataFrame, pairing: Pairing
) -> Array:
    """For each nucleus, the most pairs that can be made with no signal in two of them."""
    if missing := {"probe", "label", "signals", "y", "x"} - set(dots) or {"label"} - set(nuclei):
        raise InputError(
            f"Pairing needs the column '{min(missing)}', as napari-tas fish writes it."
        )
    keys = _keys(nuclei)
    if not keys.is_unique:
        raise InputError("Nuclei of one field share a label, so their dots cannot be told apart.")
    rows = keys.get_indexer(_keys(dots))
    signals = whole_numbers(dots["signals"]).to_numpy() * (rows >= 0)
    probes = text(dots["probe"]).str.casefold().to_numpy()
    own = [
        np.repeat(
            np.arange(len(dots)), signals * (probes == name.removeprefix(COUNT_PREFIX).casefold())
        )
        for name in columns.values()
    ]
    by_hand = text(nuclei["review"]).eq("corrected").to_numpy(bool) if "review" in nuclei else False
    for name, index in zip(columns.values(), own, strict=True):
        differs = whole_numbers(nuclei[name]).ne(np.bincount(rows[index], minlength=len(nuclei)))
        fault = f"{name} is {{}}, unlike the dots. Use this run's dots, or fill in '{FUSED}'"
        refuse_rows(nuclei[name], differs & np.logical_not(by_hand), fault)
    first, second = own
    if not (len(first) and len(second)):
        return np.zeros(len(nuclei), np.int64)
    both = np.concatenate(own)
    # One more axis keeps the signals of different nuclei out of each other's reach.
    places = np.column_stack([_in_pair_distances(dots.iloc[both], pairing), 2.0 * rows[both]])
    near = KDTree(places[: len(first)]).sparse_distance_matrix(
        KDTree(places[len(first) :]), 1 + _ROUNDING, output_type="ndarray"
    )
    graph = csr_array((np.ones(len(near)), (near["i"], near["j"])), (len(first), len(second)))
    paired = maximum_bipartite_matching(graph, perm_type="column") >= 0
    return np.bincount(rows[first][paired], minlength=len(nuclei))


def _keys(table: pd.DataFrame) -> pd.MultiIndex:
    labels = pd.to_numeric(table["label"], errors="coerce").astype(float)
    return pd.MultiIndex.from_arrays([field_names(table), labels])


def _in_pair_distances(dots: pd.DataFrame, pairing: Pairing) -> Array:
    """Positions, scaled so that signals pair up to a distance of 1."""
    wanted = [*"zyx", "z_um", "y_um", "x_um", "size"]
    numbers = dots.reindex(columns=wanted).apply(pd.to_numeric, errors="coerce").astype(float)
    pixels, microns = numbers[wanted[:3]].to_numpy(), numbers[wanted[3:6]].to_numpy()
    calibrated = numbers["x_um"].notna().to_numpy() & (pairing.unit != "pixels")
    if pairing.unit == "um" and not calibrated.all():
        raise InputError(
            "No pixel size is known, so µm cannot be used. Set the pair unit (--pair-unit) to "
            "diameters or pixels."
        )
    places = np.where(calibrated[:, None], microns, pixels)
    places[:, 0] = np.nan_to_num(places[:, 0])
    if not np.isfinite(places).all():
        raise InputError("Some dots have no position. Use the table that napari-tas fish wrote.")
    if pairing.unit != "diameters":
        return places / pairing.distance
    diameters = numbers["size"].groupby(field_names(dots).to_numpy()).transform("median")
    if not (diameters > 0).all():
        raise InputError("These dots have no measured size. Set a pair distance in µm or pixels.")
    return places / (pairing.distance * diameters.to_numpy()[:, None])
