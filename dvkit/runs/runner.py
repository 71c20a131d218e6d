"""Runs many checks together, so that the scanner can answer them from shared scans.

For each job it gets a finding, seeks the causes of a failure, and builds a result. The follow-ups of a
check that failed run afterwards, in the same way.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from dvkit.analysis.diagnosis.diagnose import diagnose
from dvkit.analysis.diagnosis.remarks import Diagnosis
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.split_finding import SplitFinding, part_of
from dvkit.errors import DvkitError
from dvkit.query.request import Answer, together, traced
from dvkit.query.scanner import Scanner
from dvkit.runs.jobs import Job, build_result, error_message, plan, tables_read_by
from dvkit.runs.late_rows import with_late_rows
from dvkit.runs.masking import unmatched_warnings
from dvkit.runs.message_notes import with_file_notes, with_filters
from dvkit.runs.presence import Presence
from dvkit.runs.result import Result
from dvkit.tables.window import Window

Progress = Callable[[int, int], object]
"""Called with the number of statements that have finished, and the number planned so far."""
Triggers = Mapping[date, Result]
"""The failures, one for each date, that make follow-up checks run."""


def run_checks(
    checks: Sequence[Check],
    scope: Scope,
    progress: Progress | None = None,
    scanner: Scanner | None = None,
    selected_from: Sequence[Check] = (),
) -> list[Result]:
    """The checks' results in their order, after any that come unasked.

    `selected_from` holds all the suite's checks, where only some of them run.
    """
    with databases_held(checks):
        # This may read a database that only the calling thread can use.
        unmatched = scope.catalogue.unmatched_in_suite()
        presence = Presence(scope.date)
        # A table's deadline holds even if the check that sets it was not selected.
        presence.note_deadlines(plan(_deadline_checks(selected_from, checks), scope))
        scanner = scanner or Scanner(progress)
        results = scanner.complete(_Runner(scope, presence).results(checks, {}))
        if not results:
            return []
        warnings = unmatched_warnings([*unmatched, *scope.catalogue.unmatched_in_tables], scope.date)
        return [*warnings, *presence.unasked.values(), *results]


@contextmanager
def databases_held(checks: Sequence[Check]) -> Iterator[None]:
    """Keep the checks' databases open meanwhile."""
    engines = {table.connection for table in tables_read_by(checks) if table.connection}
    with ExitStack() as stack:
        for engine in engines:
            stack.enter_context(engine.held())
        yield


def _deadline_checks(candidates: Sequence[Check], selected: Sequence[Check]) -> list[Check]:
    """The candidates that can set a deadline for a table that the selected checks read."""
    read = {id(table) for table in tables_read_by(selected)}
    with_deadline = [check for check in candidates if type(check).due is not Check.due]
    return [check for check in with_deadline if any(id(table) in read for table in check.tables)]


class _JobOutcome(NamedTuple):
    result: Result
    has_failed: bool
    """Whether the check failed, even if its severity made that a warning."""


