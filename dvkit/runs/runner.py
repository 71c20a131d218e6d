"""Examines many checks in shared rounds, and turns their findings into results."""

import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime
from typing import Any, TypeVar

from dvkit.checks.core.check import Check
from dvkit.checks.core.finding import Finding
from dvkit.checks.core.scope import Scope
from dvkit.diagnosis.diagnose import Diagnosis, diagnose
from dvkit.errors import DvkitError
from dvkit.measures.measure import count
from dvkit.measures.request import Answer, together, traced
from dvkit.runs import presence
from dvkit.runs.planning import Job, plan
from dvkit.runs.result import Result, Statements
from dvkit.scans.scanner import Scanner
from dvkit.secrecy import masked_sql, redact
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table
from dvkit.tables.window import Window

log = logging.getLogger("dvkit")
T = TypeVar("T")
Progress = Callable[[int, int], object]
LONGEST_MESSAGE = 2000
LONGEST_STATEMENT = 1_000_000


def run_checks(
    checks: Sequence[Check],
    scope: Scope,
    progress: Progress | None = None,
    scanner: Scanner | None = None,
    selected_from: Sequence[Check] = (),
) -> list[Result]:
    """`progress` hears how many statements have finished, and how many are planned so far."""
    with databases_held(checks):
        runner = _Runner(scope)
        # A table's deadline holds even if the check that sets it was not selected.
        read = {id(table) for check in checks for table in (*check.tables, *check.far_tables)}
        setting = (check for check in selected_from if type(check).due is not Check.due)
        runner.note_deadlines(plan([c for c in setting if read.intersection(map(id, c.tables))], scope))
        results = (scanner or Scanner(progress)).complete(runner.results(checks, {}))
        return [*runner.unasked.values(), *results] if results else []


@contextmanager
def databases_held(checks: Sequence[Check]) -> Iterator[None]:
    with ExitStack() as stack:
        for engine in {table.connection for check in checks for table in (*check.tables, *check.far_tables)}:
            if engine:
                stack.enter_context(engine.held())
        yield


