"""Columns of times as SQL that sorts in time, whether they hold dates, timestamps, ISO text or numbers."""

from dvkit.engines.column import Column
from dvkit.tables.rows import Rows

DAY_SECONDS = 86_400


def is_text(rows: Rows, column: Column) -> bool:
    """Whether the column's times are stored as text, as all of SQLite's are."""
    return not (column.numeric or (column.temporal and rows.engine.native_times))


def instant(rows: Rows, column: Column) -> str:
    """The column as it sorts in time. A number stays a number."""
    if not is_text(rows, column):
        return column.sql
    return rows.engine.timestamp_of_text(f"NULLIF({column.sql}, '')", False)


def timestamp(rows: Rows, column: Column) -> str:
    """The same, with a number such as 20260311 read as its date."""
    if not column.numeric:
        return instant(rows, column)
    engine = rows.engine
    digits = engine.as_text(column.sql)
    year, month, day = (f"SUBSTR({digits}, {place})" for place in ("1, 4", "5, 2", "7, 2"))
    return engine.timestamp_of_text(engine.concat([year, "'-'", month, "'-'", day]), False)
