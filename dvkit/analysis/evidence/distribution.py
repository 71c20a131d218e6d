"""Evidence that the shares of a column's values have moved."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dvkit import formatting
from dvkit.analysis.evidence.base import Cell, Evidence, Segment
from dvkit.analysis.evidence.baseline import BaselineEvidence, BaselineSettings, amounts, ratio_cells
from dvkit.analysis.evidence.past import Past, start_of
from dvkit.analysis.evidence.trend import TrendEvidence
from dvkit.analysis.forecast.shares import Shares, judge_shares, mix_of, moved
from dvkit.engines.column import Column
from dvkit.query.formula import COUNT
from dvkit.query.measure import Key, shown
from dvkit.query.request import together
from dvkit.tables.rows import Dimension, Rows

# A value is gone if less than this part of its share is left.
MAX_REMAINING = 0.05
# It was renamed if one other value took this part of its share, and this many times its proportional part.
MIN_INHERITED = 2 / 3
MIN_INHERITED_RATIO = 1.5


@dataclass(frozen=True)
class Move:
    """One value's share of the whole, against the expected share."""

    category: Any
    share: float
    expected: float

    @property
    def change(self) -> float:
        return self.share - self.expected


@dataclass(frozen=True, kw_only=True)
class DistributionEvidence(BaselineEvidence):
    """Its `timeline` holds the share that moved.

    Its `cells` hold the share of the `movers` or, by the checked column alone, that of each value.
    """

    stated: Mapping[Any, float] | None = None
    """The expected shares, where they are not learned."""
    gained: tuple[Move, ...] = ()
    lost: tuple[Move, ...] = ()
    """The main moves each way, the largest first."""
    follows_gain: bool = False
    """Whether the `movers` are the values that gained."""

    chart_kind = "distribution"

    @property
    def reads(self) -> Sequence[Column]:
        return [self.now.rows.column(self.by[0]), *self.now.reads]

    @property
    def is_explainable(self) -> bool:
        return bool(self.stated) or super().is_explainable

    @property
    def figure_title(self) -> str:
        return f"Share of {self.named(self.movers)}"

    @property
    def expected_label(self) -> str:
        return "Expected" if self.stated else "Usual"

    def segment_of(self, value: Any, cell: Cell) -> Segment:
        figures = {"share": cell.found, "usual share": cell.due}
        return Segment(value, figures, cell.found, cell.due, cell.miss)

    def share_label(self, dimension: str | None) -> str | None:
        if self._is_by_value([dimension] if dimension else []):
            return None
        return self.named(self.movers)

    def _is_by_value(self, by: Sequence[Dimension]) -> bool:
        """Whether the groups are the values of the checked column."""
        return len(by) == 1 and str(by[0]).casefold() == self.by[0].casefold()

    def drill_into(self, segment: Mapping[str, Any]) -> Evidence:
        if self.by[0] in segment:
            return self.of_one_value().within(segment)
        return self.within(segment)

    @property
    def movers(self) -> list[Any]:
        """The values that are followed: those that gained, or those that lost."""
        return [move.category for move in (self.gained if self.follows_gain else self.lost)]

    @property
    def shape(self) -> tuple[str, str] | None:
        """Rows that are lost leave their share to all other values, and rows that are renamed to one."""
        if len(self.lost) != 1 or not self.gained:
            return None
        loser = self.lost[0]
        winner = self.gained[0]
        if loser.share > MAX_REMAINING * loser.expected:
            return None
        inherited = winner.change / -loser.change
        proportional = winner.expected / (1 - loser.expected or 1)
        if inherited >= MIN_INHERITED and inherited >= MIN_INHERITED_RATIO * proportional:
            old_name = self.named([loser.category])
            new_name = self.named([winner.category])
            return "a renamed value", f"{old_name} is gone, and its share went to {new_name}"
        return None

    def named(self, values: Sequence[Any]) -> str:
        """Values of the checked column, listed as they may be shown."""
        column = self.now.rows.column(self.by[0])
        return formatting.listed((formatting.text(shown(column, value)) for value in values), most=3)

    def describe(self, actual: float, expected: float) -> str:
        share = f"the share of {self.named(self.movers)} there"
        return f"{share} is {formatting.percent(actual)} instead of {formatting.percent(expected)}"

    def mirrored(self) -> Self:
        return replace(self, follows_gain=not self.follows_gain)

    def of_one_value(self) -> Evidence:
        """The evidence to use for a single value, which has an amount and no shares."""
        if self.stated or not self.source.rows.window:
            return self.now
        outlook = replace(self.outlook, tolerance=None)
        return TrendEvidence(
            now=self.now,
            baseline=self.baseline,
            period=self.period,
            by=self.by,
            outlook=outlook,
            past=self.past,
        )

    def shares(self, past: Past, outlook: BaselineSettings, periods: int = 1) -> list[Shares]:
        """The last periods' expected shares, how much moved, and how much may."""
        # A value that has not been seen yet has a share of 0, in every period that has any.
        known = np.isfinite(past.values).any(axis=1, keepdims=True)
        values = np.where(known & np.isnan(past.values), 0, past.values)
        tolerance = outlook.tolerance(1) if outlook.tolerance else None
        if self.stated:
            expected = np.array([self.stated.get(value, 0) for (value,) in past.keys])
            absent = max(1 - expected.sum(), 0)
            moves = moved(mix_of(values[-periods:]), expected) + absent / 2
            return [Shares(expected, float(move), tolerance or 0) for move in moves]
        return judge_shares(
            values,
            past.times,
            rows=past.rows,
            judge=periods,
            failed=past.failed,
            tolerance=tolerance,
            **outlook.learning,
        )

    def judge(self, past: Past, outlook: BaselineSettings, periods: int) -> list[Cell]:
        counts = past.rows[-periods:].sum(axis=1)
        cells = []
        for shares, rows in zip(self.shares(past, outlook, periods), counts, strict=True):
            if math.isnan(shares.moved):
                cells.append(Cell(math.nan, rows=int(rows)))
            else:
                cells.append(Cell(shares.moved, 0, int(rows), low=0, high=shares.limit))
        return cells

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        column = self.by[0]
        if self._is_by_value(by):
            return await self._cells_by_value()
        now = self.now
        today = [
            amounts(now.measure, now.rows, by, now.rows.is_among(column, self.movers)),
            amounts(now.measure, now.rows, by),
            amounts(COUNT, now.rows, by),
        ]
        if self.stated:
            parts, wholes, rows = await together(*today)
            share = sum(self.stated.get(value, 0) for value in self.movers)
            expected_parts = {key: share * whole for key, whole in wholes.items()}
            return ratio_cells(parts, wholes, rows, expected_parts, wholes)
        is_mover = self.source.rows.is_among(column, self.movers)
        usually = [self.usual(self.source.measure, by, is_mover), self.usual(self.source.measure, by)]
        return ratio_cells(*await together(*today, *usually))

    async def _cells_by_value(self) -> dict[Key, Cell]:
        """Each value's share of the whole, against its usual or stated share."""
        if self.narrowed or start_of(self.period) != self.past.times[-1]:
            found, rows = await together(
                amounts(self.now.measure, self.now.rows, self.by),
                amounts(COUNT, self.now.rows, self.by),
            )
            usual = {} if self.stated else await self.usual(self.source.measure, self.by)
        else:
            # The check has fetched these already.
            found = {key: float(figure) for key, figure in self.past.latest.items()}
            rows = dict(zip(self.past.keys, self.past.rows[-1].tolist(), strict=True))
            (shares,) = self.shares(self.past, self.outlook)
            usual = dict(zip(self.past.keys, shares.expected.tolist(), strict=True))
        usual |= {(value,): share for value, share in (self.stated or {}).items()}
        whole = sum(map(abs, found.values()))
        usual_whole = sum(map(abs, usual.values()))
        return {
            key: Cell(
                actual=abs(found.get(key, 0)),
                expected=abs(usual.get(key, 0)) * whole / (usual_whole or math.nan),
                rows=int(rows.get(key, 0)),
                actual_of=whole,
                expected_of=whole,
            )
            for key in found | usual
            if found.get(key) or usual.get(key)
        }

    async def offending(self) -> Rows:
        """The rows of the values that gained."""
        return self.now.rows.where(
            self.now.rows.is_among(self.by[0], [move.category for move in self.gained])
        )
