"""A matplotlib panel that follows napari's theme."""

from collections.abc import Callable
from typing import Any

import matplotlib as mpl
import napari
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from napari.utils.theme import get_theme

from napari_tas.core.colours import PALETTE


class Plot(FigureCanvasQTAgg):
    """Hidden until `show_drawing` gives it a function that fills an empty figure."""

    def __init__(self, viewer: "napari.Viewer", tooltip: str, height: int = 200) -> None:
        super().__init__(Figure(layout="constrained"))
        self._viewer = viewer
        self._drawing: Callable[[Figure], object] | None = None
        self.setToolTip(tooltip)
        self.setFixedHeight(height)
        self.hide()
        viewer.events.theme.connect(self._redraw)

    def show_drawing(self, drawing: Callable[[Figure], object]) -> None:
        self._drawing = drawing
        self._redraw()
        self.show()

    def _redraw(self) -> None:
        if self._drawing is None:
            return
        theme = get_theme(self._viewer.theme)
        ink, paper = theme.text.as_hex(), theme.background.as_hex()
        inked = ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color")
        style: Any = dict.fromkeys(inked, ink) | {
            "axes.facecolor": paper,
            "axes.prop_cycle": cycler(color=PALETTE),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "font.size": 8,
            "legend.frameon": False,
            "text.parse_math": False,  # A dollar sign in a class name is just that.
        }
        with mpl.rc_context(style):
            self.figure.clear()
            self.figure.set_facecolor(paper)
            self._drawing(self.figure)
            # Ticks are made while drawing, and take the style that holds then.
            self.draw()
