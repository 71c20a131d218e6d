"""Makes sure that a check does not pass merely because it had no rows to judge.

A check whose rows are not due yet is `pending`. One whose table is empty is skipped, and the table gets a
failed "has rows" result. Rows that are in no window get a "rows are dated" result. Those two are called
unasked, since no check of the suite asks for them.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import chain

from dvkit import formatting
from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.checks.base.check import Check
from dvkit.checks.base.counting import with_evidence
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.query.measure import aggregate, count
from dvkit.query.request import Answer, together, traced
from dvkit.runs.jobs import Job, build_result, or_error
from dvkit.runs.message_notes import with_filters
from dvkit.runs.result import Result
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table
from dvkit.tables.time_column import EARLIEST
from dvkit.tables.window import Window

_UNASKED_TITLES = {"has_rows": "has rows", "dated": "rows are dated"}


class Presence:
    """What one run knows of its tables' deadlines, empty windows and undated rows."""

    def __init__(self, run_date: date) -> None:
        self.unasked: dict[tuple[str, Rows], Result] = {}
        self._run_date = run_date
        self._searched_for_undated: set[Rows] = set()
        # By a table's `id` and a date, the deadline that has not passed yet.
        self._deadlines: dict[tuple[int, date], datetime] = {}

    def note_deadlines(self, planned: Iterable[Sequence[Job]]) -> None:
        """Remember the deadlines that these jobs set for their tables."""
        for job in chain.from_iterable(planned):
            if job.error:
                continue
            # Whatever keeps a check from saying when it is due will also make it an error.
            with suppress(Exception):
                due = job.check.due(job.scope)
                # A dry run shows what is read once the rows have come.
                if not due or job.scope.has_passed(due) or job.scope.catalogue.dry_run:
                    continue
                for table in job.check.tables:
                    key = (id(table), job.scope.date)
                    self._deadlines[key] = max(due, self._deadlines.get(key, due))

    async def finding(self, check: Check, scope: Scope) -> Finding:
        """The check's own finding, unless its tables have no rows to judge."""
        pending = await self._pending(check.tables, scope)
        if pending:
            return pending

        sides = _rows_to_count(check, scope)
        examination = or_error(with_evidence(check.examine(scope)))
        finding, *counts = await together(examination, *map(self._count, sides))
        assert isinstance(finding, Finding)
        empty_sides = [rows for rows, found in zip(sides, counts, strict=True) if not found]
        for rows in empty_sides:
            reason = _no_rows(rows)
            if not scope.may_be_empty(rows):
                advice = await _advice_on_file(rows)
                self._fail_has_rows(rows, scope.date, advice)
                reason += f', which fails "{rows.name}: has rows"{advice}'
            if not check.judges_volume and finding.status != "error":
                finding = Finding("skip", f"Not judged, since {reason}")

        if finding.status in ("fail", "warn"):
            # The fault may be only that a table which the check consults is not due yet.
            return await self._pending(check.extra_tables, scope) or finding
        return finding

    async def _pending(self, tables: Sequence[Table], scope: Scope) -> Finding | None:
        """A `pending` finding if one of the tables has no rows for the date, and its deadline is ahead."""
        for table in tables:
            due = self._deadlines.get((id(table), scope.date))
            if not due:
                continue
            rows = scope.whole(table).during(Window.of_day(scope.date, scope.zone))
            if not await count(rows):
                return Finding("pending", f"{_no_rows(rows)} yet; they are due at {due:%H:%M on %Y-%m-%d}")
        return None

    async def _count(self, rows: Rows) -> int:
        """Count the rows. The first count of a table with a window also looks for its undated rows."""
        whole = rows.during(None)
        if not rows.window or whole in self._searched_for_undated:
            return await count(rows)
        self._searched_for_undated.add(whole)
        answers: list[Answer] = []
        found, undated = await together(count(rows), traced(or_error(_undated(rows)), answers))
        if undated:
            self._add_unasked("dated", whole, undated, answers, self._run_date)
        return int(found)

    def _fail_has_rows(self, rows: Rows, day: date, advice: str) -> None:
        message = with_filters(_no_rows(rows), [rows]) + advice
        finding = Finding("fail", message, 0, impact=1, evidence=LevelEvidence(rows))
        answer = Answer(None, (rows.select(["count(*)"]),))
        self._add_unasked("has_rows", rows, finding, [answer], day)

    def _add_unasked(self, kind: str, rows: Rows, finding: Finding, answers: list[Answer], day: date) -> None:
        name = f"{rows.name}: {_UNASKED_TITLES[kind]}"
        result = build_result(
            finding, answers, name=name, kind=kind, table=rows.name, window=rows.window, date=day
        )
        self.unasked.setdefault((kind, rows), result)


def _rows_to_count(check: Check, scope: Scope) -> list[Rows]:
    """The windows of the check's tables, where it matters whether they are empty."""
    if not check.reads_rows:
        return []
    sides = [scope.whole(table).during(scope.window(table)) for table in check.tables]
    if check.judges_volume:
        # Such a check is not skipped when empty, so nothing would follow from counting the others.
        return [rows for rows in sides if rows.window or not scope.may_be_empty(rows)]
    return sides


def _no_rows(rows: Rows) -> str:
    return f"{rows.name} has no rows for {rows.window}" if rows.window else f"{rows.name} has no rows"


async def last_day_with_rows(rows: Rows, until: Window) -> date | None:
    """The last day on which there are any of these rows, up to the end of the window."""
    zone = rows.relation.catalogue.zone
    so_far = rows.during(Window(Window.of_day(EARLIEST, zone).start, until.end))
    time_column = rows.relation.time_column()
    latest = (await aggregate(so_far, "max", time_column.column.sql))[()]
    if latest is None:
        return None
    moment = time_column.moment(time_column.column.decode(latest)).astimezone(zone)
    # A date's moment is the end of its day.
    return (moment if time_column.has_hours else moment - timedelta(seconds=1)).date()


async def _advice_on_file(rows: Rows) -> str:
    """How to check a file or a DataFrame that ends before the window, as a further sentence.

    A database's table gets none: there the cure is to load the rows, not to check another day.
    """
    window = rows.window
    if rows.relation.table.connection or not window or window.by_load_time:
        return ""
    if rows.relation.time_column().column.sensitive:
        return ""
    day = await last_day_with_rows(rows, window)
    if not day:
        return ""
    return (
        f'. Its last day before that is {day}. To check that day, use run("{day}") or --date {day}; '
        'to check all rows, set the window to "all"'
    )


async def _undated(rows: Rows) -> Finding | None:
    """A finding on the rows that are in no window, since their time is NULL or a placeholder."""
    table = rows.relation.table
    if not rows.window or table.undated == "ignore":
        return None
    time_column = rows.relation.time_column(rows.window.by_load_time)
    name = time_column.column.name
    condition = f"({time_column.undated()})"
    whole = rows.during(None)
    found = await count(whole.where(condition))
    if not found:
        return None
    evidence = FailingRows(whole, condition, (rows.relation.columns[name],))
    message = (
        f"{rows.name} has {formatting.counted(found, 'row')} that no run checks, "
        f"since {name} is empty or a placeholder"
    )
    return Finding(table.undated, message, found, sample=await evidence.sample(found), evidence=evidence)
