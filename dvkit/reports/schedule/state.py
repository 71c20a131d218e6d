"""A suite's agenda on disk. It is a file rather than part of history, so it outlasts a dead database."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import takewhile
from pathlib import Path
from zoneinfo import ZoneInfo

import psutil
from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from dvkit.atomic_files import write_file
from dvkit.errors import DvkitError
from dvkit.runs.moment import date_and_until
from dvkit.runs.suite_file.schedule import Schedule

LONGEST_RETURN = timedelta(days=2)


@dataclass(frozen=True)
class Job:
    """One scheduled run, until it is complete and delivered."""

    slot: datetime
    """The time that the cron line named, which fixes the date and hour that are checked."""
    due: datetime
    give_up: datetime
    """After this, nothing returns to it."""
    run: bool = True
    """False once only the delivery is left."""
    runs: int = 0
    """How often it has been run."""
    pending: bool = False
    """Whether its data was still awaited when that could last be seen."""
    told: str | None = None
    """A hash of the statuses that everybody has heard of."""
    error: str | None = None
    """What is left to deliver of a run that made no report."""

    def period(self, zone: ZoneInfo) -> tuple[date, datetime]:
        """The `--date` and `--until` that a run at the slot's time would have had."""
        return date_and_until(None, None, self.slot.astimezone(zone))


@dataclass(frozen=True)
class Agenda:
    """The open jobs, oldest first."""

    seen: datetime
    """Every slot up to this time has been taken up."""
    jobs: tuple[Job, ...] = ()

    def due(self, now: datetime) -> Job | None:
        return next((job for job in self.jobs if job.due <= now), None)

    def next_time(self, schedule: Schedule, zone: ZoneInfo) -> datetime:
        return min([next(schedule.times_after(self.seen, zone)), *(job.due for job in self.jobs)])

    def replacing(self, job: Job, again: Job | None = None) -> "Agenda":
        """With a later return to the job, or else without it."""
        return replace(self, jobs=tuple(filter(None, (again if each == job else each for each in self.jobs))))


def next_run(job: Job, schedule: Schedule, zone: ZoneInfo, now: datetime) -> datetime | None:
    """When to make an unsettled job's run again.

    An error may be there to stay, so its waits double, and they end with the cron line's next time.
    """
    if job.pending:
        return now + schedule.retry
    later = now + min(schedule.retry, LONGEST_RETURN) * 2 ** min(job.runs - 1, 20)
    return later if later < min(next(schedule.times_after(now, zone)), job.give_up) else None


def advance(
    agenda: Agenda, schedule: Schedule, zone: ZoneInfo, now: datetime, hourly: bool = False
) -> tuple[Agenda, list[date]]:
    """The agenda with the slots that have come by now, and the dates that are too many to catch up.

    Of several runs that would check the same date (or, if `hourly`, the same hour), the last stands for all.
    """

    def subject(job: Job) -> object:
        day, until = job.period(zone)
        return until.timestamp() if hourly else day

    new: deque[Job] = deque()
    passed_over: dict[date, None] = {}
    for slot in takewhile(lambda slot: slot <= now, schedule.times_after(agenda.seen, zone)):
        job = Job(slot, due=slot, give_up=now + LONGEST_RETURN)
        if new and subject(new[-1]) == subject(job):
            new.pop()
        new.append(job)
        if len(new) > schedule.catch_up:
            passed_over[new.popleft().period(zone)[0]] = None
    subjects = {subject(job) for job in new}
    kept = [job for job in agenda.jobs if subject(job) not in subjects]
    # A clock that is set back must not bring slots round again.
    return Agenda(max(now, agenda.seen), (*kept, *new)), list(passed_over)


log = logging.getLogger("dvkit.reports.schedule")


@dataclass(frozen=True)
class _Page:
    agenda: Agenda
    running: tuple[int, float] | None = None
    """The id and the time of birth of the process that is making a report."""


_PAGE = TypeAdapter(_Page)


class Diary:
    def __init__(self, suite_file: Path) -> None:
        self.path = suite_file.parent / ".dvkit" / "schedule" / f"{suite_file.name}.json"
        self._unsaved: Agenda | None = None

    @property
    def is_saved(self) -> bool:
        return not self._unsaved

    @contextmanager
    def held(self) -> Iterator[bool]:
        """Whether this scheduler has the suite to itself. The system frees the lock if its holder dies."""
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

    def read(self) -> tuple[Agenda | None, psutil.Process | None]:
        """The agenda, unless it is missing or damaged, and any run that a killed scheduler left behind."""
        if self._unsaved:
            return self._unsaved, None
        try:
            page = _PAGE.validate_json(self.path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None, None
        with suppress(psutil.Error):
            if page.running and (process := psutil.Process(page.running[0])).create_time() == page.running[1]:
                return page.agenda, process
        return page.agenda, None

    def write(self, agenda: Agenda, running: psutil.Process | None = None) -> None:
        page = _Page(agenda, (running.pid, running.create_time()) if running else None)
        try:
            write_file(self.path, _PAGE.dump_json(page, indent=1))
        except DvkitError as error:
            # With the disk full, runs must still be tried, so that people hear of it.
            if not self._unsaved:
                log.error("%s The agenda is kept in memory meanwhile.", error)
            self._unsaved = agenda
        else:
            self._unsaved = None
