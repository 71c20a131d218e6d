"""What is compared: two sets of rows, their key and their other columns."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from dvkit.engines.column import Column
from dvkit.tables.equality import Pair
from dvkit.tables.rows import Rows

Strategy = Literal["auto", "join", "hash", "stream"]
Blocks = Generator[list[bytes]]
SOURCE = 0
TARGET = 1
SIDES = (SOURCE, TARGET)


@dataclass(frozen=True)
class Comparison:
    """The rows of a source and a target, with their columns paired."""

    sides: tuple[Rows, Rows]
    """Indexed by `SOURCE` and `TARGET`."""
    key: tuple[Pair, ...]
    """The columns by which a row finds its counterpart."""
    values: tuple[Pair, ...]
    """The columns that are compared once it has."""
    size: int = 0
    """The rows of both sides together, or an estimate. It only guides the strategy."""
    strategy: Strategy = "auto"
    """How `prefilter` drops the identical rows."""

    @property
    def pairs(self) -> tuple[Pair, ...]:
        return self.key + self.values

    @property
    def same_time_zones(self) -> bool:
        """Whether equal lines are equal rows. They are not where the sides keep time in different zones."""
        return all(pair.zones[SOURCE] == pair.zones[TARGET] for pair in self.pairs)

    def columns(self, side: int) -> list[Column]:
        return [pair.columns[side] for pair in self.pairs]

    def map_sides(self, change: Callable[[Rows], Rows]) -> Self:
        return replace(self, sides=(change(self.sides[SOURCE]), change(self.sides[TARGET])))

    def keyless(self) -> Self:
        """The comparison of whole rows: every column that must match exactly becomes part of the key."""
        exact = tuple(pair for pair in self.values if pair.is_exact)
        approximate = tuple(pair for pair in self.values if not pair.is_exact)
        return replace(self, key=exact, values=approximate)

    def lines(self, side: int, log: list[str]) -> Blocks:
        """One side's rows as lines of CSV, in blocks. The statement is added to `log`."""
        rows = self.sides[side]

        def select(expressions: Sequence[str]) -> str:
            sql = rows.select(expressions)
            log.append(sql)
            return sql

        return rows.engine.lines(select, self.columns(side))
