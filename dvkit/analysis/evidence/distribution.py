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
TRACE = 0.05


@dataclass(frozen=True)
class Move:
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
        if len(self.lost) != 1 or not self.gained or self.lost[0].share > TRACE * self.lost[0].expected:
            return None
        (loser,), heir = self.lost, self.gained[0]
        gone, inherited = f"{self.named([loser.category])} is gone", heir.change / -loser.change
        if inherited >= 2 / 3 and inherited >= 1.5 * heir.expected / (1 - loser.expected or 1):
            return "a renamed value", f"{gone}, and its share went to {self.named([heir.category])}"
        return None

    def named(self, values: Sequence[Any]) -> str:
        column = self.now.rows.column(self.by[0])
        return formatting.listed((formatting.text(shown(column, value)) for value in values), most=3)

    def describe(self, actual: float, expected: float) -> str:
        share = f"the share of {self.named(self.movers)} there"
        return f"{share} is {formatting.percent(actual)} instead of {formatting.percent(expected)}"

    def mirrored(self) -> Self:
        return replace(self, follows_gain=not self.follows_gain)

    def of_one_value(self) -> Evidence:
        """To be narrowed to one value, which has an amount and no shares."""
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
        rows = past.rows[-periods:].sum(axis=1)
        return [
            Cell(math.nan, rows=int(count))
            if math.isnan(each.moved)
            else Cell(each.moved, 0, int(count), low=0, high=each.limit)
            for each, count in zip(self.shares(past, outlook, periods), rows, strict=True)
        ]

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        if [str(each).casefold() for each in by] == [self.by[0].casefold()]:
            return await self._of_each_value()
        now, before = self.now, self.source
        today = [
            amounts(now.measure, now.rows, by, now.rows.is_among(self.by[0], self.movers)),
            amounts(now.measure, now.rows, by),
            amounts(COUNT, now.rows, by),
        ]
        if self.stated:
            part, whole, rows = await together(*today)
            share = sum(self.stated.get(value, 0) for value in self.movers)
            return ratio_cells(part, whole, rows, {key: share * each for key, each in whole.items()}, whole)
        among = before.rows.is_among(self.by[0], self.movers)
        usually = self.usual(before.measure, by, among), self.usual(before.measure, by)
        return ratio_cells(*await together(*today, *usually))

    async def _of_each_value(self) -> dict[Key, Cell]:
        if self.narrowed or start_of(self.period) != self.past.times[-1]:
            found, rows = await together(
                *(amounts(m, self.now.rows, self.by) for m in (self.now.measure, COUNT))
            )
            usual = {} if self.stated else await self.usual(self.source.measure, self.by)
        else:
            found = {key: float(figure) for key, figure in self.past.latest.items()}
            rows = dict(zip(self.past.keys, self.past.rows[-1].tolist(), strict=True))
            usual = dict(
                zip(self.past.keys, self.shares(self.past, self.outlook)[0].expected.tolist(), strict=True)
            )
        usual |= {(value,): share for value, share in (self.stated or {}).items()}
        whole, usual_whole = (sum(map(abs, each.values())) for each in (found, usual))
        return {
            key: Cell(
                abs(found.get(key, 0)),
                abs(usual.get(key, 0)) * whole / (usual_whole or math.nan),
                int(rows.get(key, 0)),
                whole,
                whole,
            )
            for key in found | usual
            if found.get(key) or usual.get(key)
        }

    async def offending(self) -> Rows:
        """The rows of the values that gained."""
        return self.now.rows.where(
            self.now.rows.is_among(self.by[0], [move.category for move in self.gained])
        )
