"""Checks that hold a figure between bounds."""

import re
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import Any

from dvkit import formatting
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Status
from dvkit.engines.far_times import FarTime, read_time
from dvkit.errors import DvkitError
from dvkit.query.value import EXACT, MetricValue, comparable


def bounds_text(low: Any, high: Any) -> str:
    """`from 1 to 20`, `at least 1`, `at most 20` or `exactly 5`."""
    if low is not None and high is not None:
        return (
            f"exactly {formatting.number(low)}"
            if low == high
            else f"from {formatting.number(low)} to {formatting.number(high)}"
        )
    return f"at most {formatting.number(high)}" if low is None else f"at least {formatting.number(low)}"


def grade_between(check: Check, figure: MetricValue, low: Any, high: Any) -> tuple[Status, float]:
    """The status, and how far outside the figure is, as a part of the bound. Tolerances widen the bounds."""
    if figure.exact is None or figure.is_nan:
        return "fail", 1
    for bound, sign in ((low, -1), (high, 1)):
        if bound is None:
            continue
        if not figure.is_number:
            value, limit = _comparable(figure.exact, bound, is_ordered=low != high)
            if value < limit if sign < 0 else value > limit:
                return "fail", 1
        elif (excess := EXACT.subtract(figure.exact, limit := as_number(bound)) * sign) > figure.noise:
            return check.grade(excess, limit, figure.noise), min(
                1, float(excess) / (abs(float(limit)) or 1e-300)
            )
    return "pass", 0


def _comparable(value: Any, bound: Any, is_ordered: bool) -> tuple[Any, Any]:
    """A figure that is no number, and its bound, in one type. The alphabet is never what orders them."""
    moment, limit = _as_time(value), _as_time(bound)
    if moment and limit:
        if isinstance(moment, FarTime) or isinstance(limit, FarTime):
            return moment, limit
        at, until = comparable(moment, limit)
        # A date takes in the whole of its day.
        is_date = re.fullmatch(r"[\d-]{10}", str(bound))
        return (at.date(), until.date()) if is_date else (at, until)
    if isinstance(value, date | FarTime):
        raise DvkitError(f"The measure is a time, and the bound {bound} is not.")
    if isinstance(value, str) and (is_ordered or not isinstance(bound, str)):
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
    spelt = str(int(bound) if isinstance(bound, bool) else bound).strip()
    try:
        number = Decimal(spelt.removesuffix("%"))
        if not number.is_nan():
            return number.scaleb(-2) if spelt.endswith("%") else number
    except InvalidOperation:
        pass
    raise DvkitError(f"The measure is a number, and the bound {bound} is not.")
