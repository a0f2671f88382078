"""What the pages of the widget have in common."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QSize
from qtpy.QtWidgets import QWidget

from napari_tas.core.arrays import Array
from napari_tas.core.errors import InputError
from napari_tas.io.inputs import Input
from napari_tas.io.settings import ReadSettings
from napari_tas.phenotype.pictures import row_name, row_picture
from napari_tas.phenotype.sets import MeasuredSet
from napari_tas.plugin.phenotype.browse import open_example
from napari_tas.plugin.widgets.controls import column, row
from napari_tas.plugin.widgets.gallery import Gallery

if TYPE_CHECKING:
    from napari_tas.plugin.widgets.phenotype.widget import ClassifyWidget

_THUMBNAIL = 92
_MOST_FAILURES_SHOWN = 5


class Page(QWidget):
    """One tab. The `host` runs its jobs and shows its messages."""

    def __init__(self, host: "ClassifyWidget") -> None:
        super().__init__()
        self.host = host

    def lay_out(self, *parts: QWidget, stretch: QWidget | None = None) -> None:
        layout = column(*parts, stretch=stretch, on=self).layout()
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addStretch()  # For as long as `stretch` is hidden.

    def set_buttons(self, folder: str, table: str, choose: Callable[[Path], object]) -> QWidget:
        """Buttons that ask for a set, with the tooltips `folder` and `table`."""
        host = self.host

        def chosen(path: Path | None) -> None:
            if path:
                choose(path)

        return row(
            host.button("Folder…", folder, lambda: chosen(host.ask_folder("Choose a folder"))),
            host.button(
                "CSV…", table, lambda: chosen(host.ask_open("Choose a table", "Tables (*.csv)"))
            ),
        )


class ExampleGallery(Gallery):
    """Thumbnails of a set's rows. Choosing one opens it in the viewer."""

    def __init__(self, host: "ClassifyWidget", tooltip: str) -> None:
        super().__init__(tooltip, side=_THUMBNAIL, caption_lines=2)
        self._host = host
        self._rows = pd.DataFrame()
        self._items: Mapping[str, Input] = {}
        self._settings = ReadSettings()
        self._caption: Callable[[Any], str] = str
        self.setMinimumHeight(self.gridSize().height() + 4)
        self.chosen.connect(self._open)
        self.hide()

    def sizeHint(self) -> QSize:
        return self.minimumSize()  # It grows into whatever room the page has left.

    def show_rows(
        self, measured: MeasuredSet, rows: pd.DataFrame, caption: Callable[[Any], str]
    ) -> None:
        self._rows, self._items, self._caption = rows, measured.items, caption
        self._settings = ReadSettings.resolve(measured.settings)
        self.show_items(len(rows), self._picture, lambda item: caption(rows.iloc[item]))
        self.setVisible(len(rows) > 0)

    @property
    def current_row(self) -> int | None:
        """The chosen picture's row in its set."""
        return None if self.current is None else int(self._rows.index[self.current])

    def _source(self, item: int) -> tuple[dict[str, Any], Input, ReadSettings]:
        example = self._rows.iloc[item].to_dict()
        return example, self._items.get(example["path"], Input(example["path"])), self._settings

    def _picture(self, item: int) -> Array:
        try:
            return row_picture(*self._source(item), _THUMBNAIL)
        except InputError:  # Opening it names the cause.
            return np.full((1, 1, 3), 64, np.uint8)

    def _open(self, item: int) -> None:
        with self._host.reporting():
            example, files, settings = self._source(item)
            open_example(self._host.viewer, example, files, settings)
            caption = self._caption(self._rows.iloc[item]).replace("\n", " ")
            self._host.say(f"{row_name(example)}: {caption}. The arrow keys go to the next.")


def failure_lines(failures: Sequence[str]) -> list[str]:
    more = len(failures) - _MOST_FAILURES_SHOWN
    lines = [f"⚠ Not used: {failure}" for failure in failures[:_MOST_FAILURES_SHOWN]]
    return lines + [f"⚠ {more} more files were not used; the command line names all."] * (more > 0)
