"""A grouped statement's rows as one dict for each measure, in an order that no query plan can change."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from dvkit.engines.base import Row
from dvkit.measures.measure import Key
from dvkit.tables.rows import Grouping

NUMBERS = (int, float, Decimal)


def by_group(found: Sequence[Row], by: Sequence[Grouping], measures: int) -> list[dict[Key, Any]]:
    """Groups follow their values, so that ties among them fall alike in every run and on every engine."""
    columns = list(zip(*found, strict=True)) or [()] * (len(by) + measures)
    parts, places = [], [0] * len(found)
    for grouping, column in zip(by, columns, strict=False):
        decoded = {value: None if value is None else grouping.decode(value) for value in set(column)}
        parts.append(part := list(map(decoded.__getitem__, column)))
        rank = {value: n for n, value in enumerate(_in_order(list(decoded.values())))}
        places = [place * (len(decoded) + 1) + rank[value] for place, value in zip(places, part, strict=True)]
    groups = list(zip(*parts, strict=True)) if by else [()]
    order = sorted(range(len(found)), key=places.__getitem__)
    return [{groups[n]: column[n] for n in order} for column in columns[len(by) :]]


def _in_order(values: Sequence[Any]) -> list[Any]:
    """Numbers, then all else by its text, then NULL. One SQLite column may hold all three."""
    numbers = {value for value in values if isinstance(value, NUMBERS) and value == value}
    others = (value for value in values if value is not None and value not in numbers)
    return [*sorted(numbers), *sorted(others, key=str), None]
