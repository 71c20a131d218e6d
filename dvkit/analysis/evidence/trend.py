"""Evidence that a measure has left its usual level.

`bands` gives the check its limits, from a forecast of each group. `cells` compares each segment with its own
mean in like periods, scaled so that the segments add up to the forecast.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np

from dvkit import formatting
from dvkit.analysis.arrays import Floats
from dvkit.analysis.evidence.base import PERIODS_SHOWN, Cell, Segment
from dvkit.analysis.evidence.baseline import BaselineEvidence, BaselineSettings, amounts, ratio_cells
from dvkit.analysis.evidence.past import Past, start_of
from dvkit.analysis.forecast import Band, falls_on, forecast
from dvkit.analysis.forecast.lasting import Timeline
from dvkit.analysis.forecast.levels import Levels, judge_levels
from dvkit.analysis.forecast.period_sizes import at_equal_size, period_sizes
from dvkit.analysis.forecast.seasons import Seasonality
from dvkit.analysis.forecast.traits import without_strays
from dvkit.query.formula import COUNT, Aggregate
from dvkit.query.measure import Key
from dvkit.query.request import Batched, together
from dvkit.tables.rows import Dimension, Rows, all_of

# Up to so many rows, each may hold the totals of many events.
FEW_ROWS = 5
# Where events cannot be counted, one is taken to move a ratio by at least this much.
MIN_EVENT = 0.01
# A total of both signs may hover about zero, so a growth beyond this factor says nothing of its parts.
MAX_SIGNED_GROWTH = 5


def estimate(figure: float) -> str:
    """A forecast figure, without digits that it does not have."""
    return f"{figure:.3g}" if abs(figure) < 100 else formatting.number(round(figure, 0))


@dataclass(frozen=True)
class _Forecaster:
    """All that a forecast takes but the series. Many side by side cost little more than one."""

    times: tuple[datetime, ...]
    outlook: BaselineSettings
    method: str
    periods: int
    groups: int
    counts_rows: bool

    def __call__(self, series: list[tuple[Floats, Floats]]) -> list[Band]:
        values, rows = map(np.hstack, zip(*series, strict=True))
        band = forecast(
            values,
            self.times,
            method=self.method,
            judge=self.periods,
            rows=None if self.counts_rows else rows,
            groups=self.groups,
            **self.outlook.learning,
        )
        width = values.shape[1] // len(series)
        return [band.of_groups(slice(n * width, (n + 1) * width)) for n in range(len(series))]


def _contributes(part: Aggregate) -> str | None:
    """The condition that a row adds something to the aggregate."""
    test = "<> 0" if part.function == "sum" else "IS NOT NULL"
    return all_of([part.where, "1 = 1" if part.argument == "*" else f"({part.argument}) {test}"])


def _timeline(past: Past, outlook: BaselineSettings, periods: int) -> Timeline:
    return Timeline.of(past.times, periods, outlook.accept, past.failed)


@dataclass(frozen=True, kw_only=True)
class TrendEvidence(BaselineEvidence):
    """Its `timeline` holds the measure, with the forecast and limits of each period."""

    method: str = "learned"
    focus: Key = ()
    """The group that `timeline` and `backtest` follow: the one that is furthest out."""
    _growths: dict[object, float] = field(default_factory=dict, compare=False, repr=False)
    _event_sizes: dict[Key, float] = field(default_factory=dict, compare=False, repr=False)

    chart_kind = "level"

    @property
    def is_explainable(self) -> bool:
        measure = self.now.measure
        if not (measure.is_amount or measure.ratio):
            return False
        if self.by and not measure.is_amount and self.focus not in self.past.latest:
            # A group that is gone has no rows in which to seek a cause.
            return False
        return super().is_explainable

    async def segments(self, by: Sequence[Dimension]) -> list[Segment]:
        if not self.like_periods():
            return await self.now.segments(by)
        return await super().segments(by)

    def describe(self, actual: float, expected: float) -> str:
        usual = f" instead of about {estimate(expected)}" if abs(expected) > 0 else ", where none is usual"
        return f"{formatting.number(actual)}{usual}"

    async def bands(self) -> Levels:
        """Each group's limits in the judged period. The trends of a run that are alike share one forecast."""
        outlook = self.outlook
        past, sizes = self._at_equal_size(self.past)
        timeline = _timeline(past, outlook, 1)
        band: Band = await Batched(self._forecaster(past, outlook, len(timeline)), self._series(past))
        await self._size_first_events()
        return self._levels(band, past, outlook, timeline).last(1).scaled(sizes[-1:])

    def _band(
        self, past: Past, outlook: BaselineSettings, periods: int = 1, groups: Any = slice(None)
    ) -> Levels:
        """The limits of the last periods, for all groups or some."""
        past, sizes = self._at_equal_size(past)
        timeline = _timeline(past, outlook, periods)
        (band,) = self._forecaster(past, outlook, len(timeline))([self._series(past, groups)])
        levels = self._levels(band, past, outlook, timeline, groups).last(periods)
        return levels.scaled(sizes[-periods:, groups])

    def _at_equal_size(self, past: Past) -> tuple[Past, Floats]:
        """The past as if all its periods had the same days, and the size that each has in truth."""
        if past.weekdays is None:
            return past, np.ones_like(past.values)
        days = [self.period.holding(start).days() for start in past.times]
        sizes = period_sizes(past.values, days, past.weekdays, self.outlook.holidays)
        rows = np.nan_to_num(at_equal_size(past.rows, sizes))
        return replace(past, values=at_equal_size(past.values, sizes), rows=rows), sizes

    def _levels(
        self, band: Band, past: Past, outlook: BaselineSettings, timeline: Timeline, groups: Any = slice(None)
    ) -> Levels:
        values = np.where(falls_on(past.times, outlook.exclude)[:, None], np.nan, past.values[:, groups])
        return judge_levels(values, self._as_rate(band, past, groups), timeline, outlook.tolerance)

    async def _size_first_events(self) -> None:
        """For each group of a ratio that has left zero for the first time, what one event adds to it."""
        ratio = self.now.measure.ratio
        values = np.nan_to_num(self.past.values)
        first_timers = np.flatnonzero((values[-1] != 0) & ~values[:-1].any(axis=0))
        if not (ratio and first_timers.size):
            return
        numerator, denominator = ratio
        part, *other_parts = numerator.aggregates()
        events, totals = await together(
            amounts(COUNT, self.now.rows.where(_contributes(part)), self.by),
            amounts(numerator if other_parts else part, self.now.rows, self.by),
        )
        is_per_row = not other_parts and all(each.function == "count" for each in denominator.aggregates())
        for group in first_timers.tolist():
            key = self.past.keys[group]
            value = abs(values[-1, group])
            if is_per_row and self.past.rows[-1, group] > FEW_ROWS:
                size = value / (events.get(key) or 1)
            else:
                # A row may hold the totals of many events, or an amount, of which 1 is nothing.
                size = max(value / abs(totals.get(key) or 1), MIN_EVENT)
            self._event_sizes[key] = min(size, 1)

    def _as_rate(self, band: Band, past: Past, groups: Any = slice(None)) -> Band:
        """After nothing but zeros a few events may come, each of which moves a ratio by far less than 1."""
        sizes = np.array([self._event_sizes.get(key, 1) for key in past.keys])[groups]
        return replace(band, low=band.low * sizes, high=band.high * sizes)

    def _forecaster(self, past: Past, outlook: BaselineSettings, periods: int = 1) -> _Forecaster:
        # The tolerance plays no part in a forecast, and must not keep two checks from sharing one.
        learning = replace(outlook, tolerance=None)
        counts_rows = self.now.measure == COUNT
        return _Forecaster(tuple(past.times), learning, self.method, periods, len(past.keys), counts_rows)

    def _series(self, past: Past, groups: Any = slice(None)) -> tuple[Floats, Floats]:
        return without_strays(past.values[:, groups], Seasonality(self.period.interval)), past.rows[:, groups]

    def judge(self, past: Past, outlook: BaselineSettings, periods: int) -> list[Cell]:
        if not past.keys:
            return [Cell(math.nan)] * periods
        if self.focus in past.keys:
            group = [past.keys.index(self.focus)]
        else:
            group = [int(past.rows.sum(axis=0).argmax())]
        band = self._band(past, outlook, periods, group)
        values = past.values[-periods:, group]
        counts = past.rows[-periods:, group]
        columns = [values, band.expected, counts, band.low, band.high, band.age]
        return [
            Cell(value, expected, int(rows), low=low, high=high, ongoing=age > 0)
            for value, expected, rows, low, high, age in np.hstack(columns).tolist()
        ]

    async def outside(self, periods: int = PERIODS_SHOWN) -> dict[datetime, bool]:
        """The `timeline` follows one group, but any of them fails a period."""
        past = await self._past_in_view(periods)
        if len(past.keys) < 2:
            return await super().outside(periods)
        periods = min(periods, len(past.times))
        band = self._band(past, self.outlook, periods)
        values = past.values[-periods:]
        is_outside = np.asarray(((values < band.low) | (values > band.high) | (band.age > 0)).any(axis=1))
        is_judged = np.asarray(~np.isnan(band.high).all(axis=1))
        return {at: bool(is_outside[n]) for n, at in enumerate(past.times[-periods:]) if is_judged[n]}

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        """Each cell's figure against its mean in like periods, scaled to the total that was expected."""
        rows = self.now.rows
        measure = self.now.measure
        past_measure = self.source.measure
        if measure.ratio and past_measure.ratio:
            today = [amounts(part, rows, by) for part in (*measure.ratio, COUNT)]
            usually = [self.usual(part, by) for part in past_measure.ratio]
            return ratio_cells(*await together(*today, *usually))
        found, usual, counts, usual_counts = await together(
            amounts(measure, rows, by),
            self.usual(past_measure, by),
            amounts(COUNT, rows, by),
            self.usual(COUNT, by),
        )
        growth = self._growth() if measure.is_amount else 1
        absent = 0 if measure.is_amount else math.nan
        return {
            key: Cell(
                found.get(key, absent),
                usual.get(key, absent) * growth,
                math.ceil(max(counts.get(key, 0), usual_counts.get(key, 0))),
            )
            for key in found | usual
        }

    def _growth(self) -> float:
        """The total that was expected, over the mean of the like periods."""
        counts_rows = self.now.measure == COUNT
        cache_key = (self.period, counts_rows)
        if cache_key not in self._growths:
            self._growths[cache_key] = self._growth_in(self.past.of_rows() if counts_rows else self.past)
        return self._growths[cache_key]

    def _growth_in(self, past: Past) -> float:
        start = start_of(self.period)
        like = [past.times.index(start_of(each)) for each in self.like_periods()]
        if not like or start not in past.times[1:]:
            return 1
        expected = float(np.nansum(self._band(past.until(start), self.outlook).expected))
        usual = np.nansum(past.values[like]) / len(like)
        growth = float(expected / usual) if usual else 1
        if (past.values < 0).any() and (past.values > 0).any():
            return growth if 1 / MAX_SIGNED_GROWTH < growth < MAX_SIGNED_GROWTH else 1
        return growth if 0 < growth < math.inf else 1

    async def offending(self) -> Rows:
        return self.now.rows.within(dict(zip(self.by, self.focus, strict=False)))
