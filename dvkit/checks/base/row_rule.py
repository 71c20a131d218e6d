"""The base classes of checks that every row must meet.

A subclass gives the SQL condition that an offending row meets, and the words for it. `RowRule` counts those
rows by group, grades the counts, takes a sample and writes the message. `ColumnRule` is a row rule on one
column, and `TextRule` one on the way that its values are written.
"""

from abc import abstractmethod
from collections.abc import Awaitable
from typing import Any, ClassVar, NamedTuple

from dvkit import formatting
from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.checks.base.check import ColumnCheck, TableCheck
from dvkit.checks.base.finding import WORST_FIRST, Finding, Status, worst
from dvkit.checks.base.scope import Scope
from dvkit.engines.column import Column
from dvkit.models import Names
from dvkit.query.measure import SAMPLE_ROWS, Key, aggregate, count, query, segment
from dvkit.query.request import together
from dvkit.tables.rows import Rows

# A message stays one readable sentence.
MAX_VALUES_NAMED = 5
MAX_LENGTH_OF_VALUES = 100
MAX_GROUPS_NAMED = 3


class RowCounts(NamedTuple):
    offending: int
    rows: int

    @property
    def share(self) -> float:
        return self.offending / self.rows


class RowRule(TableCheck):
    """A rule for each row. The value is the number of offending rows."""

    by: Names = ()
    """Holds each of these groups to the tolerance on its own."""

    names_values: ClassVar[bool] = False
    """Whether the message lists the offending values, where they are few."""

    @abstractmethod
    async def offenders(self, scope: Scope) -> FailingRows:
        """The rows to examine, and the SQL condition that an offending one meets."""

    @abstractmethod
    def fault(self) -> str:
        """Completes "The table has 3 rows ..."."""

    def shortcut(self, rows: Rows) -> Awaitable[bool] | None:
        """A way to show that no row offends, where one is quicker than counting those that do."""
        return None

    async def examine(self, scope: Scope) -> Finding:
        failing = await self.offenders(scope)
        for name in self.by:
            # Raises a clear error for an unknown column, before any SQL does.
            failing.rows.column(name)
        groups, sample = await self._count(failing, scope)
        offending = sum(counts.offending for counts in groups.values())
        rows = sum(counts.rows for counts in groups.values())
        if not rows:
            return Finding("skip", f"No row of {self.subject.name} meets the check's where: {self.where}")
        details: dict[str, Any] = {"rows": rows}
        if not offending:
            message = f"{self.subject.name} has no row {self.fault()}, among {formatting.number(rows)}"
            return Finding("pass", message, 0, details, evidence=failing)

        statuses = {key: self.grade(counts.offending, counts.rows) for key, counts in groups.items()}
        status = worst(statuses.values())
        sample = sample or await failing.sample(offending)
        message = (
            f"{self.subject.name} has {formatting.counted(offending, 'row')} "
            f"({formatting.percent(offending / rows)}) {self.fault()}"
        )
        values = await _few_values(failing, sample, offending) if self.names_values else []
        if values:
            message += f", namely {formatting.listed(values)}"
        message += self._tolerance_clause(status)
        if self.by and status != "pass":
            details["groups"], clause = self._failing_groups(failing.rows, groups, statuses)
            message += clause
        return Finding(status, message, offending, details, sample, offending / rows, failing)

    async def _count(
        self, failing: FailingRows, scope: Scope
    ) -> tuple[dict[Key, RowCounts], list[dict[str, Any]]]:
        """The counts of each group, and the sample if it came with them."""
        sample: list[dict[str, Any]] = []
        examined = scope.rows(self.subject)
        shortcut = self.shortcut(examined)
        if shortcut:
            is_clean, rows = await together(shortcut, count(examined))
            if is_clean:
                return {(): RowCounts(0, rows)}, sample
            if not self.by and not failing.related_rows:
                sample, offending = await failing.counted_sample()
                if offending:
                    return {(): RowCounts(offending, rows)}, sample
        offending_by_group, rows_by_group = await together(
            aggregate(failing.rows, "count", where=failing.failure_condition, by=self.by),
            aggregate(failing.rows, "count", by=self.by),
        )
        groups = {
            key: RowCounts(int(offending_by_group[key]), int(rows)) for key, rows in rows_by_group.items()
        }
        return groups, sample

    def _tolerance_clause(self, status: Status) -> str:
        if status == "pass":
            return ", which is within the tolerance"
        if self.tolerance and not self.tolerance.percent and 0 < self.tolerance.amount < 1:
            # A tolerance of 0.05 rows was probably meant as 5%.
            as_percent = formatting.percent(self.tolerance.amount)
            return f", beyond the tolerance of {self.tolerance} rows (a share is written {as_percent})"
        return ""

    def _failing_groups(
        self, rows: Rows, groups: dict[Key, RowCounts], statuses: dict[Key, Status]
    ) -> tuple[list[dict[str, Any]], str]:
        """The worst groups beyond the tolerance, for the details and as a clause of the message."""
        keys = [key for key in groups if statuses[key] != "pass"]
        keys.sort(key=lambda key: (WORST_FIRST.index(statuses[key]), -groups[key].share))
        details = [
            {"group": segment(rows, self.by, key), **groups[key]._asdict()} for key in keys[:SAMPLE_ROWS]
        ]
        named = "; ".join(
            f"{formatting.segment(segment(rows, self.by, key))} ({formatting.percent(groups[key].share)})"
            for key in keys[:MAX_GROUPS_NAMED]
        )
        return details, f", too many in {formatting.counted(len(keys), 'group')}: {named}"