class _Runner:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.unasked: dict[object, Result] = {}
        self._dating: set[Rows] = set()
        self._not_due: dict[tuple[int, object], datetime] = {}

    def note_deadlines(self, planned: list[list[Job]]) -> None:
        for job in (job for jobs in planned for job in jobs if not job.error):
            # Whatever keeps a check from saying when it is due will also make it an error.
            with suppress(Exception):
                if (due := job.check.due(job.scope)) and job.scope.now < due:
                    for key in ((id(table), job.scope.date) for table in job.check.tables):
                        self._not_due[key] = max(due, self._not_due.get(key, due))

    async def results(self, checks: Sequence[Check], leaders: Mapping[date, Result]) -> list[Result]:
        """`leaders` are the failures, one for each day, on which these checks follow up."""
        since = next((r.start for r in leaders.values() if r.window and r.window.by_load_time), None)
        planned = plan(checks, replace(self.scope, since=since), leaders)
        self.note_deadlines(planned)
        each = await together(
            *(self._with_follow_ups(c, jobs, leaders) for c, jobs in zip(checks, planned, strict=True))
        )
        return [result for results in each for result in results]

    async def _with_follow_ups(
        self, check: Check, jobs: list[Job], leaders: Mapping[date, Result]
    ) -> list[Result]:
        first = next(iter(leaders.values()), None)
        outcomes = await together(*(self._result(job, leaders.get(job.scope.date, first)) for job in jobs))
        failed: dict[date, Result] = {}
        for result in (result for result, has_failed in outcomes if has_failed):
            failed.setdefault(result.date or self.scope.date, result)
        results, follow_ups = [result for result, _ in outcomes], check.follow_ups if failed else ()
        return results + await self.results(follow_ups, failed) if follow_ups else results

    async def _result(self, job: Job, after: Result | None) -> tuple[Result, bool]:
        """The result, and whether the check failed before its severity softened that."""
        answers: list[Answer] = []
        finding = await traced(_or_error(self._finding(job)), answers)
        diagnosis = Diagnosis()
        if finding.status in ("fail", "warn") and finding.evidence and job.check.causes and self.scope.causes:
            try:
                diagnosis = await traced(diagnose(finding.evidence), answers)
            except Exception as error:
                diagnosis = Diagnosis(why=(f"No cause could be sought. {_complaint(error)}",))
        # What follows a mere warning cannot fail the run either.
        softened = job.check.severity == "warn" or (after and after.status == "warn")
        tables = job.check.tables
        result = _as_result(
            finding,
            answers,
            status="warn" if finding.status == "fail" and softened else finding.status,
            message=f"On {job.scope.date}, {finding.message}" if job.is_recheck else finding.message,
            details=finding.details | diagnosis.details,
            name=job.name,
            kind=job.check.kind,
            table=tables[-1].name if tables else None,
            check=job.check,
            window=_window_of(job),
            date=job.scope.date,
            causes=diagnosis.causes,
            why=diagnosis.why,
            after=after.name if after else None,
        )
        return result, finding.status == "fail"

    async def _finding(self, job: Job) -> Finding:
        """The check's own finding, unless its tables have no rows to judge."""
        if job.error:
            raise job.error
        check, scope = job.check, job.scope
        if waiting := await self._waiting(check.tables, scope):
            return waiting
        sides = [scope.whole(table).during(scope.window(table)) for table in check.tables if check.reads_rows]
        if check.judges_volume:
            # Nothing would follow from the count of these.
            sides = [rows for rows in sides if rows.window or not scope.may_be_empty(rows)]
        finding, *counts = await together(_or_error(check.examine(scope)), *map(self._count, sides))
        for rows in (rows for rows, found in zip(sides, counts, strict=True) if not found):
            if not scope.may_be_empty(rows):
                self._tell("has rows", "has_rows", rows, presence.emptiness(rows), [], scope.date)
            if not check.judges_volume and finding.status != "error":
                failing = "" if scope.may_be_empty(rows) else f', which fails "{rows.name}: has rows"'
                finding = Finding("skip", f"Not judged, since {presence.no_rows(rows)}{failing}")
        assert isinstance(finding, Finding), f"{check.kind}.examine must return a Finding"
        is_troubled = finding.status in ("fail", "warn")
        return (is_troubled and await self._waiting(check.far_tables, scope)) or finding

    async def _waiting(self, tables: Sequence[Table], scope: Scope) -> Finding | None:
        for table in tables:
            if due := self._not_due.get((id(table), scope.date)):
                rows = scope.whole(table).during(Window.of_day(scope.date, scope.zone))
                if not await count(rows):
                    return presence.not_due(rows, due)
        return None

    async def _count(self, rows: Rows) -> int:
        whole = rows.during(None)
        if not rows.window or whole in self._dating:
            return await count(rows)
        self._dating.add(whole)
        found, _ = await together(count(rows), self._warn_of_undated(rows))
        return int(found)

    async def _warn_of_undated(self, rows: Rows) -> None:
        answers: list[Answer] = []
        if finding := await traced(_or_error(presence.undated(rows)), answers):
            self._tell("rows are dated", "dated", rows.during(None), finding, answers)

    def _tell(
        self,
        claim: str,
        kind: str,
        rows: Rows,
        finding: Finding,
        answers: list[Answer],
        day: date | None = None,
    ) -> None:
        answers = answers or [Answer(None, (rows.select(["count(*)"]),))]
        about = {"table": rows.name, "window": rows.window, "date": day or self.scope.date}
        result = _as_result(finding, answers, name=f"{rows.name}: {claim}", kind=kind, **about)
        self.unasked.setdefault((kind, rows), result)


async def _or_error(examination: Awaitable[T]) -> T | Finding:
    try:
        return await examination
    except Exception as error:
        return Finding("error", _complaint(error))


def _as_result(finding: Finding, answers: Sequence[Answer], **fields: Any) -> Result:
    sent = dict.fromkeys(masked_sql(statement) for answer in answers for statement in answer.sql)
    given = vars(finding) | fields
    # A huge cell may be the figure, be quoted in a database's error, or be sought in a further statement.
    sql = Statements(each if len(each) <= LONGEST_STATEMENT else _cut(each) for each in sent)
    given["message"], given["why"] = _cut(given["message"]), tuple(map(_cut, given.get("why", ())))
    given["value"] = _cut(finding.value) if isinstance(finding.value, str) else finding.value
    return Result(**given, sql=sql, seconds=sum(answer.seconds for answer in answers))


def _cut(text: str) -> str:
    half = LONGEST_MESSAGE // 2
    return text if len(text) <= LONGEST_MESSAGE else f"{text[:half]}…{text[-half:]}"


def _window_of(job: Job) -> Window | None:
    try:
        return job.scope.window(job.check.tables[-1]) if job.check.tables and not job.error else None
    except DvkitError:
        return None


def _complaint(error: Exception) -> str:
    if isinstance(error, DvkitError):
        return str(error)
    log.debug("A check broke", exc_info=error)
    return redact(f"The check broke with {type(error).__name__}: {error}")
