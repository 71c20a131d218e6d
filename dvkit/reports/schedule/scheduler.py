"""Keeps each suite to its schedule, in a thread of its own, so that a slow one delays no other."""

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
from dvkit.reports import Report
from dvkit.reports.archive import USUAL_TEMPLATE, page_path
from dvkit.reports.notify import Outcome, deliver, has_channels
from dvkit.reports.notify.fallback_config import salvage
from dvkit.reports.schedule import report_process
from dvkit.reports.schedule.state import Agenda, Diary, Job, advance, log, next_run
from dvkit.reports.status import refresh_status
from dvkit.runs.history.keys import digest
from dvkit.runs.suite import Suite
from dvkit.runs.suite_file.reading import suite_file
from dvkit.runs.suite_file.schedule import Schedule

# Short enough to notice an edited suite, a clock that was set, or a machine that slept.
LONGEST_NAP_SECONDS = 10


class Scheduler:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.stop = Event()
        files = dict.fromkeys(suite_file(path).absolute() for path in paths)
        self.keepers = [Keeper(file, self.stop) for file in files]

    def serve(self, once: bool = False) -> bool:
        """Until `stop` is set or, with `once`, nothing more is due. False if something could not be done."""
        with ThreadPoolExecutor(len(self.keepers)) as pool:
            were_well = list(pool.map(lambda keeper: keeper.serve(once), self.keepers))
        log.info("Stopped.")
        return all(were_well) or not once


