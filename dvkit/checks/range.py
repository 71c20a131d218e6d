import math
import re
from collections.abc import Awaitable
from datetime import date, datetime, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

from pydantic import model_validator

from dvkit import formatting
from dvkit.checks.base.bounds import bounds_text
from dvkit.checks.base.row_rule import ColumnRule
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.measure import aggregate, count
from dvkit.query.request import together
from dvkit.tables.rows import Rows, any_of

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Range(ColumnRule):
    """The column's numbers or dates lie within bounds, inclusive. NULL is left to `not_null`.

    NaN offends, and so does text that is not spelt as 2026-03-11 where the bounds are dates.

    - {check: range, table: sales, column: quantity, min: 1, max: 20}
    """

    min: Any = None
    """The lowest value accepted: a number or a date."""
    max: Any = None
    """The highest. On a timestamp column, a date takes in the whole of that day."""

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if any(isinstance(bound, float) and math.isnan(bound) for bound in (self.min, self.max)):
            raise ValueError("NaN is no bound")
        return self

    def offends(self, rows: Rows, column: Column) -> str:
        value = self._value(rows, column)
        low, high = self._literals(rows, column)
        max_catches_nan = high and rows.engine.nan_is_greatest
        no_number = rows.engine.is_no_number(column) if column.numeric and not max_catches_nan else None
        # Other text has a place in the alphabet, but none in time.
        no_date = f"{value} NOT LIKE '____-__-__%'" if self._dates_are_text(rows, column) else None
        return any_of([low and f"{value} < {low}", high and f"{value} > {high}", no_number, no_date])

    def _dates_are_text(self, rows: Rows, column: Column) -> bool:
        if column.kind == "text":
            return any(ISO_DATE.match(str(bound)) for bound in (self.min, self.max))
        return column.temporal and not rows.engine.native_times

    def _value(self, rows: Rows, column: Column) -> str:
        """The SQL that is compared. Text with a time of day is cut to its date, if the bounds are dates."""
        given = (str(bound) for bound in (self.min, self.max) if bound is not None)
        by_day = column.kind == "text" and all(map(ISO_DATE.fullmatch, given))
        return rows.engine.left(rows.engine.exact(column), 10) if by_day else rows.engine.exact(column)

    def shortcut(self, rows: Rows) -> Awaitable[bool] | None:
        # Every range of a column shares its minimum and maximum. NaN and stray text sort above numbers.
        column = rows.column(self.column[0])
        is_ordered = column.numeric or (column.kind == "date" and rows.engine.native_times)
        worthwhile = is_ordered and not rows.relation.is_small
        return self._extremes_fit(rows, column) if worthwhile else None

    async def _extremes_fit(self, rows: Rows, column: Column) -> bool:
        """Whether the column's minimum and maximum are within the bounds."""
        max_hides_nan = column.kind == "float" and not rows.engine.nan_is_greatest
        is_nan = rows.engine.is_nan(column) if max_hides_nan else None
        minimum, maximum, nans = await together(
            aggregate(rows, "min", rows.engine.exact(column)),
            aggregate(rows, "max", rows.engine.exact(column)),
            count(rows, is_nan or None),
        )
        if is_nan and nans:
            return False
        low = column.decode(minimum[()])
        high = column.decode(maximum[()])
        try:
            fits = [
                self.min is None or column.coerce(self.min) <= low,
                self.max is None or high <= column.coerce(self.max),
            ]
            return all(fits) and (column.temporal or not math.isnan(high))
        except (TypeError, ArithmeticError):
            # A column of nothing but NULLs passes. Anything else that does not compare is counted in SQL.
            return low is None

    def worst_first(self, rows: Rows, column: Column) -> str:
        value = rows.engine.exact(column)
        low, high = self._literals(rows, column)
        if column.numeric and low and high:
            value = f"CAST({value} AS {rows.engine.double})"
            return f"CASE WHEN {value} < {low} THEN {low} - {value} ELSE {value} - ({high}) END DESC"
        return f"{value} DESC" if high else value

    def _literals(self, rows: Rows, column: Column) -> list[str | None]:
        """The lower and the upper bound as SQL, or None where there is none."""
        are_text_or_dates = all(isinstance(bound, str | date | None) for bound in (self.min, self.max))
        if column.kind == "text" and not are_text_or_dates:
            raise DvkitError(f"{column.name} holds text, which has no range of numbers. Cast it with derive.")
        low = _coerced(self.min, column, infinity="-inf")
        high = _coerced(self.max, column, infinity="inf")
        if column.kind == "timestamp":
            if ISO_DATE.fullmatch(str(self.max)):
                high += timedelta(days=1) - timedelta.resolution
            zone = rows.relation.catalogue.zone
            low = _as_stored(low, column, zone)
            high = _as_stored(high, column, zone)
        if low is not None and type(low) is type(high) and low > high:
            raise DvkitError(f"min, {self.min}, is above max, {self.max}.")
        return [None if bound is None else rows.engine.literal_for(column, bound) for bound in (low, high)]

    def fault(self) -> str:
        if self.min is None:
            return f"whose {self.column[0]} is above {formatting.number(self.max)}"
        if self.max is None:
            return f"whose {self.column[0]} is below {formatting.number(self.min)}"
        return f"whose {self.column[0]} is not {bounds_text(self.min, self.max)}"

    def default_name(self) -> str:
        return f"{self.label} is {bounds_text(self.min, self.max)}"


def _coerced(bound: Any, column: Column, infinity: str) -> Any:
    """The bound in the column's type. Integers and decimals have no infinity, so there it is no bound."""
    is_exact = column.numeric and not column.epsilon
    if bound is None or (is_exact and str(bound) == infinity):
        return None
    return column.coerce(bound)


def _as_stored(bound: Any, column: Column, zone: ZoneInfo) -> Any:
    """A timestamp with or without a zone, as the column has it."""
    if not isinstance(bound, datetime):
        return bound
    if column.zoned:
        return bound if bound.tzinfo else bound.replace(tzinfo=zone)
    return bound.astimezone(zone).replace(tzinfo=None) if bound.tzinfo else bound
