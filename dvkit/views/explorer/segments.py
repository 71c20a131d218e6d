"""One dimension's values side by side: what was found in each, against what should have been."""

import math

from dvkit.analysis.diagnosis.cubes import NEARLY_ALL, SPECK
from dvkit.analysis.evidence.base import Evidence, Segment

# A segment is marked if it holds this share of the deviation,
MIN_DEVIATION_SHARE = 0.15
# and this many times the share that its size would explain.
MIN_LIFT = 1.3


async def segments(evidence: Evidence, dimension: str | None) -> list[Segment]:
    """Those that are furthest off come first, and then the largest. With no dimension, the total."""
    by = [dimension] if dimension else []
    found = await evidence.segments(by)
    return sorted(found, key=lambda x: (-_size(x.off), -max(_size(x.found), _size(x.due)), str(x.value)))


def at_fault(found: list[Segment]) -> list[Segment]:
    """Those that are wholly off or hold a good part of the deviation, and clearly more than their size's."""
    gross, whole = (sum(_size(getattr(x, name)) for x in found) for name in ("off", "due"))
    if not (gross and whole):
        return []

    def least(x: Segment) -> float:
        wholly_off = _size(x.off) >= NEARLY_ALL * _size(x.due)
        return SPECK if wholly_off else MIN_DEVIATION_SHARE

    return [x for x in found if _size(x.off) / gross > max(least(x), MIN_LIFT * _size(x.due) / whole)]


def _size(number: float) -> float:
    return 0 if math.isnan(number) else abs(number)
