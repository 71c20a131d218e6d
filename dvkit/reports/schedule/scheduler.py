"""The scheduler's loop: run what is due, deliver the report, and decide whether to come back to it.

Each suite has a thread of its own, so that a slow one delays no other.
"""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import Event
from zoneinfo import ZoneInfo

from dvkit import formatting
from dvkit.errors import DvkitError
from dvkit.redaction import redact
from dvkit.reports.archive import DEFAULT_TEMPLATE, Report, page_path
from dvkit.reports.notify.delivery import Delivery, DeliveryResult, has_channels
from dvkit.reports.notify.fallback_config import fallback_suite
from dvkit.reports.schedule.report_process import SchedulerStoppedError, end_processes, run_report
from dvkit.reports.schedule.state import ScheduledJob, ScheduleState, StateFile, advance, log, next_run
from dvkit.reports.status import refresh_status
from dvkit.runs.history.keys import digest
from dvkit.runs.suite import Suite
from dvkit.runs.suite_file.reading import suite_file
from dvkit.runs.suite_file.schedule import Schedule

# Short enough to notice an edited suite, a clock that was set, or a machine that slept.
MAX_WAIT_SECONDS = 10
_LOG_LEVELS = {"error": logging.ERROR, "fail": logging.WARNING}


class Scheduler:
    """Keeps several suites to their schedules, until `stop` is set."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.stop = Event()
        files = dict.fromkeys(suite_file(path).absolute() for path in paths)
        self._suite_schedulers = [SuiteScheduler(file, self.stop) for file in files]

    def serve(self, once: bool = False) -> bool:
        """Run until stopped. With `once`, return when nothing is due, and say whether all went well."""
        with ThreadPoolExecutor(len(self._suite_schedulers)) as pool:
            successes = list(pool.map(lambda scheduler: scheduler.serve(once), self._suite_schedulers))
        log.info("Stopped.")
        return all(successes) or not once


class SuiteScheduler:
    """Keeps one suite to its schedule. While its file does not load, the last version that did applies."""

    def __init__(self, path: Path, stop: Event) -> None:
        self.path = path
        self.stop = stop
        self.state_file = StateFile(path)
        self.had_error = False
        self._last_logged = ""
        self._file_content = self._read_file()
        try:
            self.suite = Suite.load(path)
        except DvkitError as error:
            # At a first start someone is watching. After a reboot nobody is, and people must be told.
            self.suite, _ = fallback_suite(path)
            if not (self.state_file.path.exists() and self.suite.schedule):
                raise
            self._log(logging.ERROR, str(error))
        if not self.suite.schedule:
            raise DvkitError(f'{path} has no schedule. Add one, such as schedule: "0 7 * * *".')
        with self.state_file.try_lock():  # A folder that cannot be written is refused at once.
            if not has_channels(self.suite):
                self._log(logging.WARNING, "The suite has no notify:, so nobody will hear of its reports.")

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.suite.timezone)

    def serve(self, once: bool) -> bool:
        """Run until stopped or, with `once`, until nothing is due. Returns whether all went well."""
        while not self.stop.is_set():
            try:
                wait_seconds = self.tick(datetime.now(UTC))
            except SchedulerStoppedError:
                self._log(logging.INFO, "The run was ended, and will be made again at the next start.")
                break
            except Exception as error:
                # No fault today may prevent tomorrow's report.
                self._log(logging.ERROR, f"{type(error).__name__}: {error}")
                wait_seconds = MAX_WAIT_SECONDS
            if once and wait_seconds:
                break
            self.stop.wait(min(wait_seconds, MAX_WAIT_SECONDS))
        return not self.had_error and self.state_file.is_saved

    def tick(self, now: datetime) -> float:
        """Do the oldest job that is due, if any. Returns the seconds until there may be another."""
        self._reload()
        schedule = self.suite.schedule
        if not schedule:
            self._log(logging.WARNING, "The suite no longer has a schedule, and waits for one.")
            return MAX_WAIT_SECONDS
        with self.state_file.try_lock() as has_lock:
            if not has_lock:
                self._log(logging.INFO, "Another scheduler is at work on this suite.")
                return MAX_WAIT_SECONDS
            state = self._advance_state(schedule, now)
            job = state.due_job(now)
            if job:
                retry = self._do_job(job, state, schedule, now)
                self.state_file.write(
                    state.with_job_replaced(job, retry) if retry else state.without_job(job)
                )
                return 0
        next_time = state.next_time(schedule, self.zone)
        self._log(logging.INFO, f"Next at {next_time.astimezone(self.zone):%a %Y-%m-%d %H:%M %Z}.")
        return (next_time - now).total_seconds()

    def _advance_state(self, schedule: Schedule, now: datetime) -> ScheduleState:
        """Read the state, add the jobs that have come due since, and save it."""
        saved, orphan = self.state_file.read()
        if orphan:
            self._log(logging.WARNING, f"Ending process {orphan.pid}, a run whose scheduler was killed.")
            end_processes({orphan})
        if not saved and self.state_file.path.exists():
            self._log(logging.WARNING, f"{self.state_file.path} is damaged, so nothing missed is caught up.")
        previous = saved or ScheduleState(now)
        state, skipped = advance(previous, schedule, self.zone, now, self.suite.runs_by_the_hour)
        if skipped:
            self._log(
                logging.WARNING,
                f"More than {formatting.counted(schedule.catch_up, 'run')} were missed. Those for "
                f"{skipped[0]} to {skipped[-1]} are not caught up; dvkit backfill checks these dates.",
            )
        self.state_file.write(state)
        return state

    def _do_job(
        self, job: ScheduledJob, state: ScheduleState, schedule: Schedule, now: datetime
    ) -> ScheduledJob | None:
        """Make and deliver the job's report. Returns the job to retry later, or None if it is over."""
        began = datetime.now(UTC)
        report = self._run(job, state, schedule) if job.run else self._undelivered_report(job, schedule)
        now += datetime.now(UTC) - began

        has_error = report.status == "error"
        # A rerun that ends in an error does not show that the awaited data has come.
        is_pending = any(result.status == "pending" for result in report.results) or (
            job.pending and has_error
        )
        is_unsettled = is_pending or has_error
        updated = replace(job, runs=job.runs + 1 if job.run else job.runs, pending=is_pending)
        rerun_at = next_run(updated, schedule, self.zone, now) if job.run and is_unsettled else None

        # The job remembers what was delivered, since the delivery log cannot while history is down.
        statuses_hash = digest([report.status, [(result.name, result.status) for result in report.results]])
        must_redeliver = False
        if statuses_hash != job.told:
            delivery = self._deliver(report, news_only=updated.runs > 1 and is_unsettled)
            must_redeliver = delivery.worth_retrying

        if not (rerun_at or must_redeliver):
            return None
        due = rerun_at or now + schedule.retry
        if due > job.give_up:
            what = "pending data" if rerun_at else "delivery"
            self._log(logging.ERROR, f"Giving up on the {what} for {report.time_judged}.")
            return None
        return replace(
            updated,
            due=due,
            run=bool(rerun_at),
            told=None if must_redeliver else statuses_hash,
            error=None if report.page else report.error,
        )

    def _run(self, job: ScheduledJob, state: ScheduleState, schedule: Schedule) -> Report:
        """Run `dvkit report` for the job. If that leaves no report, make one that says why."""
        began = datetime.now(UTC)
        slot = job.slot.astimezone(self.zone)
        checked = self._suite_of(job).period or job.day(self.zone)
        self._log(logging.INFO, f"Checking {checked}, due at {slot:%Y-%m-%d %H:%M %Z}.")
        timed_out = False
        try:
            save_process = partial(self.state_file.write, state)
            reason = run_report(self._arguments(job, schedule), schedule.timeout, self.stop, save_process)
        except TimeoutError as error:
            reason = str(error)
            timed_out = True
        except OSError as error:
            reason = f"The run could not be started: {error}"
        # The run has read the included files too, whose changes are not watched.
        self._reload(force=True)

        report = self._saved_report(job, schedule)
        if report is None or datetime.fromisoformat(report.started) < began or (timed_out and not report.run):
            report = self._save_error_report(
                self._error_report(job, reason), self._page(job, schedule), began
            )
        elif timed_out and report.error:
            # The notebook knows only that it was interrupted.
            report = replace(report, error=reason)

        seconds = (datetime.now(UTC) - began).total_seconds()
        parts = [report.verdict, report.error, f"({seconds:.1f} s)", report.page]
        self._log(_LOG_LEVELS.get(report.status, logging.INFO), " ".join(str(part) for part in parts if part))
        return report

    def _suite_of(self, job: ScheduledJob) -> Suite:
        """The suite, for the period that the job checks if its schedule has one."""
        unit = self.suite.schedule.period if self.suite.schedule else None
        return self.suite.for_period(unit, job.day(self.zone))

    def _arguments(self, job: ScheduledJob, schedule: Schedule) -> list[str]:
        day, until = job.period(self.zone)
        arguments = [str(self.path), f"--date={day}"]
        if schedule.period:
            arguments.append(f"--period={schedule.period}")
        elif self.suite.runs_by_the_hour:
            arguments.append(f"--until={until.isoformat()}")
        if schedule.template:
            arguments.append(f"--template={schedule.template}")
        return arguments

    def _page(self, job: ScheduledJob, schedule: Schedule) -> Path:
        day, until = job.period(self.zone)
        template = Path(schedule.template or DEFAULT_TEMPLATE).stem
        return page_path(self._suite_of(job), day, template, until=until)

    def _saved_report(self, job: ScheduledJob, schedule: Schedule) -> Report | None:
        with suppress(DvkitError):
            return Report.load(self._page(job, schedule))
        return None

    def _undelivered_report(self, job: ScheduledJob, schedule: Schedule) -> Report:
        """The report of a job whose run is done, but whose delivery failed."""
        if job.error:
            return self._error_report(job, job.error)
        saved = self._saved_report(job, schedule)
        if saved is None:
            return self._error_report(job, "The report was removed before it could be sent.")
        return saved

    def _error_report(self, job: ScheduledJob, reason: str) -> Report:
        suite = self._suite_of(job)
        day = suite.scope().date if suite.period else job.day(self.zone)
        return Report(
            suite.name, day, started=job.slot.isoformat(), error=redact(reason), period=suite.period
        )

    def _save_error_report(self, report: Report, page: Path, began: datetime) -> Report:
        """Save it, so that it can be sent again and no earlier page for the date passes for this run's."""
        from nbformat.v4 import new_notebook

        from dvkit.reports.notebook import notebook_json
        from dvkit.reports.page import render_page

        try:
            with_page = replace(report, page=page)
            empty = new_notebook()
            with_page.save(render_page(empty, with_page, ""), notebook_json(empty))
            report = with_page
        except (DvkitError, OSError) as error:
            self._log(logging.ERROR, f"The breakdown has no page. {error}")
        try:
            self.suite.for_period(report.period).past().record_failure(report.date, str(report.error), began)
            refresh_status(self.suite)
        except Exception as error:
            self._log(logging.ERROR, f"The breakdown is not on record. {error}")
        return report

    def _deliver(self, report: Report, news_only: bool) -> DeliveryResult:
        if not has_channels(self.suite):
            return DeliveryResult()
        try:
            result = Delivery(self.suite, report, news_only=news_only).send()
        except Exception as error:
            # If this escaped, the job would stay due and be run again without end.
            problem = f"The report could not be sent. {type(error).__name__}: {error}"
            result = DeliveryResult(problems=[problem])
        for line in result.done:
            self._log(logging.INFO, line)
        for line in result.problems:
            self._log(logging.ERROR, line)
        return result

    def _reload(self, force: bool = False) -> None:
        """Read the suite again if its file has changed."""
        content = self._read_file()
        has_changed = content != self._file_content
        if not (has_changed or force):
            return
        self._file_content = content
        try:
            self.suite = Suite.load(self.path)
            if has_changed:
                self._log(logging.INFO, "The suite has changed, and was read again.")
        except Exception as error:
            if has_changed:
                self._log(logging.ERROR, f"The suite no longer loads, and its runs will say so. {error}")

    def _read_file(self) -> bytes | None:
        with suppress(OSError):
            return self.path.read_bytes()
        return None

    def _log(self, level: int, text: str) -> None:
        """Log one line, but not the same one twice in a row."""
        if level >= logging.ERROR:
            self.had_error = True
        if text != self._last_logged:
            log.log(level, "%s: %s", self.suite.name, " ".join(redact(text).split()))
        self._last_logged = text
