from dataclasses import replace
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
from dvkit.tables.time_column import EARLIEST, HOUR
from dvkit.tables.window import DAY, Span, Window

MAX_PERIODS = 100_000


class Gaps(TableCheck):
    """No day, or other period, of the window is without rows. The value is the empty periods.

    The time before the table's first row does not count, nor do the days listed in its `allow_empty`.

    - {check: gaps, table: sales, window: 30d}
    """

    window: Span | None = "30d"
    """How far back to look."""
    every: Duration = Field(default=DAY, ge=timedelta(minutes=1))
    """The length of a period, such as `1h`, `1d` or `7d`. They are counted back from the window's end."""
    business_days: bool = False
    """Whether weekends and the suite's holidays may be empty."""

    judges_volume = True

    async def examine(self, scope: Scope) -> Finding:
        rows, step = scope.rows(self.subject), self.every
        if not (window := scope.window(self.subject)) or self.window == "since_last_run":
            raise DvkitError("gaps needs a table with a time, and a window such as 30d.")
        if self.subject.snapshot:
            rows = rows.during(window := scope.window(self.subject.replace(snapshot=False)))
        assert window
        if not 0 < window.length // step <= MAX_PERIODS:
            raise DvkitError(
                f"The window must hold from 1 to {MAX_PERIODS:,} periods of {duration_text(step)}."
            )
        rows = rows.during(window := replace(window, start=window.start + window.length % step))
        clock = rows.relation.clock()
        if step % DAY and not clock.has_hours:
            raise DvkitError(f"{clock.column.name} holds dates, so every must be whole days.")
        filled = {start for (start,) in await COUNT.over(rows, [step]) if start}
        starts = [window.start + step * n for n in range(window.length // step)]
        if filled and starts[0].replace(tzinfo=None) not in filled:
            before = Window(datetime.combine(EARLIEST, time(), scope.zone), window.start)
            if not await sample(rows.during(before), [clock.column], limit=1):
                starts = starts[starts.index(min(filled).replace(tzinfo=scope.zone)) :]
        expected = [start for start in starts if self._is_expected(Window(start, start + step), scope)]
        if not expected:
            return Finding("skip", f"No rows of {rows.name} are expected for {window}")
        empty = [
            Window(start, start + step) for start in expected if start.replace(tzinfo=None) not in filled
        ]
        periods = formatting.counted(len(expected), {DAY: "day", HOUR: "hour"}.get(step, "period"))
        message = f"{rows.name} has rows in all {periods}"
        stretches = _joined(empty)[::-1]
        if empty:
            named = formatting.listed(map(str, stretches))
            message = f"{rows.name} has no rows in {len(empty):,} of {periods}: {named}"
        shown = [{"start": each.start, "end": each.end} for each in stretches[:SAMPLE_ROWS]]
        status, details = self.grade(len(empty), len(expected)), {"periods": len(expected)}
        return Finding(
            status, message, len(empty), details, shown, len(empty) / len(expected), LevelEvidence(rows)
        )

    def _is_expected(self, period: Window, scope: Scope) -> bool:
        quiet = quiet_days(self.subject, self.business_days)
        # The hour that the clocks skip in spring does not come back from UTC as itself.
        exists = period.start.astimezone(UTC).astimezone(scope.zone) < period.end
        return exists and not all(is_among(day, quiet, scope.holidays) for day in period.days())

    def default_name(self) -> str:
        return f"{self.subject.name} has no gaps"


def _joined(periods: list[Window]) -> list[Window]:
    stretches: list[Window] = []
    for period in periods:
        follows = stretches and stretches[-1].end == period.start
        stretches.append(Window(stretches.pop().start, period.end) if follows else period)
    return stretches
