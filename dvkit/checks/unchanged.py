from collections.abc import Iterable
from decimal import Decimal
from hashlib import sha256
from typing import Any, Literal

from dvkit import formatting
from dvkit.checks.base.check import TableCheck
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.errors import DvkitError
from dvkit.models import Names
from dvkit.query.measure import query
from dvkit.query.request import Task
from dvkit.query.value import EXACT
from dvkit.tables.rows import Rows

MAX_ROWS = 100_000


class Unchanged(TableCheck):
    """A small table, or a view's definition, is as it was at the last run. The value is 0 or 1.

    It warns once, on the day of the change, and names the columns that changed. History keeps digests,
    never values. The first sight is `skip`. The table is read whole, up to 100,000 rows.

    - {check: unchanged, table: dw.tax_rates}
    - {check: unchanged, table: dw.v_revenue, watch: definition}
    """

    watch: Literal["rows", "definition"] = "rows"
    """The table's rows, in any order, or the SQL of a view."""
    columns: Names = ()
    """The columns to watch; by default all."""
    severity: Literal["fail", "warn"] = "warn"
    """`fail` lets a change fail the run."""

    judges_volume = True
    can_backfill = False

    @property
    def reads_rows(self) -> bool:
        return self.watch == "rows"

    async def examine(self, scope: Scope) -> Finding:
        rows = scope.whole(self.subject).filtered(self.where)
        if self.watch == "rows":
            memo = await self._memo_of_rows(rows)
            what = rows.name
        else:
            memo = await _memo_of_definition(rows)
            what = f"The definition of {rows.name}"
        earlier = scope.memory.memos(self, scope.date, most=1)
        if not earlier:
            message = f"{what} has no earlier run to compare with; a recorded run keeps this one"
            return Finding("skip", message, memo=memo)
        day = max(earlier)
        if earlier[day]["digest"] == memo["digest"]:
            return Finding("pass", f"{what} is as it was at the run for {day}", 0, {"since": day}, memo=memo)
        message = f"{what} has changed since the run for {day}{_difference(earlier[day], memo)}"
        if scope.date in scope.memory.accepted_days(self):
            return Finding("pass", f"{message}, and that was accepted", 1, {"since": day}, memo=memo)
        return Finding("fail", message, 1, {"since": day}, memo=memo)

    async def _memo_of_rows(self, rows: Rows) -> dict[str, Any]:
        columns = [rows.column(name) for name in self.columns] or rows.relation.whole_row()
        columns.sort(key=lambda column: column.name)
        found = await query(rows, rows.select([column.sql for column in columns], limit=MAX_ROWS + 1))
        if len(found) > MAX_ROWS:
            raise DvkitError(f"{rows.name} has over {MAX_ROWS:,} rows, too many to watch. Give it a where.")
        texts = []
        for row in found:
            texts.append([_as_text(column.decode(value)) for column, value in zip(columns, row, strict=True)])
        by_column = {column.name: _digest(row[n] for row in texts) for n, column in enumerate(columns)}
        return {"digest": _digest([*by_column, *map(repr, texts)]), "rows": len(found), "columns": by_column}

    def default_name(self) -> str:
        prefix = "Definition of " if self.watch == "definition" else ""
        return f"{prefix}{self.subject.name} is unchanged"


async def _memo_of_definition(rows: Rows) -> dict[str, Any]:
    entry = rows.relation.origin.entry
    sql = await Task(rows.engine, lambda: rows.engine.view_definition(entry)) if entry else None
    if not sql:
        raise DvkitError(f"{rows.name} is not a view, or this user may not read its definition.")
    return {"digest": _digest([sql])}


def _as_text(value: Any) -> str:
    # In a file, one new value with more decimals would otherwise change all the others.
    return str(value.normalize(EXACT)) if isinstance(value, Decimal) else repr(value)


def _digest(texts: Iterable[str]) -> str:
    return sha256(repr(sorted(texts)).encode()).hexdigest()[:16]


def _difference(old: dict[str, Any], new: dict[str, Any]) -> str:
    if old.get("rows") != new.get("rows"):
        return f": it has {formatting.counted(new['rows'], 'row')} instead of {old['rows']:,}"
    before = old.get("columns", {})
    now = new.get("columns", {})
    changed = [name for name in before | now if before.get(name) != now.get(name)]
    return f", in {formatting.listed(changed)}" if changed else ""
