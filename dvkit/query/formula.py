"""A measure such as `sum(paid) / count(*)` as a tree: aggregates at its leaves, and arithmetic above them.

The database computes the aggregates. The arithmetic is done here, exactly and alike for every engine.
`formula` reads the commonest measures itself, and leaves the others to `formula_parser`, which loads sqlglot.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from dvkit.engines.column import DOUBLE_EPSILON, SINGLE_EPSILON, Column
from dvkit.errors import DvkitError
from dvkit.query.measure import Key, Measure, aggregate
from dvkit.query.request import together
from dvkit.query.value import EXACT, MetricValue
from dvkit.tables.rows import Dimension, Rows, all_of

Figures = dict[Key, MetricValue]
# Where a sum of integers may overflow, their high and low halves are summed apart.
SPLIT = 2**32
LARGEST_EXACT_FLOAT = 2**53


class Formula(ABC):
    """A measure, bound to the columns of a table."""

    @property
    def additive(self) -> bool:
        """Whether its parts add up to its whole."""
        return False

    @property
    def is_amount(self) -> bool:
        """Whether it is zero for no rows, as sums and counts are, and minimums and averages are not."""
        return self.additive or (isinstance(self, Aggregate) and self.function in ("count", "sum"))

    @property
    def ratio(self) -> "tuple[Formula, Formula] | None":
        """The additive numerator and denominator, if it is their quotient."""
        return None

    @abstractmethod
    def aggregates(self) -> list["Aggregate"]: ...

    @abstractmethod
    def evaluate(self, found: dict["Aggregate", Figures], key: Key) -> MetricValue: ...

    @property
    def is_sensitive(self) -> bool:
        return any(each.sensitive for each in self.aggregates())

    def reads(self, rows: Rows) -> list[Column]:
        return rows.columns_in(" ".join(f"{each.argument} {each.where or ''}" for each in self.aggregates()))

    async def over(
        self, rows: Rows, by: Sequence[Dimension] = (), *, where: str | None = None, precise: bool = False
    ) -> Figures:
        """The figure of each group. `precise` costs a little more, and keeps float sums true to the cent."""
        aggregates = list(dict.fromkeys(self.aggregates()))
        answers = await together(*(each.fetch(rows, by, where, precise) for each in aggregates))
        if aggregates == [self]:
            figures: Figures = answers[0]
            return figures
        found = dict(zip(aggregates, answers, strict=True))
        return {key: self.evaluate(found, key) for key in answers[0]}

    async def total(self, rows: Rows, *, where: str | None = None, precise: bool = False) -> MetricValue:
        return (await self.over(rows, where=where, precise=precise))[()]


@dataclass(frozen=True)
class Aggregate(Formula):
    """One SQL aggregate."""

    function: str | None
    """count, sum, min or max; None where `argument` is any other aggregate, whole."""
    argument: str
    column: Column | None = None
    distinct: bool = False
    where: str | None = None
    sensitive: bool = False
    """Whether it may show the value of a sensitive column, as all but a count of one may."""

    @property
    def additive(self) -> bool:
        return self.function in ("count", "sum") and not self.distinct

    def aggregates(self) -> list["Aggregate"]:
        return [self]

    def evaluate(self, found: dict["Aggregate", Figures], key: Key) -> MetricValue:
        return found[self].get(key) or MetricValue.of(0 if self.function == "count" else None)

    async def fetch(self, rows: Rows, by: Sequence[Dimension], where: str | None, precise: bool) -> Figures:
        figures = await self._fetch(rows, by, where, precise)
        # Results are rid of numbers, whereas a text or a date cannot be told from the words around it.
        if self.sensitive and any(x.exact is not None and not x.is_number for x in figures.values()):
            raise DvkitError(
                f"The {self.function or 'value'} of {self.argument} would show a sensitive value. "
                "Count the rows that are wrong instead."
            )
        return figures

    async def _fetch(self, rows: Rows, by: Sequence[Dimension], where: str | None, precise: bool) -> Figures:
        def part(function: str, argument: str) -> Measure:
            condition = all_of([where, self.where])
            measure = aggregate(rows, function, argument, where=condition, by=by, distinct=self.distinct)
            return replace(measure, sensitive=self.sensitive)

        x = self.argument
        column = self.column
        if not self.function:
            groupings = tuple(map(rows.grouping, by))
            values = await Measure(rows.where(where), None, x, groupings, sensitive=self.sensitive)
            return {key: MetricValue.of(value) for key, value in values.items()}
        if self.function != "sum" or not column:
            return self._figures(await part(self.function, x))
        total = self._sum(part, rows, column, precise and not self.distinct)
        if not (rows.engine.loose_types and (column.numeric or column.kind == "boolean")):
            return await total
        # Text sorts above numbers, and would be added as 0 or as its first digits.
        found, highest = await together(total, part("max", rows.engine.as_number(column)))
        if any(isinstance(each, str | bytes) for each in highest.values()):
            raise DvkitError(
                f"{column.name} holds text among its numbers, so it has no sum. Find those rows "
                "with a range check, or leave them out with where or derive."
            )
        return dict(found)

    async def _sum(
        self, part: Callable[[str, str], Measure], rows: Rows, column: Column, precise: bool
    ) -> Figures:
        x = self.argument
        if precise and column.epsilon:
            # Whole numbers add up exactly even as floats, so only the fractions gather noise.
            whole = rows.engine.nearest_whole(x)
            parts = [whole, f"{x} - {whole}", f"ABS({x})"]
            sums = await together(*(part("sum", each) for each in parts), part("count", x))
            return {key: _float_sum(column.epsilon, *(each[key] for each in sums)) for key in sums[0]}
        if precise and rows.engine.sums_overflow and column.kind == "integer":
            high, low = await together(
                part("sum", f"{x} / {SPLIT}"), part("sum", f"{x} - {x} / {SPLIT} * {SPLIT}")
            )
            split = MetricValue.of(SPLIT)
            return {
                key: MetricValue.of(high[key]).combined("*", split) + MetricValue.of(low[key]) for key in high
            }
        return self._figures(await part("sum", x))

    def _figures(self, values: dict[Key, Any]) -> Figures:
        column = self.column
        if not column or self.function == "count":
            return {key: MetricValue.of(value) for key, value in values.items()}
        if self.function != "sum" and not column.numeric:
            values = {key: column.decode(value) for key, value in values.items()}
        epsilon = column.epsilon or DOUBLE_EPSILON
        return {key: MetricValue.of(value, epsilon) for key, value in values.items()}


def _float_sum(epsilon: float, wholes: Any, fractions: Any, size: Any, rows: int) -> MetricValue:
    """A sum of floats, from those of their whole parts, fractions and sizes, with a bound on its error."""
    total = MetricValue.of(wholes)
    if not total.is_number or not total.exact.is_finite():
        return total
    size = float(size)
    inexact_part = size if size > LARGEST_EXACT_FLOAT else min(size, rows / 2)
    noise = 2 * epsilon * size + DOUBLE_EPSILON * inexact_part * rows / 4
    return MetricValue(EXACT.add(total.exact, MetricValue.of(fractions).exact), Decimal(noise), rounded=True)


@dataclass(frozen=True)
class Constant(Formula):
    """A number in a measure."""

    value: Decimal

    def aggregates(self) -> list[Aggregate]:
        return []

    def evaluate(self, found: dict[Aggregate, Figures], key: Key) -> MetricValue:
        return MetricValue(self.value)


@dataclass(frozen=True)
class Operation(Formula):
    """Arithmetic on one or two formulas."""

    operator: str
    """+, -, *, /, average (of a sum and a count), abs, round, coalesce or nullif."""
    left: Formula
    right: Formula = Constant(Decimal(0))

    @property
    def additive(self) -> bool:
        left = self.left
        right = self.right
        if self.operator in "+-":
            return left.additive and right.additive
        if self.operator == "coalesce":
            return left.additive and right == Constant(Decimal(0))
        # Multiplying or dividing by a constant keeps the parts adding up.
        if self.operator in "*/" and left.additive and not right.aggregates():
            return True
        return self.operator == "*" and right.additive and not left.aggregates()

    @property
    def ratio(self) -> tuple[Formula, Formula] | None:
        divisor = self.right
        if isinstance(divisor, Operation) and divisor.operator == "nullif":
            divisor = divisor.left
        divides = self.operator in ("/", "average")
        return (self.left, divisor) if divides and self.left.additive and divisor.additive else None

    def aggregates(self) -> list[Aggregate]:
        return self.left.aggregates() + self.right.aggregates()

    def evaluate(self, found: dict[Aggregate, Figures], key: Key) -> MetricValue:
        left = self.left.evaluate(found, key)
        right = self.right.evaluate(found, key)
        if self.operator == "coalesce":
            return right if left.exact is None else left
        if self.operator == "nullif":
            return MetricValue(None, undefined=right.exact == 0) if left.exact == right.exact else left
        if any(each.exact is not None and not each.is_number for each in (left, right)):
            raise DvkitError("Arithmetic needs numbers. For dates, derive the difference and measure that.")
        if self.operator == "average":
            return left if left.exact is None else left / right
        if self.operator not in ("abs", "round"):
            return left.combined(self.operator, right)
        return self._abs_or_round(left, right)

    def _abs_or_round(self, left: MetricValue, right: MetricValue) -> MetricValue:
        if not left.is_number or not left.exact.is_finite():
            return left
        if self.operator == "abs":
            return replace(left, exact=left.exact.copy_abs())
        digit = Decimal(1).scaleb(-int(right.or_zero().exact))
        return MetricValue(Decimal(str(left.value)).quantize(digit, ROUND_HALF_UP, EXACT))


COUNT = Aggregate("count", "*")


_PLAIN = re.compile(r"(count|sum|avg|min|max) ?\( ?(distinct )?(\*|[^\W\d]\w*) ?\)", re.I)


def formula(measure: str, rows: Rows) -> Formula:
    """A measure such as `sum(amount) / count(*)`, bound to the table's columns."""
    match = _PLAIN.fullmatch(measure.strip())
    if not match or (match[3] == "*" and (match[1].lower() != "count" or match[2])):
        from dvkit.query.formula_parser import parse

        return parse(measure, rows)
    column = None if match[3] == "*" else rows.column(match[3])
    return aggregate_of(rows, match[1].lower(), column, distinct=bool(match[2]))


