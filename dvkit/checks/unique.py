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

    The window's keys are sought in all the table's days, unless the key includes the time column. NULL parts
    are equal, and a wholly NULL key is left to `not_null`.

    - {check: unique, table: sales, key: order_id}
    """

    key: Names = ()
    """The columns that identify a row; by default the table's key."""

    def shortcut(self, rows: Rows) -> Awaitable[bool]:
        # Counting distinct keys is several times cheaper than finding the repeated ones.
        return self._all_differ(rows, self._key(rows))

    def _key(self, rows: Rows) -> list[Column]:
        key = [rows.column(name) for name in self.key] or list(rows.relation.key)
        if not key:
            raise DvkitError(f"Which columns of {rows.name} should be unique? Give the check a key.")
        return key

    async def _all_differ(self, rows: Rows, key: list[Column]) -> bool:
        return await keys_differ(rows, key, await self._candidates(rows, key))

    async def _candidates(self, rows: Rows, key: list[Column]) -> Rows:
        """The rows of any day that could share a key with one of the window's."""
        if not rows.window or self.subject.snapshot:
            return rows
        time_column = rows.relation.time_column(rows.window.by_load_time).column
        if any(column.name == time_column.name for column in key):
            # Rows with the same key then have the same time.
            return rows
        usable = key
        if len(key) > 1:
            # IN never matches NULL, so a part that has any cannot narrow the search.
            null_counts = await together(*(count(rows, f"{column.sql} IS NULL") for column in key))
            usable = [column for column, nulls in zip(key, null_counts, strict=True) if not nulls]
        parts = [rows.engine.exact(column) for column in usable]
        return rows.during(None).where(*(f"{part} IN ({rows.select([part])})" for part in parts))

    async def offenders(self, scope: Scope) -> FailingRows:
        rows = scope.rows(self.subject)
        key = self._key(rows)
        exact = [rows.engine.exact(column) for column in key]
        same_key = f"PARTITION BY {', '.join(exact)}"
        marked = await self._candidates(rows, key)
        order = exact[0]
        if rows.period:
            # The window's rows come last, since the earlier copy is not the surplus one.
            order = f"CASE WHEN {rows.period} THEN 1 ELSE 0 END"
            marked = marked.adding("dv_today", f"max({order}) OVER ({same_key})")
        marked = (
            marked.adding("dv_copies", f"count(*) OVER ({same_key})")
            .adding("dv_copy", f"row_number() OVER ({same_key} ORDER BY {order})")
            .where(rows.period and f"{rows.engine.quote('dv_today')} = 1")
        )
        copy = rows.engine.quote("dv_copy")
        copies = rows.engine.quote("dv_copies")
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
