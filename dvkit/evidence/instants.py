"""Keys that are times, where two tables may store one instant differently."""

from collections.abc import Sequence
from dataclasses import replace

from dvkit.engines.column import Column
from dvkit.tables.equality import Pair
from dvkit.tables.rows import Rows


def unlike_times(sides: Sequence[Rows], near: Column, far: Column) -> Pair | None:
    """How to compare the two columns; None if they can be compared as they are."""
    if not (near.temporal and far.temporal):
        return None
    pair = Pair.of(sides, near, far)
    # A date is in no zone, and one database that states a zone for one table hardly has another for the next.
    unstated = sides[0].engine is sides[1].engine and not all(rows.relation.table.timezone for rows in sides)
    if not (near.zoned or far.zoned) and (unstated or "date" in (near.kind, far.kind)):
        pair = replace(pair, zones=("UTC", "UTC"))
    spelt_alike = near.kind == far.kind or sides[0].engine.native_times
    return None if spelt_alike and pair.is_exact and not shifts(pair) else pair


def shifts(pair: Pair) -> bool:
    return len({(column.zoned, zone) for column, zone in zip(pair.columns, pair.zones, strict=True)}) > 1


def as_instants(local: Rows, key: Sequence[Column], pairs: Sequence[Pair | None], side: int) -> list[Column]:
    """One side's key in its local copy, with each of the unlike times as text that both sides spell alike."""

    def spelt(column: Column, pair: Pair) -> Column:
        return Column(
            column.name, f"({pair.as_key(pair.canonical(local.engine.spelt(column), side))})", "text"
        )

    copied = (local.relation.columns[column.name] for column in key)
    return [spelt(column, pair) if pair else column for column, pair in zip(copied, pairs, strict=True)]
