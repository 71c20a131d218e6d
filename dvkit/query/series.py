"""A check's figures for each period of a stretch of time, asked for in a way that lets them be stored."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from dvkit.engines.base import Row
from dvkit.engines.column import Column
from dvkit.query.measure import Key
from dvkit.tables.rows import Rows
from dvkit.tables.window import DAY, Step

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
    read: Callable[[Rows], Awaitable[ByPeriod]]
    """Queries these rows, or those of any other periods."""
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
    """Whether the figures of groups and periods add up."""
    failed: Collection[date] = ()
    """The days on which the check failed of late, and which may have been repaired since."""

    @property
    def step_days(self) -> int:
        """The length of a period, or 0 unless that is a fixed number of whole days."""
        if isinstance(self.step, timedelta) and not self.step % DAY:
            return self.step.days
        return 0


class SeriesReader:
    """Reads every period from the table. History has a subclass that reads few, and stores the rest."""

    def stores(self, series: Series) -> bool:
        """Whether a period that was read once is not read again in this run."""
        return False

    async def read(self, series: Series) -> ByPeriod:
        """The series. Its last period always comes from the table. The figures of others may be floats."""
        return await series.read(series.rows)


FROM_TABLE = SeriesReader()
