from collections.abc import Awaitable
from dataclasses import replace

from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.checks.base.row_rule import RowRule
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.uniqueness import is_filled, keys_differ
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.models import Names
from dvkit.query.measure import count
from dvkit.query.request import together
from dvkit.tables.rows import Rows


class Unique(RowRule):
    """No key occurs twice. The value is the surplus rows.

    The window's keys are sought in all the table's days. NULL parts are equal, and a wholly NULL key is
    left to `not_null`.

    - {check: unique, table: sales, key: order_id}
    """

    key: Names = ()
    """By default the table's key."""

    def shortcut(self, rows: Rows) -> Awaitable[bool]:
        # Counting distinct keys is several times cheaper than finding the repeated ones.
        return self._all_differ(rows, self._key(rows))

    def _key(self, rows: Rows) -> list[Column]:
        if not (key := [rows.column(name) for name in self.key] or list(rows.relation.key)):
            raise DvkitError(f"Which columns of {rows.name} should be unique? Give the check a key.")
        return key

    async def _all_differ(self, rows: Rows, key: list[Column]) -> bool:
        return await keys_differ(rows, key, await self._rivals(rows, key))

    async def _rivals(self, rows: Rows, key: list[Column]) -> Rows:
        """The rows of any day that could share a key with one of the window's."""
        if not rows.window or self.subject.snapshot:
            return rows
        empty = await together(*(count(rows, f"{column.sql} IS NULL") for column in key)) if key[1:] else [0]
        filled = [rows.engine.exact(column) for column, nulls in zip(key, empty, strict=True) if not nulls]
        return rows.during(None).where(*(f"{part} IN ({rows.select([part])})" for part in filled))

    async def offenders(self, scope: Scope) -> FailingRows:
        rows = scope.rows(self.subject)
        key = self._key(rows)
        exact = [rows.engine.exact(column) for column in key]
        same = f"PARTITION BY {', '.join(exact)}"
        marked, order = await self._rivals(rows, key), exact[0]
        if rows.period:
            # The window's rows come last, since the earlier copy is not the surplus one.
            order = f"CASE WHEN {rows.period} THEN 1 ELSE 0 END"
            marked = marked.adding("dv_today", f"max({order}) OVER ({same})")
        marked = (
            marked.adding("dv_copies", f"count(*) OVER ({same})")
            .adding("dv_copy", f"row_number() OVER ({same} ORDER BY {order})")
            .where(rows.period and f"{rows.engine.quote('dv_today')} = 1")
        )
        copy, copies = map(rows.engine.quote, ("dv_copy", "dv_copies"))
        return FailingRows(
            replace(marked, window=rows.window),
            f"{copy} > 1 AND {is_filled(key)}",
            tuple(key),
            worst_first=", ".join([f"{copies} DESC", *exact]),
            related_rows=f"{copies} > 1 AND {is_filled(key)}",
            timeless=True,
            counted=rows.period,
        )

    def fault(self) -> str:
        return f"repeating another's {', '.join(self.key or self.subject.key)}"

    def default_name(self) -> str:
        return f"{self.subject.name}.{', '.join(self.key or self.subject.key)} is unique"
