"""The cause search for a DataFrame."""

from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from dvkit.analysis.arrays import Floats
from dvkit.analysis.causes import Cause, search
from dvkit.errors import DvkitError, suggestion


def explain(
    frame: pd.DataFrame,
    actual: str | tuple[str, str] = "actual",
    expected: str | tuple[str, str] = "expected",
    dimensions: str | Sequence[str] | None = None,
    *,
    rows: str | None = None,
) -> list[Cause]:
    """The segments that account for `actual` differing from `expected`, best first; [] if spread evenly.

    `actual` and `expected` each name a column, or a (numerator, denominator) pair for a ratio.
    `dimensions` default to the named index and the other columns, except those that hold fractions.
    Rows with the same dimension values are added up. `rows` may name a column that counts the rows
    behind each figure.

    >>> explain(sales, actual="revenue", expected="forecast", dimensions=["region", "channel"])
    """
    if not isinstance(frame, pd.DataFrame):
        cure = " Convert it with to_pandas()." if hasattr(frame, "to_pandas") else ""
        raise DvkitError(f"explain needs a pandas DataFrame, not {type(frame).__name__}.{cure}")
    sides = _names(actual), _names(expected)
    if [len(side) for side in sides] not in ([1, 1], [2, 2]):
        raise DvkitError(
            "Name one column each for actual and expected, or (numerator, denominator) for both."
        )
    measures = [*sides[0], *sides[1], *([] if rows is None else [rows])]
    figures = np.array([_numbers(_column(frame, name)) for name in measures])
    if dimensions is None:
        others: list[Any] = [
            name for name in (*frame.index.names, *frame) if name is not None and name not in measures
        ]
        dimensions = [name for name in others if _holds_labels(_column(frame, name))]
    columns = {name: _column(frame, name) for name in _names(dimensions)}
    if not columns:
        raise DvkitError("There is no dimension to search. Name some columns in dimensions=[...].")

    cell = _cell_numbers(columns)
    first = np.unique(cell, return_index=True)[1]
    sums = [np.bincount(cell, each) for each in figures]
    values = {name: _values(column.iloc[first]) for name, column in columns.items()}
    counts = None if rows is None else sums.pop()
    if len(sums) == 2:
        return search(values, sums[0], sums[1], rows=counts)
    return search(values, (sums[0], sums[1]), (sums[2], sums[3]), rows=counts)


def _names(given: Any) -> list[Any]:
    return list(given) if pd.api.types.is_list_like(given) else [given]


def _column(frame: pd.DataFrame, name: Any) -> pd.Series:
    if name not in frame.columns:
        if name is not None and name in frame.index.names:
            return pd.Series(frame.index.get_level_values(name), name=name)
        raise DvkitError(f"The frame has no column {name}. {suggestion(str(name), frame.columns)}")
    column = frame[name]
    if isinstance(column, pd.DataFrame):
        raise DvkitError(f"The frame has several columns called {name}. Rename or drop all but one.")
    return pd.Series(column)


def _numbers(column: pd.Series) -> Floats:
    missing = column.isna().sum()
    if missing:
        raise DvkitError(
            f"Column {column.name} is empty in {missing} of {len(column)} rows. "
            "Use fillna(0) if that means nothing was there, or drop those rows."
        )
    if column.dtype.kind not in "biuf":
        for value in column:
            if not isinstance(value, Real | Decimal):
                raise DvkitError(f"Column {column.name} holds {value!r}. Convert it with pandas.to_numeric.")
    numbers: Floats = column.to_numpy(float)
    if not np.isfinite(numbers).all():
        raise DvkitError(f"Column {column.name} holds an infinite value. Drop or mend those rows.")
    return numbers


def _holds_labels(column: pd.Series) -> bool:
    """Whole floats count as labels, since one NULL turns a column of integer codes into floats."""
    kind = pd.api.types.infer_dtype(column)
    return kind not in ("floating", "decimal") or bool((column.dropna().astype(float) % 1 == 0).all())


def _cell_numbers(columns: dict[str, pd.Series]) -> Any:
    """For each row, a number that it shares with the rows that have the same dimension values."""
    cell: Any = 0
    for name, column in columns.items():
        try:
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
        except (TypeError, NotImplementedError):
            raise DvkitError(f"Column {name} holds lists or the like. Leave it out of dimensions.") from None
        cell = pd.factorize(cell * len(distinct) + codes)[0]
    return cell


def _values(column: pd.Series) -> list[Any]:
    values: list[Any] = column.astype(object).where(column.notna(), None).tolist()
    return values
