"""Writes the SQL that filters and groups a table by its time column, however the times are stored.

`TimeColumn` has a subclass for each way to store them: dates, months, timestamps, Unix time and ISO text.
`detect_time_column` picks one from the column's type and, if that is not enough, from one of its values.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, ClassVar

from dvkit.engines.base import Engine
from dvkit.engines.column import Column
from dvkit.engines.dialect import UP_TO_MINUTES
from dvkit.errors import DvkitError
from dvkit.tables.calendar_step import month_number, month_start
from dvkit.tables.window import DAY, Window

# Outside these lie the dates that loads use for "not known" and "never".
EARLIEST = date(1900, 1, 2)
LATEST = date(2999, 1, 1)
LATEST_IN_NANOSECONDS = date(2262, 1, 1)
EPOCH = datetime(1970, 1, 1)
HOUR = timedelta(hours=1)
# SQL Server nests CASE ten deep, which with this many branches is enough for the weeks of any table.
MAX_BRANCHES = 5

# SQL to group by, and the function from its value to the start of the period.
Period = tuple[str, Callable[[Any], datetime | None]]


@dataclass(frozen=True)
class TimeColumn(ABC):
    """The column that dates a table's rows."""

    engine: Engine
    column: Column
    zone: tzinfo
    """The zone in which the stored values are meant."""
    has_hours: ClassVar[bool] = False

    @abstractmethod
    def between(self, window: Window) -> str:
        """The condition for the window's rows, with plain literals so that indexes work."""

    @abstractmethod
    def undated(self) -> str:
        """The condition for rows that are in no window."""

    @abstractmethod
    def period(self, window: Window, step: timedelta) -> Period:
        """How to group the window's rows into periods of this length."""

    @abstractmethod
    def moment(self, stored: Any) -> datetime:
        """A stored value as an instant. A date counts as the end of its day."""

    @abstractmethod
    def shifted(self, stored: Any, by: timedelta, zone: tzinfo | None) -> Any:
        """What is stored for a time that is so much later, in wall-clock time of that zone."""

    def require_fit(self, window: Window) -> None:
        """Refuse a user's window that is finer than the column can tell."""
        return

    def one_of(self, windows: Sequence[Window]) -> Period:
        """How to group rows by the window that holds them. Those in none have the start None.

        The windows are in order, and do not overlap.
        """
        starts: list[datetime | None] = [window.start.replace(tzinfo=None) for window in windows]
        starts.append(None)
        return self._search(windows, range(len(windows))), lambda n: starts[int(n)]

    def _search(self, windows: Sequence[Window], numbers: range) -> str:
        """Which of these windows holds a row. CASE tries its branches in turn, so many are nested."""
        size = math.ceil(len(numbers) / MAX_BRANCHES)
        branches = []
        for start in range(0, len(numbers), size):
            part = numbers[start : start + size]
            span = Window(windows[part[0]].start, windows[part[-1]].end)
            outcome = part[0] if len(part) == 1 else self._search(windows, part)
            branches.append(f"WHEN {self.between(span)} THEN {outcome}")
        return f"CASE {' '.join(branches)} ELSE {len(windows)} END"

    def hour(self, window: Window) -> str | None:
        """The hour of the day in the window's zone, where the column tells it."""
        return None

    def spellings(self) -> Sequence[tuple[str | None, "TimeColumn"]]:
        """Each format in which times are stored here, as the condition for its rows and their reader."""
        return [(None, self)]

    def sortable(self) -> str:
        """An expression that sorts as the times do, and that `moment` reads."""
        return self.column.sql

    def _outside(self, low: str, high: str) -> str:
        return f"{self.column.sql} IS NULL OR {self.column.sql} < {low} OR {self.column.sql} >= {high}"

    def _inside(self, low: str, high: str) -> str:
        return f"{self.column.sql} >= {low} AND {self.column.sql} < {high}"


