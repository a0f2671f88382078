"""Telling a click on the canvas from a drag that pans the view."""

from collections.abc import Generator
from typing import Any

import numpy as np

_LONGEST_CLICK = 4  # screen pixels


def is_click(event: Any) -> Generator[None, None, bool]:
    """For ``yield from`` in a mouse drag callback. napari updates `event` at each yield."""
    pressed = np.array(event.pos)
    yield
    while event.type == "mouse_move":
        yield
    return bool(np.abs(event.pos - pressed).max() <= _LONGEST_CLICK)
