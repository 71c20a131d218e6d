import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PlainSerializer, model_validator

from dvkit import formatting
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.checks.base.check import TableCheck
from dvkit.checks.base.finding import Finding, Status, worst
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.workdays import DAYS_OFF, business_time, elapsed, is_among, quiet_days
from dvkit.errors import DvkitError
from dvkit.models import Duration, duration_text
from dvkit.query.measure import aggregate, count
from dvkit.query.request import together
from dvkit.tables.rows import Rows, all_of
from dvkit.tables.time_column import EARLIEST, HOUR
from dvkit.tables.window import DAY, Window

# The newest row is sought in so many days first, so that old partitions are read only if the table is stale.
RECENT_DAYS = (3, 35)


def _time_of_day(given: Any) -> Any:
    match = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(given).strip())
    if not match:
        raise ValueError("give a time of day, such as 06:00")
    return time(int(match[1]), int(match[2]))


def _in_hours(given: Any) -> Any:
    return f"{given}h" if re.fullmatch(r"[\d.]+", str(given).strip()) else given


TimeOfDay = Annotated[time, BeforeValidator(_time_of_day), PlainSerializer(lambda at: f"{at:%H:%M}")]


class Freshness(TableCheck):
    """The newest row is recent, and the date's rows come in time. The value is the age in hours.

    A DATE counts as the end of that day, and times in the future not at all. A run for a date before
    yesterday is judged as of that date's end, and one with `until` as of then. `tolerance` and
    `warn_above` are hours beyond `max_age`.

    - {check: freshness, table: sales, max_age: 26h, deadline: "06:00"}
    """

    max_age: Annotated[Duration, BeforeValidator(_in_hours)] | None = None
    """How old the newest row may be, such as `90m`, `6h` or `2d`. A bare number is hours."""
    deadline: TimeOfDay | None = None
    """When the date's rows are due on the next day. Until then, a table without them is `pending`."""
    business_days: bool = False
    """Whether weekends and the suite's holidays add no age, and bring neither rows nor a deadline."""
    column: str | None = None
    """The time to go by; by default the table's `time`, else its `loaded_at`."""

    judges_volume = True
    can_backfill = False

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.max_age is None and self.deadline is None:
            raise ValueError("give max_age, deadline or both")
        return self

    def due(self, scope: Scope) -> datetime | None:
        return self._due(scope.date, scope) if self._last_expected(scope) == scope.date else None

    def _last_expected(self, scope: Scope) -> date:
        """The latest day, up to the run's date, that should have rows."""
        quiet = quiet_days(self.subject, self.business_days)
        days = (scope.date - DAY * back for back in range(366))
        return next((day for day in days if not is_among(day, quiet, scope.holidays)), scope.date)

    def _due(self, day: date, scope: Scope) -> datetime | None:
        """The deadline for a day's rows, which is on the next day or the next business day."""
        day += DAY
        while self.business_days and is_among(day, DAYS_OFF, scope.holidays):
            day += DAY
        return None if self.deadline is None else datetime.combine(day, self.deadline, scope.zone)

    async def examine(self, scope: Scope) -> Finding:
        table = self.subject
        column = self.column or table.time or table.loaded_at
        if not column:
            raise DvkitError(
                f"{table.name} has no time column. Give the check a column, or the table a time."
            )
        timed_table = table if column == table.time else table.replace(time=column)
        rows = scope.whole(timed_table).filtered(self.where)
        if rows.column(column).sensitive:
            raise DvkitError(f"The age of the newest {column} would show a sensitive value.")
        as_of = _as_of(scope)
        newest, (deadline_status, deadline_clause) = await together(
            _newest(rows, as_of, shares_scan=not scope.window(table)), self._check_deadline(rows, scope)
        )
        evidence = LevelEvidence(scope.rows(table)) if table.time else None
        details = {"newest": newest, "as_of": as_of}
        if newest is None:
            status: Status = "pending" if deadline_status == "pending" else "fail"
            message = f"{rows.name} has no row with a {column} up to {as_of:%Y-%m-%d %H:%M}"
            return Finding(status, message, details=details, impact=1, evidence=evidence)
        age = elapsed(newest, as_of)
        if self.business_days:
            age = business_time(newest, as_of, scope.zone, scope.holidays)
        # A date counts as the midnight that ends it, which already belongs to the next day.
        day = (newest - timedelta.resolution).date()
        when = (
            f"{newest.astimezone(scope.zone):%Y-%m-%d %H:%M}"
            if rows.relation.time_column().has_hours
            else day
        )
        message = f"The newest row of {rows.name}, of {when}, is {self._age_text(age)} old"
        if as_of != scope.now:
            message += f" as of {as_of:%Y-%m-%d %H:%M}"
        status = "pass"
        if self.max_age is not None and age > self.max_age:
            status = self.grade(Decimal((age - self.max_age) / HOUR), Decimal(self.max_age / HOUR))
            message += f", which is over the limit of {duration_text(self.max_age)}"
        status = worst([status, deadline_status])
        return Finding(status, message + deadline_clause, age / HOUR, details, [], status == "fail", evidence)

    async def _check_deadline(self, rows: Rows, scope: Scope) -> tuple[Status, str]:
        """Whether the last expected day's rows came by the deadline, and a clause that says so if not."""
        day = self._last_expected(scope)
        due = self._due(day, scope)
        if not due or await count(rows.during(Window.of_day(day, scope.zone))):
            return "pass", ""
        if not scope.has_passed(due):
            return "pending", f"; the rows for {day} are due at {due:%H:%M on %Y-%m-%d}"
        return "fail", f"; the rows for {day} were due at {due:%H:%M on %Y-%m-%d} and have not come"

    def _age_text(self, age: timedelta) -> str:
        in_days = age >= 3 * DAY
        digits = 1 if age >= HOUR else 2
        amount: Any = round(age / (DAY if in_days else HOUR), digits)
        text = formatting.counted(amount, "day" if in_days else "hour")
        return f"{text} (business days only)" if self.business_days else text

    def default_name(self) -> str:
        return f"{self.subject.name} is fresh"


