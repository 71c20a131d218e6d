"""Turns the date or time that a user gives into the run's date and the moment at which its windows end."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

from dvkit.errors import DvkitError
from dvkit.tables.calendar_step import MONTHS_IN_UNIT
from dvkit.tables.period import PeriodLike, is_named_period, last_whole_period, parse_period, up_to
from dvkit.tables.time_column import EARLIEST, LATEST
from dvkit.tables.window import DAY, Window


def date_and_until(
    day: date | str | None, until: datetime | str | None, now: datetime
) -> tuple[date, datetime]:
    """The run's date, and where its windows of hours end. By default, yesterday and the last full hour."""
    zone = now.tzinfo
    assert isinstance(zone, ZoneInfo)
    today = now.date()
    if until:
        end = _parse(until, zone, example="2026-03-11T18:00")
        run_date = _parse_date(day, today, zone) if day else end.date() - DAY
        return run_date, end

    run_date = _parse_date(day, today, zone) if day else today - DAY
    if day and run_date != today:
        return run_date, Window.of_day(run_date, zone).end
    return run_date, now.replace(minute=0, second=0, microsecond=0)


def period_of_run(given: PeriodLike, day: date | str | None, now: datetime) -> Window:
    """The period that a run examines, up to its date. One that is under way is read up to yesterday.

    A unit such as `month` means the last one that is over when the run's date ends.
    """
    zone = now.tzinfo
    assert isinstance(zone, ZoneInfo)
    run_date, _ = date_and_until(day, None, now)
    unit = str(given).strip().lower()
    if unit in MONTHS_IN_UNIT:
        return last_whole_period(unit, run_date, zone)
    period = parse_period(given, zone)
    if run_date >= period.last_day or (not day and run_date < period.start.date()):
        return period
    return up_to(period, run_date)


def first_date(given: date | str, now: datetime) -> date:
    """The date with which a range starts. Of a period such as `2026-02`, that is the first day."""
    zone = now.tzinfo
    assert isinstance(zone, ZoneInfo)
    if is_named_period(given):
        return parse_period(given, zone).start.date()
    return _parse_date(given, now.date(), zone)


def _parse_date(given: date | str, today: date, zone: ZoneInfo) -> date:
    named = {"today": today, "yesterday": today - DAY}
    if is_named_period(given):
        return parse_period(given, zone).last_day
    return named.get(str(given).lower()) or _parse(given, zone, example="2026-03-11").date()


def _parse(given: date | str, zone: ZoneInfo, example: str) -> datetime:
    try:
        moment = datetime.fromisoformat(str(given).strip()).replace(microsecond=0)
    except ValueError:
        raise DvkitError(f"{given} is not a date. Write it like {example}.") from None
    if not EARLIEST < moment.date() < LATEST:
        raise DvkitError(f"{given} is outside the dates that dvkit checks, {EARLIEST} to {LATEST}.")
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
