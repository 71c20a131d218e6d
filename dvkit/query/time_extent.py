"""From when until when a table has rows."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any

from dvkit.query.measure import query
from dvkit.query.request import together
from dvkit.tables.rows import Rows
from dvkit.tables.time_column import TimeColumn
from dvkit.tables.window import DAY, Window


@dataclass(frozen=True)
class TimeExtent:
    """The times of a table's dated rows, in the suite's zone. A date counts as its last second."""

    first: datetime | None
    last: datetime | None
    has_undated_rows: bool

    @property
    def days(self) -> Window | None:
        """The days from the first dated row to the last."""
        if not (self.first and self.last):
            return None
        start, end = (datetime.combine(each.date(), time(), each.tzinfo) for each in (self.first, self.last))
        return Window(start, end + DAY)


async def time_extent(rows: Rows) -> TimeExtent:
    """It reads the time column of all the rows."""
    time_column = rows.relation.time_column()
    undated = f"({time_column.undated()})"
    dated = rows.where(f"NOT {undated}")
    some_undated, *ends = await together(
        query(rows, rows.where(undated).select(["1"], limit=1)),
        *(_ends(dated.where(condition), reader) for condition, reader in time_column.spellings()),
    )
    moments = [moment for pair in ends for moment in pair]
    return TimeExtent(min(moments, default=None), max(moments, default=None), bool(some_undated))


async def _ends(rows: Rows, reader: TimeColumn) -> list[datetime]:
    (stored,) = await query(rows, rows.select([f"{end}({reader.sortable()})" for end in ("min", "max")]))
    return [_moment(rows, reader, value) for value in stored if value is not None]


def _moment(rows: Rows, reader: TimeColumn, stored: Any) -> datetime:
    zone = rows.relation.catalogue.zone
    moment = reader.moment(stored)
    if reader.has_hours:
        return moment.astimezone(zone)
    return moment.replace(tzinfo=zone) - timedelta(seconds=1)
