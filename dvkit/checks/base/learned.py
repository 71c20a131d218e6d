"""The base of the checks that learn their limits from earlier periods: `trend` and `distribution`.

A subclass reads the past with `baseline_fields`, grades the period against it, and passes its finding through
`finalize`, which applies what is common: load cadence, excluded dates and accepted days.
"""

import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from math import ceil
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from dvkit import formatting
from dvkit.analysis.evidence.baseline import WEEKLY, BaselineEvidence, BaselineSettings, missed_cadence
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.analysis.evidence.past import fetch_past, past_from_history, series_of, without_past
from dvkit.analysis.forecast import least_past, periods_of_past
from dvkit.analysis.forecast.lasting import periods_open
from dvkit.checks.base.check import TableCheck
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.errors import DvkitError
from dvkit.models import Duration, as_list
from dvkit.query.formula import formula
from dvkit.query.measure import query
from dvkit.query.series import SeriesReader
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table, TableLike
from dvkit.tables.window import DAY, Window

# With many groups the past is cut short, to about this many figures or else to a few warm-ups.
MAX_FIGURES = 100_000
# While a change is still open, the level from before it must stay in reach.
MAX_FIGURES_WHILE_OPEN = 2_000_000
# A warm-up is the shortest past from which a forecast can be made.
MIN_WARM_UPS = 3
MAX_PERIODS = 20_000
MAX_GROUPS = 10_000
WEEK = 7 * DAY


def in_days(given: Any) -> Any:
    return f"{given}d" if str(given).strip().isdigit() else given


def measure_text(measure: str) -> str:
    """`total amount` for `sum(amount)`. All but the plainest measures stay as they are written."""
    match = re.fullmatch(r"count\(\*\)|(sum|avg)\((\w+)\)", measure.strip(), re.I)
    if not match:
        return measure
    function, column = match.groups()
    if not function:
        return "number of rows"
    return f"total {column}" if function.lower() == "sum" else f"average {column}"


def hash_of_moves(moves: Iterable[tuple[Any, bool]]) -> int:
    """A hash of which groups moved and whether each rose, by which an accepted day is recognised."""
    return zlib.crc32(repr(sorted(map(repr, moves))).encode())


def recent_failures(failed: Sequence[date], period: Window) -> tuple[date, ...]:
    """The failures that may belong to a change that is still open, since no long run of passes followed."""
    max_gap = periods_open(period.interval) * period.interval
    later = period.last_day
    for count, day in enumerate(reversed(failed)):
        if later - day > max_gap:
            return tuple(failed[len(failed) - count :])
        later = day
    return tuple(failed)


