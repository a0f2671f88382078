"""A batch's results laid out as on the plate."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.io.atomic import PathLike
from napari_tas.io.names import well_and_site, well_position
from napari_tas.io.tables import separator

PLATE_SHAPES = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48), (52, 99))
_TEXT = ("path", "channel_files", "plate", "well", "site", "sample", "excluded")
_PLACES = ("position", "time", "label", "z", "y", "x", "span")
_FIRST_CHOICE = ("count_", "probability_")
_ROWS_TO_TELL_TYPES = 200


class PlateResults:
    """The wells of a results table. A column is read only when it is shown.

    A plate is a value of the `plate` column, or else a folder. Excluded nuclei do not count.
    """

    def __init__(self, table: PathLike) -> None:
        self.table = Path(table)
        self.head = self._first_rows()
        if "path" not in self.head:
            raise InputError(f"{self.table} has no 'path' column. Choose the table of a batch.")
        numeric = self.head.select_dtypes(["number", "bool"]).columns
        measured = [name for name in numeric if name not in (*_TEXT, *_PLACES, "reason")]
        self.columns = sorted(measured, key=lambda name: not name.startswith(_FIRST_CHOICE))
        rows = self._read([name for name in _TEXT if name in self.head])
        rows = rows.reindex(columns=_TEXT).astype(str).fillna("")
        rows["at"] = rows["well"].map(cache(well_position))
        self._rows = rows = rows[rows["at"].notna()]
        folders = list(map(cache(_plate_folder), rows["path"], rows["well"]))
        rows["plate"] = rows["plate"].where(rows["plate"] != "", folders)
        self.plates: list[str] = self._rows["plate"].unique().tolist()
        self.first_means = self.means(self.columns[0]) if self.plates and self.columns else None

    def means(self, column: str, plate: str | None = None) -> Array:
        """The mean of `column` in each well, as rows × columns; NaN where there is none."""
        rows = self._of(plate)
        values = pd.to_numeric(self._read([column])[column], errors="coerce").astype(float)
        last = np.max(rows["at"].tolist(), axis=0)
        grid = np.full(next(shape for shape in PLATE_SHAPES if (last < shape).all()), np.nan)
        scored = rows[rows["excluded"] == ""]
        for at, mean in values[scored.index].groupby(scored["at"]).mean().items():
            grid[at] = mean
        return grid

    def images(self, well: str, plate: str | None = None) -> list[list[Path]]:
        """The files of each field in a well."""
        rows, wanted = self._of(plate), well_position(well)
        fields = rows[[at == wanted for at in rows["at"]]].drop_duplicates("path")
        return [
            [Path(path).with_name(name) for name in names.split("; ")] if names else [Path(path)]
            for path, names in zip(fields["path"], fields["channel_files"], strict=True)
        ]

    def _of(self, plate: str | None) -> pd.DataFrame:
        if not self.plates:
            raise InputError(
                f"{self.table.name} has no wells. Run with a pattern that has {{well}}."
            )
        return self._rows[self._rows["plate"] == (plate or self.plates[0])]

    def _first_rows(self) -> pd.DataFrame:
        if self.table.suffix.lower() != ".parquet":
            return self._csv(nrows=_ROWS_TO_TELL_TYPES)
        import pyarrow.dataset

        return pyarrow.dataset.dataset(self.table).head(_ROWS_TO_TELL_TYPES).to_pandas()

    def _read(self, columns: list[str]) -> pd.DataFrame:
        if self.table.suffix.lower() == ".parquet":
            return pd.read_parquet(self.table, columns=columns)
        return self._csv(usecols=columns)

    def _csv(self, **options: Any) -> pd.DataFrame:
        types = dict.fromkeys(_TEXT, str)
        return pd.read_csv(self.table, sep=separator(self.table), dtype=types, **options)


def _plate_folder(path: str, well: str) -> str:
    """The folder of a file's plate, above any folder of its own that the well has."""
    file = Path(path)
    if file.suffix.lower() == ".zarr" and well not in file.name:  # It holds the whole plate.
        return path
    is_own = well_and_site(file.parent.name).get("well") == well
    return str(file.parent.parent if is_own else file.parent)
