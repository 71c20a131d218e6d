"""What is compared: two sets of rows, their key and their other columns."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from dvkit.engines.column import Column
from dvkit.tables.equality import Pair
from dvkit.tables.rows import Rows

Strategy = Literal["auto", "join", "hash", "stream"]
Blocks = Generator[list[bytes]]
SOURCE, TARGET = SIDES = (0, 1)


@dataclass(frozen=True)
class Comparison:
    sides: tuple[Rows, Rows]
    key: tuple[Pair, ...]
    values: tuple[Pair, ...]
    size: int = 0
    """The rows of both sides together, or an estimate. It only guides the strategy."""
    strategy: Strategy = "auto"

    @property
    def pairs(self) -> tuple[Pair, ...]:
        return self.key + self.values

    @property
    def same_time_zones(self) -> bool:
        """Whether equal lines are equal rows. They are not where the sides keep time in different zones."""
        return all(pair.zones[SOURCE] == pair.zones[TARGET] for pair in self.pairs)

    def columns(self, side: int) -> list[Column]:
        return [pair.columns[side] for pair in self.pairs]

    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        return replace(self, sides=(change(self.sides[SOURCE]), change(self.sides[TARGET])))

    def keyless(self) -> Self:
        """Whole rows as their own key, less the values that need only be close."""
        exact = tuple(pair for pair in self.values if pair.is_exact)
        return replace(self, key=exact, values=tuple(pair for pair in self.values if not pair.is_exact))

    def lines(self, side: int, log: list[str]) -> Blocks:
        rows = self.sides[side]

        def select(expressions: Sequence[str]) -> str:
            log.append(sql := rows.select(expressions))
            return sql

        return rows.engine.lines(select, self.columns(side))