@dataclass(frozen=True)
class Days(TimeColumn):
    """Dates: real ones, or numbers and text in a `format` that sorts."""

    format: str | None = None

    def _literal(self, day: date) -> str:
        if not self.format:
            return self.engine.literal(day)
        spelt = day.strftime(self.format)
        return spelt if self.column.numeric else self.engine.string(spelt)

    def _start(self, stored: Any) -> datetime:
        if not self.format:
            return datetime.combine(stored, time())
        spelt = str(int(stored)) if self.column.numeric else str(stored)[:10].strip()
        try:
            return datetime.strptime(spelt, self.format)
        except ValueError:
            raise DvkitError(
                f"The time column {self.column.name} holds {spelt}, which is no date. "
                "Mend those rows, or leave them out with the table's where."
            ) from None

    def _start_if_real(self, stored: Any) -> datetime | None:
        """A key such as 20260231 lies inside a long window, but on none of its days."""
        try:
            return self._start(stored)
        except DvkitError:
            return None

    def between(self, window: Window) -> str:
        if not window.whole_days:
            raise DvkitError(f"{self.column.name} holds dates, so its window must be whole days, such as 1d.")
        return self._inside(self._literal(window.start.date()), self._literal(window.end.date()))

    def undated(self) -> str:
        outside = self._outside(self._literal(EARLIEST), self._literal(LATEST))
        if not self.format or self.column.numeric:
            return outside
        shape = re.sub(r"\d", "_", EARLIEST.strftime(self.format))
        if "-" in shape:
            # An ISO date may be followed by a time.
            shape += "%"
        return f"{outside} OR {self.column.sql} NOT LIKE '{shape}'"

    def period(self, window: Window, step: timedelta) -> Period:
        if step == DAY:
            is_text = self.format and not self.column.numeric
            day = self.engine.left(self.column.sql, 10) if is_text else self.column.sql
            return day, self._start_if_real
        starts = [window.start + step * n for n in range(math.ceil(window.length / step))]
        branches = " ".join(
            f"WHEN {self.column.sql} < {self._literal((start + step).date())} THEN {n}"
            for n, start in enumerate(starts)
        )
        return f"CASE {branches} END", lambda n: starts[n].replace(tzinfo=None)

    def moment(self, stored: Any) -> datetime:
        return (self._start(stored) + DAY).replace(tzinfo=self.zone)

    def shifted(self, stored: Any, by: timedelta, zone: tzinfo | None) -> Any:
        day = (self._start(stored) + by).date()
        if not self.format or isinstance(stored, date):
            return day
        spelt = day.strftime(self.format)
        return int(spelt) if self.column.numeric else spelt + str(stored)[len(spelt) :]


@dataclass(frozen=True)
class Months(Days):
    """Months, such as 202602 or `2026-02`. A window holds every month that it touches."""

    def _literal(self, day: date) -> str:
        """A bound within a month stands for that month's end."""
        return super()._literal(month_start(month_number(day - DAY) + 1))

    def between(self, window: Window) -> str:
        first = window.start.date().replace(day=1)
        return self._inside(self._literal(first), self._literal(window.last_day + DAY))

    def require_fit(self, window: Window) -> None:
        if not (window.by_load_time or (window.calendar and window.calendar.months)):
            raise DvkitError(
                f"{self.column.name} holds months, so it cannot be read for {window}. "
                "Use window: month, quarter or year, or a period of whole months."
            )

    def moment(self, stored: Any) -> datetime:
        return datetime.combine(month_start(month_number(self._start(stored)) + 1), time(), self.zone)

    def shifted(self, stored: Any, by: timedelta, zone: tzinfo | None) -> Any:
        # Counted from the middle of the month, a few days more or less lead to the same one.
        return super().shifted(stored, by + 15 * DAY, zone)


