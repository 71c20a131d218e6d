"""A pandas DataFrame as a table."""

from __future__ import annotations

import datetime as dt
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from dvkit.tables.files.arrow_frames import load_columns

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from duckdb import DuckDBPyConnection


def load_frame(connection: DuckDBPyConnection, name: str, frame: pd.DataFrame) -> dict[str, str]:
    """Copy a DataFrame into the table `name`. Named index levels become columns, and NaN and NaT NULL.

    The result is that of `load_columns`.
    """
    import pandas as pd

    headings = [_heading(label) for label in frame.columns]
    columns = [frame.iloc[:, at] for at in range(len(headings))]
    for level, label in reversed(list(enumerate(frame.index.names))):
        if label is not None and _heading(label) not in headings:
            headings.insert(0, _heading(label))
            columns.insert(0, pd.Series(frame.index.get_level_values(level)))
    return load_columns(connection, name, headings, [_array(column) for column in columns])


def _heading(label: object) -> str:
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _array(column: pd.Series[Any]) -> pa.Array:
    import pandas as pd
    import pyarrow as pa

    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        return _array(pd.Series(column.cat.categories)).take(pa.array(codes, mask=codes < 0))
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        array = pa.array(_alike(column) if column.dtype == object else column, from_pandas=True)
        if pa.types.is_timestamp(array.type):
            with suppress(pa.ArrowInvalid):  # nanoseconds stay where there are any
                return array.cast(pa.timestamp("us", array.type.tz))
        if pa.types.is_float16(array.type):
            return array.cast(pa.float32())
        if not pa.types.is_decimal256(array.type) and not isinstance(array.type, pa.BaseExtensionType):
            return array
    # What no one type holds exactly is kept as text.
    texts = [None if absent else str(value) for value, absent in zip(column, column.isna(), strict=True)]
    return pa.array(texts, pa.string())


def _alike(column: pd.Series[Any]) -> list[Any]:
    """An object column's values in one Python type, since Arrow would cut them all to fit the first."""
    values = column.where(column.notna(), None).tolist()
    types = set(map(type, values)) - {type(None)}

    def each(convert: Any) -> list[Any]:
        return [None if value is None else convert(value) for value in values]

    if types - {Decimal} and bool not in types and all(issubclass(kind, Real | Decimal) for kind in types):
        if all(issubclass(kind, Integral) for kind in types):
            if all(value is None or abs(int(value)) < 2**63 for value in values):
                return each(int)
        elif Decimal not in types:
            return each(float)
        return each(lambda value: Decimal(str(value)))
    if any(issubclass(kind, dt.datetime) for kind in types) and all(
        issubclass(kind, dt.date) for kind in types
    ):
        values = each(
            lambda day: day if isinstance(day, dt.datetime) else dt.datetime.combine(day, dt.time())
        )
        if len({value.tzinfo is None for value in values if value is not None}) == 1:
            return values
    elif len(types) <= 1:
        return values
    raise TypeError("mixed values")
