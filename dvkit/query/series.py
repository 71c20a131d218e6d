"""A time series that a check learns from, such as the daily totals of the last year.

A check describes it as a `Series` and asks its scope's `SeriesReader` for it. The reader decides which
periods to query, and which to take from history.
"""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

from dvkit.engines.base import Row
from dvkit.engines.column import Column
from dvkit.query.measure import Key
from dvkit.tables.rows import Rows
from dvkit.tables.window import Step, Window

ByPeriod = dict[datetime | None, list[Row]]
"""By the start of a period, a row for each of its groups: the group's values, a figure and a count of rows.

A period without rows is left out. Rows with a date such as 20260231 are under None.
"""


@dataclass(frozen=True, eq=False)
class Series:
    """What to read for each period. A period's figures must depend on nothing but its own rows."""

    rows: Rows
    """Their window is a whole number of steps."""
    step: Step
    read: Callable[[Rows, Step], Awaitable[ByPeriod]]
    """Queries these rows, or those of any other time, by any step."""
    expressions: Sequence[str]
    """The SQL that `read` applies to the rows."""
    method: str
    """Names how the figures are computed. It is part of the key under which they are stored."""
    shows: Sequence[Column]
    """The columns whose values the groups or figures reveal. If one is sensitive, nothing is stored."""
    label: Callable[[Collection[Key]], str]
    """Says what the figure of some groups is, such as `the total amount`."""
    is_sensitive: bool = False
    """Whether the figures may reveal a sensitive value of any other column."""
    is_additive: bool = False
    """Whether a period's figure is the sum of those of its days."""
    has_total: bool = False
    """Whether the sum over all groups and days means something."""
    failed: Collection[date] = ()
    """The days on which the check failed recently, and which may have been repaired since."""

    @property
    def window(self) -> Window:
        assert self.rows.window
        return self.rows.window

    def periods(self) -> list[Window]:
        """Oldest first."""
        if not isinstance(self.step, timedelta):
            return self.window.cut(self.step)
        first = replace(self.window, end=self.window.start + self.step)
        return [first.shifted(self.step * number) for number in range(self.window.length // self.step)]

    def added_up(self, by_day: ByPeriod) -> ByPeriod:
        """An additive series, from the figures of its days."""
        by_period: ByPeriod = {}
        for period in self.periods():
            totals: dict[Key, tuple[float, float]] = {}
            for day in period.days():
                for row in by_day.get(datetime.combine(day, time()), ()):
                    group = row[:-2]
                    figure, count = row[-2:]
                    figure_so_far, count_so_far = totals.get(group, (0, 0))
                    totals[group] = (figure_so_far + float(figure), count_so_far + count)
            if totals:
                start = period.start.replace(tzinfo=None)
                by_period[start] = [(*group, *total) for group, total in totals.items()]
        return by_period


class SeriesReader:
    """Reads every period from the table. History has a subclass that reads few, and stores the rest."""

    def stores(self, series: Series) -> bool:
        """Whether a day of a daily series is read only once in a run, however often it is asked for."""
        return False

    async def read(self, series: Series) -> ByPeriod:
        """The series. Its last period always comes from the table. The figures of others may be floats."""
        return await series.read(series.rows, series.step)


FROM_TABLE = SeriesReader()
