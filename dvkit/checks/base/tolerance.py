"""How much is accepted: a number, or a percentage of the whole."""

from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from dvkit.query.value import EXACT, ZERO


@dataclass(frozen=True)
class Tolerance:
    amount: Decimal
    percent: bool = False

    @classmethod
    def parse(cls, given: Any) -> "Tolerance":
        if isinstance(given, Tolerance):
            return given
        text = str(given).strip()
        try:
            amount = Decimal(text.removesuffix("%"))
        except InvalidOperation:
            amount = Decimal("NaN")
        if not amount.is_finite() or amount < 0:
            raise ValueError("give a number or a percentage, such as 10 or 0.5%, not below zero")
        return cls(amount, text.endswith("%"))

    def of(self, whole: Decimal | int) -> Decimal:
        """The accepted amount, given the whole that a percentage refers to."""
        return EXACT.multiply(self.amount.scaleb(-2), EXACT.abs(whole)) if self.percent else self.amount

    def plain(self) -> str | Decimal:
        """As a suite file writes it."""
        return f"{self.amount:f}%" if self.percent else self.amount

    def __str__(self) -> str:
        return str(self.plain())


def _parse_share(given: Any) -> Tolerance:
    tolerance = Tolerance.parse(given)
    if tolerance.of(1) > 1:
        raise ValueError(f"a share cannot be above 1. For per cent, write {tolerance.amount}% or less")
    return tolerance


ZERO_TOLERANCE = Tolerance(ZERO)
# The fields take anything, as users type them, and hold a Tolerance.
Amount = Annotated[Any, PlainValidator(Tolerance.parse), PlainSerializer(Tolerance.plain)]
Fraction = Annotated[Any, PlainValidator(_parse_share), PlainSerializer(Tolerance.plain)]
