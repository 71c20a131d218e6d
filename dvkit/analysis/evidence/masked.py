"""What is left of evidence whose figures are sensitive: its rows, which are masked as any others are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from dvkit.analysis.evidence.base import Cell, Evidence
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.measure import Key
from dvkit.tables.rows import Dimension, Rows


@dataclass(frozen=True)
class MaskedEvidence(Evidence):
    """Wraps other evidence, and refuses every request for its figures."""

    _hidden: Evidence

    chart_kind = None

    @property
    def sides(self) -> Sequence[Rows]:
        return self._hidden.sides

    @property
    def reads(self) -> Sequence[Column]:
        return self._hidden.reads

    @property
    def window(self) -> None:
        """Its figures cannot be followed through time."""
        return None

    @property
    def is_explainable(self) -> bool:
        return False

    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        return replace(self, _hidden=self._hidden.changed(change))

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        raise DvkitError("The measure is made from a sensitive column, so its figures cannot be shown.")

    async def offending(self) -> Rows:
        return await self._hidden.offending()
