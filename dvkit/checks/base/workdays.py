"""The days on which data is expected, and the time that passes on them."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from dvkit.analysis.calendar import is_holiday
from dvkit.tables.table import WEEKDAYS, Table
from dvkit.tables.window import Window

DAYS_OFF = ("saturday", "sunday", "holidays")


def quiet_days(table: Table, business_days: bool) -> tuple[str, ...]:
    """The days on which no rows are expected. `allow_empty: true` names none, so it excuses none."""
    listed = () if isinstance(table.allow_empty, bool) else table.allow_empty
    return listed + DAYS_OFF if business_days else listed


def is_among(day: date, listed: tuple[str, ...], holidays: str | None) -> bool:
    """Whether a list of weekdays, dates and `holidays`, as `allow_empty` takes it, holds the day."""
    return (
        WEEKDAYS[day.weekday()] in listed
        or str(day) in listed
        or ("holidays" in listed and is_holiday(holidays, day))
    )


def elapsed(start: datetime, end: datetime) -> timedelta:
    """The real time between two moments, across any daylight saving change; zero if `start` is later."""
    return max(end.astimezone(UTC) - start.astimezone(UTC), timedelta())


def business_time(start: datetime, end: datetime, zone: ZoneInfo, holidays: str | None) -> timedelta:
    """The time that passed on days other than weekends and holidays."""
    days = Window(start.astimezone(zone), end.astimezone(zone)).days()
    working = (Window.of_day(day, zone) for day in days if not is_among(day, DAYS_OFF, holidays))
    return sum((elapsed(max(start, day.start), min(end, day.end)) for day in working), timedelta())
