import math
from collections.abc import Awaitable

from dvkit.checks.base.row_rule import ColumnRule
from dvkit.engines.column import Column
from dvkit.query.measure import aggregate
from dvkit.query.request import together
from dvkit.tables.rows import Rows, any_of


class NotNull(ColumnRule):
    """Every row has a value in the column. NULL and NaN offend. The value is the offending rows.

    - {check: not_null, table: sales, column: [order_id, amount]}
    """

    blank: bool = False
    """Whether empty or white-space text offends too."""

    def offends(self, rows: Rows, column: Column) -> str:
        engine = rows.engine
        # SQLite keeps an imported '' even in a column of numbers or dates.
        may_be_text = column.kind == "text" or engine.loose_types
        blank = engine.is_blank(engine.text_of(column)) if self.blank and may_be_text else None
        return any_of([f"{column.sql} IS NULL", engine.is_nan(column), blank])

    def shortcut(self, rows: Rows) -> Awaitable[bool] | None:
        # Column stores answer count(column) from their statistics, and a range needs the maximum too.
        column = rows.column(self.column[0])
        hides_nan = rows.engine.is_nan(column) and not rows.engine.nan_is_greatest
        return None if self.blank or hides_nan or rows.relation.is_small else _all_filled(rows, column)

    def fault(self) -> str:
        return f"without {self.column[0]}"

    def default_name(self) -> str:
        return f"{self.label} is filled"


async def _all_filled(rows: Rows, column: Column) -> bool:
    wanted = [aggregate(rows, "count", column.sql), aggregate(rows, "count")]
    if rows.engine.is_nan(column):
        wanted.append(aggregate(rows, "max", column.sql))
    filled, every, *highest = (answer[()] for answer in await together(*wanted))
    return bool(filled == every) and not any(math.isnan(value or 0) for value in highest)
