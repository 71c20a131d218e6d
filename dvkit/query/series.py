"""A check's figures for each period of a stretch of time, asked for in a way that lets them be stored."""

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
    """Any text that changes whenever the figures are made from the expressions in another way."""
    shows: Sequence[Column]
    """The columns of whose values the groups or the figures tell."""
    label: Callable[[Collection[Key]], str]
    """Says what the figure of some groups is, such as `the total amount`."""
    is_sensitive: bool = False
    """Whether the figures may tell a sensitive value of any other column."""
    is_additive: bool = False
    """Whether a period's figure is the sum of those of its days."""
    has_total: bool = False
    """Whether the sum over all groups and days means something."""
    failed: Collection[date] = ()
    """The days on which the check failed of late, and which may have been repaired since."""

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
                    figure, count = totals.get(row[:-2], (0, 0))
                    totals[row[:-2]] = (figure + float(row[-2]), count + row[-1])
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
