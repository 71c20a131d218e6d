"""A check's view of the run: its date, its zone, and the rows of each table."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from dvkit.checks.base.workdays import is_among
from dvkit.errors import DvkitError
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table
from dvkit.tables.time_column import EARLIEST
from dvkit.tables.window import DAY, Window, span_length

if TYPE_CHECKING:
    from dvkit.checks.base.check import Check
    from dvkit.checks.base.finding import Finding


class Memory:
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


Day = date
"""Within `Scope`, `date` is a field."""


@dataclass(frozen=True)
class Scope:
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
    check: "Check | None" = None
    since: datetime | None = None
    """For a follow-up, where its leader's `since_last_run` window starts."""
    is_replay: bool = False
    """Whether the run asks how things stood at `until`."""

    def has_passed(self, deadline: datetime) -> bool:
        clock = min(self.until, self.now) if self.is_replay else self.now
        return deadline <= clock

    @property
    def zone(self) -> ZoneInfo:
        return self.catalogue.zone

    def rows(self, table: Table) -> Rows:
        """The table's rows in the check's window that meet the check's `where`."""
        return self.whole(table).during(self.window(table)).filtered(self.check.where if self.check else None)

    def whole(self, table: Table) -> Rows:
        """The table's rows of all time, as a far table is read."""
        return self.catalogue.relation(table).rows

    def window(self, table: Table) -> Window | None:
        own = self.check and self.check.window
        span = own or table.window or self.span
        if span == "since_last_run" and (table.loaded_at or table.time) and not table.snapshot:
            return self._since_last_run(table)
        if not table.time and own not in (None, "all"):
            raise DvkitError(f"The window {own} needs a time column. Give {table.name} a time.")
        day = Window.of_day(self.date, self.zone)
        if table.snapshot:
            return day
        if not table.time or span == "all":
            return None
        if span.endswith("h"):
            return Window.of_hours(span_length(span), self.until)
        return Window(day.end - span_length(span), day.end)

    def dates_to_check(self, failed: Collection[Day] = ()) -> list[Day]:
        """The run's date and those that the check judges again, or for a follow-up those that `failed`."""
        check = self.check
        assert check
        dated = [t for t in check.tables if t.time and (check.window or t.window or self.span)[0].isdigit()]
        if not dated:
            return [self.date]
        wishes = [check.recheck] if failed else [check.recheck, *(t.recheck for t in dated), self.recheck]
        back = next((wish.days for wish in wishes if isinstance(wish, timedelta)), 0)
        again = [self.date - n * DAY for n in range(back + 1)] if back or not failed else []
        return sorted({*again, *failed}, reverse=True)

    def may_be_empty(self, rows: Rows) -> bool:
        """Whether the table's `allow_empty` excuses every day of the window."""
        allowed = rows.relation.table.allow_empty
        days = rows.window.days() if rows.window and not rows.window.by_load_time else [self.date]
        return (
            allowed if isinstance(allowed, bool) else all(is_among(d, allowed, self.holidays) for d in days)
        )

    def _since_last_run(self, table: Table) -> Window:
        clock = self.catalogue.relation(table).clock(by_load_time=True)
        end = self.until if clock.has_hours else Window.of_day(self.date, self.zone).end
        start = self.since or (self.check and self.memory.examined_until(self.check, end))
        start = start.astimezone(self.zone) if start else Window.of_day(EARLIEST, self.zone).start
        return Window(min(start, end), end, by_load_time=True)
