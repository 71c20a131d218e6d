"""Evidence that is just a measure of a table, with nothing to hold it against."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from dvkit.analysis.evidence.base import Cell, Evidence
from dvkit.engines.column import Column
from dvkit.query.formula import COUNT, Formula
from dvkit.query.measure import Key
from dvkit.query.request import together
from dvkit.tables.rows import Dimension, Rows


@dataclass(frozen=True)
class LevelEvidence(Evidence):
    rows: Rows
    measure: Formula = COUNT

    @property
    def sides(self) -> Sequence[Rows]:
        return [self.rows]

    @property
    def reads(self) -> Sequence[Column]:
        return self.measure.reads(self.rows)

    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        return replace(self, rows=change(self.rows))

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        figures, rows = await together(self.measure.over(self.rows, by), COUNT.over(self.rows, by))
        return {key: Cell(float(figure), rows=int(rows[key].exact)) for key, figure in figures.items()}

    async def offending(self) -> Rows:
        return self.rows
