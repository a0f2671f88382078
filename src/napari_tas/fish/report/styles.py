"""The colour and shape of each probe, in layers, plots and reports alike."""

import re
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
# Words in a probe's name that tell its style.
_WORDS = ("red|tritc|texas", "green|fitc|gfp", "aqua|blue|cyan", "yellow|gold")


def probe_styles(probes: Iterable[str]) -> dict[str, Style]:
    """A probe named after a colour or a dye gets that colour; the others get what is left."""
    names = list(probes)
    named = {
        index: name
        for name in names
        for index, words in enumerate(_WORDS)
        if re.search(words, name, re.IGNORECASE)
    }
    chosen = {name: index for index, name in named.items()}
    free = (index for index in range(len(names) + len(_STYLES)) if index not in named)
    return {n: _STYLES[(chosen[n] if n in chosen else next(free)) % len(_STYLES)] for n in names}
