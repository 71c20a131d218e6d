"""Examines many checks in shared rounds, and turns their findings into results."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date

from dvkit.analysis.diagnosis.diagnose import diagnose
from dvkit.analysis.diagnosis.remarks import Diagnosis
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.split_finding import SplitFinding, part_of
from dvkit.errors import DvkitError
from dvkit.query.request import Answer, together, traced
from dvkit.query.scanner import Scanner
from dvkit.runs.jobs import Job, as_result, complaint, or_error, plan
from dvkit.runs.masking import warnings_of
from dvkit.runs.message_notes import naming_filters, with_readings
from dvkit.runs.presence import Presence
from dvkit.runs.result import Result
from dvkit.tables.window import Window

Progress = Callable[[int, int], object]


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
        # Asked for here, since it may read a database that only this thread can use.
        unmatched = scope.catalogue.unmatched_in_suite()
        # A table's deadline holds even if the check that sets it was not selected.
        read = {id(table) for check in checks for table in (*check.tables, *check.extra_tables)}
        setting = [c for c in selected_from if type(c).due is not Check.due and read & set(map(id, c.tables))]
        runner.presence.note_deadlines(plan(setting, scope))
        results = (scanner or Scanner(progress)).complete(runner.results(checks, {}))
        warnings = warnings_of([*unmatched, *scope.catalogue.unmatched_in_tables], scope.date)
        return [*warnings, *runner.presence.unasked.values(), *results] if results else []


@contextmanager
def databases_held(checks: Sequence[Check]) -> Iterator[None]:
    with ExitStack() as stack:
        for engine in {
            table.connection for check in checks for table in (*check.tables, *check.extra_tables)
        }:
            if engine:
                stack.enter_context(engine.held())
        yield


class _Runner:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.presence = Presence(scope.date)

    async def results(self, checks: Sequence[Check], leaders: Mapping[date, Result]) -> list[Result]:
        """`leaders` are the failures, one for each day, on which these checks follow up."""
        since = next((r.start for r in leaders.values() if r.window and r.window.by_load_time), None)
        planned = plan(checks, replace(self.scope, since=since), leaders)
        self.presence.note_deadlines(planned)
        each = await together(
            *(self._with_follow_ups(c, jobs, leaders) for c, jobs in zip(checks, planned, strict=True))
        )
        return [result for results in each for result in results]

    async def _with_follow_ups(
        self, check: Check, jobs: list[Job], leaders: Mapping[date, Result]
    ) -> list[Result]:
        first = next(iter(leaders.values()), None)
        by_job = await together(*(self._outcomes(job, leaders.get(job.scope.date, first)) for job in jobs))
        outcomes = [outcome for of_job in by_job for outcome in of_job]
        failed: dict[date, Result] = {}
        for result in (result for result, has_failed in outcomes if has_failed):
            # A follow-up that is read by no day passes on those of its own leaders.
            for day in leaders if leaders and not result.window else [result.date or self.scope.date]:
                failed.setdefault(day, result)
        results, follow_ups = [result for result, _ in outcomes], check.follow_ups if failed else ()
        return results + await self.results(follow_ups, failed) if follow_ups else results

    async def _outcomes(self, job: Job, after: Result | None) -> list[tuple[Result, bool]]:
        """The job's result or, where its finding is split, one for each part."""
        answers: list[Answer] = []
        finding = await traced(or_error(self._finding(job)), answers)
        parts = finding.parts if isinstance(finding, SplitFinding) else {None: finding}
        return await together(
            *(
                self._result(_job_of_part(job, label), part, [*answers], after)
                for label, part in parts.items()
            )
        )

    async def _result(
        self, job: Job, finding: Finding, answers: list[Answer], after: Result | None
    ) -> tuple[Result, bool]:
        """The result, and whether the check failed before its severity softened that."""
        diagnosis = Diagnosis()
        if finding.status in ("fail", "warn") and finding.evidence and job.check.causes and self.scope.causes:
            try:
                diagnosis = await traced(diagnose(finding.evidence), answers)
            except Exception as error:
                diagnosis = Diagnosis(why=(f"No cause could be sought. {complaint(error)}",))
        # What follows a mere warning cannot fail the run either.
        softened = job.check.severity == "warn" or (after is not None and after.status == "warn")
        tables = job.check.tables
        result = as_result(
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
            after=None if after is None else after.name,
            ages=diagnosis.ages,
        )
        return result, finding.status == "fail"

    async def _finding(self, job: Job) -> Finding:
        if job.error:
            raise job.error
        finding = await self.presence.finding(job.check, job.scope)
        if isinstance(finding, SplitFinding):
            parts = {label: _with_notes(part, job) for label, part in finding.parts.items()}
            return replace(finding, parts=parts)
        return _with_notes(finding, job)


def _with_notes(finding: Finding, job: Job) -> Finding:
    """The finding, with the filters that applied and with how its files were read."""
    if finding.status == "error":
        return finding
    if finding.status in ("pass", "warn", "fail") and job.check.reads_rows:
        sides = [job.scope.whole(table) for table in job.check.tables]
        finding = replace(finding, message=naming_filters(finding.message, sides, job.where))
    return with_readings(finding, [*job.check.tables, *job.check.extra_tables], job.scope.catalogue)


def _job_of_part(job: Job, label: str | None) -> Job:
    if label is None:
        return job
    check = part_of(job.check, label)
    return replace(
        job, check=check, name=f"{check.title}: {job.scope.date}" if job.is_recheck else check.title
    )


def _window_of(job: Job) -> Window | None:
    try:
        return job.scope.window(job.check.tables[-1]) if job.check.tables and not job.error else None
    except DvkitError:
        return None
