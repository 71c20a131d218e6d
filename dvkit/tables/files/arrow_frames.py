"""Arrow data as a table: a Polars or PyArrow frame, a DuckDB relation, or what `frames` makes of pandas."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dvkit.errors import DvkitError
from dvkit.tables.files.names import column_names, identifier, tidied

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection


def read_arrow(frame: Any) -> pa.Table:
    """All the rows of anything that exports an Arrow stream."""
    import duckdb
    import pyarrow as pa

    try:
        return pa.RecordBatchReader.from_stream(frame).read_all()
    except (pa.ArrowException, duckdb.Error, OSError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise DvkitError(
            f"Cannot read this {type(frame).__name__} as a table of Arrow columns: {reason}."
        ) from None


def load_arrow(connection: DuckDBPyConnection, name: str, frame: Any) -> dict[str, str]:
    """Copy the frame into the table `name`, with its own types. The result is that of `load_columns`."""
    table = read_arrow(frame)
    return load_columns(connection, name, table.column_names, [_storable(each) for each in table.columns])


def load_columns(
    connection: DuckDBPyConnection, name: str, headings: Sequence[str], columns: Sequence[Any]
) -> dict[str, str]:
    """Copy Arrow arrays into the table `name`.

    Columns that share a name are left out. The result maps each such name to its message, as `load` does.
    """
    import pyarrow as pa

    copies = Counter(tidied(heading).lower() for heading in headings)
    arrays = {}
    left_out = {}
    for heading, own_name, column in zip(map(tidied, headings), column_names(headings), columns, strict=True):
        count = copies[heading.lower()]
        if heading and count > 1:
            left_out[heading] = (
                f"The DataFrame has {count} columns named {heading}. Rename or drop all but one."
            )
        else:
            arrays[own_name] = column
    if not arrays:
        raise DvkitError(next(iter(left_out.values()), "The DataFrame has no columns."))
    with connection.cursor() as cursor:
        cursor.register("dvkit_frame", pa.table(arrays))
        cursor.execute(f"CREATE OR REPLACE TABLE {identifier(name)} AS FROM dvkit_frame")
    return left_out


def _storable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The same values in a type that DuckDB has."""
    import pyarrow as pa

    from dvkit.engines.arrow import DECIMAL_DIGITS

    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    if pa.types.is_decimal256(column.type):
        try:
            return column.cast(pa.decimal128(DECIMAL_DIGITS, column.type.scale))
        except (pa.ArrowInvalid, ValueError):
            # What no number type holds exactly is kept as text.
            return column.cast(pa.string())
    return column