async def _few_values(failing: FailingRows, sample: list[dict[str, Any]], offending: int) -> list[str]:
    """All the values that the offending rows hold in the checked column; none if many, or sensitive."""
    # Messages go to mail and history, which hold no rows, and several columns would make one.
    column, *others = failing.columns
    if others or column.sensitive:
        return []
    values = {formatting.text(row[column.name]) for row in sample}
    if len(values) <= MAX_VALUES_NAMED and offending > len(sample):
        # The rows outside the sample may hold further values.
        rows = await failing.offending()
        exact = [rows.engine.exact(column)]
        distinct = await query(rows, rows.select(exact, by=exact, limit=MAX_VALUES_NAMED + 1))
        values = {formatting.text(column.decode(value)) for (value,) in distinct}
    if len(values) > MAX_VALUES_NAMED or sum(map(len, values)) > MAX_LENGTH_OF_VALUES:
        return []
    return sorted(values, key=lambda text: (len(text), text))


class ColumnRule(RowRule, ColumnCheck):
    """A row rule that reads one column."""

    @abstractmethod
    def offends(self, rows: Rows, column: Column) -> str:
        """The SQL condition that an offending row meets."""

    def worst_first(self, rows: Rows, column: Column) -> str | None:
        """The order of the sample."""
        return None

    async def offenders(self, scope: Scope) -> FailingRows:
        rows = scope.rows(self.subject)
        column = rows.column(self.column[0])
        return FailingRows(
            rows, self.offends(rows, column), (column,), worst_first=self.worst_first(rows, column)
        )


class TextRule(ColumnRule):
    """A rule on how values are written. A file's reader would turn them into numbers or dates first."""

    async def offenders(self, scope: Scope) -> FailingRows:
        table = self.subject
        if table.file and self._can_read_as_text(scope):
            as_written = table.replace(text=(*table.text, self.column[0]))
            return await self.model_copy(update={"table": (as_written,)}).offenders(scope)
        return await super().offenders(scope)

    def _can_read_as_text(self, scope: Scope) -> bool:
        """Whether the column is one of the file's own, is not yet read as text, and is in no arithmetic."""
        table = self.subject
        name = self.column[0]
        relation = scope.catalogue.relation(table)
        excluded = [*table.text, *table.derive]
        if relation.has(name) and relation.column(name).numeric:
            # SQL that mentions a column of numbers needs it as numbers.
            expressions = [self.where, table.where, *table.derive.values()]
            excluded += relation.engine.lexer.names(" ".join(sql for sql in expressions if sql))
        stored = [*relation.own, *relation.origin.unreadable]
        return name.casefold() in set(map(str.casefold, stored)) - set(map(str.casefold, excluded))
