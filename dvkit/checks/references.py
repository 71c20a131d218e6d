from collections.abc import Awaitable, Sequence

from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.checks.base.foreign_keys import find_orphans, key_pairs
from dvkit.checks.base.row_rule import RowRule
from dvkit.checks.base.scope import Scope
from dvkit.models import Names, SomeNames
from dvkit.query.measure import count
from dvkit.tables.rows import Rows, all_of
from dvkit.tables.table import Lookup, Table, TableLike


class References(RowRule):
    """Every key exists in another table, on any connection. NULL keys are left to `not_null`.

    - {check: references, table: sales, key: product_key, to: dw.dim_product}
    """

    key: SomeNames
    """The column, or the columns of a composite key."""
    to: TableLike
    """The parent table, which is read whole."""
    to_key: Names = ()
    """By default the parent table's key, else the columns of the same names, else its primary key."""

    names_values = True

    @property
    def extra_tables(self) -> Sequence[Table]:
        return [self.to]

    @property
    def pointers(self) -> dict[str, Lookup]:
        # With a `where`, only some rows point there. A check that the explorer keeps could not name a file.
        if len(self.key) > 1 or self.where or not self.to.connection:
            return {}
        return {self.key[0]: Lookup(to=self.to, to_key=next(iter(self.to_key), None))}

    async def offenders(self, scope: Scope) -> FailingRows:
        found = await find_orphans(scope, self.subject, self.key, self.to, self.to_key)
        return FailingRows(
            found.rows, found.condition, tuple(map(found.rows.column, self.key)), timeless=found.timeless
        )

    def shortcut(self, rows: Rows) -> Awaitable[bool] | None:
        """An anti-join, on the engines where that is quicker than marking every row."""
        parent = rows.relation.catalogue.relation(self.to).rows
        key = [rows.column(name) for name in self.key]
        has_times = any(column.temporal for column in key)
        if parent.engine is not rows.engine or not rows.engine.hash_joins or has_times:
            return None
        pairs = key_pairs(rows, self.key, parent, rows.relation.parent_key(key, parent.relation, self.to_key))
        if not rows.can_join(pairs, parent):
            return None
        lacking = rows.lacking(pairs, parent)
        # Tested in the WHERE clause, on every row, this would double the time that DuckDB takes.
        return _has_no_rows(lacking, all_of(f"{column.sql} IS NOT NULL" for column in key))

    def fault(self) -> str:
        return f"whose {', '.join(self.key)} is not in {self.to.name}"

    def default_name(self) -> str:
        return f"{self.subject.name}.{', '.join(self.key)} exists in {self.to.name}"


async def _has_no_rows(rows: Rows, where: str | None) -> bool:
    return not await count(rows, where)
