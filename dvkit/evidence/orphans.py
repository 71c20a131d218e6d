"""Which rows point at nothing, on one connection or across two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dvkit.engines.column import Column
from dvkit.evidence.instants import as_instants, shifts, unlike_times
from dvkit.measures.measure import count, query
from dvkit.measures.request import Task, together
from dvkit.tables.rows import Rows, all_of

MOST_KEYS_SENT_BACK = 1000


@dataclass(frozen=True)
class Orphans:
    rows: Rows
    condition: str
    timeless: bool = False
    """Whether the condition holds for these rows alone, and not for other windows."""


def copy(rows: Rows, columns: Sequence[Column], distinct: bool = False) -> Task[Rows]:
    """Those columns of the rows, streamed into the local workspace."""
    sql = rows.select([rows.engine.exact(column) for column in columns], distinct=distinct)
    return Task(rows.engine, lambda: rows.relation.copy_of(rows, columns, sql), [sql])


async def orphans(rows: Rows, key: Sequence[Column], far: Rows, far_key: Sequence[Column]) -> Orphans:
    """The rows whose key is filled in every part, and is not among the far rows."""
    times = [unlike_times((rows, far), a, b) for a, b in zip(key, far_key, strict=True)]
    if rows.engine is far.engine and not any(pair and shifts(pair) for pair in times):
        joined = _joined(rows, key, far, far_key)
        # What matches as it is stored also does at a coarser precision.
        if not (any(times) and await count(joined.rows, joined.condition)):
            return joined

    keys, far_keys = await together(copy(rows, key, distinct=True), copy(far, far_key, distinct=True))

    def locally(copied: Rows) -> Orphans:
        near, there = as_instants(copied, key, times, side=0), as_instants(far_keys, far_key, times, side=1)
        return replace(_joined(copied, near, far_keys, there), timeless=True)

    lost, parts = locally(keys), [keys.relation.columns[column.name].sql for column in key]
    listing = lost.rows.where(lost.condition).select(parts, limit=MOST_KEYS_SENT_BACK + 1)
    found = await query(keys, listing)
    if len(found) <= MOST_KEYS_SENT_BACK:
        return Orphans(rows, _among(rows, key, found), timeless=True)
    # Too many to name in a statement, so the rows come to the keys instead.
    return locally(await copy(rows, list(rows.relation.columns.values())))


def _joined(rows: Rows, key: Sequence[Column], far: Rows, far_key: Sequence[Column]) -> Orphans:
    mark = f"dv_found{len(rows.steps)}"
    tests = [f"{column.sql} IS NOT NULL" for column in key] + [f"{rows.engine.quote(mark)} IS NULL"]
    return Orphans(rows.marking(mark, key, far, far_key), f"({all_of(tests)})")


def _among(rows: Rows, key: Sequence[Column], found: Sequence[Sequence[object]]) -> str:
    if len(key) == 1 or not found:
        return rows.is_among(key[0].name, [value for value, *_ in found])
    tests = [all_of(rows.is_among(c.name, [v]) for c, v in zip(key, row, strict=True)) for row in found]
    # One flat CASE, since SQLite limits how deep a chain of ORs may go.
    return f"(CASE {' '.join(f'WHEN {test} THEN 1' for test in tests)} END = 1)"
