"""Judges many series of figures, and holds each against its earlier level while a change is open."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from dvkit.analysis.arrays import Flags, Floats, median
from dvkit.analysis.forecast.bands import Band
from dvkit.analysis.forecast.lasting import (
    NEAR,
    ROUNDING,
    Episode,
    LevelComparison,
    Positions,
    State,
    Timeline,
    episodes,
    in_earlier_years,
    like_periods,
)
from dvkit.analysis.forecast.period_sizes import MIN_SIZE

CYCLES_OF_REACH = 3

Tolerance = Callable[[float], float]
"""The accepted distance from an expected figure."""


@dataclass(frozen=True)
class Levels:
    """Arrays of [periods, groups]. The edges are inside the band; NaN means too little past."""

    expected: Floats
    low: Floats
    high: Floats
    age: Floats
    """How many periods ago the change began that is open in the period: 0 for a new alarm, NaN for none."""
    before: Floats
    """What was expected in that first period."""
    unclear: Flags
    """Whether the period follows a single alarm, and cannot show if the figure has returned."""

    def last(self, periods: int) -> "Levels":
        return Levels(*(getattr(self, each.name)[-periods:] for each in fields(self)))

    def scaled(self, sizes: Floats) -> "Levels":
        """For periods of these sizes. One that is nearly always empty may still hold a little."""
        at_least = np.maximum(sizes, MIN_SIZE)
        return replace(
            self,
            expected=self.expected * sizes,
            low=np.minimum(self.low * at_least, np.where(sizes < MIN_SIZE, 0, np.inf)),
            high=np.maximum(self.high * at_least, np.where(sizes < MIN_SIZE, 0, -np.inf)),
        )


def judge_levels(
    values: Floats, band: Band, timeline: Timeline, tolerance: Tolerance | None = None
) -> Levels:
    """Judge the timeline's periods. `band` is their forecast, and `values` the whole past up to them.

    NaN in `values` is a period that is missing or excluded.
    """
    low = band.low
    high = band.high
    if tolerance:
        width = _widths(tolerance, band.expected)
        low = band.expected - width
        high = band.expected + width
    unknown = np.full(low.shape, np.nan)
    levels = Levels(
        band.expected.copy(), low.copy(), high.copy(), unknown, unknown.copy(), np.zeros(low.shape, bool)
    )
    recent = values[len(values) - len(timeline) :]
    slack = ROUNDING * np.abs(band.expected)
    alarms = (recent < low - slack) | (recent > high + slack)
    with np.errstate(all="ignore"):
        for group in np.flatnonzero(alarms.any(axis=0)).tolist():
            series = _Series(values[:, group], band.of_groups(group), alarms[:, group], timeline, tolerance)
            for episode in episodes(series.alarms, timeline, series.compare, exact=bool(tolerance)):
                _apply_episode(levels, group, episode, series)
    return levels


def _widths(tolerance: Tolerance, expected: Floats) -> Floats:
    return np.asarray(np.vectorize(tolerance, otypes=[float])(np.nan_to_num(expected)))


def _apply_episode(levels: Levels, group: int, episode: Episode, series: "_Series") -> None:
    """Put the earlier level's limits in place of the forecaster's."""
    edges = np.array(episode.edges)
    held = np.flatnonzero(~np.isnan(edges))
    if held.size:
        former = _FormerLevel(series, episode.origin, episode.periods(len(edges)))
        low, high = former.limits(edges)
        held_periods = former.periods[held]
        levels.expected[held_periods, group] = former.expected[held]
        levels.low[held_periods, group] = low[held]
        levels.high[held_periods, group] = high[held]
    states = np.array(episode.states)
    periods = episode.periods(len(states))
    still_open = periods[(states == State.AWAY) | (states == State.PRESUMED_AWAY)]
    levels.age[periods, group] = np.nan
    levels.age[still_open, group] = still_open - episode.start
    levels.before[still_open, group] = levels.expected[episode.start, group]
    levels.unclear[periods, group] = states == State.UNCLEAR


@dataclass(frozen=True)
class _Series:
    """One group. Positions count from the start of the timeline, before which `past` has more periods."""

    past: Floats
    band: Band
    alarms: Flags
    timeline: Timeline
    tolerance: Tolerance | None

    @cached_property
    def reaches(self) -> Floats:
        """How far the band goes down and up from the figures that are likely."""
        band = self.band
        return np.maximum([band.expected - band.below - band.low, band.high - band.above - band.expected], 0)

    def compare(self, origin: int, periods: Positions) -> LevelComparison:
        return _FormerLevel(self, origin, periods).comparison()


class _FormerLevel:
    """What an episode's periods would be at the level that the series had at `origin`."""

    def __init__(self, series: _Series, origin: int, periods: Positions) -> None:
        band = series.band
        self.series = series
        self.origin = origin
        self.periods = periods
        start = periods[0]
        self.values = series.timeline.pick(series.past, periods)
        self.cycle = 1 if np.isnan(band.usual[origin]) else series.timeline.seasonality.cycle

        growth = self._growth()
        self.usual = self._profile(periods) * growth
        self.down, self.up = self._reaches() * growth * np.fmax(band.widening[periods], 1)
        scale = np.maximum(np.abs(self.usual), self.up)
        effects = np.array([band.effect, band.least_effect, band.most_effect])[:, periods]
        live_scale = np.fmax(np.abs(band.usual[periods]), series.reaches[1, periods])
        likely = self.usual + np.nan_to_num(effects / live_scale, posinf=0, neginf=0) * scale
        self.expected = likely[0]
        if series.tolerance:
            self.down = self.up = _widths(series.tolerance, self.expected)
            likely = likely[:1]
        self.falls = bool(self.values[0] < (band.expected[start] if start == origin else self.expected[0]))
        self.calendar = likely.min(axis=0), likely.max(axis=0)
        if not series.tolerance:
            likely = np.vstack([likely, *self._seasons()])
        self.likely = likely
        self.lowest = np.fmin.reduce(likely)
        self.highest = np.fmax.reduce(likely)

    def _like(self, periods: Positions) -> Positions:
        return like_periods(self.origin, periods, self.cycle)

    def _profile(self, periods: Positions) -> Floats:
        band = self.series.band
        usual = band.usual[np.maximum(self._like(periods), 0)]
        return np.where(np.isnan(usual), band.expected[self.origin], usual)

    def _growth(self) -> Floats:
        """Growth goes on as it was, as far as the series still shows it."""
        rates = np.nan_to_num(self.series.band.growth[self.origin : self.periods[-1] + 1])
        kept = np.clip(rates, min(rates[0], 0), max(rates[0], 0))
        since_origin = (np.cumsum(kept) - kept[0])[self.periods - self.origin]
        return np.asarray(np.exp(since_origin + rates[0] * (self.origin - self._like(self.periods))))

    def _reaches(self) -> Floats:
        """The median of a few cycles, since a holiday's band is wider."""
        reaches = self.series.reaches
        cycles = CYCLES_OF_REACH if self.cycle > 1 else 1
        like = self._like(self.periods) - self.cycle * np.arange(cycles)[:, None]
        known = np.where(like >= 0, reaches[:, np.maximum(like, 0)], np.nan)
        typical = median(known.swapaxes(0, 1))
        size_ratio = np.abs(self._profile(self.periods) / self._profile(np.array([self.origin])))
        at_origin = reaches[:, [self.origin]] * np.nan_to_num(size_ratio, nan=1, posinf=1)
        down, up = np.where(np.isnan(typical), at_origin, typical)
        # A band that was cut off at zero reaches zero still.
        is_cut_off = (self.series.band.low[np.maximum(like, 0)] == 0).mean(axis=0) > 0.5
        return np.array([np.where(is_cut_off, np.maximum(down, self._profile(self.periods)), down), up])

    def _seasons(self) -> Iterator[Floats]:
        """The figures if the series moves as it did over the same dates of each earlier year."""
        timeline = self.series.timeline

        def level(periods: Positions, back: int) -> Floats:
            return timeline.pick(self.series.past, periods - back) / self._profile(periods)

        for before, during in in_earlier_years(level, self.origin, self.periods, timeline.seasonality):
            factors = during / before
            is_usable = np.isfinite(factors) & (factors > 0)
            yield np.where(is_usable, factors, np.nan) * self._profile(self.periods)

    def limits(self, edges: Floats | float) -> tuple[Floats, Floats]:
        """The band, which reaches as far as `edges` on the side of the change.

        On the other side nothing is amiss that the forecaster allows.
        """
        low = self.lowest - self.down * (edges if self.falls else 1)
        high = self.highest + self.up * (1 if self.falls else edges)
        if self.series.tolerance:
            return low, high
        band = self.series.band
        # A figure that the forecaster keeps from being empty, or below zero, is kept from it here too.
        live_low = band.low[self.periods]
        floor = np.minimum(live_low, np.abs(self.expected) / 100)
        low = np.where(live_low >= 0, np.maximum(low, floor), low)
        if self.falls:
            return low, np.fmax(high, band.high[self.periods])
        return np.fmin(low, live_low), high

    def _clarity(self) -> Floats:
        """A change is a factor where the figure stays clear of zero, and else a difference."""
        size = np.abs(self.usual)
        reach = np.maximum(self.down, self.up) + ROUNDING * size
        if size[0] > min(self.down[0], self.up[0]):
            return np.asarray(size / reach)
        is_closed = (size == 0) & (size[0] != 0)
        return np.where(is_closed, 0, 1 / reach)

    def comparison(self) -> LevelComparison:
        band = self.series.band
        periods = self.periods
        slack = ROUNDING * np.abs(self.expected)
        if self.falls:
            reach = self.down + slack
            distances = self.lowest - self.values, self.calendar[1] - self.values
            live_reach = self.lowest - band.low[periods]
        else:
            reach = self.up + slack
            distances = self.values - self.highest, self.values - self.calendar[0]
            live_reach = band.high[periods] - self.highest
        least, most = np.array(distances) / reach
        # Only the calendar's own days leave it open whether the figure has returned; a season does not.
        most = np.where(self.calendar[0] == self.calendar[1], least, most)
        low, high = self.limits(1)
        if self.falls:
            least = np.where((self.values < low - slack) & (least <= 1), np.inf, least)
        apart = np.fmin.reduce(np.abs(band.expected[periods] - self.likely))
        near = (apart <= NEAR * np.maximum(self.down, self.up)) & ~self.series.alarms[periods]
        return LevelComparison(
            least,
            most,
            clarity=np.where(reach > 0, self._clarity(), 0),
            outside=(self.values < low - slack) | (self.values > high + slack),
            relearned=near & (bool(self.series.tolerance) | (live_reach <= (1 + 2 * NEAR) * reach)),
        )
