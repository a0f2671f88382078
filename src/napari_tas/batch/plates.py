"""Plate maps, joined to images by well."""

import re
from pathlib import Path, PurePath

from napari_tas.core.errors import InputError
from napari_tas.io.atomic import PathLike
from napari_tas.io.inputs import Input
from napari_tas.io.names import well_name, well_position
from napari_tas.io.tables import read_table


class PlateMap:
    """A table with a row for each `well` (and `plate`, if there are several) and what it holds."""

    def __init__(self, path: PathLike, items: list[Input]) -> None:
        self.path = Path(path)
        table = read_table(path, ["well"], optional=["plate", "sample"])
        self._rows: dict[tuple[str, str], dict[str, str]] = {}
        for line, row in zip(table.index, table.to_dict("records"), strict=True):
            position = well_position(row["well"])
            if position is None:
                raise InputError(
                    f"{path}, line {line}: '{row['well']}' is no well. Write it as B03."
                )
            row["well"] = well_name(*position)
            if self._rows.setdefault((row.get("plate", "").casefold(), row["well"]), row) != row:
                raise InputError(
                    f"{path}, line {line}: well {row['well']} is listed twice. Keep one row, "
                    "or tell the plates apart in a 'plate' column."
                )
        # The longest first, so that "plate 1" is not found in the place of "plate 1 b".
        plates = sorted({plate for plate, _ in self._rows}, key=lambda name: -len(name))
        names = "|".join(map(re.escape, filter(None, plates))) or "$^"
        self._named = re.compile(rf"(?<![^\W_])(?:{names})(?![^\W_])")
        # A lone plate need not be named in the paths. If it is, the other paths are other plates.
        is_lone = len(plates) == 1 and not any(self._plate_in(item.path) for item in items)
        self._unnamed = plates[0] if is_lone else ""

    def row(self, item: Input, well: str | None = None) -> dict[str, str]:
        """What the map says of `item`'s well; nothing if it does not list it.

        An item's plate is its `plate` column, or else the plate that its path names.
        """
        well = well or item.columns.get("well", "")
        plate = item.columns.get("plate", "").casefold() or self._plate_in(item.path)
        return self._rows.get((plate or self._unnamed, well)) or self._rows.get(("", well), {})

    def _plate_in(self, path: str) -> str:
        for part in reversed(PurePath(path.casefold()).parts):
            # A plate called 1 is a folder of that name: any file's name has a 1 somewhere.
            found = [
                name for name in self._named.findall(part) if name == part or not name.isdecimal()
            ]
            if found:
                return found[0]
        return ""

    def check(self, items: list[Input]) -> list[str]:
        """Refuses a map that fits no image; notes the images that it leaves out."""
        files = [item for item in items if not item.path.lower().endswith(".zarr")]
        unlisted = [item for item in files if not self.row(item)]
        if len(unlisted) == len(items):
            well = unlisted[0].columns.get("well")
            raise InputError(
                f"{self.path} fits none of the images: {unlisted[0].path} has "
                + (f"the well {well}" if well else "no well in its name")
                + ". Say where the names hold {well} and {plate} with --file-pattern."
            )
        note = f"{len(unlisted):,} of the images are in no well of {self.path.name}, such as "
        return [f"{note}{item.path}." for item in unlisted[:1]]


def open_plate_map(path: str | None, items: list[Input]) -> tuple[PlateMap | None, list[str]]:
    """The plate map, if there is one, and notes on how it fits `items`."""
    plate_map = PlateMap(path, items) if path else None
    return plate_map, plate_map.check(items) if plate_map else []
