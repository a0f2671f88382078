"""The kinds of scoring rule. A new kind is a subclass of `Kind`, listed in `Rule`.

Thresholds are decimals, and are compared with exact fractions.
"""

import itertools
from abc import abstractmethod
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from napari_tas.fish.scoring.result import Estimate, Finding
from napari_tas.fish.scoring.settings import PairUnit

FUSED = "fused"
Limit = Annotated[Decimal, Field(ge=0, le=10_000, decimal_places=20)]
Percent = Annotated[Decimal, Field(gt=0, le=100, decimal_places=20)]


class Part(BaseModel):
    """A table of an assay file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Span(Part):
    """From `min`, included, to `below`, not included."""

    min: Limit = Decimal(0)
    below: Limit | None = None

    def holds(self, value: Fraction) -> bool:
        return Fraction(self.min) <= value and (self.below is None or value < Fraction(self.below))

    @property
    def limits(self) -> list[Decimal]:
        return [self.min] if self.below is None else [self.min, self.below]

    def __str__(self) -> str:
        ends = [f"≥ {self.min}"] if self.min or self.below is None else []
        return " and ".join(ends if self.below is None else [*ends, f"< {self.below}"])


class Pairing(Part):
    """Two signals are fused when their centres are at most `distance` apart."""

    distance: float = Field(gt=0)
    unit: PairUnit

    def __str__(self) -> str:
        unit = {"um": "µm", "diameters": "signal diameters"}.get(self.unit, self.unit)
        return f"{self.distance:g} {unit}"


class Kind(Part):
    """What a rule does. `counts` has a row per scored nucleus and a column per role."""

    # Whether a nucleus that lacks a colour is excluded. In most assays that would hide deletions.
    NEEDS_EVERY_COLOUR: ClassVar[bool] = False

    def check(self, probes: list[str]) -> None:
        """Raise `ValueError` unless the rule fits the assay's `probes`."""

    def expected(self, probes: list[str]) -> list[str]:
        """The probes that most nuclei must show for a verdict to mean anything."""
        return []

    @abstractmethod
    def describe(self, probes: list[str]) -> list[str]:
        """The rule in sentences."""

    @abstractmethod
    def apply(self, counts: pd.DataFrame, patterns: "pd.Series[int]") -> Finding:
        """The finding, given also how many nuclei have each pattern, the commonest first."""


class Counts(Kind):
    """Shares and means alone."""

    kind: Literal["counts"]

    def describe(self, probes: list[str]) -> list[str]:
        return ["Signals are counted per nucleus. No rule is applied."]

    def apply(self, counts: pd.DataFrame, patterns: "pd.Series[int]") -> Finding:
        commonest = Estimate.share("", int(patterns.iloc[0]), len(counts))
        return Finding(f"The commonest pattern is {patterns.index[0]} ({commonest.text})")


class Group(Part):
    number: int
    ratio: Span
    mean: Span
    verdict: str | None = None
    note: str = ""


class Amplification(Kind):
    """Groups by Σ target / Σ control and the mean of the target, which is the first probe."""

    NEEDS_EVERY_COLOUR: ClassVar[bool] = True

    kind: Literal["amplification"]
    groups: list[Group] = Field(min_length=1, max_length=20)

    @model_validator(mode="after")
    def _each_sample_has_one_group(self) -> Self:
        ratios = {Decimal(0), *(end for group in self.groups for end in group.ratio.limits)}
        means = {Decimal(0), *(end for group in self.groups for end in group.mean.limits)}
        for ratio, mean in itertools.product(sorted(ratios), sorted(means)):
            if (found := len(self._groups(Fraction(ratio), Fraction(mean)))) != 1:
                raise ValueError(f"ratio {ratio} with mean {mean} lies in {found} groups, not one")
        return self

    def check(self, probes: list[str]) -> None:
        if len(probes) != 2:
            raise ValueError("this rule needs exactly two probes")

    def _groups(self, ratio: Fraction, mean: Fraction) -> list[Group]:
        return [each for each in self.groups if each.ratio.holds(ratio) and each.mean.holds(mean)]

    def describe(self, probes: list[str]) -> list[str]:
        target, control = probes
        return [
            f"Ratio = Σ {target} / Σ {control}. Nuclei that lack a colour are excluded.",
            *(
                f"Group {group.number}: ratio {group.ratio}, mean {target} {group.mean}: "
                f"{group.verdict or group.note or 'no verdict'}."
                for group in self.groups
            ),
        ]

    def apply(self, counts: pd.DataFrame, patterns: "pd.Series[int]") -> Finding:
        name, control_name = counts.columns
        target, control = counts.to_numpy().T
        ratio_limits = [end for group in self.groups for end in group.ratio.limits]
        mean_limits = [end for group in self.groups for end in group.mean.limits]
        ratio = Estimate.ratio(f"{name}/{control_name} ratio", target, control, ratio_limits)
        mean = Estimate.ratio(f"Mean {name}", target, np.ones(len(target)), mean_limits)
        (group,) = self._groups(ratio.exact, mean.exact)
        summary = f"Group {group.number}, {group.verdict or group.note or 'no verdict'}"
        summary += f": ratio {ratio.text}, mean {name} {mean.text}"
        return Finding(summary, group.verdict, group.number, (ratio, mean))