@dataclass(frozen=True)
class Timestamps(TimeColumn):
    """Real timestamps. Those with a zone have the `zone` UTC."""

    has_hours = True

    def _literal(self, moment: datetime) -> str:
        there = moment.astimezone(self.zone)
        return self.engine.literal(there if self.column.zoned else there.replace(tzinfo=None))

    def _seconds(self) -> str:
        return self.engine.epoch(self.column.sql)

    def between(self, window: Window) -> str:
        return self._inside(self._literal(window.start), self._literal(window.end))

    def undated(self) -> str:
        has_nanoseconds = (self.column.scale or 0) >= 9
        latest = LATEST_IN_NANOSECONDS if has_nanoseconds else LATEST
        low = self._literal(datetime.combine(EARLIEST, time(), UTC))
        high = self._literal(datetime.combine(latest, time(), UTC))
        return self._outside(low, high)

    def period(self, window: Window, step: timedelta) -> Period:
        origin = window.start.replace(tzinfo=None)
        number = self.steps(window, origin, step)
        return number, lambda n: origin + step * int(n)

    def hour(self, window: Window) -> str | None:
        midnight = datetime.combine(window.start.date(), time())
        return self.engine.remainder(self.steps(window, midnight, HOUR), 24)

    def steps(self, window: Window, origin: datetime, step: timedelta) -> str:
        """How many whole steps lie between the origin and each time, in the window's zone."""
        # Not every engine knows time zones, but all can subtract the offsets that Python works out.
        origins = [
            (until, int((origin - EPOCH - offset).total_seconds())) for until, offset in self._offsets(window)
        ]
        _, last_origin = origins.pop()
        seconds = self._seconds()
        branches = "".join(f" WHEN {seconds} < {until} THEN {start}" for until, start in origins)
        start = f"CASE{branches} ELSE {last_origin} END" if origins else f"({last_origin})"
        return self.engine.floor(f"({seconds} - {start}) / {int(step.total_seconds())}")

    def _offsets(self, window: Window) -> Iterator[tuple[int, timedelta]]:
        """How far the window's zone is ahead of the stored values, and until which stored second."""

        def ahead(moment: datetime) -> timedelta:
            wall = moment.astimezone(window.end.tzinfo).replace(tzinfo=None)
            stored = moment.astimezone(self.zone).replace(tzinfo=None)
            return wall - stored

        moment = window.start.astimezone(UTC)
        offset = ahead(moment)
        while self.zone != window.end.tzinfo and moment < window.end:
            # Offsets change on a quarter of an hour.
            moment += DAY if ahead(moment + DAY) == offset else HOUR / 4
            if ahead(moment) != offset:
                stored = moment.astimezone(self.zone).replace(tzinfo=None)
                yield int((stored - EPOCH).total_seconds()), offset
                offset = ahead(moment)
        yield 0, offset

    def moment(self, stored: Any) -> datetime:
        moment: datetime = stored if isinstance(stored, datetime) else datetime.fromisoformat(str(stored))
        return moment if moment.tzinfo else moment.replace(tzinfo=self.zone)

    def _elapsed(self, stored: Any, by: timedelta, zone: tzinfo | None) -> timedelta:
        """By how much a stored value moves, which differs from `by` where the clocks change between."""
        before = self.moment(stored)
        after = (before.astimezone(zone) + by).astimezone(before.tzinfo)
        return after.replace(tzinfo=None) - before.replace(tzinfo=None)

    def shifted(self, stored: Any, by: timedelta, zone: tzinfo | None) -> Any:
        elapsed = self._elapsed(stored, by, zone)
        if isinstance(stored, datetime):
            return stored + elapsed
        # Text keeps its own spelling, so only what comes up to the minutes is written anew.
        head = stored[: len(UP_TO_MINUTES)]
        rest = stored[len(UP_TO_MINUTES) :]
        moved = datetime.fromisoformat(head) + elapsed
        return moved.isoformat("T" if "T" in head else " ")[: len(head)] + rest


@dataclass(frozen=True)
class EpochTimes(Timestamps):
    """Seconds since 1970, or thousandths or millionths of them."""

    per_second: int = 1

    def _literal(self, moment: datetime) -> str:
        return str(max(1, round(moment.timestamp() * self.per_second)))

    def _seconds(self) -> str:
        return self.column.sql if self.per_second == 1 else f"{self.column.sql} / {self.per_second}"

    def moment(self, stored: Any) -> datetime:
        return datetime.fromtimestamp(float(stored) / self.per_second, UTC)

    def shifted(self, stored: Any, by: timedelta, zone: tzinfo | None) -> Any:
        return stored + int(self._elapsed(stored, by, zone).total_seconds()) * self.per_second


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
        first = datetime.combine((stored.start - DAY).date(), time())
        last = datetime.combine((stored.end + 2 * DAY).date(), time())
        low = self._literal(window.start)
        high = self._literal(window.end)
        around = self._days().between(Window(first, last))
        return f"{around} AND {self.sortable()} >= {low} AND {self.sortable()} < {high}"

    def undated(self) -> str:
        undated = self._days().undated()
        return f"{undated} OR {self.unreadable()}" if self.offsets else undated

    def unreadable(self) -> str:
        """The condition for times that the engine passes over without a complaint."""
        return f"{self.sortable()} IS NULL" if self.engine.lenient_times else "1 = 0"


@dataclass(frozen=True)
class MixedTimes(TextTimes):
    """Some have an offset. The others are meant in the `zone`."""

    def _with_offset(self) -> TextTimes:
        return TextTimes(self.engine, self.column, UTC, offsets=True)

    def _without_offset(self) -> TextTimes:
        return TextTimes(self.engine, self.column, self.zone)

    def spellings(self) -> list[tuple[str, TextTimes]]:
        test = has_offset(self.column)
        return [(test, self._with_offset()), (f"NOT {test}", self._without_offset())]

    def between(self, window: Window) -> str:
        conditions = [f"{test} AND {reader.between(window)}" for test, reader in self.spellings()]
        return f"({' OR '.join(conditions)})"

    def steps(self, window: Window, origin: datetime, step: timedelta) -> str:
        zoned = self._with_offset().steps(window, origin, step)
        plain = self._without_offset().steps(window, origin, step)
        return f"CASE WHEN {has_offset(self.column)} THEN {zoned} ELSE {plain} END"

    def undated(self) -> str:
        return f"{super().undated()} OR ({has_offset(self.column)} AND {self._with_offset().unreadable()})"


