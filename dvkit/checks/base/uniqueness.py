"""Quick proofs that no key repeats. Where one fails, the repeats are still to be counted."""

from collections.abc import Awaitable
from dataclasses import replace

from dvkit.engines.column import Column
from dvkit.query.measure import aggregate, query
from dvkit.query.request import together
from dvkit.tables.rows import Rows, any_of

MAX_BITS = 200_000_000
LARGEST_BIGINT = 2**63 - 1


def is_filled(key: list[Column]) -> str:
    return any_of(f"{column.sql} IS NOT NULL" for column in key)


async def keys_differ(rows: Rows, key: list[Column], rivals: Rows) -> bool:
    """Proof that no key repeats among the `rivals`, which are the rows and any from beyond their window."""
    if (differ := await bits_differ(rows, key)) is not None:
        return differ
    exact = [rows.engine.exact(column) for column in key]
    if len(key) == 1:
        return await values_differ(rivals, key[0].sql, exact[0])
    if proof := fingerprints_differ(rows, key):
        return await proof
    repeated = rivals.where(is_filled(key)).select(["count(*)"], by=exact, having="count(*) > 1", limit=1)
    return not await query(rows, repeated)


async def values_differ(rows: Rows, counted: str, value: str) -> bool:
    # Both counts come from one statement, so that rows arriving in between cannot hide a repeat.
    every, distinct = aggregate(rows, "count", counted), aggregate(rows, "count", value, distinct=True)
    surplus = f"{every.sql} - {distinct.sql}"
    return not (await replace(distinct, function=None, argument=surplus, distinct=not _shares_scan(rows)))[()]


def fingerprints_differ(rows: Rows, key: list[Column]) -> Awaitable[bool] | None:
    """None where grouping by the key is as quick.

    Equal keys have equal fingerprints, so as many of those as rows is proof. Fewer prove nothing.
    """
    has_two_spellings = any(column.kind in ("decimal", "float", "other") for column in key)
    if rows.window or has_two_spellings:
        return None
    fingerprint = rows.engine.fingerprint(key) or (_shares_scan(rows) and rows.engine.joined(key))
    return values_differ(rows, "*", fingerprint) if fingerprint else None


async def bits_differ(rows: Rows, key: list[Column]) -> bool | None:
    """Whole numbers that lie close together are told apart by a bit each. None for any other key."""
    # The SQL would show a sensitive key's lowest value.
    is_whole = all(column.kind == "integer" and not column.sensitive for column in key)
    if not (is_whole and rows.engine.has_bitmaps) or rows.window or rows.relation.is_small:
        return None
    ends = await together(*(aggregate(rows, end, column.sql) for column in key for end in ("min", "max")))
    terms, places = [], 1
    for column, lowest, highest in zip(key, ends[::2], ends[1::2], strict=True):
        low, high = lowest[()] or 0, highest[()] or 0
        # Place 0 is NULL's.
        terms.append(f"COALESCE(CAST({column.sql} AS BIGINT) - ({low}) + 1, 0) * {places}")
        places *= high - low + 2
        if places > MAX_BITS or max(-low, high) >= LARGEST_BIGINT:
            return None
    surplus = f"count(*) - {rows.engine.count_places(' + '.join(terms), places)}"
    return not (await query(rows, rows.where(is_filled(key)).select([surplus])))[0][0]


def _shares_scan(rows: Rows) -> bool:
    # A distinct count keeps a large scan from running in parallel.
    return rows.relation.is_small or not rows.engine.scans_in_parallel