class Aneuploidy(Kind):
    """Euploid when most nuclei are normal; aneuploid when most share one abnormal pattern."""

    kind: Literal["aneuploidy"]
    normal: dict[str, NonNegativeInt]
    normal_percent: Percent
    abnormal_percent: Percent

    def check(self, probes: list[str]) -> None:
        if not probes or set(self.normal) != set(probes):
            raise ValueError("rule.normal must give a count for each of the probes")

    def describe(self, probes: list[str]) -> list[str]:
        return [
            f"Euploid if ≥ {self.normal_percent}% of nuclei are normal ({_signals(self.normal)}).",
            f"Aneuploid if ≥ {self.abnormal_percent}% share one abnormal pattern.",
            "Otherwise uninformative.",
        ]

    def apply(self, counts: pd.DataFrame, patterns: "pd.Series[int]") -> Finding:
        abnormal = counts[counts.ne(pd.Series(self.normal)).any(axis=1)].value_counts()
        total, alike = len(counts), int(abnormal.iloc[0]) if len(abnormal) else 0
        normal = Estimate.share(
            "Normal nuclei", total - int(abnormal.sum()), total, [self.normal_percent]
        )
        other = Estimate.share("Commonest other pattern", alike, total, [self.abnormal_percent])
        if normal.exact >= Fraction(self.normal_percent):
            verdict, found = "euploid", f"{normal.text} of nuclei are normal"
        elif other.exact >= Fraction(self.abnormal_percent):
            pattern = _signals(dict(zip(counts.columns, abnormal.index[0], strict=True)))
            verdict, found = "aneuploid", f"{other.text} of nuclei have {pattern}"
        else:
            verdict = "uninformative"
            found = f"{normal.text} of nuclei are normal, and {other.text} share another pattern"
        return Finding(f"{verdict.capitalize()}: {found}", verdict, None, (normal, other))


def _signals(counts: dict[str, int]) -> str:
    return ", ".join(f"{count}×{probe}" for probe, count in counts.items())


class Share(Kind):
    """Positive when enough nuclei meet every condition in `abnormal`.

    A condition is on a probe's count, or, with `pairing`, on ``fused`` or ``lone <probe>``.
    """

    kind: Literal["share"]
    abnormal: dict[str, Span] = Field(min_length=1)
    cutoff_percent: Percent | None = None
    pairing: Pairing | None = None

    def check(self, probes: list[str]) -> None:
        if self.pairing and len(probes) != 2:
            raise ValueError("pairing needs exactly two probes")
        known = [*probes, FUSED, *(f"lone {p}" for p in probes)] if self.pairing else probes
        if unknown := self.abnormal.keys() - set(known):
            raise ValueError(f"rule.abnormal names {min(unknown)}: use {', '.join(known)}")

    def expected(self, probes: list[str]) -> list[str]:
        """All but those whose loss is what the rule looks for."""
        return [name for name in probes if name not in self.abnormal or self.abnormal[name].min]

    def describe(self, probes: list[str]) -> list[str]:
        conditions = " and ".join(f"{name} {span}" for name, span in self.abnormal.items())
        lines = [f"A nucleus is abnormal if these counts hold: {conditions}."]
        if self.pairing:
            lines.append(
                f"Signals pair one to one, and are fused if their centres are at most "
                f"{self.pairing} apart."
            )
        if self.cutoff_percent is None:
            return [*lines, "No cut-off is set, so there is no verdict."]
        return [*lines, f"Positive if ≥ {self.cutoff_percent}% of nuclei are abnormal."]

    def apply(self, counts: pd.DataFrame, patterns: "pd.Series[int]") -> Finding:
        abnormal = np.ones(len(counts), bool)
        for name, span in self.abnormal.items():
            meeting = [count for count in counts[name].unique() if span.holds(Fraction(int(count)))]
            abnormal &= counts[name].isin(meeting).to_numpy()
        cutoffs = [] if self.cutoff_percent is None else [self.cutoff_percent]
        share = Estimate.share("Abnormal nuclei", int(abnormal.sum()), len(counts), cutoffs)
        found = f"{share.text} of nuclei are abnormal"
        if not cutoffs:
            advice = "For a verdict, set a cut-off or derive one from normal controls"
            return Finding(f"{found}. {advice}", estimates=(share,))
        verdict = "positive" if share.exact >= Fraction(cutoffs[0]) else "negative"
        summary = f"{verdict.capitalize()}: {found} (cut-off {cutoffs[0]}%)"
        return Finding(summary, verdict, None, (share,))


Rule = Annotated[Counts | Amplification | Aneuploidy | Share, Field(discriminator="kind")]