class LearnedCheck(TableCheck):
    """A check of a measure against its own past."""

    measure: str = "count(*)"
    """The figure to watch: SQL aggregates, or arithmetic on them."""
    lookback: Annotated[Duration, BeforeValidator(in_days)] | None = None
    """How much past is read, such as `90d`; by default 800 days, or nine weeks for windows of hours."""
    exclude: Annotated[tuple[date, ...], BeforeValidator(as_list)] = ()
    """Dates that teach nothing and are not judged."""
    sensitivity: float = Field(default=1, gt=0, allow_inf_nan=False)
    """2 makes the learned limits about half as wide, and 0.5 twice as wide."""
    baseline: TableLike | None = None
    """Another table with the same columns and a time, whose past stands in for this one's."""

    learns_from_past = True

    @property
    def extra_tables(self) -> Sequence[Table]:
        return [self.baseline] if self.baseline else []

    def level(self, rows: Rows) -> LevelEvidence:
        return LevelEvidence(rows, formula(self.measure, rows))

    @property
    def learns(self) -> bool:
        """Whether the verdict needs a past."""
        return True

    @property
    def distance(self) -> Callable[[float], float] | None:
        """How far the tolerance lets a figure lie from an expected one."""
        tolerance = self.tolerance
        if not tolerance:
            return None
        return lambda expected: float(tolerance.of(Decimal(expected)))

    async def baseline_fields(self, scope: Scope, by: Sequence[str]) -> dict[str, Any]:
        """The fields of a `BaselineEvidence`: the judged rows, their past by group, and how to judge it."""
        rows = scope.rows(self.subject)
        day = Window.of_day(scope.date, scope.zone)
        if self.learns and rows.window and rows.window.by_load_time:
            # The stretches between runs differ in length, so that one says nothing of the next.
            rows = rows.during(replace(day, by_load_time=not self.subject.time))
        now = self.level(rows)
        period = rows.window or day
        by = tuple(rows.column(name).name for name in by)
        baseline = None
        if self.baseline:
            if not self.baseline.time:
                raise DvkitError(f"The baseline {self.baseline.name} needs a time column. Give it a time.")
            baseline = self.level(scope.whole(self.baseline).during(period).filtered(self.where))
        groups = await self._count_groups(baseline or now, by, scope.series_reader)
        failed = recent_failures(scope.memory.failed_days(self, scope.date), period) if self.learns else ()
        periods = self._periods_to_read(period, groups, failed)
        if not self.learns:
            past = await without_past(now, by, period)
        elif baseline or rows.window:
            past = await fetch_past(
                now,
                baseline,
                by,
                period,
                periods,
                reader=scope.series_reader,
                label=self._figure_label,
                failed=failed,
            )
        else:
            memos = scope.memory.memos(self, scope.date, most=periods)
            past = await past_from_history(now, by, scope.date, memos, periods)
        accepted = tuple(sorted(scope.memory.accepted_days(self)))
        outlook = BaselineSettings(scope.holidays, self.sensitivity, self.exclude, accepted, self.distance)
        return {
            "now": now,
            "baseline": baseline,
            "period": period,
            "by": by,
            "outlook": outlook,
            "past": replace(past, failed=failed),
        }

    @property
    def _figure_label(self) -> str:
        words = measure_text(self.measure)
        return words if words == self.measure else f"the {words}"

    async def _count_groups(self, level: LevelEvidence, by: Sequence[str], reader: SeriesReader) -> int:
        """How many groups the window has, or the last week if that is longer."""
        rows = level.rows
        is_daily = self.learns and rows.window is not None and rows.window.step == DAY
        if self.learns and rows.window and rows.window.length < WEEK:
            rows = rows.during(rows.window.since(rows.window.end - WEEK))
        week = series_of(replace(level, rows=rows), by, DAY, self._figure_label)
        if is_daily and reader.stores(week):
            # These days are read in any case. Checks without groups read them now too, to share the scan.
            by_day = await reader.read(week)
            groups = len({row[:-2] for of_day in by_day.values() for row in of_day})
        elif by:
            names = [f"{rows.grouping(name).sql} AS dv_{n}" for n, name in enumerate(by)]
            ((groups,),) = await query(
                rows, f"SELECT count(*) FROM ({rows.select(names, distinct=True)}) dv_groups"
            )
        else:
            groups = 1
        if groups > MAX_GROUPS:
            raise DvkitError(
                f"{rows.name} has {groups:,} groups by {', '.join(by)}, and {self.kind} takes "
                f"{MAX_GROUPS:,} at most. Derive a coarser column, or narrow the check with where."
            )
        return int(groups) or 1

    def _periods_to_read(self, period: Window, groups: int, failed: Sequence[date]) -> int:
        step = period.interval
        if self.lookback:
            wanted = ceil(self.lookback / step)
        else:
            wanted = max(min(periods_of_past(step), MAX_FIGURES // groups), MIN_WARM_UPS * least_past(step))
        if failed:
            # A change stays open only while the level before it is read.
            back_to_old_level = (
                ceil((period.last_day - failed[0]) / step)
                + periods_open(step)
                + MIN_WARM_UPS * least_past(step)
            )
            wanted = max(wanted, min(back_to_old_level, MAX_FIGURES_WHILE_OPEN // groups))
        return max(min(wanted, MAX_PERIODS), 1)

    def too_little_past(self, evidence: BaselineEvidence, what: str, method: str = "learned") -> str:
        """The message of a check that cannot judge yet, with what would help."""
        step = evidence.period.interval
        needed = least_past(step, method)
        unit = f"{evidence.period.unit}s"
        message = f"{what} has too little past to judge by"
        if evidence.past.known < needed:
            message += f": {evidence.past.known} of the {needed} {unit} that are needed"
        if self.lookback and self.lookback < needed * step:
            return f"{message}. Lengthen the lookback"
        if evidence.source.rows.window:
            return message
        return f"{message}. Without a time, it gathers as runs are recorded"

    def with_onset(self, finding: Finding, evidence: BaselineEvidence, age: float, before: str) -> Finding:
        """Add the start of a failure that began `age` periods ago. `before` describes the old level."""
        if finding.status != "fail" or not age > 0:
            return finding
        start = evidence.past.times[-1 - int(age)]
        since = start.date() if evidence.period.whole_days else start
        message = f"{finding.message}. It has been off since {since}, {before}"
        return replace(finding, message=message, details=finding.details | {"since": since})

    def inconclusive(self, finding: Finding, evidence: BaselineEvidence) -> Finding:
        """A skip in place of a pass, which would be taken for a recovery."""
        message = (
            f"Not judged, since {evidence.period} cannot show whether the change flagged before it is over"
        )
        return replace(finding, status="skip", message=message)

    async def _skip_if_off_cadence(self, finding: Finding, evidence: BaselineEvidence) -> Finding:
        """No verdict where the periods do not fit those in which the table is filled."""
        is_one_day = evidence.period.step == DAY
        # A single day is in step with any load, so a failure on it stands.
        if not self.learns or (is_one_day and finding.status in ("warn", "fail")):
            return finding
        cadence = await missed_cadence(evidence)
        if not cadence or (cadence == WEEKLY and is_one_day and evidence.past.rows[-1].any()):
            return finding
        message = (
            f"Not judged, since {evidence.source.rows.name} gets rows {cadence.words}, so that windows of "
            f"{formatting.counted(evidence.period.length.days, 'day')} cannot be compared. "
            f"Use window: {cadence.window}"
        )
        return Finding("skip", message, finding.value, evidence=finding.evidence)

    def _goes_on_as_accepted(self, finding: Finding, evidence: BaselineEvidence, scope: Scope) -> bool:
        """Whether a period to date was accepted on an earlier day, and has kept that pace since."""
        period = evidence.period
        earlier_days = set(period.days()[:-1]) if period.calendar else set()
        for day in earlier_days & set(evidence.outlook.accept):
            value = finding.value
            if self.grows_with_window(evidence) and value is not None:
                value = float(value) * (period.ending_on(day).length / period.length)
            if scope.memory.is_accepted(self, day, replace(finding, value=value)):
                return True
        return False

    def grows_with_window(self, evidence: BaselineEvidence) -> bool:
        """Whether the finding's value is larger in a longer window."""
        return False

    async def finalize(self, finding: Finding, evidence: BaselineEvidence, scope: Scope) -> Finding:
        """The finding with its memo, and with what the user has said about this day."""
        finding = await self._skip_if_off_cadence(finding, evidence)
        day = evidence.period.last_day
        if self.learns and not evidence.source.rows.window:
            finding = replace(finding, memo=evidence.past.memo())
        if finding.status != "skip" and set(evidence.period.days()) & set(self.exclude):
            return replace(finding, status="skip", message=f"Not judged, since {evidence.period} is excluded")
        if finding.status in ("fail", "warn") and self._goes_on_as_accepted(finding, evidence, scope):
            return replace(finding, status="pass", message=f"{finding.message}; this was accepted", impact=0)
        if "since" in finding.details and day not in evidence.outlook.accept:
            advice = f"If the change is right, run: {scope.accept_command(self.title)}"
            return replace(finding, message=f"{finding.message}. {advice}")
        if finding.status not in ("fail", "warn") or day not in evidence.outlook.accept:
            return finding
        if scope.memory.is_accepted(self, day, finding):
            return replace(finding, status="pass", message=f"{finding.message}; this was accepted", impact=0)
        return replace(finding, message=f"{finding.message}; this is not what was accepted for the day")
