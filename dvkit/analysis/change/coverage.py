"""Finds out whether two periods are fully loaded, since a day that is missing looks like a fall.

It goes by the rows of each day in the two periods, and reads more only if those look wrong.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby
from statistics import median

from dvkit import formatting
from dvkit.query.formula import COUNT
from dvkit.query.request import together
from dvkit.query.time_extent import time_extent
from dvkit.tables.rows import Rows
from dvkit.tables.window import DAY, Window

# The table's last day is taken to be cut short if it has less than this part of the usual rows.
MIN_PART_OF_USUAL = 0.7
# Rows are totals if this share of the days have the very same number of them.
MIN_STEADY_SHARE = 0.7

ADVICE = "If no rows are due on such days, name them in the table's allow_empty."

RowsByDay = Mapping[date, int]


@dataclass(frozen=True)
class PeriodCoverage:
    """How well the two periods are filled."""

    rows_by_day: RowsByDay
    """The days of both periods that have rows."""
    empty: tuple[Window, ...]
    """The periods without any row, which the table does not allow to be empty."""
    gaps: tuple[str, ...]
    """A sentence for each thing that is missing."""

    def days_with_rows(self, window: Window) -> int:
        return sum(day in self.rows_by_day for day in window.days())

    @property
    def rows_are_totals(self) -> bool:
        """Whether the rows are totals, such as one for each shop and day, and not single events.

        The number of events varies from day to day, while that of totals stays the same.
        """
        repeats = Counter(self.rows_by_day.values())
        return max(repeats.values(), default=0) >= max(2, MIN_STEADY_SHARE * len(self.rows_by_day))


async def coverage(
    sides: Sequence[Rows], may_be_empty: Callable[[Window], bool], now: datetime
) -> PeriodCoverage:
    """Count the rows of each day, and describe any gaps. `sides` are the rows of the two periods."""
    counts = await together(*(COUNT.over(rows, [DAY]) for rows in sides))
    by_day: dict[date, int] = {}
    for of_period in counts:
        by_day |= {start.date(): int(count.exact) for (start,), count in of_period.items() if start}
    windows = [rows.window for rows in sides if rows.window]
    due = _days_due(windows, by_day)
    name = sides[0].name

    empty = []
    gaps = []
    for window in windows:
        days = window.days()
        missing = [day for day in days if day in due and day not in by_day]
        missing = [day for day in missing if not may_be_empty(_window_of(day, window))]
        if not any(day in by_day for day in days) and not may_be_empty(window):
            empty.append(window)
            gaps.append(f"{name} has no rows for {window}.")
        elif window.end > now:
            gaps.append(f"{window} is not over yet.")
        elif missing:
            gaps.append(f"{window} may be only partly loaded: it has no rows for {_days_text(missing, due)}.")

    if gaps or _has_few_rows(max(by_day, default=None), by_day):
        ends = await _where_rows_end(sides[0].during(None), windows, by_day, has_gaps=bool(gaps))
        is_unexplained = gaps and not ends and all(window.end <= now for window in windows)
        gaps += [ADVICE] if is_unexplained else ends
    return PeriodCoverage(by_day, tuple(empty), tuple(gaps))


def _window_of(day: date, like: Window) -> Window:
    return Window(like.start, like.start + DAY).ending_on(day)


def _days_due(windows: Sequence[Window], by_day: RowsByDay) -> list[date]:
    """The days that should have rows: those on a weekday that has some at least every other time."""
    days = sorted({day for window in windows for day in window.days()})
    if not by_day:
        return []
    months = {day.replace(day=1): day for day in by_day}
    if len(months) == len(by_day) and all(window.start.day == window.end.day == 1 for window in windows):
        # The table is dated once a month, on whichever day.
        return [months.get(day, day) for day in days if day.day == 1]
    first = min(by_day)
    last = max(by_day)
    occurrences = Counter(day.weekday() for day in days if first <= day <= last)
    filled = Counter(day.weekday() for day in by_day)
    weekdays = {weekday for weekday, times in filled.items() if 2 * times >= occurrences[weekday]}
    return [day for day in days if day.weekday() in weekdays]


def _days_text(missing: Sequence[date], due: Sequence[date]) -> str:
    """Days that follow each other among those that are `due` are written as a range."""
    lacking = set(missing)
    ranges = []
    for is_missing, run in groupby(due, lacking.__contains__):
        first, *rest = run
        if is_missing:
            ranges.append(f"{first} to {rest[-1]}" if rest else str(first))
    return formatting.listed(ranges)


def _usual_rows(day: date, by_day: RowsByDay) -> float:
    """The median of the other days on its weekday or, without any, of all other days."""
    others = {other: rows for other, rows in by_day.items() if other != day}
    alike = [rows for other, rows in others.items() if other.weekday() == day.weekday()]
    return median(alike or list(others.values()) or [0])


def _has_few_rows(day: date | None, by_day: RowsByDay) -> bool:
    if day is None or day not in by_day:
        return False
    return by_day[day] < MIN_PART_OF_USUAL * _usual_rows(day, by_day)


async def _where_rows_end(
    whole: Rows, windows: Sequence[Window], by_day: RowsByDay, has_gaps: bool
) -> list[str]:
    """What the table's first and last rows tell of the periods, if anything."""
    extent = await time_extent(whole)
    first = extent.first
    last = extent.last
    if not (first and last):
        return []
    sentences = []
    if has_gaps and first.date() > min(window.start.date() for window in windows):
        sentences.append(f"The table's rows begin on {first.date()}.")
    end = (
        f"at {last:%H:%M} on {last.date()}" if whole.relation.time_column().has_hours else f"on {last.date()}"
    )
    if _has_few_rows(last.date(), by_day):
        usual = formatting.number(round(_usual_rows(last.date(), by_day)))
        found = formatting.counted(by_day[last.date()], "row")
        sentences.append(
            f"The table's rows end {end}, a day that may be only partly loaded: "
            f"it has {found} against about {usual} on the others."
        )
    elif has_gaps and last.date() < max(window.last_day for window in windows):
        sentences.append(f"The table's rows end {end}.")
    return sentences
