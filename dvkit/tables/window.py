"""The time range that a check reads.

Users give a `Span`, such as `7d`. A run turns it into a `Window`, with a start and an end.
"""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator

from dvkit.models import SECONDS, Duration, duration_text

DAY = timedelta(days=1)
MAX_DAYS_RECHECKED = 366


def _valid_span(span: str) -> str:
    span = span.strip().lower()
    if not re.fullmatch(r"[1-9]\d{0,3}[hdw]|all|since_last_run", span):
        raise ValueError("give days (1d, 7d), weeks (2w), hours (6h), all or since_last_run")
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


def span_length(span: str) -> timedelta:
    """The length of a span such as `7d`."""
    count = int(span[:-1])
    unit = span[-1]
    return timedelta(seconds=count * SECONDS[unit])


@dataclass(frozen=True)
class Window:
    """From `start`, included, to `end`, excluded. Lengths are in wall-clock time."""

    start: datetime
    end: datetime
    by_load_time: bool = False
    """Whether rows are picked by the table's `loaded_at` instead of its `time`."""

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
        """The window of the same length, so many lengths before."""
        return self.shifted(-self.length * periods)

    def shifted(self, by: timedelta) -> "Window":
        return replace(self, start=self.start + by, end=self.end + by)

    def with_past(self, periods: int) -> "Window":
        """This window and so many of the same length before it."""
        return replace(self, start=self.earlier(periods).start)

    def __str__(self) -> str:
        if self.start.year <= 1900:
            return f"any time before {self.end:%Y-%m-%d %H:%M}"
        if not self.whole_days:
            return f"{self.start:%Y-%m-%d %H:%M} to {self.end:%Y-%m-%d %H:%M}"
        if self.length == DAY:
            return str(self.last_day)
        return f"{self.start.date()} to {self.last_day}"
