"""The calendar of a series: its weekly cycle, its holidays, and which earlier periods resemble each one."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from math import gcd
from typing import NamedTuple

import numpy as np

from dvkit.analysis.arrays import Flags
from dvkit.analysis.calendar import holiday_name, is_holiday

DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)
MONTH = timedelta(days=28)
QUARTER = timedelta(days=89)
SATURDAY = 5
MAX_SLOTS = 7 * 24 * 60
BEFORE_START = -1
"""Stands for an occurrence before the series began, on which nothing is known to have happened."""


@dataclass(frozen=True)
class Seasonality:
    """How periods of one length fall into days and weeks."""

    step: timedelta

    @property
    def cycle(self) -> int:
        """The periods until the same weekday and time come round again."""
        week = int(WEEK.total_seconds())
        slots = week // gcd(week, int(self.step.total_seconds()))
        return slots if slots <= MAX_SLOTS and self.step < WEEK else 1

    @property
    def per_day(self) -> int:
        """The different times of day at which periods start."""
        return max(1, self.cycle // 7)

    @property
    def warm_up(self) -> int:
        """The periods that pass before the first is judged."""
        if self.step >= QUARTER:
            # Few tables go back eight quarters, and totals of so many days vary little by chance.
            return 4
        return max(3 * self.cycle, 8)


def step_of(times: Sequence[datetime]) -> timedelta:
    """The time from one period's start to the next. Months differ, so it is the mean."""
    return (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else DAY


def falls_on(times: Sequence[datetime], days: Iterable[date]) -> Flags:
    """Which periods touch one of the days. A datetime names only the period that holds it."""
    found = np.zeros(len(times), dtype=bool)
    step = step_of(times)
    for day in days:
        if isinstance(day, datetime):
            start = day
            end = start + timedelta.resolution
        else:
            start = datetime(day.year, day.month, day.day)
            end = start + DAY
        if len(times) and start < times[-1] + step:
            first = max(bisect_right(times, start) - 1, 0)
            found[first : bisect_left(times, end)] = True
    return found


@dataclass(frozen=True)
class Occasion:
    """One period's place in the calendar. The lists hold the positions of earlier periods."""

    holiday: bool
    time_off: float
    """How much of the period may be lost to a holiday: all of the day itself, half of a day beside it."""
    same_holiday: list[int]
    """The same holiday, or the same day beside it, in earlier years."""
    other_holidays: list[int]
    """The latest holidays on weekdays, which hint at what a new one is like."""
    recurrences: list[list[int]]
    """For each monthly or yearly pattern that the period may belong to, three earlier occurrences, and
    the latest that was the same kind of month edge, since a last day is often a last working day too."""


class _Pattern(NamedTuple):
    """A recurring date that may have an effect, such as the last working day of a month."""

    key: Hashable
    is_month_edge: bool = False
    is_common: bool = False
    """Month edges and seasons often have an effect, so one occurrence is believed. Others need two."""


def occasions(times: Sequence[datetime], step: timedelta, holidays: str | None) -> list[Occasion]:
    """The occasion of each period."""
    return _cached_occasions(tuple(times), step, holidays)


# The checks of a run mostly ask for the same periods.
@lru_cache(maxsize=8)
def _cached_occasions(times: tuple[datetime, ...], step: timedelta, holidays: str | None) -> list[Occasion]:
    index = _OccurrenceIndex(times)
    if step > DAY:
        return [_long_period(index, position, step, holidays) for position in range(len(times))]
    return [_day_or_hour(index, position, holidays) for position in range(len(times))]


class _OccurrenceIndex:
    """Remembers, period by period, where each holiday and pattern has occurred."""

    def __init__(self, times: Sequence[datetime]) -> None:
        self.times = times
        self._positions: defaultdict[Hashable, list[int]] = defaultdict(list)

    def add(self, key: Hashable, position: int) -> list[int]:
        """Note an occurrence, and return up to three earlier ones at the same time of day."""
        positions = self._positions[key, self.times[position].time()]
        earlier = positions[-3:]
        positions.append(position)
        return earlier

    def add_patterns(self, patterns: list[_Pattern], position: int) -> list[list[int]]:
        """Note a period's patterns, and return its `Occasion.recurrences`."""
        edges = frozenset(pattern.key for pattern in patterns if pattern.is_month_edge)
        recurrences = []
        for pattern in patterns:
            earlier = self.add(pattern.key, position)
            with_same_edges = self.add((pattern.key, edges), position)
            if pattern.is_month_edge or pattern.is_common:
                earlier += earlier[-1:]
            if len(earlier) >= 2:
                three = [*earlier, BEFORE_START][:3]
                latest_alike = with_same_edges[-1] if with_same_edges else BEFORE_START
                recurrences.append([*three, latest_alike])
        return recurrences


def _day_or_hour(index: _OccurrenceIndex, position: int, holidays: str | None) -> Occasion:
    day = index.times[position].date()
    is_weekend = day.weekday() >= SATURDAY
    season = _holiday_season(day, holidays)
    same_holiday = index.add((season, is_weekend), position) if season else []
    if is_holiday(holidays, day):
        other_holidays = [] if is_weekend else index.add("holiday", position)
        return Occasion(True, 1, same_holiday, other_holidays, [])
    recurrences = index.add_patterns(_day_patterns(day, holidays), position)
    return Occasion(False, 0.5 if season else 0, same_holiday, [], recurrences)


def _long_period(index: _OccurrenceIndex, position: int, step: timedelta, holidays: str | None) -> Occasion:
    """A period of several days. Holidays are too small a part of a month to count."""
    first_day = index.times[position].date()
    time_off = 0.0
    if step < MONTH:
        days_off = sum(is_holiday(holidays, first_day + DAY * n) for n in range(step.days))
        time_off = min(1, 1.5 * days_off / step.days)
    recurrences = index.add_patterns(_long_period_patterns(first_day, step), position)
    return Occasion(False, time_off, [], [], recurrences)


def _holiday_season(day: date, holidays: str | None) -> Hashable:
    """A name for a holiday, or for a day that one disturbs, which is the same in every year."""
    if holidays is None:
        return None
    name = holiday_name(holidays, day)
    if name:
        return name
    is_year_end = (day.month, day.day) >= (12, 23) or (day.month, day.day) <= (1, 2)
    if is_year_end and is_holiday(holidays, date(day.year, 12, 25)):
        return day.month, day.day
    # A weekend carries a holiday's effect further: to the Saturday after a Thursday, or before a Monday.
    distances = (-1, 1, -2, 2) if day.weekday() >= SATURDAY else (-1, 1)
    for distance in distances:
        name = holiday_name(holidays, day + DAY * distance)
        if name:
            return name, distance
    return None


@lru_cache(maxsize=4096)
def _day_patterns(day: date, holidays: str | None) -> list[_Pattern]:
    edges = _month_edges(day, holidays)
    return [
        *(_Pattern(edge, is_month_edge=True) for edge in edges),
        _Pattern(("day of month", day.day)),
        _Pattern(("day of year", day.month, day.day)),
        _Pattern(("week and weekday", *day.isocalendar()[1:])),
        *(_Pattern((edge, "month of quarter", day.month % 3)) for edge in edges),
    ]


def _month_edges(day: date, holidays: str | None) -> list[Hashable]:
    """Whether the day is its month's first, one of its last three, or its first or last working day."""
    first = day.replace(day=1)
    last = (first + 31 * DAY).replace(day=1) - DAY
    days_left = (last - day).days
    edges: list[Hashable] = []
    if day == first:
        edges.append("first day")
    if days_left < 3:
        edges.append(("days left", days_left))
    if day == _next_working_day(first, DAY, holidays):
        edges.append("first working day")
    if day == _next_working_day(last, -DAY, holidays):
        edges.append("last working day")
    return edges


def _next_working_day(day: date, direction: timedelta, holidays: str | None) -> date:
    while day.weekday() >= SATURDAY or is_holiday(holidays, day):
        day += direction
    return day


def _long_period_patterns(first_day: date, step: timedelta) -> list[_Pattern]:
    if step >= MONTH:
        return [_Pattern(("month of year", first_day.month), is_common=True)]
    patterns = []
    if step == WEEK:
        patterns.append(_Pattern(("week of year", first_day.isocalendar().week)))
    if (first_day + step).month != first_day.month:
        patterns.append(_Pattern("month end", is_month_edge=True))
    return patterns
