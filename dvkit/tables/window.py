"""The time range that a check reads.

Users give a `Span`, such as `7d`. A run turns it into a `Window`, with a start and an end.
"""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator

from dvkit.models import SECONDS, Duration, duration_text
from dvkit.tables.calendar_step import CalendarStep

DAY = timedelta(days=1)
MAX_DAYS_RECHECKED = 366


def _valid_span(span: str) -> str:
    span = span.strip().lower()
    if not re.fullmatch(r"[1-9]\d{0,3}[hdw]|week|month|quarter|year|all|since_last_run", span):
        raise ValueError(
            "give days (1d, 7d), weeks (2w), hours (6h), a calendar period (week, month, quarter, year), "
            "all or since_last_run"
        )
    return span


def _span_as_text(span: object) -> object:
    return duration_text(span) if isinstance(span, timedelta) else span


def _require_whole_days(length: timedelta) -> timedelta:
    if length % DAY or length.days > MAX_DAYS_RECHECKED:
        raise ValueError(f"give whole days, such as 3d, and at most {MAX_DAYS_RECHECKED}d")
    return length


# The types of the `window` and `recheck` fields.
Span = Annotated[str, BeforeValidator(_span_as_text), AfterValidator(_valid_span)]
Recheck = Annotated[Duration, AfterValidator(_require_whole_days)]


def is_in_hours(span: str) -> bool:
    """Whether it is a span such as `6h`."""
    return bool(re.fullmatch(r"\d+h", span))


def span_length(span: str) -> timedelta:
    """The length of a span such as `7d`."""
    count = int(span[:-1])
    unit = span[-1]
    return timedelta(seconds=count * SECONDS[unit])


Step = timedelta | CalendarStep
"""How one window follows another: after a fixed time, or with the calendar."""


@dataclass(frozen=True)
class Window:
    """From `start`, included, to `end`, excluded. Lengths are in wall-clock time."""

    start: datetime
    end: datetime
    by_load_time: bool = False
    """Whether rows are picked by the table's `loaded_at` instead of its `time`."""
    calendar: CalendarStep | None = None
    """Set where the window is a calendar period, or the first part of one."""

    @classmethod
    def of_calendar(cls, step: CalendarStep, day: date, zone: tzinfo | None) -> "Window":
        """What the step reads of the period that holds the day."""
        start, end = (datetime.combine(each, time(), zone) for each in step.bounds(step.number_of(day)))
        return cls(start, end, calendar=step)

    @classmethod
    def of_day(cls, day: date, zone: ZoneInfo) -> "Window":
        start = datetime.combine(day, time(), zone)
        return cls(start, start + DAY)

    @classmethod
    def of_hours(cls, length: timedelta, end: datetime) -> "Window":
        start = end - length
        # The hour that the clocks skip holds nothing, and the hour before it would be left out.
        if start.astimezone(UTC) >= end.astimezone(UTC):
            start -= length
        return cls(start, end)

    @property
    def length(self) -> timedelta:
        return self.end - self.start

    @property
    def step(self) -> Step:
        """The dimension that groups rows into this window and the `earlier` ones."""
        return self.calendar or self.length

    @property
    def interval(self) -> timedelta:
        """The time from one window's start to the next one's. For calendar periods it is the average."""
        return self.calendar.average_length if self.calendar else self.length

    @property
    def unit(self) -> str:
        """What one such window is called: `day`, `month` or, for want of a name, `period`."""
        if self.calendar:
            return self.calendar.unit
        return "day" if self.length == DAY else "period"

    @property
    def label(self) -> str | None:
        """The name of a whole calendar period, such as `2026-02`."""
        if not self.calendar or self.calendar.part or self.calendar.last_day_only:
            return None
        return self.calendar.label(self.calendar.number_of(self.last_day))

    @property
    def whole_days(self) -> bool:
        return self.start.time() == self.end.time() == time()

    @property
    def last_day(self) -> date:
        return (self.end - timedelta.resolution).date()

    def days(self) -> list[date]:
        """Every date that the window touches."""
        first = self.start.date()
        count = (self.last_day - first).days + 1
        return [first + DAY * number for number in range(count)]

    def earlier(self, periods: int) -> "Window":
        """The window so many steps before: as long as this one, or the same part of its calendar period."""
        if not self.calendar:
            return self.shifted(-self.length * periods)
        first_day = self.calendar.first_day(self.calendar.number_of(self.last_day) - periods)
        return Window.of_calendar(self.calendar, first_day, self.start.tzinfo)

    def periods_since(self, moment: datetime) -> int:
        """How many steps ago the period began that holds this wall-clock time. Negative for a later one."""
        if self.calendar:
            return self.calendar.number_of(self.last_day) - self.calendar.number_of(moment.date())
        return -((moment.replace(tzinfo=None) - self.start.replace(tzinfo=None)) // self.length)

    def holding(self, moment: datetime) -> "Window":
        """The window in step with this one whose period holds this wall-clock time."""
        return self.earlier(self.periods_since(moment))

    def starts(self, periods: int) -> list[datetime]:
        """The wall-clock starts of so many windows, oldest first, of which this is the last."""
        return [self.earlier(back).start.replace(tzinfo=None) for back in reversed(range(periods))]

    def ending_on(self, day: date) -> "Window":
        """The window that a run for that date would have in place of this one."""
        if self.calendar:
            return Window.of_calendar(self.calendar.up_to(day), day, self.start.tzinfo)
        return self.shifted(day - self.last_day)

    def on_last_day(self) -> "Window":
        """Only the last day. If this window follows the calendar, so does that one."""
        if self.calendar:
            step = replace(self.calendar, last_day_only=True)
            return Window.of_calendar(step, self.last_day, self.start.tzinfo)
        return self.since(self.end - DAY)

    def cut(self, step: Step) -> list["Window"]:
        """The fixed lengths that fit into this window, or the calendar periods that it touches."""
        if isinstance(step, timedelta):
            starts = [self.start + step * n for n in range(self.length // step)]
            return [Window(start, start + step) for start in starts]
        numbers = range(step.number_of(self.start.date()), step.number_of(self.last_day) + 1)
        return [Window.of_calendar(step, step.first_day(number), self.start.tzinfo) for number in numbers]

    def shifted(self, by: timedelta) -> "Window":
        return Window(self.start + by, self.end + by, self.by_load_time)

    def with_past(self, periods: int) -> "Window":
        """All the time from the start of the window so many steps before, to the end of this one."""
        return self.since(self.earlier(periods).start)

    def since(self, start: datetime) -> "Window":
        """The plain stretch of time from `start` to this window's end."""
        return Window(start, self.end, self.by_load_time)

    def __str__(self) -> str:
        if self.label:
            return self.label
        if self.start.year <= 1900:
            return f"any time before {self.end:%Y-%m-%d %H:%M}"
        if not self.whole_days:
            return f"{self.start:%Y-%m-%d %H:%M} to {self.end:%Y-%m-%d %H:%M}"
        if self.length == DAY:
            return str(self.last_day)
        return f"{self.start.date()} to {self.last_day}"
