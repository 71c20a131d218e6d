"""Grades a figure against a lower and an upper bound, and puts the bounds into words."""

import re
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import Any

from dvkit import formatting
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Status
from dvkit.engines.column import FarTime, read_time
from dvkit.errors import DvkitError
from dvkit.query.value import EXACT, MetricValue, comparable

# Stands in for a bound of 0 as a divisor.
NEARLY_ZERO = 1e-300


def bounds_text(low: Any, high: Any) -> str:
    """`from 1 to 20`, `at least 1`, `at most 20` or `exactly 5`."""
    if low is None:
        return f"at most {formatting.number(high)}"
    if high is None:
        return f"at least {formatting.number(low)}"
    if low == high:
        return f"exactly {formatting.number(low)}"
    return f"from {formatting.number(low)} to {formatting.number(high)}"


def grade_between(check: Check, figure: MetricValue, low: Any, high: Any) -> tuple[Status, float]:
    """The status, and how far outside the figure is, as a part of the bound. Tolerances widen the bounds."""
    if figure.exact is None or figure.is_nan:
        return "fail", 1
    if not figure.is_number:
        return ("fail", 1) if _is_outside(figure.exact, low, high) else ("pass", 0)
    for bound, direction in ((low, -1), (high, 1)):
        if bound is None:
            continue
        limit = as_number(bound)
        excess = EXACT.subtract(figure.exact, limit) * direction
        if excess > figure.noise:
            relative_excess = float(excess) / (abs(float(limit)) or NEARLY_ZERO)
            return check.grade(excess, limit, figure.noise), min(1, relative_excess)
    return "pass", 0


def _is_outside(value: Any, low: Any, high: Any) -> bool:
    """For a figure that is no number, such as a date."""
    is_range = low != high
    if low is not None:
        comparable_value, limit = _comparable(value, low, is_range)
        if comparable_value < limit:
            return True
    if high is not None:
        comparable_value, limit = _comparable(value, high, is_range)
        if comparable_value > limit:
            return True
    return False


def _comparable(value: Any, bound: Any, is_range: bool) -> tuple[Any, Any]:
    """A figure that is no number, and its bound, in one type. Text is only ever tested for equality."""
    moment = _as_time(value)
    limit = _as_time(bound)
    if moment and limit:
        if isinstance(moment, FarTime) or isinstance(limit, FarTime):
            return moment, limit
        at, until = comparable(moment, limit)
        # A date takes in the whole of its day.
        is_date = re.fullmatch(r"[\d-]{10}", str(bound))
        return (at.date(), until.date()) if is_date else (at, until)
    if isinstance(value, date | FarTime):
        raise DvkitError(f"The measure is a time, and the bound {bound} is not.")
    if isinstance(value, str) and (is_range or not isinstance(bound, str)):
        raise DvkitError(
            f"The measure is text, which cannot be held to the bound {bound}. "
            "Cast the column to a number or a date, in the measure or with derive."
        )
    return str(value), str(bound)


def _as_time(value: Any) -> date | FarTime | None:
    try:
        return read_time(str(value))
    except ValueError:
        return None


def as_number(bound: Any) -> Decimal:
    """A bound such as 5, `1e6` or `60%`."""
    text = str(int(bound) if isinstance(bound, bool) else bound).strip()
    try:
        number = Decimal(text.removesuffix("%"))
        if not number.is_nan():
            return number.scaleb(-2) if text.endswith("%") else number
    except InvalidOperation:
        pass
    raise DvkitError(f"The measure is a number, and the bound {bound} is not.")
