"""Fast ways to prove that no key repeats.

Finding the repeated keys takes a sort or a grouping of the whole table. Most tables have none, and a bitmap
or a distinct count shows that several times faster. False means only "not proved": the caller then counts
the repeats.
"""

from collections.abc import Awaitable
from dataclasses import replace

from dvkit.engines.column import Column
from dvkit.query.measure import aggregate, query
from dvkit.query.request import together
from dvkit.tables.rows import Rows, any_of

# A bitmap of this size takes 25 MB.
MAX_BITS = 200_000_000
MAX_BIGINT = 2**63 - 1


def is_filled(key: list[Column]) -> str:
    """The SQL condition that at least one part of the key is not NULL."""
    return any_of(f"{column.sql} IS NOT NULL" for column in key)


async def keys_differ(rows: Rows, key: list[Column], candidates: Rows) -> bool:
    """Proof that no key repeats among the `candidates`: the rows, and any from outside their window."""
    by_bitmap = await _bits_differ(rows, key)
    if by_bitmap is not None:
        return by_bitmap
    exact = [rows.engine.exact(column) for column in key]
    if len(key) == 1:
        return await _values_differ(candidates, key[0].sql, exact[0])
    by_fingerprint = fingerprints_differ(rows, key)
    if by_fingerprint:
        return await by_fingerprint
    with_key = candidates.where(is_filled(key))
    return not await query(rows, with_key.select(["count(*)"], by=exact, having="count(*) > 1", limit=1))


async def _values_differ(rows: Rows, counted: str, value: str) -> bool:
    """Whether `count(counted)` equals `count(DISTINCT value)`."""
    # Both counts come from one statement, so that rows arriving in between cannot hide a repeat.
    total = aggregate(rows, "count", counted)
    distinct = aggregate(rows, "count", value, distinct=True)
    difference = f"{total.sql} - {distinct.sql}"
    surplus = await replace(distinct, function=None, argument=difference, distinct=not _shares_scan(rows))
    return not surplus[()]


def fingerprints_differ(rows: Rows, key: list[Column]) -> Awaitable[bool] | None:
    """Compare the number of distinct hashes of the key with that of rows. None where grouping is as quick.

    Equal keys have equal fingerprints, so as many of those as rows is proof. Fewer prove nothing.
    """
    # Equal values, such as 1.0 and 1.00, can differ as text.
    has_ambiguous_text = any(column.kind in ("decimal", "float", "other") for column in key)
    if rows.window or has_ambiguous_text:
        return None
    fingerprint = rows.engine.fingerprint(key) or (_shares_scan(rows) and rows.engine.joined(key))
    return _values_differ(rows, "*", fingerprint) if fingerprint else None


async def _bits_differ(rows: Rows, key: list[Column]) -> bool | None:
    """Whole numbers that lie close together are told apart by a bit each. None for any other key."""
    # The SQL would show a sensitive key's lowest value.
    is_whole = all(column.kind == "integer" and not column.sensitive for column in key)
    if not (is_whole and rows.engine.has_bitmaps) or rows.window or rows.relation.is_small:
        return None
    ends = await together(*(aggregate(rows, end, column.sql) for column in key for end in ("min", "max")))
    # Each key gets a position in the bitmap, as a number with one digit for each column.
    terms = []
    places = 1
    for column, lowest, highest in zip(key, ends[::2], ends[1::2], strict=True):
        low = lowest[()] or 0
        high = highest[()] or 0
        # Place 0 is NULL's.
        terms.append(f"COALESCE(CAST({column.sql} AS BIGINT) - ({low}) + 1, 0) * {places}")
        places *= high - low + 2
        if places > MAX_BITS or max(-low, high) >= MAX_BIGINT:
            return None
    surplus = f"count(*) - {rows.engine.count_places(' + '.join(terms), places)}"
    ((repeats,),) = await query(rows, rows.where(is_filled(key)).select([surplus]))
    return not repeats


def _shares_scan(rows: Rows) -> bool:
    # A distinct count keeps a large scan from running in parallel.
    return rows.relation.is_small or not rows.engine.scans_in_parallel
