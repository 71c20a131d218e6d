"""Evidence that some of a table's rows break a rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from dvkit.analysis.evidence.base import Cell, ShareEvidence, TableEvidence
from dvkit.engines.column import Column
from dvkit.query.formula import COUNT, Formula
from dvkit.query.measure import SAMPLE_ROWS, Key, counted_sample
from dvkit.query.request import together
from dvkit.query.value import MetricValue
from dvkit.tables.rows import Dimension, Rows
from dvkit.tables.window import Window


@dataclass(frozen=True)
class FailingRows(ShareEvidence, TableEvidence):
    """The rows that meet a SQL condition, of which there should be none.

    Example: `dv.Finding(status, message, evidence=dv.FailingRows(rows, "amount < 0"))`.
    """

    failure_condition: str
    """The SQL condition that a failing row meets."""
    columns: tuple[Column, ...] = ()
    """The checked columns; by default those that the condition reads."""
    measure: Formula = COUNT
    """What each row weighs."""
    worst_first: str | None = None
    """The SQL order in which the rows are shown."""
    related_rows: str | None = None
    """A wider condition for the rows to show, such as every copy of a repeated key."""
    timeless: bool = False
    """Whether the condition holds for this window alone, and so says nothing of earlier ones."""
    counted: str | None = None
    """The condition for the rows that make the whole, such as one version of each key; by default all."""

    @property
    def checked_columns(self) -> Sequence[Column]:
        return self.columns or self.rows.columns_in(self.failure_condition)

    @property
    def reads(self) -> Sequence[Column]:
        return [*self.checked_columns, *self.measure.reads(self.rows)]

    @property
    def window(self) -> Window | None:
        return None if self.timeless else self.rows.window

    @property
    def can_split_by_hour(self) -> bool:
        """The rows have their time even where the condition is `timeless`."""
        return True

    def in_rows(self) -> Self | None:
        return None if self.measure == COUNT else replace(self, measure=COUNT)

    async def failing_parts(self, by: Sequence[Dimension] = ()) -> dict[Key, tuple[MetricValue, MetricValue]]:
        """For each group, the failing part of the measure and the whole of it."""
        rows = self.rows.where(self.counted)
        parts, wholes = await together(
            self.measure.over(rows, by, where=self.failure_condition),
            self.measure.over(rows, by),
        )
        nothing = MetricValue(None)
        return {key: (parts.get(key, nothing).or_zero(), whole.or_zero()) for key, whole in wholes.items()}

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        parts, counts = await together(self.failing_parts(by), COUNT.over(self.rows.where(self.counted), by))
        return {
            key: Cell(float(part), 0, int(counts[key].exact), float(whole), float(whole))
            for key, (part, whole) in parts.items()
        }

    async def offending(self) -> Rows:
        condition = f"({self.related_rows or self.failure_condition})"
        if self.rows.filter:
            # Beside it in a WHERE clause, the check's own filter would not keep a division from its zeros.
            condition = f"CASE WHEN {self.rows.filter} THEN CASE WHEN {condition} THEN 1 END END = 1"
        return self.rows.where(condition)

    def offending_order(self, rows: Rows) -> str | None:
        return self.worst_first

    async def sample(self, offenders: int = SAMPLE_ROWS) -> list[dict[str, Any]]:
        """The key, the time and the checked columns of the worst rows. Knowing their number saves time."""
        sample, _ = await self.counted_sample(offenders)
        return sample

    async def counted_sample(self, offenders: int = SAMPLE_ROWS) -> tuple[list[dict[str, Any]], int | None]:
        """The sample, and the number of all failing rows if the query happened to show it."""
        relation = self.rows.relation
        columns = [*relation.key_and_time(), *self.checked_columns]
        order = [column.sql for column in relation.key]
        if self.worst_first:
            order.insert(0, self.worst_first)
        limit = SAMPLE_ROWS if self.related_rows else min(offenders, SAMPLE_ROWS)
        return await counted_sample(await self.offending(), columns, order, limit)
