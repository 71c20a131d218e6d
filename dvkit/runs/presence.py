"""Whether there are rows to judge: `pending` until they are due, and the two results that come unasked."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime

from dvkit import formatting
from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.checks.base.check import Check
from dvkit.checks.base.counting import with_evidence
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.query.measure import count
from dvkit.query.request import Answer, together, traced
from dvkit.runs.jobs import Job, as_result, or_error
from dvkit.runs.message_notes import naming_filters
from dvkit.runs.result import Result
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table
from dvkit.tables.window import Window


class Presence:
    def __init__(self, day: date) -> None:
        self.unasked: dict[object, Result] = {}
        self._day = day
        self._dating: set[Rows] = set()
        self._not_due: dict[tuple[int, date], datetime] = {}

    def note_deadlines(self, planned: Iterable[Sequence[Job]]) -> None:
        for job in (job for jobs in planned for job in jobs if not job.error):
            # Whatever keeps a check from saying when it is due will also make it an error.
            with suppress(Exception):
                if (due := job.check.due(job.scope)) and not job.scope.has_passed(due):
                    for key in ((id(table), job.scope.date) for table in job.check.tables):
                        self._not_due[key] = max(due, self._not_due.get(key, due))

    async def finding(self, check: Check, scope: Scope) -> Finding:
        """The check's own finding, unless its tables have no rows to judge."""
        if waiting := await self._waiting(check.tables, scope):
            return waiting
        sides = [scope.whole(table).during(scope.window(table)) for table in check.tables if check.reads_rows]
        if check.judges_volume:
            # Nothing would follow from the count of these.
            sides = [rows for rows in sides if rows.window or not scope.may_be_empty(rows)]
        finding, *counts = await together(
            or_error(with_evidence(check.examine(scope))), *map(self._count, sides)
        )
        for rows in (rows for rows, found in zip(sides, counts, strict=True) if not found):
            if not scope.may_be_empty(rows):
                message = naming_filters(_no_rows(rows), [rows])
                emptiness = Finding("fail", message, 0, impact=1, evidence=LevelEvidence(rows))
                counted = [Answer(None, (rows.select(["count(*)"]),))]
                self._tell("has rows", "has_rows", rows, emptiness, counted, scope.date)
            if not check.judges_volume and finding.status != "error":
                failing = "" if scope.may_be_empty(rows) else f', which fails "{rows.name}: has rows"'
                finding = Finding("skip", f"Not judged, since {_no_rows(rows)}{failing}")
        is_troubled = finding.status in ("fail", "warn")
        return (is_troubled and await self._waiting(check.extra_tables, scope)) or finding

    async def _waiting(self, tables: Sequence[Table], scope: Scope) -> Finding | None:
        for table in tables:
            if due := self._not_due.get((id(table), scope.date)):
                rows = scope.whole(table).during(Window.of_day(scope.date, scope.zone))
                if not await count(rows):
                    return Finding(
                        "pending", f"{_no_rows(rows)} yet; they are due at {due:%H:%M on %Y-%m-%d}"
                    )
        return None

    async def _count(self, rows: Rows) -> int:
        whole = rows.during(None)
        if not rows.window or whole in self._dating:
            return await count(rows)
        self._dating.add(whole)
        answers: list[Answer] = []
        found, finding = await together(count(rows), traced(or_error(_undated(rows)), answers))
        if finding:
            self._tell("rows are dated", "dated", whole, finding, answers, self._day)
        return int(found)

    def _tell(
        self, claim: str, kind: str, rows: Rows, finding: Finding, answers: list[Answer], day: date
    ) -> None:
        about = {"table": rows.name, "window": rows.window, "date": day}
        result = as_result(finding, answers, name=f"{rows.name}: {claim}", kind=kind, **about)
        self.unasked.setdefault((kind, rows), result)


def _no_rows(rows: Rows) -> str:
    return f"{rows.name} has no rows" + (f" for {rows.window}" if rows.window else "")


async def _undated(rows: Rows) -> Finding | None:
    """Rows that are in no window, since their time is NULL or a placeholder."""
    table = rows.relation.table
    if not rows.window or table.undated == "ignore":
        return None
    clock = rows.relation.clock(rows.window.by_load_time)
    condition = f"({clock.undated()})"
    lost = rows.during(None).where(condition)
    if not (found := await count(lost)):
        return None
    share = FailingRows(rows.during(None), condition, (rows.relation.columns[clock.column.name],))
    message = (
        f"{rows.name} has {formatting.counted(found, 'row')} that no run checks, "
        f"since {clock.column.name} is empty or a placeholder"
    )
    return Finding(table.undated, message, found, sample=await share.sample(found), evidence=share)