DAY_FORMATS = {r"\d{8}": "%Y%m%d", r"\d{4}-\d\d-\d\d": "%Y-%m-%d", r"\d{4}/\d\d/\d\d": "%Y/%m/%d"}
MONTH_FORMATS = {r"(19|20)\d\d(0[1-9]|1[0-2])": "%Y%m", r"\d{4}-\d\d": "%Y-%m", r"\d{4}/\d\d": "%Y/%m"}
ISO_TIMESTAMP = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(?P<offset>Z|[+-]\d\d(:?\d\d)?)?)?"
PLACEHOLDER_PREFIXES = ("0001", "9999", "-", "1900")
# From 1973 to 2033. The range is narrow enough to tell seconds, milliseconds and microseconds apart.
MIN_UNIX_SECONDS = 10**8
MAX_UNIX_SECONDS = 2 * 10**9
UNIX_UNITS_PER_SECOND = (1, 1000, 1_000_000)

# Gives a value of the column that meets a condition, or None.
FindValue = Callable[[str], Any]


def detect_time_column(engine: Engine, column: Column, zone: tzinfo, find: FindValue) -> TimeColumn:
    """The reader for a column. Values without a zone of their own are meant in `zone`."""
    if column.temporal and engine.native_times:
        native = Days if column.kind == "date" else Timestamps
        return native(engine, column, UTC if column.zoned else zone)
    if not (column.numeric or column.temporal or column.kind == "text" or column.type == "unknown"):
        raise DvkitError(f"The time column {column.name} holds {column.kind} values, not dates.")

    plausible = _is_plausible(engine, column)
    example = find(plausible)
    if example is None and column.numeric:
        example = find(f"{column.sql} > {EARLIEST:%Y%m} AND {column.sql} < 210000")
    if example is None:
        example = _find_non_placeholder(engine, column, find)
    if example is None:
        # With no time to go by, the table is empty in every window, however it is read.
        return Days(engine, column, zone, "%Y%m%d") if column.numeric else TextTimes(engine, column, zone)

    reader = _reader_for_example(engine, column, zone, example)
    if isinstance(reader, TextTimes):
        # One table may have two writers, or its format may have changed.
        other_format = f"NOT {has_offset(column)}" if reader.offsets else has_offset(column)
        if find(f"{other_format} AND {plausible}") is not None:
            return MixedTimes(engine, column, zone)
    return reader


def _is_plausible(engine: Engine, column: Column) -> str:
    """The condition for values that may be real times."""
    if column.numeric:
        return f"{column.sql} >= {EARLIEST:%Y%m%d}"
    text = engine.as_text(column.sql)
    return f"{text} >= '1' AND {text} < '3'"


def _find_non_placeholder(engine: Engine, column: Column, find: FindValue) -> Any:
    value = find(f"{column.sql} IS NOT NULL AND {engine.as_text(column.sql)} NOT IN ('', '0', '-1')")
    if not value or str(value).startswith(PLACEHOLDER_PREFIXES):
        return None
    return value


def _reader_for_example(engine: Engine, column: Column, zone: tzinfo, example: Any) -> TimeColumn:
    if not isinstance(example, str | date):
        column = Column.typed(column.name, column.sql, "integer")
        for per_second in UNIX_UNITS_PER_SECOND:
            if MIN_UNIX_SECONDS < example / per_second < MAX_UNIX_SECONDS:
                return EpochTimes(engine, column, UTC, per_second)
        example = int(example)
    for pattern, day_format in DAY_FORMATS.items():
        if re.fullmatch(pattern, str(example).rstrip()) and column.kind != "timestamp":
            return Days(engine, column, zone, day_format)
    for pattern, month_format in MONTH_FORMATS.items():
        if re.fullmatch(pattern, str(example).rstrip()):
            return Months(engine, column, zone, month_format)
    timestamp = re.fullmatch(ISO_TIMESTAMP, str(example))
    if timestamp and timestamp["offset"]:
        return TextTimes(engine, column, UTC, offsets=True)
    if timestamp:
        return TextTimes(engine, column, zone)
    shown = "values" if column.sensitive else f"values such as {str(example)[:40]}"
    raise DvkitError(
        f"The time column {column.name} holds {shown}, which are not dates as dvkit reads them "
        "(2026-03-11, 20260311, 2026-03, 202603, an ISO timestamp or Unix time). "
        "Make a date of it with derive."
    )
