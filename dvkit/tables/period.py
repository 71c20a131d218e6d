"""Reads a period as users write it: `2026-03-11`, `2026-W10`, `2026-02`, `2026-Q1`, `2026` or a pair.

`parse_period` gives a `Window`, whose `earlier(1)` is the period before.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from dvkit.errors import DvkitError
from dvkit.tables.calendar_step import CalendarStep, month_number
from dvkit.tables.time_column import EARLIEST, LATEST
from dvkit.tables.window import DAY, Window

PeriodLike = str | int | date | Sequence[str | date]

NAMED_PERIOD = re.compile(r"(?P<year>\d{4})(?:-?(?P<unit>[WQ]?)(?P<number>\d\d?))?")
PAIR_SEPARATOR = r"\s*(?:\.\.|\sto\s|/|,)\s*"
UP_TO = " up to "
EXAMPLES = "2026-03-11, 2026-W10, 2026-02, 2026-Q1, 2026 or 2026-02-01..2026-02-15"


def parse_period(given: PeriodLike, zone: ZoneInfo) -> Window:
    """The window of a period. Both ends of a pair are included.

    `2026-03 up to 2026-03-11` is the part of a period up to the end of that day.
    """
    whole, _, last_day = str(given).partition(UP_TO)
    if last_day:
        return up_to(parse_period(whole, zone), parse_period(last_day, zone).last_day)
    ends = list(given) if isinstance(given, list | tuple) else re.split(PAIR_SEPARATOR, str(given).strip())
    try:
        windows = [_single_period(str(end).strip(), zone) for end in ends]
    except (ValueError, OverflowError):
        windows = []
    if len(windows) not in (1, 2):
        raise DvkitError(f"{given} is not a period. Write it like {EXAMPLES}.")
    first = windows[0].start.date()
    last = windows[-1].last_day
    if last < first:
        raise DvkitError(
            f"The period from {first} to {last} ends before it starts. Give the first day first."
        )
    if first <= EARLIEST or last >= LATEST:
        raise DvkitError(f"{given} is outside the dates that dvkit checks, {EARLIEST} to {LATEST}.")
    return _between(first, last, zone)


def is_named_period(given: object) -> bool:
    """Whether it has the form of a week, a month, a quarter or a year."""
    return bool(NAMED_PERIOD.fullmatch(str(given).strip().upper()))


def last_whole_period(unit: str, day: date, zone: ZoneInfo) -> Window:
    """The last week, month, quarter or year that is over when the day ends."""
    return _period_containing(unit, day + DAY, zone).earlier(1)


def _single_period(text: str, zone: ZoneInfo) -> Window:
    named = NAMED_PERIOD.fullmatch(text.upper())
    if not named:
        moment = datetime.fromisoformat(text)
        if moment.time() != time():
            raise ValueError("a period is made of whole days")
        return Window.of_day(moment.date(), zone)

    year = int(named["year"])
    if not named["number"]:
        return _period_containing("year", date(year, 1, 1), zone)
    number = int(named["number"])
    if named["unit"] == "W":
        return _period_containing("week", date.fromisocalendar(year, number, 1), zone)
    if named["unit"] == "Q":
        return _period_containing("quarter", date(year, 3 * number, 1), zone)
    return _period_containing("month", date(year, number, 1), zone)


def _period_containing(unit: str, day: date, zone: ZoneInfo) -> Window:
    return Window.of_calendar(CalendarStep.of_unit(unit), day, zone)


def _between(first: date, last: date, zone: ZoneInfo) -> Window:
    """The window from the first day to the last.

    Whole months, or a week from Monday, make a calendar window, so that the period before March is all of
    February. Before any other stretch comes one of as many days.
    """
    end = last + DAY
    if first.day == end.day == 1:
        months = month_number(end) - month_number(first)
        step = CalendarStep(months, month_number(first) % months)
        return Window.of_calendar(step, first, zone)
    week = _period_containing("week", first, zone)
    if (week.start.date(), week.last_day) == (first, last):
        return week
    return Window(Window.of_day(first, zone).start, Window.of_day(last, zone).end)


def up_to(period: Window, day: date) -> Window:
    """The period from its start to the end of one of its days."""
    if not period.start.date() <= day <= period.last_day:
        raise DvkitError(f"The date {day} is not in the period {period}. Give only one of the two.")
    if period.calendar:
        return period.ending_on(day)
    return Window(period.start, period.end - (period.last_day - day))


def period_text(window: Window) -> str:
    """A window of whole days, written so that `parse_period` gives the same again."""
    if window.calendar and window.calendar.last_day_only:
        step = replace(window.calendar, last_day_only=False)
        return period_text(Window.of_calendar(step, window.last_day, window.start.tzinfo))
    if window.calendar and window.calendar.part:
        whole = Window.of_calendar(replace(window.calendar, part=None), window.last_day, window.start.tzinfo)
        return f"{whole}{UP_TO}{window.last_day}"
    return str(window)
