"""Clocks for ISO timestamps that are stored as text."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from dvkit.engines.column import Column
from dvkit.engines.dialect import UP_TO_MINUTES
from dvkit.tables.clock import Days, Timestamps
from dvkit.tables.window import DAY, Window


def has_offset(column: Column) -> str:
    """The condition that something follows the minutes which can only be a zone."""
    return "(" + " OR ".join(f"{column.sql} LIKE '{UP_TO_MINUTES}%{sign}%'" for sign in "Z+-") + ")"


@dataclass(frozen=True)
class TextTimes(Timestamps):
    """ISO timestamps as text, with or without an offset."""

    offsets: bool = False

    def _days(self) -> Days:
        return Days(self.engine, self.column, self.zone, "%Y-%m-%d")

    def sortable(self) -> str:
        return self.engine.timestamp_of_text(self.column.sql, self.offsets)

    def _literal(self, moment: datetime) -> str:
        there = moment.astimezone(self.zone)
        return self.engine.literal(there if self.offsets else there.replace(tzinfo=None))

    def _seconds(self) -> str:
        is_read_as_it_is = not (self.engine.native_times or self.offsets)
        return self.engine.epoch(self.column.sql if is_read_as_it_is else self.sortable())

    def between(self, window: Window) -> str:
        stored = Window(window.start.astimezone(self.zone), window.end.astimezone(self.zone))
        if stored.whole_days and not self.offsets:
            return self._days().between(stored)
        # The days around can use an index; only their rows are then parsed.
        first, last = (datetime.combine(m.date(), time()) for m in (stored.start - DAY, stored.end + 2 * DAY))
        low, high = self._literal(window.start), self._literal(window.end)
        around = self._days().between(Window(first, last))
        return f"{around} AND {self.sortable()} >= {low} AND {self.sortable()} < {high}"

    def undated(self) -> str:
        return self._days().undated() + (f" OR {self.unreadable()}" if self.offsets else "")

    def unreadable(self) -> str:
        """The condition for times that the engine passes over without a complaint."""
        return f"{self.sortable()} IS NULL" if self.engine.lenient_times else "1 = 0"


@dataclass(frozen=True)
class MixedTimes(TextTimes):
    """Some have an offset. The others are meant in the `zone`."""

    def spellings(self) -> list[tuple[str, TextTimes]]:
        zoned = TextTimes(self.engine, self.column, UTC, offsets=True)
        plain = TextTimes(self.engine, self.column, self.zone)
        return [(has_offset(self.column), zoned), (f"NOT {has_offset(self.column)}", plain)]

    def between(self, window: Window) -> str:
        return f"({' OR '.join(f'{test} AND {clock.between(window)}' for test, clock in self.spellings())})"

    def steps(self, window: Window, origin: datetime, step: timedelta) -> str:
        zoned, plain = (clock.steps(window, origin, step) for _, clock in self.spellings())
        return f"CASE WHEN {has_offset(self.column)} THEN {zoned} ELSE {plain} END"

    def undated(self) -> str:
        (test, zoned), _ = self.spellings()
        return f"{super().undated()} OR ({test} AND {zoned.unreadable()})"
