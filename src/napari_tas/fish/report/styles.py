"""The colour and shape of each probe, in layers, plots and reports alike."""

from collections.abc import Iterable
from typing import NamedTuple


class Style(NamedTuple):
    """How a probe looks. Its shape tells it apart where its colour does not."""

    colour: str
    symbol: str  # napari's name for the shape
    glyph: str
    corners: int
    turn: int = 0


# Red leans to pink, which people with red-green blindness tell from green.
_STYLES = (
    Style("#ff4d94", "disc", "○", 16),
    Style("#3ddc5a", "square", "□", 4),
    Style("#56c8ff", "diamond", "◇", 4, 45),
    Style("#ffd23f", "triangle_up", "△", 3),
    Style("#c9a0ff", "triangle_down", "▽", 3, 180),
)
_BY_NAME = {"red": 0, "green": 1, "aqua": 2, "blue": 2, "cyan": 2, "yellow": 3, "gold": 3}


def probe_styles(probes: Iterable[str]) -> dict[str, Style]:
    """A probe named after a colour gets that colour; the others get what is left."""
    names = list(probes)
    named = {_BY_NAME[name.casefold()]: name for name in names if name.casefold() in _BY_NAME}
    chosen = {name: index for index, name in named.items()}
    free = (index for index in range(len(names) + len(_STYLES)) if index not in named)
    return {n: _STYLES[(chosen[n] if n in chosen else next(free)) % len(_STYLES)] for n in names}
