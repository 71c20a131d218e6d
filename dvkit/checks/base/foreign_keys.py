"""For checks of a key that points at another table."""

from collections.abc import Sequence

from dvkit.analysis.evidence.orphans import Orphans, orphans
from dvkit.checks.base.scope import Scope
from dvkit.engines.column import Column
from dvkit.tables.equality import Pair
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table


async def unmatched(
    scope: Scope, table: Table, key: Sequence[str], to: Table, to_key: Sequence[str]
) -> Orphans:
    """The table's rows whose key is not in the other. It is as sensitive as the key that it points at."""
    near, far = scope.catalogue.relation(table), scope.whole(to)
    far_key = near.far_key(list(map(near.column, key)), far.relation, to_key)
    secret = (name for name, there in zip(key, far_key, strict=True) if there.sensitive)
    rows = scope.rows(scope.catalogue.hiding(table, secret))
    return await orphans(rows, key_pairs(rows, key, far, far_key), far)


def key_pairs(rows: Rows, key: Sequence[str], far: Rows, far_key: Sequence[Column]) -> list[Pair]:
    """Each column of the key, beside the one at which it points."""
    return [
        Pair.pointing(rows, far, rows.column(name), there) for name, there in zip(key, far_key, strict=True)
    ]
