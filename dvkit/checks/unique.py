from collections.abc import Awaitable
from dataclasses import replace

from dvkit.checks.core.row_rule import RowRule
from dvkit.checks.core.scope import Scope
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.evidence.share import Share
from dvkit.measures.measure import aggregate, count, query
from dvkit.measures.request import together
from dvkit.models import Names
from dvkit.tables.rows import Rows, any_of

MOST_BITS = 200_000_000
LARGEST_BIGINT = 2**63 - 1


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
        rivals, exact = await self._rivals(rows, key), [rows.engine.exact(column) for column in key]
        # Both counts come from one statement, so that rows arriving in between cannot hide a repeat.
        if not rows.window and (surplus := await _surplus_by_bitmap(rows, key)):
            return not (await query(rows, rows.where(_filled(key)).select([surplus])))[0][0]
        if len(key) == 1:
            return await _no_repeats(rivals, key[0].sql, exact[0])
        if proof := fingerprints_differ(rows, key):
            return await proof
        repeated = rivals.where(_filled(key)).select(["count(*)"], by=exact, having="count(*) > 1", limit=1)
        return not await query(rows, repeated)

    async def _rivals(self, rows: Rows, key: list[Column]) -> Rows:
        """The rows of any day that could share a key with one of the window's."""
        if not rows.window or self.subject.snapshot:
            return rows
        empty = await together(*(count(rows, f"{column.sql} IS NULL") for column in key)) if key[1:] else [0]
        filled = [rows.engine.exact(column) for column, nulls in zip(key, empty, strict=True) if not nulls]
        return rows.during(None).where(*(f"{part} IN ({rows.select([part])})" for part in filled))

    async def offenders(self, scope: Scope) -> Share:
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
        return Share(
            replace(marked, window=rows.window),
            f"{copy} > 1 AND {_filled(key)}",
            tuple(key),
            worst_first=", ".join([f"{copies} DESC", *exact]),
            accomplices=f"{copies} > 1 AND {_filled(key)}",
            timeless=True,
            counted=rows.period,
        )

    def fault(self) -> str:
        return f"repeating another's {', '.join(self.key or self.subject.key)}"

    def default_name(self) -> str:
        return f"{self.subject.name}.{', '.join(self.key or self.subject.key)} is unique"


def fingerprints_differ(rows: Rows, key: list[Column]) -> Awaitable[bool] | None:
    """A proof that no key repeats, where it is quicker than grouping by the key.

    Equal keys have equal fingerprints, so as many of those as rows is proof. Fewer prove nothing.
    """
    has_two_spellings = any(column.kind in ("decimal", "float", "other") for column in key)
    if rows.window or has_two_spellings:
        return None
    fingerprint = rows.engine.fingerprint(key) or (_shares_scan(rows) and rows.engine.joined(key))
    return _no_repeats(rows, "*", fingerprint) if fingerprint else None


async def _surplus_by_bitmap(rows: Rows, key: list[Column]) -> str | None:
    """Whole numbers that lie close together are told apart by a bit each, far faster than by hashing."""
    is_whole = all(column.kind == "integer" for column in key)
    if not is_whole or rows.relation.is_small or not rows.engine.count_places("0", 1):
        return None
    ends = await together(*(aggregate(rows, end, column.sql) for column in key for end in ("min", "max")))
    terms, places = [], 1
    for column, lowest, highest in zip(key, ends[::2], ends[1::2], strict=True):
        low, high = lowest[()] or 0, highest[()] or 0
        if max(-low, high) >= LARGEST_BIGINT:
            return None
        # Place 0 is NULL's.
        terms.append(f"COALESCE(CAST({column.sql} AS BIGINT) - ({low}) + 1, 0) * {places}")
        places *= high - low + 2
    counted = rows.engine.count_places(" + ".join(terms), places)
    return f"count(*) - {counted}" if places <= MOST_BITS else None


async def _no_repeats(rows: Rows, counted: str, value: str) -> bool:
    every, distinct = aggregate(rows, "count", counted), aggregate(rows, "count", value, distinct=True)
    surplus = f"{every.sql} - {distinct.sql}"
    return not (await replace(distinct, function=None, argument=surplus, distinct=not _shares_scan(rows)))[()]


def _shares_scan(rows: Rows) -> bool:
    # A distinct count keeps a large scan from running in parallel.
    return rows.relation.is_small or not rows.engine.scans_in_parallel


def _filled(key: list[Column]) -> str:
    return any_of(f"{column.sql} IS NOT NULL" for column in key)
