import math
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import compress
from typing import Any, Literal

import numpy as np

from dvkit import formatting
from dvkit.analysis.calendar import is_holiday
from dvkit.analysis.evidence.base import Cell
from dvkit.analysis.evidence.trend import TrendEvidence, estimate
from dvkit.analysis.forecast import falls_on
from dvkit.analysis.forecast.lasting import ROUNDING, periods_open
from dvkit.checks.base.finding import WORST_FIRST, Finding, Status
from dvkit.checks.base.learned import LearnedCheck, hash_of_moves, measure_text
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.workdays import elapsed
from dvkit.models import Names
from dvkit.query.measure import SAMPLE_ROWS, Key, segment
from dvkit.query.value import MetricValue
from dvkit.tables.window import DAY

PERIODS_MISSED = 8
PERIODS_STEADY, TIME_STEADY, ROWS_BEYOND_CHANCE = 28, 63 * DAY, 4


@dataclass(frozen=True)
class _Verdict:
    key: Key
    figure: MetricValue
    cell: Cell
    status: Status
    age: float
    """How many periods ago its open change began; NaN without one."""
    before: float
    unclear: bool

    @property
    def miss(self) -> float:
        return self.cell.actual - self.cell.expected

    @property
    def reach(self) -> float:
        """How far the figure could have gone its way and passed."""
        return abs((self.cell.high if self.miss > 0 else self.cell.low) - self.cell.expected)

    @property
    def smallest_change(self) -> float:
        """The smallest drop that would have shown or, where none could, the smallest rise."""
        cell = self.cell
        return cell.expected - cell.low if cell.low else cell.high - cell.expected

    def sight(self) -> str:
        """What the check could have seen."""
        if self.cell.low == 0 < self.cell.expected:
            return f"no drop could have shown, only a figure above {estimate(self.cell.high)}"
        drop, rise = map(self.part, (self.smallest_change, self.cell.high - self.cell.expected))
        change = (
            f"change of more than {drop}"
            if drop == rise
            else f"drop of more than {drop} or a rise of more than {rise}"
        )
        return f"a {change} would have shown"

    def order(self) -> tuple[int, float]:
        far = abs(self.miss) / (self.reach + ROUNDING) if self.status == "pass" else abs(self.miss)
        return WORST_FIRST.index(self.status), -math.inf if math.isnan(far) else -far

    def limits(self) -> dict[str, float]:
        return {name: getattr(self.cell, name) for name in ("expected", "low", "high")}

    def part(self, amount: float) -> str:
        """An amount as a percentage of the expected figure, where that reads well."""
        expected = abs(self.cell.expected)
        return formatting.percent(amount / expected) if amount < 10 * expected else estimate(amount)