def aggregate_of(
    rows: Rows, function: str, column: Column | None, distinct: bool = False, where: str | None = None
) -> Formula:
    engine = rows.engine
    if column is None:
        return Aggregate("count", "*", where=where)
    if function == "avg":
        parts = (aggregate_of(rows, each, column, distinct, where) for each in ("sum", "count"))
        return Operation("average", *parts)
    if function == "sum" and (column.temporal or column.kind == "text"):
        raise DvkitError(
            f"{column.name} holds {column.kind} values, which do not add up. Cast it to a number."
        )
    if function in ("min", "max"):
        column = _with_stored_zone(rows, column)
    if function == "sum" or column.kind == "boolean" or column.epsilon == SINGLE_EPSILON:
        argument = engine.as_number(column)
    else:
        argument = column.sql if function == "count" and not distinct else engine.exact(column)
    sensitive = column.sensitive and function != "count"
    return Aggregate(function, argument, column, distinct, where, sensitive)


def _with_stored_zone(rows: Rows, column: Column) -> Column:
    """A column whose times are all written with an offset holds instants, whatever its declared type."""
    offsets = rows.relation.offsets_in(column)
    if offsets == "some":
        raise DvkitError(
            f"Some times of {column.name} have an offset and others have none, so the database cannot "
            "put them in order. Give them one form with derive."
        )
    return replace(column, zoned=True) if offsets == "all" else column