def _as_of(scope: Scope) -> datetime:
    """Now for the morning's run; for an earlier date or a given `until`, where its windows end."""
    usual_ends = (
        Window.of_day(scope.date, scope.zone).end,
        scope.now.replace(minute=0, second=0, microsecond=0),
    )
    is_current = scope.date >= scope.now.date() - DAY and scope.until in usual_ends
    return scope.now if is_current else min(scope.until, scope.now)


async def _newest(rows: Rows, as_of: datetime, shares_scan: bool) -> datetime | None:
    """The latest time in the rows, leaving out any after `as_of`."""
    time_column = rows.relation.time_column()
    past = Window(datetime.combine(EARLIEST, time(), as_of.tzinfo), as_of)
    if not time_column.has_hours:
        past = Window(past.start, datetime.combine(past.last_day + DAY, time(), as_of.tzinfo))

    if not shares_scan:
        for days in RECENT_DAYS:
            start = datetime.combine(past.last_day - (days - 1) * DAY, time(), as_of.tzinfo)
            newest = await _newest_within(rows, past.since(start), shares_scan)
            # A dry run finds nothing, and shows what is read of a table that is fresh.
            if newest or rows.relation.catalogue.dry_run:
                return newest
    return await _newest_within(rows, past, shares_scan)


async def _newest_within(rows: Rows, past: Window, shares_scan: bool) -> datetime | None:
    time_column = rows.relation.time_column()

    async def highest(sql: str, window: Window, in_format: str | None = None) -> Any:
        # A table that is read whole anyway shares its scan; elsewhere the bounds let an index answer.
        if shares_scan:
            maximum = aggregate(rows, "max", sql, where=all_of([in_format, time_column.between(window)]))
        else:
            maximum = aggregate(rows.during(window), "max", sql, where=all_of([in_format]))
        return (await maximum)[()]

    async def newest_in(window: Window) -> datetime | None:
        # A column may hold times in several formats, each of which sorts in its own way.
        formats = time_column.spellings()
        maxima = await together(*(highest(reader.sortable(), window, test) for test, reader in formats))
        moments = [
            reader.moment(maximum)
            for (_, reader), maximum in zip(formats, maxima, strict=True)
            if maximum is not None
        ]
        return max(moments, default=None)

    if time_column.sortable() != time_column.column.sql and past.length.days > RECENT_DAYS[0]:
        # Text sorts well enough to tell the day, so only the rows around that need be parsed.
        with suppress(ValueError):
            day = date.fromisoformat(str(await highest(time_column.column.sql, past))[:10])
            since = datetime.combine(day - 2 * DAY, time(), past.end.tzinfo)
            newest = await newest_in(past.since(since))
            if newest:
                return newest
    return await newest_in(past)
