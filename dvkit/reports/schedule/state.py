"""The state of a suite's schedule: its open jobs, how the clock changes them, and the file that keeps them.

Everything but `StateFile` is a pure function of the time that it is given. All times are in UTC.
"""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import psutil
from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from dvkit.atomic_files import write_file
from dvkit.errors import DvkitError
from dvkit.runs.moment import date_and_until
from dvkit.runs.suite_file.schedule import Schedule

MAX_JOB_AGE = timedelta(days=2)
MAX_DOUBLINGS = 20
"""More would overflow a date."""

log = logging.getLogger("dvkit.schedule")


# The fields of the dataclasses in this module are the keys of the state file, so their names must stay.
@dataclass(frozen=True)
class ScheduledJob:
    """One scheduled run, until it is complete and delivered."""

    slot: datetime
    """The time that the cron line named, which fixes the date and hour that are checked."""
    due: datetime
    """When to work on it next."""
    give_up: datetime
    """After this time it is not tried again."""
    run: bool = True
    """False once only the delivery is left."""
    runs: int = 0
    """How often it has been run."""
    pending: bool = False
    """Whether its data was still awaited when that could last be seen."""
    told: str | None = None
    """A hash of the statuses that were delivered to everybody."""
    error: str | None = None
    """The error that is left to deliver, if the run made no report."""

    def period(self, zone: ZoneInfo) -> tuple[date, datetime]:
        """The `--date` and `--until` that a run at the slot's time would have had."""
        return date_and_until(None, None, self.slot.astimezone(zone))

    def day(self, zone: ZoneInfo) -> date:
        """The date that it checks."""
        return self.period(zone)[0]


@dataclass(frozen=True)
class ScheduleState:
    """How far a schedule has come, and its open jobs, oldest first."""

    seen: datetime
    """Every slot up to this time has been given a job."""
    jobs: tuple[ScheduledJob, ...] = ()

    def due_job(self, now: datetime) -> ScheduledJob | None:
        """The oldest job that is due."""
        return next((job for job in self.jobs if job.due <= now), None)

    def next_time(self, schedule: Schedule, zone: ZoneInfo) -> datetime:
        """When a job or a new slot is next due."""
        next_slot = next(schedule.times_after(self.seen, zone))
        return min([next_slot, *(job.due for job in self.jobs)])

    def without_job(self, job: ScheduledJob) -> "ScheduleState":
        return replace(self, jobs=tuple(each for each in self.jobs if each != job))

    def with_job_replaced(self, old: ScheduledJob, new: ScheduledJob) -> "ScheduleState":
        return replace(self, jobs=tuple(new if each == old else each for each in self.jobs))


def next_run(job: ScheduledJob, schedule: Schedule, zone: ZoneInfo, now: datetime) -> datetime | None:
    """When to run a job again whose data is pending or whose run ended in an error, or None for never.

    An error may be permanent, so its waits double, and they end at the cron line's next time.
    """
    if job.pending:
        return now + schedule.retry
    doublings = min(job.runs - 1, MAX_DOUBLINGS)
    rerun: datetime = now + min(schedule.retry, MAX_JOB_AGE) * 2**doublings
    next_slot = next(schedule.times_after(now, zone))
    return rerun if rerun < min(next_slot, job.give_up) else None


def advance(
    state: ScheduleState, schedule: Schedule, zone: ZoneInfo, now: datetime, hourly: bool = False
) -> tuple[ScheduleState, list[date]]:
    """The state with a job for each slot that has come by now, and the dates that are too many to catch up.

    Of several jobs that would check the same date (or, if `hourly`, the same hour), only the last is kept.
    """

    def period_key(job: ScheduledJob) -> date | float:
        day, until = job.period(zone)
        return until.timestamp() if hourly else day

    new_jobs: deque[ScheduledJob] = deque()
    skipped_days: dict[date, None] = {}
    for slot in schedule.times_after(state.seen, zone):
        if slot > now:
            break
        job = ScheduledJob(slot, due=slot, give_up=now + MAX_JOB_AGE)
        if new_jobs and period_key(new_jobs[-1]) == period_key(job):
            new_jobs.pop()
        new_jobs.append(job)
        if len(new_jobs) > schedule.catch_up:
            oldest = new_jobs.popleft()
            skipped_days[oldest.day(zone)] = None
    new_periods = {period_key(job) for job in new_jobs}
    old_jobs = [job for job in state.jobs if period_key(job) not in new_periods]
    # A clock that is set back must not bring slots round again.
    seen = max(now, state.seen)
    return ScheduleState(seen, (*old_jobs, *new_jobs)), list(skipped_days)


@dataclass(frozen=True)
class _StoredState:
    agenda: ScheduleState
    running: tuple[int, float] | None = None
    """The id and the creation time of the process that is making a report."""


_STORED_STATE = TypeAdapter(_StoredState)


class StateFile:
    """A suite's state on disk. It is not part of history, so it still works while that database is down."""

    def __init__(self, suite_file: Path) -> None:
        self.path = suite_file.parent / ".dvkit" / "schedule" / f"{suite_file.name}.json"
        self._unsaved: ScheduleState | None = None

    @property
    def is_saved(self) -> bool:
        """False while the latest state is only in memory."""
        return not self._unsaved

    @contextmanager
    def try_lock(self) -> Iterator[bool]:
        """Yield whether this scheduler got the suite's lock. The system frees the lock if its holder dies."""
        lock = FileLock(self.path.with_suffix(".lock"), blocking=False)
        try:
            lock.acquire()
        except Timeout:
            yield False
            return
        except OSError as error:
            raise DvkitError(f"Cannot write in {self.path.parent}: {error.strerror}.") from None
        try:
            yield True
        finally:
            lock.release()

    def read(self) -> tuple[ScheduleState | None, psutil.Process | None]:
        """The state, unless it is missing or damaged, and any run that a killed scheduler left behind."""
        if self._unsaved:
            return self._unsaved, None
        try:
            stored = _STORED_STATE.validate_json(self.path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None, None
        orphan = _find_process(*stored.running) if stored.running else None
        return stored.agenda, orphan

    def write(self, state: ScheduleState, running: psutil.Process | None = None) -> None:
        """Save the state, with the process that is making a report, if any."""
        stored = _StoredState(state, (running.pid, running.create_time()) if running else None)
        try:
            write_file(self.path, _STORED_STATE.dump_json(stored, indent=1))
        except DvkitError as error:
            # With the disk full, runs must still be tried, so that people hear of it.
            if not self._unsaved:
                log.error("%s The agenda is kept in memory meanwhile.", error)
            self._unsaved = state
        else:
            self._unsaved = None


def _find_process(pid: int, create_time: float) -> psutil.Process | None:
    """The process, unless it has ended. Its id alone might have been given to another."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.create_time() == create_time:
            return process
    return None
