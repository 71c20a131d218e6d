"""What a check would have said on earlier days, under its own limit or another."""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from dvkit.analysis.evidence.base import Evidence
from dvkit.analysis.evidence.baseline import BaselineEvidence
from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.checks.base.bounds import grade_between
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Status, worst
from dvkit.checks.base.learned import LearnedCheck
from dvkit.checks.base.row_rule import RowRule
from dvkit.checks.base.tolerance import Tolerance
from dvkit.checks.distribution import Distribution
from dvkit.checks.metric import Metric
from dvkit.checks.reconcile import Reconcile
from dvkit.checks.row_count import RowCount
from dvkit.checks.unknown_ratio import UnknownRatio
from dvkit.query.measure import Key
from dvkit.query.request import together
from dvkit.query.value import MetricValue
from dvkit.tables.rows import Dimension

Limit = Literal["tolerance", "sensitivity"]
STEPS: dict[Limit, tuple[Any, ...]] = {
    "tolerance": ("0%", "0.01%", "0.1%", "0.5%", "1%", "2%", "3%", "5%", "10%", "15%", "20%", "30%", "50%"),
    "sensitivity": (0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 4),
}


def limit_of(check: Check | None) -> Limit | None:
    """The field that decides how strict the check is, if its past can be judged again."""
    if isinstance(check, LearnedCheck):
        return "tolerance" if check.tolerance or getattr(check, "expected", None) else "sensitivity"
    return "tolerance" if isinstance(check, Reconcile | RowRule | UnknownRatio | Metric | RowCount) else None


def steps(check: Check | None, setting: Any) -> list[tuple[str, Any]]:
    """The settings for a slider, in order and with their labels. None is the check's own."""
    limit = limit_of(check)
    if not (check and limit):
        return [("as set", None)]
    own = getattr(check, limit)

    def size(step: Any) -> Decimal:
        # An amount cannot be placed among percentages, so it goes first.
        amount = Tolerance.parse(step)
        is_share = amount.percent or limit == "sensitivity" or isinstance(check, UnknownRatio | Distribution)
        return amount.of(1) if is_share or not amount.amount else Decimal(-1)

    offered = {size(step): (str(step), step) for step in STEPS[limit]}
    label = "as set"
    if own is not None:
        label = f"{own:g}, as set" if limit == "sensitivity" else f"{own}, as set"
    plain = not (check.warn_above or any(t.tolerance for t in getattr(check, "measures", {}).values()))
    offered[size(own or 0) if plain else Decimal(-1)] = label, None
    ordered = [offered[each] for each in sorted(offered)]
    return ordered if setting in (step for _, step in ordered) else [(str(setting), setting), *ordered]


def tuned(check: Check, setting: Any) -> Check:
    """The check with this as its one limit."""
    limit = str(limit_of(check))
    changes: dict[str, Any] = {limit: setting} | ({"warn_above": None} if limit == "tolerance" else {})
    if isinstance(check, Reconcile):
        changes["measures"] = {
            name: type(total)(**{f: getattr(total, f) for f in total.model_fields_set - {"tolerance"}})
            for name, total in check.measures.items()
        }
    return type(check)(**{field: getattr(check, field) for field in check.model_fields_set} | changes)


def under(check: Check | None, evidence: Evidence) -> Evidence:
    """Learned limits belong to the evidence, so it has to follow the check."""
    if not (isinstance(check, LearnedCheck) and isinstance(evidence, BaselineEvidence)):
        return evidence
    # A distribution's tolerance is a share, and says nothing of one value's amount.
    applies = (evidence.chart_kind == "distribution") == isinstance(check, Distribution)
    outlook = replace(
        evidence.outlook, sensitivity=check.sensitivity, tolerance=check.distance if applies else None
    )
    return replace(evidence, outlook=outlook)


async def verdicts(check: Check | None, evidence: Evidence, periods: int) -> dict[datetime, Status]:
    """The status of each period that could be judged, up to the evidence's own, oldest first."""
    window = evidence.window
    if not (check and limit_of(check) and window):
        return {}
    if evidence.learns_limits:
        return {at: "fail" if outside else "pass" for at, outside in (await evidence.outside()).items()}
    past = evidence.during(window.with_past(periods - 1))
    found: dict[datetime, list[Status]] = {}
    for (start, *_), status in await _graded(check, past, [window.step, *getattr(check, "by", ())]):
        if start:
            found.setdefault(start, []).append(status)
    if isinstance(check, RowCount) and found:
        empty = [start for start in window.starts(periods) if start > min(found) and start not in found]
        found |= {start: [grade_between(check, MetricValue.of(0), *check.bounds)[0]] for start in empty}
    return {start: worst(found[start]) for start in sorted(found)}


async def _graded(check: Check, past: Evidence, by: list[Dimension]) -> list[tuple[Key, Status]]:
    if isinstance(check, Reconcile) and isinstance(past, ReconcileEvidence):
        each = await together(*(past.balances(name, by, precise=True) for name in check.measures))
        return [
            (key, check.judge(past, name, key, balance).status)
            for name, balances in zip(check.measures, each, strict=True)
            for key, balance in balances.items()
        ]
    if isinstance(past, FailingRows):
        parts = {key: pair for key, pair in (await past.parts(by)).items() if pair[1].exact}
        if isinstance(check, UnknownRatio):
            ratios = {key: part / whole for key, (part, whole) in parts.items()}
            return [(key, check.grade(ratio.exact, 1, ratio.noise)) for key, ratio in ratios.items()]
        return [(key, check.grade(part.exact, whole.exact)) for key, (part, whole) in parts.items()]
    if isinstance(check, Metric | RowCount) and isinstance(past, LevelEvidence):
        figures = await past.measure.over(past.rows, by, precise=True)
        return [(k, grade_between(check, f, *check.bounds)[0]) for k, f in figures.items() if not f.undefined]
    return []
