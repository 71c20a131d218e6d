"""Turns the rows of a grouped statement into each measure's values by group."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from dvkit.engines.base import Row
from dvkit.query.measure import Key
from dvkit.tables.rows import Grouping


def by_group(found: Sequence[Row], by: Sequence[Grouping], measures: int) -> list[dict[Key, Any]]:
    """For each measure, its value in each group. A row holds its groups first, and then the measures.

    Groups are sorted by their values, so that ties among them fall alike in every run and on every engine.
    """
    if not found:
        return [{} for _ in range(measures)]
    if not by:
        return [{(): value} for value in found[0]]

    columns = list(zip(*found, strict=True))
    key_columns = []
    # A row's position is a number with one digit for each grouping. Numbers sort faster than tuples.
    positions = [0] * len(found)
    for grouping, column in zip(by, columns, strict=False):
        decoded = {value: None if value is None else grouping.decode(value) for value in set(column)}
        key_column = [decoded[value] for value in column]
        key_columns.append(key_column)
        ranks = {value: rank for rank, value in enumerate(_in_order(list(decoded.values())))}
        base = len(decoded) + 1
        pairs = zip(positions, key_column, strict=True)
        positions = [position * base + ranks[value] for position, value in pairs]

    keys = list(zip(*key_columns, strict=True))
    order = sorted(range(len(found)), key=positions.__getitem__)
    return [{keys[n]: column[n] for n in order} for column in columns[len(by) :]]


def _in_order(values: Sequence[Any]) -> list[Any]:
    """Numbers, then all else by its text, then NULL. One SQLite column may hold all three."""
    # NaN is not equal to itself, and does not sort among numbers.
    numbers = {value for value in values if isinstance(value, int | float | Decimal) and value == value}
    others = [value for value in values if value is not None and value not in numbers]
    return [*sorted(numbers), *sorted(others, key=str), None]
