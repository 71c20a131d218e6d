"""Formats numbers, values and segments for messages. Rounding happens here, for display, and nowhere else."""

import math
from collections.abc import Iterable, Mapping
from datetime import datetime, time
from decimal import Decimal
from typing import Any

DASH = "\N{EN DASH}"
LONGEST_TEXT = 200


def is_number(value: Any) -> bool:
    """Whether it is a number, which a boolean is not."""
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def is_finite(value: Any) -> bool:
    """Whether it is a number other than NaN and infinity."""
    return is_number(value) and math.isfinite(value)


def number(value: Any) -> str:
    """`38,120.55`. A small figure keeps enough digits not to read as zero."""
    if value is None:
        return DASH
    if not is_number(value):
        return text(value)
    if not math.isfinite(value):
        return str(float(value))
    size = abs(float(value))
    if value == int(value):
        return f"{int(value):,}" if size < 1e30 else f"{value:.3g}"
    return f"{value:,.2f}" if size >= 1 else f"{float(value):.3g}"


def signed(amount: Any) -> str:
    """An amount with its sign, such as `+1,200`."""
    size = number(abs(amount))
    if amount > 0:
        return f"+{size}"
    if amount < 0:
        return f"\N{MINUS SIGN}{size}"
    return size


def percent(share: float | Decimal) -> str:
    """`31%`. Only exactly none and exactly all read as 0% and 100%."""
    points = float(share) * 100
    if not math.isfinite(points):
        return DASH
    min_digits = 0 if abs(points) >= 10 else 1
    for digits in range(min_digits, 12):
        shown = round(points, digits)
        if abs(shown) not in (0, 100) or shown == points:
            return f"{shown:,.{digits}f}".removesuffix(".0") + "%"
    return f"{points:.1g}%"


def movement(change: Any, before: Any) -> str:
    """`fell by 20 (10%)`. The share is left out where there was nothing before."""
    clause = f"{'rose' if change > 0 else 'fell'} by {number(abs(change))}"
    if before:
        clause += f" ({percent(abs(float(change) / float(before)))})"
    return clause


def counted(amount: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number(amount)} {noun}{'' if amount == 1 else 's'}"


def amount(size: Any, name: str) -> str:
    """An amount of a named measure: `3 orders`, `1 order` or `no revenue`."""
    is_plural = name.endswith("s") and not name.endswith(("ss", "us", "ies"))
    noun = name[:-1] if size == 1 and is_plural else name
    return f"{'no' if size is None else number(size)} {noun}"


def listed(words: Iterable[str], most: int = 5, last: str = "and") -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    words = list(words)
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    parts = [", ".join(words[:-1]), *words[-1:]]
    return f" {last} ".join(part for part in parts if part)


def text(value: Any) -> str:
    """A value from the data, as a reader should see it."""
    if value is None:
        return "empty"
    if isinstance(value, bytes):
        return clipped(value.hex())
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    shown = clipped(str(value))
    # Quotes make empty text and surrounding spaces visible.
    return shown if shown and shown == shown.strip() else f"'{shown}'"


def clipped(value: str) -> str:
    """The text, cut short with an ellipsis if it is too long for a message."""
    return value if len(value) <= LONGEST_TEXT else value[:LONGEST_TEXT] + "…"


def segment(values: Mapping[str, Any]) -> str:
    """`channel = online and salesperson is empty`."""
    conditions = [
        f"{column} is empty" if value is None else f"{column} = {text(value)}"
        for column, value in values.items()
    ]
    return " and ".join(conditions)
