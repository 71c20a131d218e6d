"""Finds the rows of a child table whose foreign key is not in the parent table."""

from collections.abc import Sequence

from dvkit.analysis.evidence.orphans import Orphans, orphans
from dvkit.checks.base.scope import Scope
from dvkit.engines.column import Column
from dvkit.tables.equality import Pair
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table


async def find_orphans(
    scope: Scope, table: Table, key: Sequence[str], to: Table, to_key: Sequence[str]
) -> Orphans:
    """The rows of `table` whose key is not in `to`. The key is as sensitive as the one that it points at."""
    child = scope.catalogue.relation(table)
    parent = scope.whole(to)
    parent_key = child.parent_key([child.column(name) for name in key], parent.relation, to_key)
    sensitive = [name for name, column in zip(key, parent_key, strict=True) if column.sensitive]
    rows = scope.rows(scope.catalogue.hiding(table, sensitive))
    return await orphans(rows, key_pairs(rows, key, parent, parent_key), parent)


def key_pairs(child: Rows, key: Sequence[str], parent: Rows, parent_key: Sequence[Column]) -> list[Pair]:
    """Each column of the key, paired with the parent's column at which it points."""
    return [
        Pair.of_foreign_key(child, parent, child.column(name), parent_column)
        for name, parent_column in zip(key, parent_key, strict=True)
    ]