class Trend(LearnedCheck):
    """A measure is at its usual level, as learned from the table's own past. The value is the figure.

    `details` hold `expected`, `low`, `high` and the `smallest_change` that would have shown. With `by`,
    these are of the group that is furthest out. A `tolerance` is the accepted distance from the expected
    figure, in place of the learned limits. Too little past is `skip`.

    - {check: trend, table: sales, measure: sum(amount), by: region}
    """

    by: Names = ()
    """Judges each of these groups on its own. One that is absent counts as 0."""
    method: Literal["learned", "classic"] = "learned"
    """`classic` holds the change since the period before against three standard deviations."""

    judges_volume = True

    async def examine(self, scope: Scope) -> Finding:
        drift = TrendEvidence(**await self.baseline_fields(scope, self.by), method=self.method)
        verdicts = sorted(await self._verdicts(drift), key=_Verdict.order)
        if not verdicts or verdicts[0].status == "skip":
            return await self.finalize(self._unjudged(drift), drift, scope)
        drift = replace(drift, focus=verdicts[0].key)
        finding = self._of_groups(drift, verdicts) if self.by else self._of_one(drift, verdicts[0])
        if finding.status == "pass" and any(each.unclear for each in verdicts):
            finding = self.inconclusive(finding, drift)
        listed = self.subject.allow_empty is not True and not drift.past.rows[-1].any()
        if finding.status != "pass" and listed and scope.may_be_empty(drift.now.rows):
            finding = Finding("skip", f"Not judged, since {self.subject.name} may be empty on this day", 0)
        period = drift.period
        uneven = period.length < DAY and elapsed(period.start, period.end) != period.length
        if finding.status != "pass" and uneven and drift.now.measure.is_amount:
            finding = replace(
                finding, status="skip", message=f"Not judged, since the clocks changed in {period}", impact=0
            )
        return await self.finalize(self._with_age(finding, drift, verdicts), drift, scope)

    def _with_age(self, finding: Finding, drift: TrendEvidence, verdicts: list[_Verdict]) -> Finding:
        going_on = [each for each in verdicts if each.status == "fail" and each.age > 0]
        if not going_on:
            return finding
        oldest = max(going_on, key=lambda each: each.age)
        before = f"before which about {estimate(oldest.before)} was usual"
        if self.by:
            before += f" where {formatting.segment(segment(drift.now.rows, drift.by, oldest.key))}"
        return self.with_onset(finding, drift, oldest.age, before)

    async def _verdicts(self, drift: TrendEvidence) -> list[_Verdict]:
        past, band = drift.past, await drift.bands()
        arrays = (
            past.values,
            past.rows,
            band.age,
            band.before,
            band.unclear,
            band.expected,
            band.low,
            band.high,
        )
        nothing = MetricValue.of(0) if drift.now.measure.is_amount else MetricValue(None)
        verdicts, missed = [], _missed(drift)
        for key, value, rows, age, before, unclear, *limits in zip(
            past.keys, *(array[-1].tolist() for array in arrays), strict=True
        ):
            expected, low, high = (float(f"{each:.13g}") for each in limits)
            figure, cell = past.latest.get(key, nothing), Cell(value, expected, int(rows), low=low, high=high)
            status = self._status(figure, cell)
            if key in missed and not math.isnan(expected):
                status, age, before = "fail", missed[key], expected
            elif age > 0 and status != "skip":
                status = "fail"
            verdicts.append(_Verdict(key, figure, cell, status, age, before, unclear))
        return verdicts

    def _status(self, figure: MetricValue, cell: Cell) -> Status:
        if math.isnan(cell.expected) or figure.undefined or (figure.exact is None and not cell.rows):
            return "skip"
        if not math.isfinite(cell.actual) or (cell.outside and not self.tolerance):
            return "fail"
        if not (self.tolerance or self.warn_above):
            return "pass"
        distance, noise = abs(cell.actual - cell.expected), ROUNDING * abs(cell.expected)
        return self.grade(Decimal(distance), Decimal(cell.expected), Decimal(noise))

    @property
    def _what(self) -> str:
        words = measure_text(self.measure)
        return f"{'The ' * (words != self.measure)}{words} in {self.subject.name}"

    def _unjudged(self, drift: TrendEvidence) -> Finding:
        figure = drift.past.latest.get((), MetricValue(None))
        if figure.undefined:
            message = f"{self._what} is {formatting.DASH}, since it divides by zero"
        elif not drift.now.measure.is_amount and not drift.past.rows[-1].any():
            message = f"{self._what} has no rows to go by"
        else:
            message = self.too_little_past(drift, self._what, self.method)
        return Finding("skip", message, figure.value, evidence=drift)

    def _of_one(self, drift: TrendEvidence, verdict: _Verdict) -> Finding:
        message = f"{self._what} is {self._told(verdict)}"
        if verdict.status == "pass":
            message += f"; {verdict.sight()}"
        elif verdict.status == "fail":
            limits = f"{estimate(verdict.cell.low)} to {estimate(verdict.cell.high)}"
            if verdict.age > 0 and verdict.cell.low <= verdict.cell.actual <= verdict.cell.high:
                message += ", but this period cannot show a return"
            else:
                message += f" ({limits} {'is accepted' if self.tolerance else 'would be normal'})"
        return self._finding(drift, [verdict], message)

    def _of_groups(self, drift: TrendEvidence, verdicts: list[_Verdict]) -> Finding:
        judged = [each for each in verdicts if each.status != "skip"]
        outside = [each for each in judged if each.status != "pass"]
        groups = formatting.counted(len(judged), "group")

        def group(verdict: _Verdict) -> dict[str, Any]:
            return segment(drift.now.rows, drift.by, verdict.key)

        if outside:
            named = (f"where {formatting.segment(group(x))}, it is {self._told(x)}" for x in outside[:3])
            message = f"{self._what} is unusual in {len(outside):,} of {groups}: {'; '.join(named)}"
        else:
            sight = sorted(judged, key=lambda x: x.smallest_change / (abs(x.cell.expected) + ROUNDING))
            message = f"{self._what} is as usual in all {groups}; in a typical one, "
            message += sight[len(sight) // 2].sight()
        # An average of no rows has no figure, so a group that has just vanished is among these.
        lately = set(compress(drift.past.keys, drift.past.rows[-PERIODS_MISSED:].sum(axis=0).tolist()))
        if left := [each for each in verdicts if each.status == "skip" and each.key in lately]:
            names = formatting.listed((formatting.segment(group(each)) for each in left), most=3)
            message += f". Not judged, for too little past or no figure: {names}"
        finding = self._finding(drift, judged, message)
        counts: dict[str, Any] = {"group": group(judged[0]), "groups": len(judged), "outside": len(outside)}
        if outside:
            counts["pattern"] = hash_of_moves((group(each), each.miss > 0) for each in outside)
        return replace(
            finding,
            details=finding.details | counts | {"not_judged": len(left)},
            sample=[
                {"group": group(x), "value": x.figure.value, **x.limits()} for x in outside[:SAMPLE_ROWS]
            ],
        )

    def _told(self, verdict: _Verdict) -> str:
        value, expected = formatting.number(verdict.figure.value), estimate(verdict.cell.expected)
        if verdict.status == "pass":
            return f"{value}, where about {expected} was expected"
        if verdict.miss == 0:
            return f"{value}, as expected"
        if not math.isfinite(verdict.miss):
            nothing = "nothing but NULLs" if verdict.cell.rows else "without any row"
            return f"{nothing if verdict.figure.exact is None else value}, and not about {expected}"
        if abs(verdict.miss) >= 10 * abs(verdict.cell.expected):
            return f"{value} instead of about {expected}"
        way = "above" if verdict.miss > 0 else "below"
        return f"{value}, which is {verdict.part(abs(verdict.miss))} {way} the expected {expected}"

    def _finding(self, drift: TrendEvidence, judged: list[_Verdict], message: str) -> Finding:
        first = judged[0]
        off = sum(abs(each.miss) for each in judged if each.status != "pass")
        whole = sum(abs(each.cell.expected) for each in judged)
        impact = off / whole if off < whole else float(first.status != "pass")
        details = first.limits() | {"smallest_change": first.smallest_change, "periods": drift.past.known}
        return Finding(first.status, message, first.figure.value, details, impact=impact, evidence=drift)

    def default_name(self) -> str:
        return f"{self._what} is as usual" + f" for each {formatting.listed(self.by)}" * bool(self.by)


def _missed(drift: TrendEvidence) -> dict[Key, int]:
    """The groups of an average or a ratio that have no rows, where that can hardly be chance.

    Each comes with the number of periods before this one in which it had none either.
    """
    past, outlook, step = drift.past, drift.outlook, drift.period.length
    if drift.now.measure.is_amount or not past.rows[-1].any():
        return {}
    periods = max(PERIODS_STEADY, TIME_STEADY // step)
    accepted, failed = falls_on(past.times, outlook.accept), falls_on(past.times, past.failed)
    ages = (past.rows[::-1] > 0).argmax(axis=0) - 1
    missed: dict[Key, int] = {}
    for age in np.unique(ages[ages >= 0]).tolist():
        start = len(past.times) - 1 - age
        has_lapsed = age >= periods_open(step) and not failed[-periods_open(step) :].any()
        may_be_closed = all(
            is_holiday(outlook.holidays, (time + step - DAY.resolution).date()) for time in past.times[start:]
        )
        if has_lapsed or may_be_closed or accepted[start:-1].any():
            continue
        before = past.rows[max(start - periods, 0) : start]
        some_come_and_go = ((before.cumsum(axis=0) > 0) & (before == 0)).any()
        steady = before.min(axis=0) >= (ROWS_BEYOND_CHANCE if some_come_and_go else 1)
        missed |= dict.fromkeys(compress(past.keys, (steady & (ages == age)).tolist()), age)
    return missed
