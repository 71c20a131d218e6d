"""One aggregate over some rows. Equal measures are computed once, and those on the same rows together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from dvkit.engines.base import Engine, Row
from dvkit.engines.column import Column
from dvkit.formatting import clipped
from dvkit.query.request import Query, Request
from dvkit.redaction import MASK
from dvkit.tables.rows import Dimension, Grouping, Rows

MAX_GROUPS = 1_000_000
# Engines limit the columns of a SELECT, and a failed statement is halved until its fault is found.
MAX_MEASURES_IN_A_STATEMENT = 200
SAMPLE_ROWS = 20

Key = tuple[Any, ...]


@dataclass(frozen=True)
class Measure(Request[dict[Key, Any]]):
    """Answered with the value for each group; without `by`, the one group is `()`."""

    rows: Rows
    function: str | None
    """None where `argument` is a whole aggregate."""
    argument: str
    by: tuple[Grouping, ...] = ()
    where: str | None = None
    filter: str | None = None
    distinct: bool = False
    sensitive: bool = False
    """Whether the result of a check that asks for it must show no figure."""

    @property
    def alone(self) -> bool:
        """Whether it would slow a shared scan by more than a scan of its own costs."""
        return self.distinct and not self.by and not self.rows.relation.is_small

    @property
    def is_series(self) -> bool:
        """Whether it is grouped by period."""
        return not all(isinstance(grouping.dimension, str) for grouping in self.by)

    @property
    def sql(self) -> str:
        if not self.function:
            return self.argument
        return aggregate_sql(
            self.rows.engine, self.function, self.argument, self.where, self.filter, self.distinct
        )


class Picked(NamedTuple):
    """The answer to a `Sample`."""

    rows: list[Row]
    total: int | None
    """How many rows there were to pick from, where that came out."""


@dataclass(frozen=True)
class Sample(Request[Picked]):
    """The first of some rows."""

    rows: Rows
    columns: tuple[str, ...]
    order: tuple[str, ...]
    limit: int
    offset: int = 0

    @property
    def sql(self) -> str:
        return self.rows.select(self.columns, order=self.order, limit=self.limit, offset=self.offset)


def aggregate_sql(
    engine: Engine,
    function: str,
    argument: str,
    where: str | None = None,
    filter: str | None = None,
    distinct: bool = False,
) -> str:
    """The aggregate over the rows that meet both its own `where` and its check's `filter`."""
    if where and filter:
        # Nested, so that the filter also guards `where`, as from a division by zero.
        value = "1" if argument == "*" else argument
        argument = f"CASE WHEN {where} THEN {value} END"
    return engine.aggregate(function, argument, filter or where, distinct)


def aggregate(
    rows: Rows,
    function: str,
    argument: str = "*",
    *,
    where: str | None = None,
    by: Sequence[Dimension] = (),
    distinct: bool = False,
) -> Measure:
    """`function(argument)` over the rows that meet `where`."""
    if by:
        return Measure(rows, function, argument, tuple(map(rows.grouping, by)), where, distinct=distinct)
    return Measure(rows.unfiltered(), function, argument, (), where, rows.filter, distinct)


async def count(rows: Rows, where: str | None = None) -> int:
    """How many of the rows meet `where`."""
    return int((await aggregate(rows, "count", where=where))[()])


def query(rows: Rows, sql: str) -> Query:
    """A statement on these rows that cannot share a scan."""
    return Query(rows.engine, sql, rows)


def shown(column: Column, value: Any) -> Any:
    """A value as it may leave dvkit: masked if sensitive, and never huge."""
    if column.sensitive and value is not None:
        return MASK
    return clipped(value) if isinstance(value, str) else value


def segment(rows: Rows, by: Sequence[str], key: Key) -> dict[str, Any]:
    """A group's key as names and values that may be shown."""
    return {name: shown(rows.column(name), value) for name, value in zip(by, key, strict=True)}


async def sample(
    rows: Rows,
    columns: Sequence[Column],
    order: Sequence[str] = (),
    limit: int = SAMPLE_ROWS,
    offset: int = 0,
) -> list[dict[str, Any]]:
    """A few of the rows, as they may be shown."""
    return (await counted_sample(rows, columns, order, limit, offset))[0]


async def counted_sample(
    rows: Rows, columns: Sequence[Column], order: Sequence[str], limit: int, offset: int = 0
) -> tuple[list[dict[str, Any]], int | None]:
    """The sample, and the number of all the rows if that came with it."""
    columns = list({column.name: column for column in columns}.values())
    if not columns:
        return [], None
    selected = tuple(column.sql for column in columns)
    found, total = await Sample(rows, selected, tuple(order), limit, offset)
    return [_shown_row(columns, row) for row in found], total


def _shown_row(columns: Sequence[Column], row: Row) -> dict[str, Any]:
    pairs = zip(columns, row, strict=True)
    return {column.name: shown(column, column.decode(value)) for column, value in pairs}
