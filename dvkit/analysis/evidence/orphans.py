"""Which rows point at nothing, on one connection or across two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dvkit.engines.column import Column
from dvkit.query.measure import count, query
from dvkit.query.request import Task, together
from dvkit.tables.equality import Pair
from dvkit.tables.local_keys import fitted, local_key, to_copy
from dvkit.tables.rows import Rows, all_of

MAX_KEYS_SENT_BACK = 1000


@dataclass(frozen=True)
class Orphans:
    rows: Rows
    condition: str
    timeless: bool = False
    """Whether the condition holds for these rows alone, and not for other windows."""


def copy_locally(rows: Rows, columns: Sequence[Column], distinct: bool = False) -> Task[Rows]:
    """Those columns of the rows, streamed into the local workspace."""
    sql = rows.select([rows.engine.exact(column) for column in columns], distinct=distinct)
    return Task(rows.engine, lambda: rows.relation.copy_of(rows, columns, sql), [sql])


async def orphans(rows: Rows, key: Sequence[Pair], far: Rows) -> Orphans:
    """The rows whose key is filled in every part, and is not among the far rows."""
    if not rows.can_join(key, far):
        return await _matched_locally(rows, key, far)
    joined = _joined(rows, key, far)
    if all(pair.is_native for pair in key) or not await count(joined.rows, joined.condition):
        return joined
    return await _matched_locally(rows, key, far, joined)


async def _matched_locally(
    rows: Rows, key: Sequence[Pair], far: Rows, joined: Orphans | None = None
) -> Orphans:
    """`joined` has the rows for which their own database found no match, if it could look."""
    columns = [to_copy(pair, 0, rows) for pair in key]
    far_columns = [to_copy(pair, 1, far) for pair in key]
    keys, far_keys = await together(
        copy_locally(rows, columns, distinct=True), copy_locally(far, far_columns, distinct=True)
    )
    names = [[column.name for column in own] for own in (columns, far_columns)]
    key = fitted(key, [keys.relation.origin, far_keys.relation.origin], names)

    def among_copies(near: Rows) -> Orphans:
        pairs = []
        for n, pair in enumerate(key):
            here = local_key(pair, 0, near.relation.origin, names[0][n])
            there = local_key(pair, 1, far_keys.relation.origin, names[1][n])
            ready = (Column(pair.name, here, "other"), Column(pair.name, there, "other"))
            pairs.append(Pair(ready, "other", ("UTC", "UTC")))
        return replace(_joined(near, pairs, far_keys), timeless=True)

    lost = among_copies(keys)
    parts = list(map(keys.engine.quote, names[0]))
    found = await query(keys, lost.rows.where(lost.condition).select(parts, limit=MAX_KEYS_SENT_BACK + 1))
    if len(found) <= MAX_KEYS_SENT_BACK:
        exact = Orphans(rows, _among(rows, columns, found), timeless=True)
    else:
        # Too many to name in a statement, so the rows come to the keys instead.
        every = {column.name: column for column in (*rows.relation.columns.values(), *columns)}
        exact = among_copies(await copy_locally(rows, list(every.values())))
    # Where the database missed no match, its join is kept, since that also serves other windows.
    if joined and await count(joined.rows, joined.condition) == await count(exact.rows, exact.condition):
        return joined
    return exact


def _joined(rows: Rows, key: Sequence[Pair], far: Rows) -> Orphans:
    mark = f"dv_found{len(rows.steps)}"
    tests = [f"{pair.columns[0].sql} IS NOT NULL" for pair in key] + [f"{rows.engine.quote(mark)} IS NULL"]
    return Orphans(rows.marking(mark, key, far), f"({all_of(tests)})")


def _among(rows: Rows, key: Sequence[Column], found: Sequence[Sequence[object]]) -> str:
    if len(key) == 1 or not found:
        return rows.is_one_of(key[0], [value for value, *_ in found])
    tests = [all_of(rows.is_one_of(c, [v]) for c, v in zip(key, row, strict=True)) for row in found]
    # One flat CASE, since SQLite limits how deep a chain of ORs may go.
    return f"(CASE {' '.join(f'WHEN {test} THEN 1' for test in tests)} END = 1)"
