"""Keeps a `since_last_run` check from missing rows that became visible after their window had been read.

A load that commits during a run leaves such rows. So each result records how many rows its window had. The
next run counts that window again and, if it has grown, examines it once more along with the new one.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from dvkit import formatting
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.query.measure import count
from dvkit.query.request import together
from dvkit.runs.jobs import Job
from dvkit.tables.rows import Rows

NEW_ROWS = "new_rows"
"""Where a result's details hold the number of rows in its own window."""


async def with_late_rows(job: Job, examine: Callable[[Job], Awaitable[Finding]]) -> tuple[Job, Finding]:
    """Examine the job. The job that is returned has the window that was really read."""
    sides = _new_rows(job.scope)
    if not sides:
        return job, await examine(job)

    late, earlier_scope = await _late_rows(job.scope, sides)
    if late:
        job = replace(job, scope=earlier_scope)
    finding, new_rows = await together(examine(job), _total(sides))
    finding = replace(finding, details={**finding.details, NEW_ROWS: new_rows})
    if late:
        note = f"The window before was read again, since {formatting.counted(late, 'row')} came late for it"
        finding = replace(finding, message=f"{finding.message.rstrip('.')}. {note}")
    return job, finding


def _new_rows(scope: Scope) -> list[Rows]:
    """The rows since the last run, of each table that the check reads so."""
    check = scope.check
    assert check
    # A follow-up is given its window, and a count of two windows would be a wrong volume.
    if scope.since or check.judges_volume or not check.reads_rows:
        return []
    sides = [scope.whole(table).during(scope.window(table)) for table in check.tables]
    return [rows for rows in sides if rows.window and rows.window.by_load_time]


async def _late_rows(scope: Scope, sides: Sequence[Rows]) -> tuple[int, Scope]:
    """How many rows the window before has gained, and a scope that starts with that window."""
    window = sides[0].window
    assert window and scope.check
    recorded = scope.memory.details_of_window(scope.check, window.start).get(NEW_ROWS)
    if recorded is None:
        return 0, scope
    before = scope.load_window_until(window.start)
    found = await _total([rows.during(before) for rows in sides])
    return max(found - recorded, 0), replace(scope, since=before.start)


async def _total(sides: Sequence[Rows]) -> int:
    return int(sum(await together(*map(count, sides))))
