"""What a check would have said on earlier days, under its own limit or another."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from dvkit.analysis.evidence.base import PERIODS_SHOWN, Evidence
from dvkit.checks.base.bounds import grade_between
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Status, worst
from dvkit.checks.base.learned import LearnedCheck
from dvkit.checks.base.row_rule import RowRule
from dvkit.checks.base.tolerance import Tolerance
from dvkit.checks.distribution import Distribution
from dvkit.checks.metric import Metric
from dvkit.checks.reconcile import Reconcile, Total
from dvkit.checks.row_count import RowCount
from dvkit.checks.unknown_ratio import UnknownRatio
from dvkit.query.measure import Key
from dvkit.query.value import MetricValue
from dvkit.tables.rows import Dimension

Limit = Literal["tolerance", "sensitivity"]
STEPS: dict[Limit, tuple[Any, ...]] = {
    "tolerance": ("0%", "0.01%", "0.1%", "0.5%", "1%", "2%", "3%", "5%", "10%", "15%", "20%", "30%", "50%"),
    "sensitivity": (0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 4),
}
AS_SET = "as set"
# A limit that cannot be placed among the steps goes before them.
BEFORE_ALL_STEPS = Decimal(-1)


def limit_of(check: Check | None) -> Limit | None:
    """The field that decides how strict the check is, if its past can be judged again."""
    if isinstance(check, LearnedCheck):
        has_fixed_limit = check.tolerance or getattr(check, "expected", None)
        return "tolerance" if has_fixed_limit else "sensitivity"
    if isinstance(check, Reconcile | RowRule | UnknownRatio | Metric | RowCount):
        return "tolerance"
    return None


def steps(check: Check | None, setting: Any) -> list[tuple[str, Any]]:
    """The labels and settings for a slider, in order. The setting None is the check's own."""
    limit = limit_of(check)
    if not (check and limit):
        return [(AS_SET, None)]
    by_position = {_position(check, step): (str(step), step) for step in STEPS[limit]}
    own = getattr(check, limit)
    own_position = _position(check, own or 0) if _has_one_limit(check) else BEFORE_ALL_STEPS
    by_position[own_position] = (_own_label(limit, own), None)
    ordered = [by_position[position] for position in sorted(by_position)]
    if setting not in [step for _, step in ordered]:
        ordered.insert(0, (str(setting), setting))
    return ordered


def _position(check: Check, step: Any) -> Decimal:
    """Where a setting goes on the slider. An amount cannot be placed among percentages."""
    tolerance = Tolerance.parse(step)
    takes_fractions = limit_of(check) == "sensitivity" or isinstance(check, UnknownRatio | Distribution)
    if tolerance.percent or takes_fractions or not tolerance.amount:
        return tolerance.of(1)
    return BEFORE_ALL_STEPS


def _has_one_limit(check: Check) -> bool:
    measures = check.measures.values() if isinstance(check, Reconcile) else ()
    return not check.warn_above and not any(measure.tolerance for measure in measures)


def _own_label(limit: Limit, own: Any) -> str:
    if own is None:
        return AS_SET
    return f"{own:g}, {AS_SET}" if limit == "sensitivity" else f"{own}, {AS_SET}"


def tuned(check: Check, setting: Any) -> Check:
    """The check with this as its one limit."""
    limit = str(limit_of(check))
    changes: dict[str, Any] = {limit: setting}
    if limit == "tolerance":
        changes["warn_above"] = None
    if isinstance(check, Reconcile):
        changes["measures"] = {name: _without_tolerance(total) for name, total in check.measures.items()}
    return check.replace(**changes)


def _without_tolerance(total: Total) -> Total:
    return Total(**{field: getattr(total, field) for field in total.model_fields_set - {"tolerance"}})


def under(check: Check | None, evidence: Evidence) -> Evidence:
    """The evidence with the check's limits, where those are learned."""
    if not isinstance(check, LearnedCheck):
        return evidence
    # A distribution's tolerance is a share, and says nothing of one value's amount.
    tolerance_applies = (evidence.chart_kind == "distribution") == isinstance(check, Distribution)
    return evidence.with_limits(check.sensitivity, check.distance if tolerance_applies else None)


async def verdicts(check: Check | None, evidence: Evidence, periods: int) -> dict[datetime, Status]:
    """The status of each period that could be judged, up to the evidence's own, oldest first."""
    window = evidence.window
    if not (check and limit_of(check) and window):
        return {}
    if evidence.learns_limits:
        outside = await evidence.outside(max(periods, PERIODS_SHOWN))
        return {start: "fail" if is_outside else "pass" for start, is_outside in outside.items()}

    past = evidence.during(window.with_past(periods - 1))
    by = [window.step, *getattr(check, "by", ())]
    statuses: dict[datetime, list[Status]] = {}
    for (start, *_), status in await _grade_groups(check, past, by):
        if start:
            statuses.setdefault(start, []).append(status)
    if isinstance(check, RowCount) and statuses:
        # A period without rows forms no group, but its count of 0 is judged too.
        first = min(statuses)
        for start in window.starts(periods):
            if start > first:
                statuses.setdefault(start, [_grade_figure(check, MetricValue.of(0))])
    return {start: worst(statuses[start]) for start in sorted(statuses)}


async def _grade_groups(check: Check, past: Evidence, by: list[Dimension]) -> list[tuple[Key, Status]]:
    """The check's status for each group. A group may come once for each measure."""
    if isinstance(check, Reconcile):
        return [(graded.key, graded.status) for graded in await past.judge_balances(check.judge, by)]
    if isinstance(check, Metric | RowCount):
        figures = await past.exact_figures(by)
        return [(key, _grade_figure(check, each)) for key, each in figures.items() if not each.undefined]
    parts = await past.failing_parts(by)
    return [(key, _grade_part(check, part, whole)) for key, (part, whole) in parts.items() if whole.exact]


def _grade_figure(check: Metric | RowCount, figure: MetricValue) -> Status:
    status, _ = grade_between(check, figure, *check.bounds)
    return status


def _grade_part(check: Check, part: MetricValue, whole: MetricValue) -> Status:
    if isinstance(check, UnknownRatio):
        ratio = part / whole
        return check.grade(ratio.exact, 1, ratio.noise)
    return check.grade(part.exact, whole.exact)
