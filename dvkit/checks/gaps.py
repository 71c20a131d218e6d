from datetime import UTC, datetime, time, timedelta

from pydantic import Field

from dvkit import formatting
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.checks.base.check import TableCheck
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.workdays import is_among, quiet_days
from dvkit.errors import DvkitError
from dvkit.models import Duration, duration_text
from dvkit.query.formula import COUNT
from dvkit.query.measure import SAMPLE_ROWS, sample
from dvkit.tables.calendar_step import CalendarStep
from dvkit.tables.rows import Rows
from dvkit.tables.time_column import EARLIEST, HOUR, Months
from dvkit.tables.window import DAY, Span, Step, Window

MAX_PERIODS = 100_000


class Gaps(TableCheck):
    """No day, or other period, of the window is without rows. The value is the empty periods.

    The time before the table's first row does not count, nor do the days listed in its `allow_empty`.

    - {check: gaps, table: sales, window: 30d}
    """

    window: Span | None = "30d"
    """How far back to look."""
    every: Duration = Field(default=DAY, ge=timedelta(minutes=1))
    """The length of a period, such as `1h`, `1d` or `7d`. They are counted back from the window's end.
    Where the time column holds months, each month is a period."""
    business_days: bool = False
    """Whether weekends and the suite's holidays may be empty."""

    judges_volume = True

    async def examine(self, scope: Scope) -> Finding:
        window = self._whole_periods(scope)
        rows = scope.rows(self.subject).during(window)
        time_column = rows.relation.time_column()
        if self.every % DAY and not time_column.has_hours:
            raise DvkitError(f"{time_column.column.name} holds dates, so every must be whole days.")

        step: Step = CalendarStep.of_unit("month") if isinstance(time_column, Months) else self.every

        # The database gives the start of each period that has rows, as a local time without a zone.
        filled = {start for (start,) in await COUNT.over(rows, [step]) if start}
        periods = window.cut(step)
        if filled and periods[0].start.replace(tzinfo=None) not in filled:
            before = Window(datetime.combine(EARLIEST, time(), scope.zone), window.start)
            if not await sample(rows.during(before), [time_column.column], limit=1):
                # The table begins within the window.
                first_filled = min(filled).replace(tzinfo=scope.zone)
                periods = [period for period in periods if period.start >= first_filled]
        expected = [period for period in periods if self._is_expected(period, scope)]
        if not expected:
            return Finding("skip", f"No rows of {rows.name} are expected for {window}")
        empty = [period for period in expected if period.start.replace(tzinfo=None) not in filled]
        return self._finding(rows, empty, expected)

    def _whole_periods(self, scope: Scope) -> Window:
        """The window, less any part of a period at its start."""
        window = scope.window(self.subject)
        if not window or self.window == "since_last_run":
            raise DvkitError("gaps needs a table with a time, and a window such as 30d.")
        if self.subject.snapshot:
            # Other checks read only the last date of a snapshot table.
            window = scope.window(self.subject.replace(snapshot=False))
            assert window
        if not 0 < window.length // self.every <= MAX_PERIODS:
            raise DvkitError(
                f"The window must hold from 1 to {MAX_PERIODS:,} periods of {duration_text(self.every)}."
            )
        return window.since(window.start + window.length % self.every)

    def _finding(self, rows: Rows, empty: list[Window], due: list[Window]) -> Finding:
        expected = len(due)
        periods = formatting.counted(expected, "hour" if due[0].step == HOUR else due[0].unit)
        gaps = _merge_adjacent(empty)
        gaps.reverse()
        if gaps:
            named = formatting.listed(map(str, gaps))
            message = f"{rows.name} has no rows in {len(empty):,} of {periods}: {named}"
        else:
            message = f"{rows.name} has rows in all {periods}"
        shown = [{"start": gap.start, "end": gap.end} for gap in gaps[:SAMPLE_ROWS]]
        status = self.grade(len(empty), expected)
        impact = len(empty) / expected
        return Finding(status, message, len(empty), {"periods": expected}, shown, impact, LevelEvidence(rows))

    def _is_expected(self, period: Window, scope: Scope) -> bool:
        quiet = quiet_days(self.subject, self.business_days)
        # The hour that the clocks skip in spring does not come back from UTC as itself.
        exists = period.start.astimezone(UTC).astimezone(scope.zone) < period.end
        return exists and not all(is_among(day, quiet, scope.holidays) for day in period.days())

    def default_name(self) -> str:
        return f"{self.subject.name} has no gaps"


def _merge_adjacent(periods: list[Window]) -> list[Window]:
    merged: list[Window] = []
    for period in periods:
        if merged and merged[-1].end == period.start:
            merged[-1] = Window(merged[-1].start, period.end)
        else:
            merged.append(period)
    return merged
