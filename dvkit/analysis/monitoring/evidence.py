"""The evidence of a monitor: a trend of the volume or of one share, with the limits that the monitor set."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from dvkit import formatting
from dvkit.analysis.causes import Cause
from dvkit.analysis.diagnosis.cubes import NEARLY_ALL, Cube
from dvkit.analysis.evidence.base import Cell
from dvkit.analysis.evidence.baseline import BaselineSettings
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.analysis.evidence.past import Past
from dvkit.analysis.evidence.trend import TrendEvidence
from dvkit.analysis.monitoring.histograms import Aspect
from dvkit.analysis.monitoring.overview import Overview, overview_of
from dvkit.analysis.monitoring.problems import Problem, Watch
from dvkit.analysis.monitoring.wording import COPIES, Description
from dvkit.query.formula import COUNT, Aggregate, Formula, Operation
from dvkit.query.measure import Key
from dvkit.tables.layers import Derived
from dvkit.tables.rows import Dimension, Rows
from dvkit.tables.window import Window

# The share among all rows counts in each cell as this many rows would.
PRIOR_ROWS = 1
# A value that is wholly hit is a cause from so many rows on, if it holds this part of the change.
MIN_ROWS_HIT = 20
MOST_OF_THE_CHANGE = 0.75


@dataclass(frozen=True, kw_only=True)
class MonitorEvidence(TrendEvidence):
    watch: Watch = field(compare=False, repr=False)
    line: Sequence[Cell] = field(compare=False, repr=False)
    """Each period's figure and limits. A segment's are learned as those of any trend."""
    description: Description | None = None
    """The rows whose share is the figure; None for the volume."""
    problem: Problem | None = field(default=None, compare=False, repr=False)
    gone: dict[str, Any] | None = field(default=None, compare=False)
    """A column with a value whose absence raised the alarm."""
    is_own_cause: bool = False
    """Whether a value has changed everywhere, so that no segment that had more of it is to blame."""

    def judge(self, past: Past, outlook: BaselineSettings, periods: int) -> list[Cell]:
        if not np.shares_memory(past.values, self.past.values):
            return super().judge(past, outlook, periods)
        return list(self.line[: len(past.times)][-periods:])

    def like_periods(self) -> list[Window]:
        """Those before the problem began, since its figure need not be the one that shows it."""
        if not self.problem:
            return super().like_periods()
        began = self.past.times[self.problem.start]
        cycle = self.watch.cycle
        since = (self.period.start.replace(tzinfo=None) - began) // self.period.length
        return TrendEvidence.like_periods(self.during(self.period.earlier(max(since, 0) // cycle * cycle)))

    def describe(self, actual: float, expected: float) -> str:
        if not self.description:
            return super().describe(actual, expected)
        return f"{formatting.percent(actual)} of its rows, instead of {usual_share(expected)}"

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        """A small cell's usual share is mostly chance, so each is drawn toward that of all the rows."""
        cells = await super().cells(by)
        usual_rows = sum(cell.expected_of or 0 for cell in cells.values())
        if not usual_rows:
            return cells
        overall = sum(cell.expected for cell in cells.values()) / usual_rows
        shrunk = {}
        for key, cell in cells.items():
            rows = cell.expected_of or 0
            share = (cell.expected + PRIOR_ROWS * overall) / (rows + PRIOR_ROWS)
            shrunk[key] = replace(cell, expected=share * rows)
        return shrunk

    def evident_causes(self, cubes: Sequence[Cube]) -> list[Cause]:
        """The value that is gone, or else one whose every row is counted where the search finds nothing."""
        if not self.gone and (not self.description or any(cube.causes for cube in cubes)):
            return []
        found = []
        for cube in cubes:
            for name in cube.names:
                margin = cube.margin(name)
                gross = sum(abs(cell.miss) for cell in margin.values())
                for (value,), cell in margin.items():
                    if cell.miss and self._is_evident({name: value}, cell, gross, len(margin)):
                        found.append(Cause({name: value}, abs(cell.miss) / gross, cell.found, cell.due))
        return sorted(found, key=lambda cause: -cause.share)[:1]

    def _is_evident(self, segment: dict[str, Any], cell: Cell, gross: float, values: int) -> bool:
        if self.gone:
            return segment == self.gone and not cell.actual
        is_whole = cell.found >= NEARLY_ALL and cell.actual >= MIN_ROWS_HIT
        return values > 1 and is_whole and cell.miss >= MOST_OF_THE_CHANGE * gross

    @property
    def is_explainable(self) -> bool:
        return not self.is_own_cause and super().is_explainable

    @property
    def has_offending_rows(self) -> bool:
        return self.description is not None

    @property
    def figure_title(self) -> str:
        return self.series_title or super().figure_title

    @property
    def series_title(self) -> str | None:
        if not self.description:
            return None
        return f"{self.description.clause.rstrip(',')}: share of the rows"

    @property
    def figures_are_shares(self) -> bool:
        return self.description is not None

    @property
    def overview(self) -> Overview | None:
        return overview_of(self.watch)

    async def offending(self) -> Rows:
        return self.now.rows.where(f"({self.description.condition})" if self.description else None)

    def searching(self, dimensions: Sequence[str]) -> Self:
        """The same evidence, whose causes are sought among these dimensions."""

        def with_dimensions(rows: Rows) -> Rows:
            relation = copy(rows.relation)
            relation.table = relation.table.model_copy(update={"dimensions": tuple(dimensions)})
            return replace(rows, relation=relation)

        return self.changed(with_dimensions)