class Keeper:
    """One suite's scheduler. While the file does not load, it goes by the last version that did."""

    def __init__(self, path: Path, stop: Event) -> None:
        self.path, self.stop, self.diary = path, stop, Diary(path)
        self.was_well, self._last_said = True, ""
        self._version = self._file_version()
        try:
            self.suite = Suite.load(path)
        except DvkitError as error:
            # At a first start someone is watching. After a reboot nobody is, and people must be told.
            self.suite = salvage(path)[0]
            if not (self.diary.path.exists() and self.suite.schedule):
                raise
            self._say(logging.ERROR, str(error))
        if not self.suite.schedule:
            raise DvkitError(f'{path} has no schedule. Add one, such as schedule: "0 7 * * *".')
        with self.diary.held():  # A folder that cannot be written is refused at once.
            if not has_channels(self.suite):
                self._say(logging.WARNING, "The suite has no notify:, so nobody will hear of its reports.")

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.suite.timezone)

    def serve(self, once: bool) -> bool:
        with suppress(report_process.Stopped):
            while not self.stop.is_set():
                try:
                    nap = self.turn(datetime.now(UTC))
                except report_process.Stopped:
                    self._say(logging.INFO, "The run was ended, and will be made again at the next start.")
                    raise
                except Exception as error:
                    # No fault today may cost tomorrow's report.
                    self._say(logging.ERROR, f"{type(error).__name__}: {error}")
                    nap = LONGEST_NAP_SECONDS
                if once and nap:
                    break
                self.stop.wait(min(nap, LONGEST_NAP_SECONDS))
        return self.was_well and self.diary.is_saved

    def turn(self, now: datetime) -> float:
        """Do the oldest job that is due, if any. Gives the seconds until there may be another."""
        self._reload()
        if not (schedule := self.suite.schedule):
            self._say(logging.WARNING, "The suite no longer has a schedule, and waits for one.")
            return LONGEST_NAP_SECONDS
        with self.diary.held() as is_mine:
            if not is_mine:
                self._say(logging.INFO, "Another scheduler is at work on this suite.")
                return LONGEST_NAP_SECONDS
            agenda = self._agenda(schedule, now)
            if job := agenda.due(now):
                self._do(job, agenda, schedule, now)
                return 0
        following = agenda.next_time(schedule, self.zone)
        self._say(logging.INFO, f"Next at {following.astimezone(self.zone):%a %Y-%m-%d %H:%M %Z}.")
        return (following - now).total_seconds()

    def _agenda(self, schedule: Schedule, now: datetime) -> Agenda:
        saved, orphan = self.diary.read()
        if orphan:
            self._say(logging.WARNING, f"Ending process {orphan.pid}, a run whose scheduler was killed.")
            report_process.end({orphan})
        if not saved and self.diary.path.exists():
            self._say(logging.WARNING, f"{self.diary.path} is damaged, so nothing missed is caught up.")
        agenda, too_old = advance(saved or Agenda(now), schedule, self.zone, now, self.suite.runs_by_the_hour)
        if too_old:
            self._say(
                logging.WARNING,
                f"More than {formatting.counted(schedule.catch_up, 'run')} were missed. "
                f"Those for {too_old[0]} "
                f"to {too_old[-1]} are not caught up; dvkit backfill checks these dates.",
            )
        self.diary.write(agenda)
        return agenda

    def _do(self, job: Job, agenda: Agenda, schedule: Schedule, now: datetime) -> None:
        began = datetime.now(UTC)
        report = self._run(job, agenda, schedule) if job.run else self._undelivered(job, schedule)
        now += datetime.now(UTC) - began
        statuses = [(result["name"], result["status"]) for result in (report.run or {}).get("results", ())]
        broke, told = report.status == "error", digest([report.status, statuses])
        # A return that breaks down has not settled a pending date either.
        pending = any(status == "pending" for _, status in statuses) or (job.pending and broke)
        after = replace(job, runs=job.runs + job.run, pending=pending)
        rerun = next_run(after, schedule, self.zone, now) if job.run and (pending or broke) else None
        # Unlike the record of what was told, the job remembers this while history is down.
        is_told = told == job.told
        news_only = after.runs > 1 and (pending or broke)
        undelivered = not is_told and self._deliver(report, news_only).worth_retrying
        due = rerun or now + schedule.retry
        if (rerun or undelivered) and due <= job.give_up:
            error = None if report.page else report.error
            after = replace(after, due=due, run=bool(rerun), told=None if undelivered else told, error=error)
            self.diary.write(agenda.replacing(job, after))
            return
        if rerun or undelivered:
            what = "pending data" if rerun else "delivery"
            self._say(logging.ERROR, f"Giving up on the {what} for {report.date}.")
        self.diary.write(agenda.replacing(job))

    def _run(self, job: Job, agenda: Agenda, schedule: Schedule) -> Report:
        (day, until), began = job.period(self.zone), datetime.now(UTC)
        self._say(logging.INFO, f"Checking {day}, due at {job.slot.astimezone(self.zone):%Y-%m-%d %H:%M %Z}.")
        arguments = [str(self.path), f"--date={day}"]
        arguments += [f"--until={until.isoformat()}"] if self.suite.runs_by_the_hour else []
        arguments += [f"--template={schedule.template}"] if schedule.template else []
        timed_out = False
        try:
            reason = report_process.run_report(
                arguments, schedule.timeout, self.stop, partial(self.diary.write, agenda)
            )
        except TimeoutError as error:
            reason, timed_out = str(error), True
        except OSError as error:
            reason = f"The run could not be started: {error}"
        # The run has read the included files too, whose changes are not watched.
        self._reload(anyway=True)
        report = self._saved(job, schedule)
        if report is None or datetime.fromisoformat(report.started) < began or (timed_out and not report.run):
            report = self._kept(self._breakdown(job, reason), self._page(job, schedule), began)
        elif timed_out and report.error:
            # The notebook knows only that it was interrupted.
            report = replace(report, error=reason)
        seconds = (datetime.now(UTC) - began).total_seconds()
        said = [report.verdict, report.error, f"({seconds:.1f} s)", report.page]
        level = {"error": logging.ERROR, "fail": logging.WARNING}.get(report.status, logging.INFO)
        self._say(level, " ".join(str(part) for part in said if part))
        return report

    def _kept(self, breakdown: Report, page: Path, began: datetime) -> Report:
        """Saved as a report, it can be sent again, and no earlier page for the date passes for this run's."""
        from nbformat.v4 import new_notebook

        from dvkit.reports.notebook import as_text
        from dvkit.reports.page import page_of

        try:
            saved = replace(breakdown, page=page)
            saved.save(page_of(new_notebook(), saved, ""), as_text(new_notebook()))
            breakdown = saved
        except (DvkitError, OSError) as error:
            self._say(logging.ERROR, f"The breakdown has no page. {error}")
        try:
            self.suite.past().record_failure(breakdown.date, str(breakdown.error), began)
            refresh_status(self.suite)
        except Exception as error:
            self._say(logging.ERROR, f"The breakdown is not on record. {error}")
        return breakdown

    def _page(self, job: Job, schedule: Schedule) -> Path:
        day, until = job.period(self.zone)
        return page_path(self.suite, day, Path(schedule.template or USUAL_TEMPLATE).stem, until=until)

    def _saved(self, job: Job, schedule: Schedule) -> Report | None:
        with suppress(DvkitError):
            return Report.load(self._page(job, schedule))
        return None

    def _undelivered(self, job: Job, schedule: Schedule) -> Report:
        saved = None if job.error else self._saved(job, schedule)
        if saved is not None:
            return saved
        return self._breakdown(job, job.error or "The report was removed before it could be sent.")

    def _breakdown(self, job: Job, reason: str) -> Report:
        day = job.period(self.zone)[0]
        return Report(self.suite.name, day, started=job.slot.isoformat(), error=redact(reason))

    def _deliver(self, report: Report, news_only: bool) -> Outcome:
        if not has_channels(self.suite):
            return Outcome()
        try:
            outcome = deliver(self.suite, report, news_only=news_only)
        except Exception as error:
            # Were this to escape, the job would stay due and be run again without end.
            outcome = Outcome(problems=[f"The report could not be sent. {type(error).__name__}: {error}"])
        for level, lines in ((logging.INFO, outcome.done), (logging.ERROR, outcome.problems)):
            for line in lines:
                self._say(level, line)
        return outcome

    def _reload(self, anyway: bool = False) -> None:
        changed = (version := self._file_version()) != self._version
        if not (changed or anyway):
            return
        self._version = version
        try:
            self.suite = Suite.load(self.path)
            if changed:
                self._say(logging.INFO, "The suite has changed, and was read again.")
        except Exception as error:
            if changed:
                self._say(logging.ERROR, f"The suite no longer loads, and its runs will say so. {error}")

    def _file_version(self) -> bytes | None:
        with suppress(OSError):
            return self.path.read_bytes()
        return None

    def _say(self, level: int, text: str) -> None:
        """One line, and not the same one twice in a row."""
        self.was_well &= level < logging.ERROR
        if text != self._last_said:
            log.log(level, "%s: %s", self.suite.name, " ".join(redact(text).split()))
        self._last_said = text
