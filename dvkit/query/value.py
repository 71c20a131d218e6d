"""The value of a measure, kept exact, with the rounding noise of the floats that went into it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Context, Decimal, localcontext
from typing import Any

from dvkit.engines.column import DOUBLE_EPSILON

# Wide enough for any sum, and quiet about NaN and infinity, which are values here.
EXACT = Context(prec=100, traps=[])
ZERO = Decimal(0)
OPERATIONS = {"+": EXACT.add, "-": EXACT.subtract, "*": EXACT.multiply, "/": EXACT.divide}


# Never changed, but not frozen: there may be millions, and a frozen one takes four times as long to make.
@dataclass(slots=True, unsafe_hash=True)
class MetricValue:
    """One value of a measure. Arithmetic on it carries its rounding noise along."""

    exact: Any
    """A Decimal for any number; else a date, text or None."""
    noise: Decimal = ZERO
    """How far rounding may have moved it."""
    rounded: bool = False
    """Whether a float stands for it better than a Decimal does."""
    undefined: bool = False
    """Whether it is None for a division by zero."""

    @classmethod
    def of(cls, value: Any, epsilon: float = DOUBLE_EPSILON) -> "MetricValue":
        if isinstance(value, float):
            exact = Decimal(repr(value))
            noise = abs(exact) * Decimal(2 * epsilon) if exact.is_finite() else ZERO
            return cls(exact, noise, rounded=True)
        return cls(Decimal(value) if isinstance(value, int) else value)

    @classmethod
    def total(cls, figures: Sequence["MetricValue"]) -> "MetricValue":
        """Their sum, in which nothing counts as zero."""
        with localcontext(EXACT):
            exact = sum((each.exact for each in figures if each.exact is not None), ZERO)
        noise = sum((each.noise for each in figures), ZERO) if exact.is_finite() else ZERO
        return cls(exact, noise, any(each.rounded for each in figures))

    @property
    def is_number(self) -> bool:
        return isinstance(self.exact, Decimal)

    @property
    def is_nan(self) -> bool:
        return self.is_number and self.exact.is_nan()

    @property
    def value(self) -> Any:
        """As users get it: an int, a Decimal, or a float less its noise."""
        if not self.is_number:
            return self.exact
        if not self.exact.is_finite():
            return float(self.exact)
        if self.rounded:
            digit = Decimal(1).scaleb(self.noise.adjusted() + 1)
            tidy = self.exact.quantize(digit, context=EXACT) if self.noise else self.exact
            return float(tidy if abs(tidy - self.exact) <= self.noise else self.exact)
        return int(self.exact) if self.exact.as_tuple().exponent >= 0 else self.exact

    def __float__(self) -> float:
        return float(self.exact) if self.is_number else float("nan")

    def or_zero(self) -> "MetricValue":
        return MetricValue(ZERO) if self.exact is None else self

    def combined(self, operator: str, other: "MetricValue") -> "MetricValue":
        """The result of `+`, `-`, `*` or `/`, with the noise that follows from that of both values."""
        a = self.exact
        b = other.exact
        if self.undefined or other.undefined or (operator == "/" and b == 0):
            return MetricValue(None, undefined=True)
        if a is None or b is None:
            return MetricValue(None)
        exact = OPERATIONS[operator](a, b)
        noise = self.noise + other.noise
        if noise and not exact.is_finite():
            noise = ZERO
        elif noise and operator == "*":
            noise = self.noise * abs(b) + other.noise * abs(a)
        elif noise and operator == "/":
            noise = (self.noise + other.noise * abs(exact)) / abs(b)
        return MetricValue(exact, noise, self.rounded or other.rounded or operator == "/")

    def __add__(self, other: "MetricValue") -> "MetricValue":
        return self.combined("+", other)

    def __sub__(self, other: "MetricValue") -> "MetricValue":
        return self.combined("-", other)

    def __truediv__(self, other: "MetricValue") -> "MetricValue":
        return self.combined("/", other)


def comparable(a: Any, b: Any) -> tuple[Any, Any]:
    """Two dates, timestamps or texts from different engines, in one type."""
    if isinstance(a, date) or isinstance(b, date):
        try:
            first = datetime.fromisoformat(str(a))
            second = datetime.fromisoformat(str(b))
        except ValueError:
            return str(a), str(b)
        # A time without a zone is taken to be in the other's.
        zone = first.tzinfo or second.tzinfo
        return first.replace(tzinfo=zone), second.replace(tzinfo=second.tzinfo or zone)
    return str(a), str(b)
