"""Keeps a `since_last_run` check from missing rows that became visible after their window had been read.

A load that commits during a run leaves such rows, and so does any event that arrives late. So each result
records how many rows lay in a few stretches of time, which grow longer towards the past. The next run counts
them again, and reads from the start of the oldest stretch that has gained rows.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import datetime, time
from itertools import pairwise

from dvkit import formatting
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.query.measure import count
from dvkit.query.request import together
from dvkit.runs.jobs import Job
from dvkit.tables.rows import Rows
from dvkit.tables.time_column import EARLIEST
from dvkit.tables.window import DAY, Window

ROWS_FROM = "rows_from"
"""Where a result's details hold the number of rows in each stretch, by the stretch's start."""
DAYS_BACK = (2, 8, 32)
"""Where stretches start, besides at the window's own start."""


async def with_late_rows(job: Job, examine: Callable[[Job], Awaitable[Finding]]) -> tuple[Job, Finding]:
    """Examine the job. The job that is returned has the window that was really read."""
    sides = _new_rows(job.scope)
    if not sides:
        return job, await examine(job)
    window = sides[0].window
    assert window

    recorded = _recorded_counts(job.scope, window)
    earlier = _stretches(list(recorded), window.start)
    current = _stretches(_starts(window, sides), window.end)
    # The counts come first, so that they hold no row which the examination cannot see.
    counts = await _count(sides, [*earlier, *current])
    gains = {each.start: counts[each] - recorded[each.start] for each in earlier}
    late = {start: gain for start, gain in gains.items() if gain > 0}
    if late:
        job = replace(job, scope=replace(job.scope, since=min(late)))

    finding = await examine(job)
    rows_from = {each.start.isoformat(): counts[each] for each in current}
    finding = replace(finding, details={**finding.details, ROWS_FROM: rows_from})
    if late:
        late_rows = formatting.counted(sum(late.values()), "row")
        note = f"Earlier rows were read again, since {late_rows} came late"
        finding = replace(finding, message=f"{finding.message.rstrip('.')}. {note}")
    return job, finding


def _new_rows(scope: Scope) -> list[Rows]:
    """The rows since the last run, of each table that the check reads in that window."""
    check = scope.check
    assert check
    # A follow-up is given its window, a longer one would be a wrong volume, and a learned check judges days.
    if scope.since or check.judges_volume or check.learns_from_past or not check.reads_rows:
        return []
    sides = [scope.whole(table).during(scope.window(table)) for table in check.tables]
    sides = [rows for rows in sides if rows.window and rows.window.by_load_time]
    return [rows for rows in sides if rows.window == sides[-1].window]


def _recorded_counts(scope: Scope, window: Window) -> dict[datetime, int]:
    """What the result for the window before has recorded."""
    assert scope.check
    recorded = scope.memory.details_of_window(scope.check, window.start).get(ROWS_FROM, {})
    return {datetime.fromisoformat(start).astimezone(scope.zone): rows for start, rows in recorded.items()}


def _starts(window: Window, sides: Sequence[Rows]) -> list[datetime]:
    starts = [window.start, *(window.end - days * DAY for days in DAYS_BACK)]
    # An event of any age may still arrive. A load time lags only as long as a load takes to show.
    if not all(rows.relation.table.loaded_at for rows in sides):
        starts.append(datetime.combine(EARLIEST, time(), window.end.tzinfo))
    return starts


def _stretches(starts: Sequence[datetime], end: datetime) -> list[Window]:
    edges = sorted({*starts, end})
    return [Window(start, stop, by_load_time=True) for start, stop in pairwise(edges)]


async def _count(sides: Sequence[Rows], stretches: Sequence[Window]) -> dict[Window, int]:
    """The rows of all sides in each stretch, from one scan of each side."""
    first = min(each.start for each in stretches)
    last = max(each.end for each in stretches)
    span = Window(first, last, by_load_time=True)

    async def total(stretch: Window) -> int:
        counts = (count(rows.during(span), where=rows.during(stretch).period) for rows in sides)
        return sum(await together(*counts))

    return dict(zip(stretches, await together(*map(total, stretches)), strict=True))
