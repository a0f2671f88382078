"""What scoring gives: plain records that print, serialise and fill the report."""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple, Self

from pydantic import BaseModel

from napari_tas.core.arrays import Array
from napari_tas.fish.scoring.intervals import Interval, ratio_interval, share_interval

INSUFFICIENT = "insufficient"
LACKS_A_COLOUR = "lacks a colour"


class Estimate(BaseModel):
    """`numerator` / `denominator` with its 95% interval. Shares are in %."""

    name: str
    value: float
    interval: Interval | None
    unit: str = ""
    numerator: int
    denominator: int
    text: str

    @classmethod
    def share(cls, name: str, count: int, total: int, limits: Iterable[Decimal] = ()) -> Self:
        low, high = share_interval(count, total)
        return cls(
            name=name,
            value=100 * count / total,
            interval=(100 * low, 100 * high),
            unit="%",
            numerator=count,
            denominator=total,
            text=_rounded(Fraction(100 * count, total), 1, limits) + "%",
        )

    @classmethod
    def ratio(cls, name: str, above: Array, below: Array, limits: Iterable[Decimal] = ()) -> Self:
        exact = Fraction(int(above.sum()), int(below.sum()))
        return cls(
            name=name,
            value=float(exact),
            interval=ratio_interval(above, below),
            numerator=int(above.sum()),
            denominator=int(below.sum()),
            text=_rounded(exact, 2, limits),
        )

    @property
    def exact(self) -> Fraction:
        """The value without rounding: only this is compared with a threshold."""
        return Fraction(self.numerator, self.denominator) * (100 if self.unit else 1)

    @property
    def interval_text(self) -> str:
        if self.interval is None:
            return ""
        digits = 1 if self.unit else 2
        return "–".join(f"{end:.{digits}f}" for end in self.interval) + self.unit


def _rounded(value: Fraction, digits: int, limits: Iterable[Decimal]) -> str:
    """With enough digits to stay on its side of each limit: 1.996 must not read 2.00."""
    exact_limits = [Fraction(limit) for limit in limits]
    while any((round(value, digits) >= limit) != (value >= limit) for limit in exact_limits):
        digits += 1
    return f"{float(round(value, digits)):.{digits}f}"


class Finding(NamedTuple):
    """What a rule makes of the scored nuclei."""

    summary: str
    verdict: str | None = None
    group: int | None = None
    estimates: tuple[Estimate, ...] = ()


class Correction(BaseModel):
    """A nucleus whose counts or exclusion were changed by hand."""

    field: str
    label: str
    automatic: str
    corrected: str


class Score(BaseModel):
    """The answer for one sample. `verdict` is None where the rule gives none."""

    sample: str
    assay: str
    verdict: str | None
    group: int | None
    summary: str
    rule: list[str]
    source: str
    roles: dict[str, str]
    nuclei: int
    excluded: dict[str, int]
    estimates: list[Estimate]
    patterns: list[Estimate]
    signals: dict[str, list[Estimate]]
    corrections: list[Correction]
    files: list[str]

    def __str__(self) -> str:
        left_out = ", ".join(f"{count} {reason}" for reason, count in self.excluded.items())
        rows = [*self.estimates, *self.patterns[:5]]
        width = max((len(row.name) for row in rows), default=0)
        return "\n".join(
            [
                f"{self.sample}: {self.assay}",
                f"  {self.summary}.",
                f"  {self.nuclei} nuclei scored; excluded: {left_out or 'none'}.",
                *(
                    f"  {row.name:<{width}} {row.text:>7}"
                    + (f"  (95% interval {row.interval_text})" if row.interval else "")
                    for row in rows
                ),
            ]
        )
