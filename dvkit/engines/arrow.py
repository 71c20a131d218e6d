"""Rows as Arrow data, with one type for each kind of column."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import pyarrow as pa

from dvkit.engines.column import MICROSECONDS_IN_A_DAY, Column, FarTime, microseconds_of
from dvkit.errors import DvkitError

DECIMAL_DIGITS = 38
UNDECLARED_SCALE = 16
_TYPES = {
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "binary": pa.binary(),
}


def arrow_type(column: Column) -> pa.DataType:
    if column.kind == "timestamp":
        return pa.timestamp("us", "UTC" if column.zoned else None)
    if column.kind == "decimal" and not column.epsilon:
        return pa.decimal128(DECIMAL_DIGITS, UNDECLARED_SCALE if column.scale is None else column.scale)
    return pa.float64() if column.epsilon else _TYPES.get(column.kind, pa.string())


def schema(columns: Sequence[Column]) -> pa.Schema:
    return pa.schema([(column.name, arrow_type(column)) for column in columns])


def batch(rows: Sequence[Sequence[Any]], columns: Sequence[Column]) -> pa.RecordBatch:
    arrays = [_array(values, column) for values, column in zip(zip(*rows, strict=True), columns, strict=True)]
    return pa.RecordBatch.from_arrays(arrays, schema=schema(columns))


class UnreadableValuesError(DvkitError):
    def __init__(self, column: Column) -> None:
        super().__init__(
            f"{column.name} holds values that cannot be read as {column.type}. Cast it with derive."
        )
        self.column = column


def typed(values: "Sequence[Any] | pa.Array", column: Column) -> pa.Array:
    try:
        # A cast refuses to lose digits, where a typed constructor would truncate in silence.
        return pa.array(values).cast(arrow_type(column))
    except (pa.ArrowException, OverflowError):
        raise UnreadableValuesError(column) from None


def _array(values: Sequence[Any], column: Column) -> pa.Array:
    if not column.epsilon:
        values = [column.decode(value) for value in values]
    if column.kind == "other":
        values = [None if value is None else str(value) for value in values]
    if column.temporal and any(isinstance(value, FarTime) for value in values):
        return _with_far_times(values, column)
    return typed(values, column)


def _with_far_times(values: Sequence[Any], column: Column) -> pa.Array:
    """Arrow has room for the times that Python lacks, if they come as numbers."""

    def number(value: Any) -> int | None:
        if value is None:
            return None
        if not isinstance(value, date | FarTime):
            raise UnreadableValuesError(column)
        if column.kind == "timestamp":
            return microseconds_of(value)
        return value.days if isinstance(value, FarTime) else microseconds_of(value) // MICROSECONDS_IN_A_DAY

    return pa.array(list(map(number, values)), arrow_type(column))


def refuse_far_times(found: pa.RecordBatch, columns: Sequence[Column]) -> None:
    """DataFrames and spreadsheets have no such times, so for them these columns must be read as text."""
    import pyarrow.compute as pc

    for column, values in zip(columns, found.columns, strict=True):
        if column.temporal:
            try:
                pc.min_max(values).as_py()
            except (OverflowError, ValueError):
                raise UnreadableValuesError(column) from None
