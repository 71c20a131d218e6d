"""Checks that each row must meet. A subclass says only what offends, and in which words."""

from abc import abstractmethod
from collections.abc import Awaitable
from typing import Any, ClassVar

from dvkit import formatting
from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.checks.base.check import ColumnCheck, TableCheck
from dvkit.checks.base.finding import WORST_FIRST, Finding, worst
from dvkit.checks.base.scope import Scope
from dvkit.engines.column import Column
from dvkit.models import Names
from dvkit.query.measure import SAMPLE_ROWS, Key, aggregate, count, query, segment
from dvkit.query.request import together
from dvkit.tables.rows import Rows

MAX_NAMED, LONGEST_NAMING = 5, 100


class RowRule(TableCheck):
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
        share = await self.offenders(scope)
        for name in self.by:
            share.rows.column(name)
        groups, sample = await self._counted(share, scope)
        offending, rows = (sum(group[n] for group in groups.values()) for n in (0, 1))
        if not rows:
            return Finding("skip", f"No row of {self.subject.name} meets the check's where: {self.where}")
        if not offending:
            message = f"{self.subject.name} has no row {self.fault()}, among {formatting.number(rows)}"
            return Finding("pass", message, 0, {"rows": rows}, evidence=share)
        statuses = {key: self.grade(*group) for key, group in groups.items()}
        message = (
            f"{self.subject.name} has {formatting.counted(offending, 'row')} "
            f"({formatting.percent(offending / rows)}) {self.fault()}"
        )
        sample = sample or await share.sample(offending)
        if self.names_values and (values := await _few_values(share, sample, offending)):
            message += f", namely {formatting.listed(values)}"
        details: dict[str, object] = {"rows": rows}
        if worst(statuses.values()) == "pass":
            message += ", which is within the tolerance"
        elif self.tolerance and not self.tolerance.percent and 0 < self.tolerance.amount < 1:
            message += f", beyond the tolerance of {self.tolerance} rows"
            message += f" (a share is written {formatting.percent(self.tolerance.amount)})"
        if self.by and worst(statuses.values()) != "pass":
            guilty = [key for key in groups if statuses[key] != "pass"]
            guilty.sort(key=lambda key: (WORST_FIRST.index(statuses[key]), -groups[key][0] / groups[key][1]))
            shown = [(segment(share.rows, self.by, key), *groups[key]) for key in guilty[:SAMPLE_ROWS]]
            details["groups"] = [{"group": group, "offending": bad, "rows": all} for group, bad, all in shown]
            named = (
                f"{formatting.segment(group)} ({formatting.percent(bad / all)})"
                for group, bad, all in shown[:3]
            )
            message += f", too many in {formatting.counted(len(guilty), 'group')}: {'; '.join(named)}"
        return Finding(worst(statuses.values()), message, offending, details, sample, offending / rows, share)

    async def _counted(
        self, share: FailingRows, scope: Scope
    ) -> tuple[dict[Key, tuple[int, int]], list[dict[str, Any]]]:
        """Each group's offending rows and all its rows, and the sample if that was the way to count them."""
        sample: list[dict[str, Any]] = []
        if shortcut := self.shortcut(examined := scope.rows(self.subject)):
            clean, rows = await together(shortcut, count(examined))
            if clean:
                return {(): (0, rows)}, sample
            if not self.by and not share.related_rows:
                sample, offending = await share.counted_sample()
                if offending:
                    return {(): (offending, rows)}, sample
        bad, every = await together(
            *(aggregate(share.rows, "count", where=w, by=self.by) for w in (share.failure_condition, None))
        )
        return {key: (int(bad[key]), int(rows)) for key, rows in every.items()}, sample


async def _few_values(share: FailingRows, sample: list[dict[str, Any]], offending: int) -> list[str]:
    """All that the offenders hold in the checked column; nothing if that is much, or sensitive."""
    # Messages go to mail and history, which hold no rows, and several columns would make one.
    column, *others = share.columns
    if others or column.sensitive:
        return []
    found = {formatting.text(row[column.name]) for row in sample}
    if len(found) <= MAX_NAMED and offending > len(sample):
        rows = await share.offending()
        exact = [rows.engine.exact(column)]
        listed = await query(rows, rows.select(exact, by=exact, limit=MAX_NAMED + 1))
        found = {formatting.text(column.decode(value)) for (value,) in listed}
    is_short = len(found) <= MAX_NAMED and sum(map(len, found)) <= LONGEST_NAMING
    return sorted(found, key=lambda text: (len(text), text)) if is_short else []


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
        table, name = self.subject, self.column[0]
        if table.file:
            relation = scope.catalogue.relation(table)
            typed = [*table.text, *table.derive]
            if relation.has(name) and relation.column(name).numeric:
                sql = " ".join(filter(None, [self.where, table.where, *table.derive.values()]))
                typed += relation.engine.lexer.names(sql)
            stored = [*relation.own, *relation.origin.unreadable]
            if name.casefold() in set(map(str.casefold, stored)) - set(map(str.casefold, typed)):
                as_written = table.replace(text=(*table.text, name))
                return await self.model_copy(update={"table": (as_written,)}).offenders(scope)
        return await super().offenders(scope)