def usual_share(share: float) -> str:
    if not share >= 0.001:
        return "next to none"
    return "nearly all" if share > 0.999 else f"about {formatting.percent(share)}"


def evidence_of(
    watch: Watch,
    rows: Rows,
    settings: BaselineSettings,
    channel: int,
    description: Description | None = None,
    problem: Problem | None = None,
) -> MonitorEvidence:
    """The evidence for one channel, which `description` describes unless it is the volume."""
    scoring = watch.scoring
    signal = scoring.signal_of(channel)
    measure: Formula = COUNT
    if signal and description:
        total = COUNT
        if description.is_of_distinct_rows:
            total = Aggregate("sum", f"CAST(1 AS {rows.engine.double}) / {COPIES}")
        counted = replace(total, where=description.condition)
        measure = Operation("/", counted, replace(total, where=description.among))
        if signal.histogram.binning.aspect is Aspect.COPIES:
            # With the time in the partition, a database can pick the period's rows before it counts.
            partition = f"{rows.relation.time_column().column.sql}, {signal.histogram.binning.sql}"
            copies = Derived(COPIES, f"count(*) OVER (PARTITION BY {partition})")
            rows = replace(rows, steps=(*rows.steps, copies))

    line = _line(watch, channel, problem, is_inverted=bool(description and description.is_inverted))
    values = np.array([[cell.actual] for cell in line])
    assert rows.window
    return MonitorEvidence(
        now=LevelEvidence(rows, measure),
        baseline=None,
        period=rows.window,
        by=(),
        outlook=settings,
        past=Past(scoring.times, [()], values, scoring.volume[:, None], {}),
        watch=watch,
        line=line,
        description=description,
        problem=problem,
    )


def _line(watch: Watch, channel: int, problem: Problem | None, is_inverted: bool) -> list[Cell]:
    """While the problem is open, a period is held against the level before it."""
    scoring = watch.scoring
    actual = scoring.figures[:, channel].copy()
    expected = scoring.expected[:, channel].copy()
    if problem:
        for period in problem.failing:
            expected[period] = watch.level_before(problem, period)[channel]
            actual[period] = watch.figure_of(problem, channel, period)
    down = np.full(len(actual), math.nan)
    up = np.full(len(actual), math.nan)
    for period in watch.limits:
        limits = watch.limits[problem.start if problem and period in problem.failing else period]
        down[period] = limits.down[scoring.plain_channel(channel)]
        up[period] = limits.up[scoring.plain_channel(channel)]
    low, high = np.where(np.isnan(down), math.nan, scoring.normal_range(channel, expected, down, up))
    if problem and scoring.has_vanished(channel):
        # Whatever else is normal, to be gone is not.
        low[problem.failing] = np.maximum(low, expected / 100)[problem.failing]
        high[problem.failing] = np.minimum(high, 1 - (1 - expected) / 100)[problem.failing]
    figures = [actual, expected, low, high]
    if is_inverted:
        figures = [1 - actual, 1 - expected, 1 - high, 1 - low]
    return [
        Cell(value, due, int(rows), low=least, high=most)
        for value, due, least, most, rows in np.column_stack([*figures, scoring.volume]).tolist()
    ]
