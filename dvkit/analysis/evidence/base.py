"""What every kind of evidence can do. Causes, charts and the explorer are all built on `cells`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from dvkit import formatting
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.measure import Key, count
from dvkit.tables.rows import HOUR, Dimension, Rows
from dvkit.tables.time_column import EARLIEST
from dvkit.tables.window import Window

PERIODS_SHOWN = 28
# Looking back reads about this many rows, or else the one period before.
MAX_ROWS = 1_000_000
ROUNDING = 1e-9
_UNTIL = " to "


def with_past(window: Window, periods: int) -> Window:
    """The window and up to so many before it: none from before the earliest date that counts."""
    room = window.start.date() - EARLIEST
    return window.with_past(max(min(periods, room // window.length), 0))


def periods_affordable(rows: int) -> int:
    return max(2, min(PERIODS_SHOWN, MAX_ROWS // max(rows, 1)))


def hours_text(hours: range) -> str:
    """Several hours of the day as one value of a segment: `14 to 23`."""
    return f"{hours[0]}{_UNTIL}{hours[-1]}"


def conditions(rows: Rows, segment: Mapping[str, Any], periods: int = PERIODS_SHOWN) -> list[str]:
    """What the rows of a segment meet, in their window and so many before it.

    The segment may be a cause's, and so name a stretch of hours.
    """
    if HOUR in segment and rows.window:
        # The SQL for the hour of the day holds only within the window for which it is written.
        rows = rows.during(with_past(rows.window, periods))
    values: dict[str, Sequence[Any]] = {name: [value] for name, value in segment.items()}
    first, stretch, last = str(segment.get(HOUR)).partition(_UNTIL)
    if stretch:
        values[HOUR] = range(int(first), int(last) + 1)
    return [rows.is_among(name, among) for name, among in values.items()]


@dataclass(frozen=True, slots=True)
class Cell:
    """What was found in one group, against what should have been."""

    actual: float
    expected: float = math.nan
    rows: int = 0
    actual_of: float | None = None
    """The denominators, where the figure is a ratio."""
    expected_of: float | None = None
    low: float = math.nan
    """The limits of what would have passed, where they differ from one period to the next."""
    high: float = math.nan

    @property
    def outside(self) -> bool:
        return self.actual < self.low or self.actual > self.high

    @property
    def miss(self) -> float:
        """How much more was found than expected; of a ratio, in its numerator."""
        part = self.expected
        if self.actual_of is not None:
            part = self.expected * self.actual_of / self.expected_of if self.expected_of else 0
        return 0 if abs(self.actual - part) <= ROUNDING * abs(part) else self.actual - part

    @property
    def found(self) -> float:
        """The actual figure: an amount, or a ratio."""
        return self.actual if self.actual_of is None else self.actual / (self.actual_of or math.nan)

    @property
    def due(self) -> float:
        return self.expected if self.expected_of is None else self.expected / (self.expected_of or math.nan)

    @property
    def size(self) -> float:
        """What the miss is a part of."""
        return (self.expected or self.actual) if self.actual_of is None else self.actual_of


class Evidence(ABC):
    @property
    @abstractmethod
    def sides(self) -> Sequence[Rows]:
        """The rows that were examined: one table's, or each side's of a comparison."""

    @property
    @abstractmethod
    def reads(self) -> Sequence[Column]:
        """The columns that the check itself reads, which cannot be its causes."""

    @abstractmethod
    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        """The same evidence with each side's rows changed."""

    @abstractmethod
    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]: ...

    @abstractmethod
    async def offending(self) -> Rows:
        """The rows to look at."""

    @property
    def window(self) -> Window | None:
        """None where the evidence cannot be followed through time."""
        return self.sides[0].window

    @property
    def knows_past(self) -> bool:
        """Whether `timeline` is at hand, and costs no query."""
        return False

    @property
    def is_exact(self) -> bool:
        """Whether every miss is a fault, and none is the noise around a forecast."""
        return True

    @property
    def rows_are_totals(self) -> bool:
        """Whether each row sums up many events, so that a single one can be a cause."""
        return False

    @property
    def unexplainable(self) -> str | None:
        """Why no segment can be held to account, if none can."""
        return None

    @property
    def shape(self) -> tuple[str, str] | None:
        """What the fault looks like and by which sign, where the finding alone shows that."""
        return None

    def compared(self, actual: float, expected: float) -> str:
        """A segment's figure in words. Unless a subclass knows better, it is the share that offends."""
        if actual == 1:
            return "every row there is affected"
        return (
            f"it affects {formatting.percent(actual)} of the {'amount' if self.in_rows() else 'rows'} there"
        )

    def mirrored(self) -> Self | None:
        """The same evidence about the other end of a move, such as the values that gained what some lost."""
        return None

    def in_rows(self) -> Self | None:
        """The same evidence about the number of rows, where it is about a sum."""
        return None

    def within(self, segment: Mapping[str, Any]) -> Self:
        return self.changed(lambda rows: rows.where(*conditions(rows, segment)))

    def during(self, window: Window) -> Self:
        return self.changed(lambda rows: rows.during(window))

    async def periods_to_show(self) -> int:
        """How long a `timeline` can be afforded."""
        return periods_affordable(await count(self.sides[0]))

    async def timeline(self, periods: int = PERIODS_SHOWN) -> dict[datetime, Cell]:
        """The window and those before it, oldest first, by their starts. One with no rows is left out."""
        if not self.window:
            raise DvkitError(f"{self.sides[0].name} is not read by time, so it has no past to show.")
        cells = await self.during(with_past(self.window, periods - 1)).cells([self.window.length])
        return {start: cells[start,] for (start,) in sorted(key for key in cells if key[0])}