class _Runner:
    def __init__(self, scope: Scope, presence: Presence) -> None:
        self._scope = scope
        self._presence = presence

    async def results(self, checks: Sequence[Check], triggers: Triggers) -> list[Result]:
        """The results of the checks, each followed by those of its follow-ups."""
        # A follow-up of a `since_last_run` check reads the same rows as that check.
        windows = [trigger.window for trigger in triggers.values() if trigger.window]
        since = next((window.start for window in windows if window.by_load_time), None)
        planned = plan(checks, replace(self._scope, since=since), triggers)
        self._presence.note_deadlines(planned)
        pairs = zip(checks, planned, strict=True)
        by_check = await together(*(self._run_check(check, jobs, triggers) for check, jobs in pairs))
        return [result for results in by_check for result in results]

    async def _run_check(self, check: Check, jobs: list[Job], triggers: Triggers) -> list[Result]:
        first_trigger = next(iter(triggers.values()), None)
        by_job = await together(
            *(self._run_job(job, triggers.get(job.scope.date, first_trigger)) for job in jobs)
        )
        outcomes = [outcome for of_job in by_job for outcome in of_job]
        results = [outcome.result for outcome in outcomes]
        failures = [outcome.result for outcome in outcomes if outcome.has_failed]
        if failures and check.follow_ups:
            results += await self.results(check.follow_ups, self._by_date(failures, triggers))
        return results

    def _by_date(self, failures: Sequence[Result], triggers: Triggers) -> Triggers:
        """The first failure of each date."""
        by_date: dict[date, Result] = {}
        for failure in failures:
            # A follow-up without a window passes on the dates of its own triggers.
            inherits_dates = triggers and not failure.window
            days = list(triggers) if inherits_dates else [failure.date or self._scope.date]
            for day in days:
                by_date.setdefault(day, failure)
        return by_date

    async def _run_job(self, job: Job, trigger: Result | None) -> list[_JobOutcome]:
        """The job's outcome or, where its finding is split, one for each part."""
        answers: list[Answer] = []
        job, finding = await traced(self._examine(job), answers)
        parts = [(job, finding)]
        if isinstance(finding, SplitFinding):
            parts = [(_job_of_part(job, label), part) for label, part in finding.parts.items()]
        return await together(*(self._conclude(each, part, [*answers], trigger) for each, part in parts))

    async def _conclude(
        self, job: Job, finding: Finding, answers: list[Answer], trigger: Result | None
    ) -> _JobOutcome:
        """Seek the finding's causes, and build its result."""
        diagnosis = await self._diagnose(job, finding, answers)
        has_failed = finding.status == "fail"
        # What follows a mere warning cannot fail the run either.
        only_warns = job.check.severity == "warn" or (trigger is not None and trigger.status == "warn")
        tables = job.check.tables
        result = build_result(
            finding,
            answers,
            status="warn" if has_failed and only_warns else finding.status,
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
            after=None if trigger is None else trigger.name,
            ages=diagnosis.ages,
        )
        return _JobOutcome(result, has_failed)

    async def _examine(self, job: Job) -> tuple[Job, Finding]:
        try:
            if job.error:
                raise job.error
            return await with_late_rows(job, self._finding)
        except Exception as error:
            return job, Finding("error", error_message(error))

    async def _finding(self, job: Job) -> Finding:
        finding = await self._presence.finding(job.check, job.scope)
        if isinstance(finding, SplitFinding):
            parts = {label: _with_notes(part, job) for label, part in finding.parts.items()}
            return replace(finding, parts=parts)
        return _with_notes(finding, job)

    async def _diagnose(self, job: Job, finding: Finding, answers: list[Answer]) -> Diagnosis:
        """The causes of a failure or a warning. The answers to its queries are added to `answers`."""
        is_wanted = job.check.causes and self._scope.causes and finding.status in ("fail", "warn")
        if not is_wanted or not finding.evidence:
            return Diagnosis()
        try:
            return await traced(diagnose(finding.evidence), answers)
        except Exception as error:
            return Diagnosis(why=(f"No cause could be sought. {error_message(error)}",))


def _with_notes(finding: Finding, job: Job) -> Finding:
    """The finding, with the filters that applied and with how its files were read."""
    if finding.status == "error":
        return finding
    if finding.status in ("pass", "warn", "fail") and job.check.reads_rows:
        sides = [job.scope.whole(table) for table in job.check.tables]
        finding = replace(finding, message=with_filters(finding.message, sides, job.where))
    return with_file_notes(finding, tables_read_by([job.check]), job.scope.catalogue)


def _job_of_part(job: Job, label: str | None) -> Job:
    if label is None:
        return job
    check = part_of(job.check, label)
    name = f"{check.title}: {job.scope.date}" if job.is_recheck else check.title
    return replace(job, check=check, name=name)


def _window_of(job: Job) -> Window | None:
    if job.error or not job.check.tables:
        return None
    try:
        return job.scope.window(job.check.tables[-1])
    except DvkitError:
        return None
