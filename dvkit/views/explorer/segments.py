"""One dimension's values side by side: what was found in each, against what should have been."""

import math
from dataclasses import dataclass
from typing import Any

from dvkit.analysis.diagnosis.cubes import NEARLY_ALL, SPECK
from dvkit.analysis.evidence.base import Cell, Evidence
from dvkit.analysis.evidence.baseline import BaselineEvidence
from dvkit.analysis.evidence.diff import DiffEvidence
from dvkit.analysis.evidence.distribution import DistributionEvidence
from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.analysis.evidence.reconcile import ROLES, ReconcileEvidence

GOOD_PART = 0.15
CLEARLY = 1.3


@dataclass(frozen=True)
class Segment:
    value: Any
    figures: dict[str, Any]
    found: float
    due: float
    """The lengths of the two bars; NaN where nothing is due."""
    off: float = 0
    """How much of the deviation lies here."""


async def segments(evidence: Evidence, dimension: str | None) -> list[Segment]:
    """Those that are furthest off come first, and then the largest. With no dimension, the total."""
    by = [dimension] if dimension else []
    if (
        isinstance(evidence, BaselineEvidence)
        and not isinstance(evidence, DistributionEvidence)
        and not evidence.like_periods()
    ):
        evidence = evidence.now
    if isinstance(evidence, ReconcileEvidence):
        found = await _balanced(evidence, by)
    else:
        found = [_of_cell(evidence, key, cell) for key, cell in (await evidence.cells(by)).items()]
    return sorted(found, key=lambda x: (-_size(x.off), -max(_size(x.found), _size(x.due)), str(x.value)))


def at_fault(found: list[Segment]) -> list[Segment]:
    """Those that are wholly off or hold a good part of the deviation, and clearly more than their size's."""
    gross, whole = (sum(_size(getattr(x, name)) for x in found) for name in ("off", "due"))
    if not (gross and whole):
        return []

    def least(x: Segment) -> float:
        wholly_off = _size(x.off) >= NEARLY_ALL * _size(x.due)
        return SPECK if wholly_off else GOOD_PART

    return [x for x in found if _size(x.off) / gross > max(least(x), CLEARLY * _size(x.due) / whole)]


async def _balanced(gap: ReconcileEvidence, by: list[str]) -> list[Segment]:
    roles = [role for role in ROLES if any(side.role == role for side in gap.ends)]
    found = []
    for key, balance in (await gap.balances(gap.measure, by, precise=True)).items():
        figures: dict[str, Any] = {role: getattr(balance, role) for role in roles}
        if not gap.adds_up:
            values = {role: figure.value for role, figure in figures.items()}
            differs = values["source"] != values["target"] and not balance.holds
            found.append(Segment(_value(key), values, float(balance.target), float(balance.source), differs))
            continue
        left = 0 if balance.gap.is_number and balance.within_noise else balance.gap.value
        values = {role: figure.or_zero().value for role, figure in figures.items()} | {"gap": left}
        lengths = float(values["target"]), float(values["source"])
        found.append(Segment(_value(key), values, *lengths, float(left)))
    return found


def _of_cell(evidence: Evidence, key: tuple[Any, ...], cell: Cell) -> Segment:
    value = _value(key)
    if isinstance(evidence, LevelEvidence):
        return Segment(value, {"value": cell.actual, "rows": cell.rows}, cell.actual, math.nan)
    if isinstance(evidence, FailingRows | DiffEvidence):
        whole = cell.actual_of or 0
        figures = {"offending": cell.actual, "all": whole, "share": cell.found}
        return Segment(value, figures, cell.actual, whole, cell.actual)
    found, due = cell.found, cell.due
    if isinstance(evidence, DistributionEvidence):
        return Segment(value, {"share": found, "usual share": due}, found, due, cell.miss)
    figures = {"found": found, "expected": due, "change": (found - due) / (abs(due) or math.nan)}
    return Segment(value, figures, found, due, cell.miss)


def _value(key: tuple[Any, ...]) -> Any:
    return key[0] if key else None


def _size(number: float) -> float:
    return 0 if math.isnan(number) else abs(number)
