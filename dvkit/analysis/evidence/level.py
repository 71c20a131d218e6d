"""Evidence that is just a measure of a table, with no expected figure to compare it with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dvkit.analysis.evidence.base import Cell, Segment, TableEvidence
from dvkit.engines.column import Column
from dvkit.query.formula import COUNT, Formula
from dvkit.query.measure import Key
from dvkit.query.request import together
from dvkit.query.value import MetricValue
from dvkit.tables.rows import Dimension


@dataclass(frozen=True)
class LevelEvidence(TableEvidence):
    """It can be charted and explored, but has no causes."""

    measure: Formula = COUNT

    chart_kind = "level"
    has_expectation = False

    @property
    def reads(self) -> Sequence[Column]:
        return self.measure.reads(self.rows)

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        figures, counts = await together(self.measure.over(self.rows, by), COUNT.over(self.rows, by))
        return {key: Cell(float(figure), rows=int(counts[key].exact)) for key, figure in figures.items()}

    async def exact_figures(self, by: Sequence[Dimension]) -> dict[Key, MetricValue]:
        return await self.measure.over(self.rows, by, precise=True)

    def segment_of(self, value: Any, cell: Cell) -> Segment:
        return Segment(value, {"value": cell.actual, "rows": cell.rows}, cell.actual, math.nan)
