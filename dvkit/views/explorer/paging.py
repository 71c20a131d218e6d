"""One page of rows at a time. The database sorts, and sends no more than is shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from dvkit.engines.column import Column
from dvkit.query.measure import count, sample
from dvkit.tables.rows import Rows

PAGE_ROWS = 10


@dataclass(frozen=True)
class Page:
    columns: list[Column]
    rows: list[dict[str, Any]]
    first: int
    """How many rows come before these."""
    total: int


def sortable(column: Column) -> bool:
    """The order of a sensitive column would give its values away."""
    return not column.sensitive and column.kind not in ("other", "binary")


def ordering(rows: Rows, column: str, descending: bool) -> list[str]:
    """Empty values come last, on every engine."""
    sql = rows.engine.exact(rows.column(column))
    return [f"CASE WHEN {sql} IS NULL THEN 1 ELSE 0 END", f"{sql} DESC" if descending else sql]


async def page_of(
    rows: Rows,
    number: int,
    order: Sequence[str] = (),
    leading: Sequence[str] = (),
    trailing: Sequence[str] = (),
) -> Page:
    """Pages count from 1. The key's columns come first, and then the telling ones, even if looked up."""
    relation = rows.relation
    names = [name for name in (*leading, *relation.own) if name in relation.columns]
    columns = list(dict.fromkeys([*relation.key, *(relation.columns[name] for name in names)]))
    columns.sort(key=lambda column: column.name in trailing)
    # Ties are broken by every column, so that no row is on two pages even where keys repeat.
    ties = (rows.engine.exact(column) for column in columns if sortable(column))
    order = [*order, *(each for each in ties if each not in order and f"{each} DESC" not in order)]
    before = (number - 1) * PAGE_ROWS
    found = await sample(rows, columns, order, PAGE_ROWS, before)
    for column in (c for c in columns if c.kind == "decimal" and c.scale):
        for row in found:
            row[column.name] = _padded(row[column.name], column)
    is_last = len(found) < PAGE_ROWS and (found or not before)
    return Page(columns, found, before, before + len(found) if is_last else await count(rows))


def _padded(value: Any, column: Column) -> Any:
    """SQLite drops the zeros that line up the amounts of a column."""
    padded = Decimal(f"{value:.{column.scale}f}") if isinstance(value, Decimal) else value
    return padded if padded == value else value
