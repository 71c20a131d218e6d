"""The `trend` check.

The forecast is in `analysis.forecast`. This module grades each group's figure against its forecast band, as a
`_GroupVerdict`, and writes the finding from those verdicts.
"""

import math
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import compress
from typing import Any, Literal

import numpy as np

from dvkit import formatting
from dvkit.analysis.calendar import is_holiday
from dvkit.analysis.evidence.base import Cell
from dvkit.analysis.evidence.baseline import BaselineEvidence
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

# A group that cannot be judged is named only if it had rows within this many periods.
RECENT_PERIODS = 8
# A group counts as steady if it had rows in every period for the longer of these two.
MIN_STEADY_PERIODS = 28
MIN_STEADY_TIME = 63 * DAY
# Where other groups come and go, a group with fewer rows a period may be absent by chance.
MIN_STEADY_ROWS = 4
MAX_GROUPS_NAMED = 3
# Beyond this multiple of the expected figure, a percentage is hard to read.
MAX_MULTIPLE_AS_PERCENT = 10


@dataclass(frozen=True)
class _GroupVerdict:
    """One group's figure against its forecast. Without `by`, the whole table is the one group."""

    key: Key
    figure: MetricValue
    cell: Cell
    status: Status
    age: float
    """How many periods ago its open change began; NaN without one."""
    level_before: float
    """The usual level before that change."""
    inconclusive: bool
    """Whether this period cannot show that an earlier change is over."""

    @property
    def deviation(self) -> float:
        return self.cell.actual - self.cell.expected

    @property
    def smallest_change(self) -> float:
        """The smallest drop that would have shown or, where none could, the smallest rise."""
        cell = self.cell
        return cell.expected - cell.low if cell.low else cell.high - cell.expected

    @property
    def relative_smallest_change(self) -> float:
        return self.smallest_change / (abs(self.cell.expected) + ROUNDING)

    def sort_key(self) -> tuple[int, float]:
        """The worst status first. Within one, the largest deviation, or of passes the nearest to a limit."""
        distance = abs(self.deviation)
        if self.status == "pass":
            limit = self.cell.high if self.deviation > 0 else self.cell.low
            distance /= abs(limit - self.cell.expected) + ROUNDING
        if math.isnan(distance):
            distance = math.inf
        return WORST_FIRST.index(self.status), -distance

    def limits(self) -> dict[str, float]:
        return {"expected": self.cell.expected, "low": self.cell.low, "high": self.cell.high}

    def figure_text(self) -> str:
        """Completes "The number of rows is ..."."""
        value = formatting.number(self.figure.value)
        expected = estimate(self.cell.expected)
        if self.status == "pass":
            return f"{value}, where about {expected} was expected"
        if self.deviation == 0:
            return f"{value}, as expected"
        if not math.isfinite(self.deviation):
            if self.figure.exact is None:
                value = "nothing but NULLs" if self.cell.rows else "without any row"
            return f"{value}, and not about {expected}"
        size = abs(self.deviation)
        if size >= MAX_MULTIPLE_AS_PERCENT * abs(self.cell.expected):
            return f"{value} instead of about {expected}"
        direction = "above" if self.deviation > 0 else "below"
        return f"{value}, which is {self._change_text(size)} {direction} the expected {expected}"

    def sensitivity_text(self) -> str:
        """Which change the check would have noticed, so that a pass says how much it is worth."""
        if self.cell.low == 0 < self.cell.expected:
            return f"no drop could have shown, only a figure above {estimate(self.cell.high)}"
        drop = self._change_text(self.smallest_change)
        rise = self._change_text(self.cell.high - self.cell.expected)
        if drop == rise:
            return f"a change of more than {drop} would have shown"
        return f"a drop of more than {drop} or a rise of more than {rise} would have shown"

    def _change_text(self, amount: float) -> str:
        """An amount as a percentage of the expected figure, where that reads well."""
        expected = abs(self.cell.expected)
        if amount < MAX_MULTIPLE_AS_PERCENT * expected:
            return formatting.percent(amount / expected)
        return estimate(amount)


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
        evidence = TrendEvidence(**await self.baseline_fields(scope, self.by), method=self.method)
        verdicts = sorted(await self._verdicts(evidence), key=_GroupVerdict.sort_key)
        if not verdicts or verdicts[0].status == "skip":
            return await self.finalize(self._not_judged(evidence), evidence, scope)

        evidence = replace(evidence, focus=verdicts[0].key)
        if self.by:
            finding = self._finding_by_group(evidence, verdicts)
        else:
            finding = self._finding_of_table(evidence, verdicts[0])
        if finding.status == "pass" and any(verdict.inconclusive for verdict in verdicts):
            finding = self.inconclusive(finding, evidence)
        if finding.status != "pass":
            finding = self._skip_if_excused(finding, evidence, scope)
        finding = self._with_oldest_change(finding, evidence, verdicts)
        return await self.finalize(finding, evidence, scope)

    def grows_with_window(self, evidence: BaselineEvidence) -> bool:
        return evidence.now.measure.is_amount

    async def _verdicts(self, evidence: TrendEvidence) -> list[_GroupVerdict]:
        past = evidence.past
        band = await evidence.bands()
        # Each array has a row for each period, of which the last is judged, and a column for each group.
        actuals = past.values[-1].tolist()
        row_counts = past.rows[-1].tolist()
        forecasts = _without_float_noise(band.expected[-1].tolist())
        lows = _without_float_noise(band.low[-1].tolist())
        highs = _without_float_noise(band.high[-1].tolist())
        ages = band.age[-1].tolist()
        levels_before = band.before[-1].tolist()
        inconclusive = band.unclear[-1].tolist()

        figure_if_absent = MetricValue.of(0) if evidence.now.measure.is_amount else MetricValue(None)
        vanished = _vanished_groups(evidence)
        verdicts = []
        for n, key in enumerate(past.keys):
            figure = past.latest.get(key, figure_if_absent)
            cell = Cell(actuals[n], forecasts[n], int(row_counts[n]), low=lows[n], high=highs[n])
            status = self._status(figure, cell)
            age = ages[n]
            level_before = levels_before[n]
            if key in vanished and not math.isnan(cell.expected):
                status = "fail"
                age = vanished[key]
                level_before = cell.expected
            elif age > 0 and status != "skip":
                status = "fail"
            verdicts.append(_GroupVerdict(key, figure, cell, status, age, level_before, inconclusive[n]))
        return verdicts

    def _status(self, figure: MetricValue, cell: Cell) -> Status:
        if math.isnan(cell.expected) or figure.undefined or (figure.exact is None and not cell.rows):
            return "skip"
        if not math.isfinite(cell.actual) or (cell.outside and not self.tolerance):
            return "fail"
        if not (self.tolerance or self.warn_above):
            return "pass"
        distance = abs(cell.actual - cell.expected)
        noise = ROUNDING * abs(cell.expected)
        return self.grade(Decimal(distance), Decimal(cell.expected), Decimal(noise))

    def _skip_if_excused(self, finding: Finding, evidence: TrendEvidence, scope: Scope) -> Finding:
        """No verdict on a day that `allow_empty` lists, nor on hours that daylight saving has changed."""
        is_empty = not evidence.past.rows[-1].any()
        if is_empty and self.subject.allow_empty is not True and scope.may_be_empty(evidence.now.rows):
            finding = Finding("skip", f"Not judged, since {self.subject.name} may be empty on this day", 0)
        period = evidence.period
        clocks_changed = period.length < DAY and elapsed(period.start, period.end) != period.length
        if clocks_changed and evidence.now.measure.is_amount:
            message = f"Not judged, since the clocks changed in {period}"
            finding = replace(finding, status="skip", message=message, impact=0)
        return finding

    def _with_oldest_change(
        self, finding: Finding, evidence: TrendEvidence, verdicts: list[_GroupVerdict]
    ) -> Finding:
        ongoing = [verdict for verdict in verdicts if verdict.status == "fail" and verdict.age > 0]
        if not ongoing:
            return finding
        oldest = max(ongoing, key=lambda verdict: verdict.age)
        before = f"before which about {estimate(oldest.level_before)} was usual"
        if self.by:
            before += f" where {formatting.segment(_group(evidence, oldest))}"
        return self.with_onset(finding, evidence, oldest.age, before)

    @property
    def _label(self) -> str:
        """`The total amount in the sales table`, or `The total of visitors in the visits table`."""
        words = re.sub(r"^(total|average) (?=\w+[^s]s$)", r"\1 of ", measure_text(self.measure))
        article = "" if words == self.measure else "The "
        return f"{article}{words} in the {self.subject.name} table"

    def _not_judged(self, evidence: TrendEvidence) -> Finding:
        figure = evidence.past.latest.get((), MetricValue(None))
        if figure.undefined:
            message = f"{self._label} is {formatting.DASH}, since it divides by zero"
        elif not evidence.now.measure.is_amount and not evidence.past.rows[-1].any():
            message = f"{self._label} has no rows to go by"
        else:
            message = self.too_little_past(evidence, self._label, self.method)
        return Finding("skip", message, figure.value, evidence=evidence)

    def _finding_of_table(self, evidence: TrendEvidence, verdict: _GroupVerdict) -> Finding:
        cell = verdict.cell
        message = f"{self._label} is {verdict.figure_text()}"
        if verdict.status == "pass":
            message += f"; {verdict.sensitivity_text()}"
        elif verdict.status == "fail" and verdict.age > 0 and cell.low <= cell.actual <= cell.high:
            message += ", but this period cannot show a return"
        elif verdict.status == "fail":
            meaning = "is accepted" if self.tolerance else "would be normal"
            message += f" ({estimate(cell.low)} to {estimate(cell.high)} {meaning})"
        return _finding(evidence, [verdict], message)

    def _finding_by_group(self, evidence: TrendEvidence, verdicts: list[_GroupVerdict]) -> Finding:
        judged = [verdict for verdict in verdicts if verdict.status != "skip"]
        outside = [verdict for verdict in judged if verdict.status != "pass"]
        skipped = _recent_but_skipped(evidence, verdicts)

        groups = formatting.counted(len(judged), "group")
        if outside:
            named = "; ".join(
                f"where {formatting.segment(_group(evidence, verdict))}, it is {verdict.figure_text()}"
                for verdict in outside[:MAX_GROUPS_NAMED]
            )
            message = f"{self._label} is unusual in {len(outside):,} of {groups}: {named}"
        else:
            median = sorted(judged, key=lambda verdict: verdict.relative_smallest_change)[len(judged) // 2]
            message = f"{self._label} is as usual in all {groups}; in a typical one, "
            message += median.sensitivity_text()
        if skipped:
            names = [formatting.segment(_group(evidence, verdict)) for verdict in skipped]
            message += ". Not judged, for too little past or no figure: "
            message += formatting.listed(names, MAX_GROUPS_NAMED)

        finding = _finding(evidence, judged, message)
        details = finding.details | {
            "group": _group(evidence, judged[0]),
            "groups": len(judged),
            "outside": len(outside),
        }
        if outside:
            moves = [(_group(evidence, verdict), verdict.deviation > 0) for verdict in outside]
            details["pattern"] = hash_of_moves(moves)
        details["not_judged"] = len(skipped)
        sample = [
            {"group": _group(evidence, verdict), "value": verdict.figure.value, **verdict.limits()}
            for verdict in outside[:SAMPLE_ROWS]
        ]
        return replace(finding, details=details, sample=sample)

    def default_name(self) -> str:
        groups = f" for each {formatting.listed(self.by)}" if self.by else ""
        return f"{self._label} is as usual{groups}"


def _finding(evidence: TrendEvidence, judged: list[_GroupVerdict], message: str) -> Finding:
    """The status and the figures are those of the worst group, which comes first."""
    worst = judged[0]
    deviation = sum(abs(verdict.deviation) for verdict in judged if verdict.status != "pass")
    expected = sum(abs(verdict.cell.expected) for verdict in judged)
    impact = deviation / expected if deviation < expected else float(worst.status != "pass")
    details = worst.limits() | {"smallest_change": worst.smallest_change, "periods": evidence.past.known}
    return Finding(worst.status, message, worst.figure.value, details, impact=impact, evidence=evidence)


def _group(evidence: TrendEvidence, verdict: _GroupVerdict) -> dict[str, Any]:
    return segment(evidence.now.rows, evidence.by, verdict.key)


def _without_float_noise(numbers: list[float]) -> list[float]:
    return [float(f"{number:.13g}") for number in numbers]


def _recent_but_skipped(evidence: TrendEvidence, verdicts: list[_GroupVerdict]) -> list[_GroupVerdict]:
    """An average of no rows has no figure, so a group that has just vanished is among these."""
    recent_rows = evidence.past.rows[-RECENT_PERIODS:].sum(axis=0).tolist()
    recent_keys = set(compress(evidence.past.keys, recent_rows))
    return [verdict for verdict in verdicts if verdict.status == "skip" and verdict.key in recent_keys]


def _vanished_groups(evidence: TrendEvidence) -> dict[Key, int]:
    """The groups of an average or a ratio that have no rows, where that can hardly be chance.

    Each comes with its age: the number of periods before this one in which it had none either.
    """
    past = evidence.past
    settings = evidence.outlook
    step = evidence.period.interval
    if evidence.now.measure.is_amount or not past.rows[-1].any():
        return {}
    steady_periods = max(MIN_STEADY_PERIODS, MIN_STEADY_TIME // step)
    accepted = falls_on(past.times, settings.accept)
    failed = falls_on(past.times, past.failed)
    periods_since_rows = (past.rows[::-1] > 0).argmax(axis=0)
    ages = periods_since_rows - 1

    vanished: dict[Key, int] = {}
    for age in np.unique(ages[ages >= 0]).tolist():
        first_absent = len(past.times) - 1 - age
        has_lapsed = age >= periods_open(step) and not failed[-periods_open(step) :].any()
        absent_days = ((start + step - DAY.resolution).date() for start in past.times[first_absent:])
        only_holidays = all(is_holiday(settings.holidays, day) for day in absent_days)
        if has_lapsed or only_holidays or accepted[first_absent:-1].any():
            continue
        rows_before = past.rows[max(first_absent - steady_periods, 0) : first_absent]
        had_begun = rows_before.cumsum(axis=0) > 0
        groups_come_and_go = (had_begun & (rows_before == 0)).any()
        was_steady = rows_before.min(axis=0) >= (MIN_STEADY_ROWS if groups_come_and_go else 1)
        for key in compress(past.keys, (was_steady & (ages == age)).tolist()):
            vanished[key] = age
    return vanished
