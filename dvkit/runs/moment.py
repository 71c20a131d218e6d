"""From the date or time that a user gives to the moments at which a run's windows end."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

from dvkit.errors import DvkitError
from dvkit.tables.time_column import EARLIEST, LATEST
from dvkit.tables.window import DAY, Window


def date_and_until(
    day: date | str | None, until: datetime | str | None, now: datetime
) -> tuple[date, datetime]:
    """By default, yesterday and the last full hour."""
    zone = now.tzinfo
    assert isinstance(zone, ZoneInfo)
    last_hour = now.replace(minute=0, second=0, microsecond=0)
    end = _moment(until, zone, "2026-03-11T18:00") if until else None
    if not day:
        return (end or now).date() - DAY, end or last_hour
    named = {"today": now.date(), "yesterday": now.date() - DAY}
    found = named.get(str(day).lower()) or _moment(day, zone, "2026-03-11").date()
    midnight = Window.of_day(found, zone).end
    return found, end or (last_hour if found == now.date() else midnight)


def _moment(given: date | str, zone: ZoneInfo, example: str) -> datetime:
    try:
        moment = datetime.fromisoformat(str(given).strip()).replace(microsecond=0)
    except ValueError:
        raise DvkitError(f"{given} is not a date. Write it like {example}.") from None
    if not EARLIEST < moment.date() < LATEST:
        raise DvkitError(f"{given} is outside the dates that dvkit checks, {EARLIEST} to {LATEST}.")
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
