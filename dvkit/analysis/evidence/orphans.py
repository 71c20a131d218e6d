"""Finds the child rows whose foreign key has no parent row.

Where one database holds both tables and can compare the keys, it joins them. Otherwise the distinct keys of
both are copied to the local workspace and matched there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dvkit.engines.column import Column
from dvkit.query.measure import count, query
from dvkit.query.request import Task, together
from dvkit.tables.equality import Pair
from dvkit.tables.local_keys import fitted, local_key, to_copy
from dvkit.tables.rows import Rows, all_of

# So many orphaned keys can be written into a statement for the child's database.
MAX_KEYS_SENT_BACK = 1000


@dataclass(frozen=True)
class Orphans:
    """The child rows, and the SQL condition that the orphans among them meet."""

    rows: Rows
    condition: str
    timeless: bool = False
    """Whether the condition holds for these rows alone, and not for other windows."""


def copy_locally(rows: Rows, columns: Sequence[Column], distinct: bool = False) -> Task[Rows]:
    """Those columns of the rows, streamed into the local workspace."""
    sql = rows.select([rows.engine.exact(column) for column in columns], distinct=distinct)
    return Task(rows.engine, lambda: rows.relation.copy_of(rows, columns, sql), [sql])


async def orphans(rows: Rows, key: Sequence[Pair], parent: Rows) -> Orphans:
    """The rows whose key is filled in every part, and is not among the parent rows."""
    if not rows.can_join(key, parent):
        return await _matched_locally(rows, key, parent)
    joined = _anti_join(rows, key, parent)
    if all(pair.is_native for pair in key) or not await count(joined.rows, joined.condition):
        return joined
    return await _matched_locally(rows, key, parent, joined)


async def _matched_locally(
    rows: Rows, key: Sequence[Pair], parent: Rows, joined: Orphans | None = None
) -> Orphans:
    """`joined` has the rows for which their own database found no match, if it could look."""
    columns = [to_copy(pair, 0, rows) for pair in key]
    parent_columns = [to_copy(pair, 1, parent) for pair in key]
    keys, parent_keys = await together(
        copy_locally(rows, columns, distinct=True), copy_locally(parent, parent_columns, distinct=True)
    )
    names = [column.name for column in columns]
    parent_names = [column.name for column in parent_columns]
    key = fitted(key, [keys.relation.origin, parent_keys.relation.origin], [names, parent_names])

    def among_copies(child: Rows) -> Orphans:
        pairs = []
        for n, pair in enumerate(key):
            child_sql = local_key(pair, 0, child.relation.origin, names[n])
            parent_sql = local_key(pair, 1, parent_keys.relation.origin, parent_names[n])
            ready = (Column(pair.name, child_sql, "other"), Column(pair.name, parent_sql, "other"))
            pairs.append(Pair(ready, "other", ("UTC", "UTC")))
        return replace(_anti_join(child, pairs, parent_keys), timeless=True)

    orphan_keys = among_copies(keys)
    parts = list(map(keys.engine.quote, names))
    found = await query(
        keys, orphan_keys.rows.where(orphan_keys.condition).select(parts, limit=MAX_KEYS_SENT_BACK + 1)
    )
    if len(found) <= MAX_KEYS_SENT_BACK:
        exact = Orphans(rows, _is_one_of_keys(rows, columns, found), timeless=True)
    else:
        # Too many to name in a statement, so the rows come to the keys instead.
        every = {column.name: column for column in (*rows.relation.columns.values(), *columns)}
        exact = among_copies(await copy_locally(rows, list(every.values())))
    # Where the database missed no match, its join is kept, since that also serves other windows.
    if joined and await count(joined.rows, joined.condition) == await count(exact.rows, exact.condition):
        return joined
    return exact


def _anti_join(rows: Rows, key: Sequence[Pair], parent: Rows) -> Orphans:
    mark = f"dv_found{len(rows.steps)}"
    tests = [f"{pair.columns[0].sql} IS NOT NULL" for pair in key] + [f"{rows.engine.quote(mark)} IS NULL"]
    return Orphans(rows.marking(mark, key, parent), f"({all_of(tests)})")


def _is_one_of_keys(rows: Rows, key: Sequence[Column], found: Sequence[Sequence[object]]) -> str:
    if len(key) == 1 or not found:
        return rows.is_one_of(key[0], [value for value, *_ in found])
    tests = []
    for values in found:
        parts = [rows.is_one_of(column, [value]) for column, value in zip(key, values, strict=True)]
        tests.append(all_of(parts))
    # One flat CASE, since SQLite limits how deep a chain of ORs may go.
    return f"(CASE {' '.join(f'WHEN {test} THEN 1' for test in tests)} END = 1)"
