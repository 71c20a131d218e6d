"""What a check is given when it runs.

`Scope` is the check's view of the run: the date, the time zone, and each table's rows in the window.
`Memory` is its view of earlier runs.
"""

import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from dvkit.checks.base.workdays import is_among
from dvkit.errors import DvkitError
from dvkit.query.series import FROM_TABLE, SeriesReader
from dvkit.tables.calendar_step import MONTHS_IN_UNIT, CalendarStep
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.period import period_text
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table
from dvkit.tables.time_column import EARLIEST
from dvkit.tables.window import DAY, Window, is_in_hours, span_length

if TYPE_CHECKING:
    from dvkit.checks.base.check import Check
    from dvkit.checks.base.finding import Finding


class Memory:
    """What checks may ask of earlier runs. This class remembers nothing; history subclasses it."""

    def memos(self, check: "Check", before: date, most: int | None = None) -> dict[date, Any]:
        """The check's `Finding.memo` of each earlier run date, oldest first; of the last `most` only."""
        return {}

    def baseline(self, check: "Check") -> Any:
        """The memo that was first seen, or last taken by `dvkit accept`; None if there is none."""
        return None

    def accepted_days(self, check: "Check") -> set[date]:
        """The flagged days that a user has taken as right."""
        return set()

    def failed_days(self, check: "Check", before: date) -> list[date]:
        """The earlier days, oldest first, on which the check's last recorded verdict was a failure."""
        return []

    def is_accepted(self, check: "Check", day: date, finding: "Finding") -> bool:
        """Whether the user took these figures as right for the day, and not others that it had then."""
        return False

    def examined_until(self, check: "Check", before: datetime | None = None) -> datetime | None:
        """Where the last completed examination of a `since_last_run` window ended, short of `before`."""
        return None

    def details_of_window(self, check: "Check", end: datetime) -> dict[str, Any]:
        """The stored details of the check's result for the window with this end."""
        return {}


Day = date
"""Within `Scope`, `date` is a field."""


@dataclass(frozen=True)
class Scope:
    """The date and the settings of a run. The runner gives each check a copy with `check` set."""

    catalogue: Catalogue
    date: date
    until: datetime
    """Where windows of hours end."""
    now: datetime
    span: str = "1d"
    """The suite's window."""
    holidays: str | None = None
    recheck: timedelta | None = None
    causes: bool = True
    memory: Memory = field(default_factory=Memory)
    series_reader: SeriesReader = FROM_TABLE
    """Gives a check the figures of earlier periods."""
    check: "Check | None" = None
    since: datetime | None = None
    """Where a `since_last_run` window starts, if not at the last run: for a follow-up, or for late rows."""
    is_replay: bool = False
    """Whether the run asks how things stood at `until`."""
    period: Window | None = None
    """The period that the run was asked for, which replaces every dated window."""

    def has_passed(self, deadline: datetime) -> bool:
        as_of = min(self.until, self.now) if self.is_replay else self.now
        return deadline <= as_of

    @property
    def zone(self) -> ZoneInfo:
        return self.catalogue.zone

    def accept_command(self, title: str) -> str:
        """The command that takes what the check of this title found in this run as right."""
        options = ["--period", period_text(self.period)] if self.period else []
        return shlex.join(["dvkit", "accept", title, *options])

    def rows(self, table: Table) -> Rows:
        """The table's rows in the check's window that meet the check's `where`."""
        where = self.check.where if self.check else None
        whole = self.whole(table)
        window = self.window(table)
        if window:
            whole.relation.time_column(window.by_load_time).require_fit(window)
        return whole.during(window).filtered(where)

    def whole(self, table: Table) -> Rows:
        """The table's rows of all time, with neither the window nor the `where`."""
        return self.catalogue.relation(table).rows

    def window(self, table: Table) -> Window | None:
        """The time that the check examines in this table, or None if it reads the table whole."""
        check_span = self.check.window if self.check else None
        span = check_span or table.window or self.span
        if self.period and table.time and (span != "all" or table.snapshot):
            return self.period.on_last_day() if table.snapshot else self.period
        if span == "since_last_run" and (table.loaded_at or table.time) and not table.snapshot:
            return self._since_last_run(table)
        if not table.time and check_span not in (None, "all"):
            raise DvkitError(f"The window {check_span} needs a time column. Give {table.name} a time.")
        if table.snapshot:
            return self._window_of(span if span in MONTHS_IN_UNIT else "1d").on_last_day()
        if not table.time or span == "all":
            return None
        return self._window_of(span)

    def _window_of(self, span: str) -> Window:
        if span in MONTHS_IN_UNIT:
            return Window.of_calendar(CalendarStep.of_unit(span).up_to(self.date), self.date, self.zone)
        if is_in_hours(span):
            return Window.of_hours(span_length(span), self.until)
        day = Window.of_day(self.date, self.zone)
        return day.since(day.end - span_length(span))

    def dates_to_check(self, failed: Collection[Day] = ()) -> list[Day]:
        """The dates for which the check runs, newest first: the run's date, and any that `recheck` adds.

        A follow-up runs for the dates on which the check before it `failed`. Only its own `recheck` adds any.
        """
        check = self.check
        assert check
        windowed_tables = [table for table in check.tables if self._has_fixed_window(check, table)]
        if self.period or not windowed_tables:
            return [self.date]

        settings = [check.recheck]
        if not failed:
            settings += [table.recheck for table in windowed_tables]
            settings.append(self.recheck)
        days_back = next((setting.days for setting in settings if setting is not None), 0)

        dates = set(failed)
        if days_back or not failed:
            dates.update(self.date - back * DAY for back in range(days_back + 1))
        return sorted(dates, reverse=True)

    def _has_fixed_window(self, check: "Check", table: Table) -> bool:
        """Whether the table is read for a length of time, such as `1d`, which moves with the date."""
        span = check.window or table.window or self.span
        return bool(table.time) and span not in ("all", "since_last_run")

    def may_be_empty(self, rows: Rows) -> bool:
        """Whether the table's `allow_empty` excuses every day of the window."""
        allowed = rows.relation.table.allow_empty
        if isinstance(allowed, bool):
            return allowed
        days = rows.window.days() if rows.window and not rows.window.by_load_time else [self.date]
        return all(is_among(day, allowed, self.holidays) for day in days)

    def _since_last_run(self, table: Table) -> Window:
        time_column = self.catalogue.relation(table).time_column(by_load_time=True)
        end = self.until if time_column.has_hours else Window.of_day(self.date, self.zone).end
        start = self.since or (self.check and self.memory.examined_until(self.check, end))
        start = start.astimezone(self.zone) if start else Window.of_day(EARLIEST, self.zone).start
        return Window(min(start, end), end, by_load_time=True)
