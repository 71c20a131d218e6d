"""Cuts the calendar into weeks, months, quarters or years, which differ in length. It works on dates only."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)
AVERAGE_MONTH = timedelta(days=365.25 / 12)
MONTHS_IN_UNIT = {"week": 0, "month": 1, "quarter": 3, "year": 12}


def month_number(day: date) -> int:
    """The months from the start of the year 0 to the day's month."""
    return day.year * 12 + day.month - 1


def month_start(number: int) -> date:
    """The first day of the month with that `month_number`."""
    year, month = divmod(number, 12)
    return date(year, month + 1, 1)


@dataclass(frozen=True)
class CalendarStep:
    """A series of calendar periods, and the part of each that is read. Periods are numbered in order."""

    months: int
    """The months in a period. 0 stands for a week from Monday."""
    first_month: int = 0
    """How many months after January of the year 0 the first period starts."""
    part: tuple[int, int] | None = None
    """The whole months and further days that are read from each period's start. None is all of it."""
    last_day_only: bool = False
    """Whether just the last day of that part is read, as of a snapshot."""

    @classmethod
    def of_unit(cls, unit: str) -> "CalendarStep":
        return cls(MONTHS_IN_UNIT[unit])

    @property
    def unit(self) -> str:
        """What one period is called."""
        for unit, months in MONTHS_IN_UNIT.items():
            if self.months == months and not self.first_month:
                return unit
        return "period"

    @property
    def average_length(self) -> timedelta:
        return self.months * AVERAGE_MONTH or WEEK

    def number_of(self, day: date) -> int:
        """The number of the period that holds the day."""
        if not self.months:
            return (day - date.min) // WEEK
        return (month_number(day) - self.first_month) // self.months

    def first_day(self, number: int) -> date:
        if not self.months:
            return date.min + number * WEEK
        return month_start(self.first_month + number * self.months)

    def bounds(self, number: int) -> tuple[date, date]:
        """The first day that is read of a period, and the day after the last."""
        start = self.first_day(number)
        end = self._end_of_part(start) if self.part else self.first_day(number + 1)
        if self.last_day_only:
            start = end - DAY
        return start, end

    def _end_of_part(self, start: date) -> date:
        assert self.part
        months, days = self.part
        if not self.months:
            return start + days * DAY
        month = month_number(start) + months
        # The first 30 days of February end with February.
        return min(month_start(month) + days * DAY, month_start(month + 1))

    def up_to(self, day: date) -> "CalendarStep":
        """Reading as much of each period as has passed of the day's own when the day ends."""
        number = self.number_of(day)
        start = self.first_day(number)
        end = day + DAY
        if end == self.first_day(number + 1):
            return replace(self, part=None)
        if not self.months:
            return replace(self, part=(0, (end - start).days))
        return replace(self, part=(month_number(end) - month_number(start), end.day - 1))

    def label(self, number: int) -> str | None:
        """How users write the period, such as `2026-Q1`. None if it has no such name."""
        start = self.first_day(number)
        labels = {
            "week": f"{start:%G-W%V}",
            "month": f"{start:%Y-%m}",
            "quarter": f"{start.year}-Q{(start.month + 2) // 3}",
            "year": str(start.year),
        }
        return labels.get(self.unit)
