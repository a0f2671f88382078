"""Colours for classes and probes, in layers, plots and reports alike."""

# After Okabe and Ito, then Tol: told apart with any common colour blindness, on dark or light.
PALETTE = (
    "#56b4e9",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#0072b2",
    "#d55e00",
    "#ddcc77",
    "#aa4499",
    "#999999",
)


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]
