"""What the calendar says of each period: its place in the week, and the earlier periods like it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from math import gcd

import numpy as np

from dvkit.analysis.arrays import Flags
from dvkit.analysis.calendar import holiday_name, is_holiday

DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)
MONTH = timedelta(days=28)
SATURDAY = 5
MAX_SLOTS = 7 * 24 * 60
ORDINARY = -1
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
        return max(3 * self.cycle, 8)


@dataclass(frozen=True)
class Occasion:
    """One period's place in the calendar. Numbers are the positions of earlier periods."""

    holiday: bool
    rest: float
    """How much of the period may be lost to a holiday: all of the day itself, half of a day beside it."""
    namesakes: list[int]
    """The same holiday, or the same day beside it, in earlier years."""
    other_holidays: list[int]
    echoes: list[list[int]]
    """For each monthly or yearly pattern that the period may belong to, three earlier occurrences, and
    the latest that was the same kind of month edge, since a last day is often a last working day too."""


def falls_on(times: Sequence[datetime], days: Iterable[date]) -> Flags:
    """Which periods touch one of the days. A datetime names only the period that holds it."""
    found = np.zeros(len(times), dtype=bool)
    step = times[1] - times[0] if len(times) > 1 else DAY
    for day in days:
        start = day if isinstance(day, datetime) else datetime(day.year, day.month, day.day)
        end = start + (timedelta.resolution if isinstance(day, datetime) else DAY)
        found[bisect_right(times, start - step) : bisect_left(times, end)] = True
    return found


def occasions(times: Sequence[datetime], step: timedelta, holidays: str | None) -> list[Occasion]:
    """The occasion of each period."""
    return _occasions(tuple(times), step, holidays)


# The checks of a run mostly ask for the same periods.
@lru_cache(maxsize=8)
def _occasions(times: tuple[datetime, ...], step: timedelta, holidays: str | None) -> list[Occasion]:
    earlier: defaultdict[Hashable, list[int]] = defaultdict(list)

    def recall(key: Hashable, position: int) -> list[int]:
        positions = earlier[key, times[position].time()]
        positions.append(position)
        return positions[-4:-1]

    found = []
    for position, time in enumerate(times):
        day = time.date()
        echoes, namesakes, others = [], [], []
        if step > DAY:
            holiday = False
            rest = min(
                1, 1.5 * sum(is_holiday(holidays, day + DAY * n) for n in range(step.days)) / step.days
            )
            rest *= step < MONTH
            patterns = _block_patterns(day, step)
        else:
            holiday = is_holiday(holidays, day)
            name = _holiday_season(day, holidays)
            rest = 1 if holiday else 0.5 if name else 0
            patterns = [] if holiday else _day_patterns(day, holidays)
            if name:
                namesakes = recall((name, day.weekday() >= SATURDAY), position)
            if holiday and day.weekday() < SATURDAY:
                others = recall("holiday", position)
        edges = frozenset(key for key, likely in patterns if likely)
        for key, likely in patterns:
            seen, twins = recall(key, position), recall((key, edges), position)
            if len(seen) >= (1 if likely else 2):
                three = [*seen, *(seen[-1:] if likely else ()), ORDINARY][:3]
                echoes.append([*three, twins[-1] if twins else ORDINARY])
        found.append(Occasion(holiday, rest, namesakes, others, echoes))
    return found


def _holiday_season(day: date, holidays: str | None) -> Hashable:
    """A name for a holiday or a day that one disturbs, which is the same in every year."""
    if holidays is None:
        return None
    if name := holiday_name(holidays, day):
        return name
    year_end = (day.month, day.day) >= (12, 23) or (day.month, day.day) <= (1, 2)
    if year_end and is_holiday(holidays, date(day.year, 12, 25)):
        return day.month, day.day
    # A weekend carries a holiday's effect further: to the Saturday after a Thursday, or before a Monday.
    for distance in (-1, 1, *((-2, 2) if day.weekday() >= SATURDAY else ())):
        if name := holiday_name(holidays, day + DAY * distance):
            return name, distance
    return None


@lru_cache(maxsize=4096)
def _day_patterns(day: date, holidays: str | None) -> list[tuple[Hashable, bool]]:
    """The patterns that a day may belong to, and whether one sighting makes each likely."""
    first = day.replace(day=1)
    last = (first + 31 * DAY).replace(day=1) - DAY
    edges: list[Hashable] = []
    if day == first or (last - day).days < 3:
        edges.append("first" if day == first else ("last", (last - day).days))
    for edge, inwards in ((first, DAY), (last, -DAY)):
        while edge.weekday() >= SATURDAY or is_holiday(holidays, edge):
            edge += inwards
        if day == edge:
            edges.append(("working day", inwards))
    others = [("monthly", day.day), ("yearly", day.month, day.day), ("weekday", *day.isocalendar()[1:])]
    quarterly = [(edge, day.month % 3) for edge in edges]
    return [(key, True) for key in edges] + [(key, False) for key in (*others, *quarterly)]


def _block_patterns(day: date, step: timedelta) -> list[tuple[Hashable, bool]]:
    """The same for a period of several days."""
    if step >= MONTH:
        return [(("yearly", day.month), False)]
    month_end = [("last", True)] if (day + step).month != day.month else []
    return [(("yearly", day.isocalendar().week), False), *month_end] if step == WEEK else [*month_end]
