"""Evidence that some of a table's rows offend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from dvkit.analysis.evidence.base import Cell, Evidence
from dvkit.engines.column import Column
from dvkit.query.formula import COUNT, Formula
from dvkit.query.measure import SAMPLE_ROWS, Key, counted_sample
from dvkit.query.request import together
from dvkit.query.value import MetricValue
from dvkit.tables.rows import Dimension, Rows
from dvkit.tables.window import Window


@dataclass(frozen=True)
class FailingRows(Evidence):
    rows: Rows
    failure_condition: str
    """The SQL condition that an offending row meets."""
    columns: tuple[Column, ...] = ()
    """The checked columns."""
    measure: Formula = COUNT
    worst_first: str | None = None
    related_rows: str | None = None
    """A wider condition for the rows to look at, such as every copy of a repeated key."""
    timeless: bool = False
    """Whether the condition holds for this window alone."""
    counted: str | None = None
    """The condition for the rows that make the whole, such as one version of each key; by default all."""

    @property
    def sides(self) -> Sequence[Rows]:
        return [self.rows]

    @property
    def reads(self) -> Sequence[Column]:
        return [*self.columns, *self.measure.reads(self.rows)]

    @property
    def window(self) -> Window | None:
        return None if self.timeless else self.rows.window

    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        return replace(self, rows=change(self.rows))

    def in_rows(self) -> Self | None:
        return None if self.measure == COUNT else replace(self, measure=COUNT)

    async def parts(self, by: Sequence[Dimension] = ()) -> dict[Key, tuple[MetricValue, MetricValue]]:
        """For each group, the offending part of the measure and the whole of it."""
        rows = self.rows.where(self.counted)
        parts, wholes = await together(
            self.measure.over(rows, by, where=self.failure_condition), self.measure.over(rows, by)
        )
        return {key: (parts.get(key, MetricValue(None)).or_zero(), wholes[key].or_zero()) for key in wholes}

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        parts, rows = await together(self.parts(by), COUNT.over(self.rows.where(self.counted), by))
        return {
            key: Cell(float(part), 0, int(rows[key].exact), float(whole), float(whole))
            for key, (part, whole) in parts.items()
        }

    async def offending(self) -> Rows:
        failure_condition, guard = f"({self.related_rows or self.failure_condition})", self.rows.filter
        # Beside it in a WHERE clause, the check's own filter would not keep a division from its zeros.
        return self.rows.where(
            f"CASE WHEN {guard} THEN CASE WHEN {failure_condition} THEN 1 END END = 1"
            if guard
            else failure_condition
        )

    async def sample(self, offenders: int = SAMPLE_ROWS) -> list[dict[str, Any]]:
        """The key, the time and the checked columns of the worst rows. Knowing their number saves time."""
        return (await self.counted_sample(offenders))[0]

    async def counted_sample(self, offenders: int = SAMPLE_ROWS) -> tuple[list[dict[str, Any]], int | None]:
        relation = self.rows.relation
        time = [relation.clock().column.name] if relation.table.time else []
        columns = [*relation.key, *(relation.columns[name] for name in time), *self.columns]
        order = [*filter(None, [self.worst_first]), *(column.sql for column in relation.key)]
        limit = SAMPLE_ROWS if self.related_rows else min(offenders, SAMPLE_ROWS)
        return await counted_sample(await self.offending(), columns, order, limit)
