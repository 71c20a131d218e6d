"""One dimension's values side by side: what was found in each, against what should have been."""

import math
from collections.abc import Sequence

from dvkit.analysis.diagnosis.cubes import NEARLY_ALL, SPECK
from dvkit.analysis.evidence.base import Evidence, Segment

# A segment is marked if it holds this share of the deviation,
MIN_DEVIATION_SHARE = 0.15
# and this many times the share that its size would explain.
MIN_LIFT = 1.3


async def segments(evidence: Evidence, by: Sequence[str]) -> list[Segment]:
    """Those that are furthest off come first, and then the largest. With no dimension, the total."""
    found = await evidence.segments(by)
    return sorted(
        found, key=lambda x: (-size_of(x.off), -max(size_of(x.found), size_of(x.due)), str(x.value))
    )


def at_fault(found: list[Segment]) -> list[Segment]:
    """Those that are wholly off or hold a good part of the deviation, and clearly more than their size's."""
    gross = sum(size_of(x.off) for x in found)
    whole = sum(size_of(x.due) for x in found)
    if not (gross and whole):
        return []

    def least(x: Segment) -> float:
        wholly_off = size_of(x.off) >= NEARLY_ALL * size_of(x.due)
        return SPECK if wholly_off else MIN_DEVIATION_SHARE

    return [x for x in found if size_of(x.off) / gross > max(least(x), MIN_LIFT * size_of(x.due) / whole)]


def size_of(number: float) -> float:
    """The absolute value, or 0 for NaN."""
    return 0 if math.isnan(number) else abs(number)
