"""Divides the change of a sum or a ratio among segments, so that the parts add up to the whole.

docs/methods.md gives the formulas.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from dvkit.query.value import MetricValue

K = TypeVar("K", bound=Hashable)
ZERO = MetricValue.of(0)
TWO = MetricValue.of(2)
# Quotients are kept to 100 digits, so parts that cancel exactly leave less than this.
RESIDUE = 1e-60


class Reading(NamedTuple):
    """A measure in one segment and one period."""

    amount: MetricValue
    """The figure or, of a ratio, its numerator."""
    base: MetricValue | None = None
    """A ratio's denominator."""
    rows: int = 0

    @property
    def figure(self) -> MetricValue:
        return self.amount if self.base is None else self.amount / self.base

    @classmethod
    def total(cls, readings: Sequence["Reading"]) -> "Reading":
        bases = [each.base for each in readings if each.base is not None]
        amount = MetricValue.total([each.amount for each in readings])
        return cls(amount, MetricValue.total(bases) if bases else None, sum(each.rows for each in readings))


class Parts(NamedTuple):
    """One segment in both periods."""

    previous: Reading
    current: Reading

    @property
    def difference(self) -> MetricValue:
        """It has no value unless both figures are numbers."""
        before = self.previous.figure
        after = self.current.figure
        return after - before if before.is_number and after.is_number else MetricValue(None)

    @classmethod
    def total(cls, parts: Sequence["Parts"]) -> "Parts":
        previous = Reading.total([each.previous for each in parts])
        return cls(previous, Reading.total([each.current for each in parts]))


@dataclass(frozen=True)
class Contribution:
    """What one segment adds to the change of the whole."""

    total: MetricValue
    within: MetricValue
    """The part that comes from the change of the segment's own figure."""

    @property
    def mix(self) -> MetricValue:
        """The part that comes from the change of the segment's weight in a ratio."""
        return self.total - self.within


def contributions(segments: Mapping[K, Parts]) -> dict[K, Contribution]:
    """For segments that do not overlap and leave out no row. Empty if the whole has no difference."""
    whole = Parts.total(list(segments.values()))
    if not whole.difference.is_number:
        return {}
    if whole.current.base is None:
        return {key: Contribution(each.difference, each.difference) for key, each in segments.items()}
    return {key: _to_ratio(each, whole) for key, each in segments.items()}


def without_residue(effect: MetricValue) -> float:
    """A contribution as a float, which is 0 where it is only the rounding of its terms."""
    if not effect.is_number:
        return math.nan
    value = float(effect)
    return 0.0 if abs(value) <= max(float(effect.noise), RESIDUE) else float(effect.value)


def weight(part: Reading, whole: Reading) -> MetricValue:
    """A segment's share of a ratio's denominator."""
    assert part.base is not None and whole.base is not None
    return part.base / whole.base


def _to_ratio(segment: Parts, whole: Parts) -> Contribution:
    """Both periods count alike, so that swapping them only changes the signs."""
    # Measured from this level, a segment that grows lifts the whole only if it lies above the others.
    level = (whole.previous.figure + whole.current.figure) / TWO

    def lift(part: Reading, of: Reading) -> MetricValue:
        assert of.base is not None
        return part.amount / of.base - weight(part, of).combined("*", level)

    total = lift(segment.current, whole.current) - lift(segment.previous, whole.previous)
    if not segment.difference.is_number:
        # A segment that comes or goes has no ratio of its own that could have changed.
        return Contribution(total, ZERO)
    mean_weight = (weight(segment.previous, whole.previous) + weight(segment.current, whole.current)) / TWO
    return Contribution(total, mean_weight.combined("*", segment.difference))
