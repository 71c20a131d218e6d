"""How far the mix of categories has moved, and how far it normally does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from math import isnan, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dvkit.analysis.arrays import Floats, mean, median
from dvkit.analysis.forecast.bands import Band, forecast
from dvkit.analysis.forecast.lasting import (
    NEAR,
    ROUNDING,
    LevelComparison,
    Positions,
    State,
    Timeline,
    episodes,
    in_earlier_years,
    like_periods,
)
from dvkit.analysis.forecast.learned import HOLIDAY_WIDENING
from dvkit.analysis.forecast.seasons import Occasion, falls_on, occasions

OFFSET = 0.1
"""Added to every share, so that a category that appears or vanishes is a change of level like any other."""
# The limit is the median move of so many weeks, plus so many robust standard deviations, plus a margin
# that keeps a perfectly steady mix from failing on a trifle.
MEMORY_CYCLES = 12
SPREADS = 5
MARGIN = 0.01


@dataclass(frozen=True)
class Shares:
    """A period's mix against the expected one. NaN means too little past, or no mix at all."""

    expected: Floats
    moved: float
    limit: float
    age: float = nan
    """How many periods ago the change began that is open: 0 for a new alarm, NaN for none."""
    unclear: bool = False
    """Whether the period follows a single alarm, and cannot show if the mix has returned."""


def judge_shares(
    values: ArrayLike,
    times: Sequence[datetime],
    *,
    rows: ArrayLike | None = None,
    holidays: str | None = None,
    sensitivity: float = 1.0,
    exclude: Iterable[date] = (),
    accept: Iterable[date] = (),
    failed: Iterable[date] = (),
    tolerance: float | None = None,
    judge: int = 1,
) -> list[Shares]:
    """Judge the last `judge` rows of `values`, which is [periods, categories]; `rows` holds their row counts.

    Shares are of absolute values. A period that is missing, or 0 throughout, has no mix.
    A mix that was flagged stays open as `lasting` says. `tolerance` replaces the learned limit.
    """
    shares = mix_of(values)
    accept = tuple(accept)
    timeline = Timeline.of(times, judge, accept, failed)
    memory = MEMORY_CYCLES * max(timeline.seasonality.cycle, 7)
    count = min(len(shares), memory + len(timeline) - 1)
    past = np.where(falls_on(times, exclude)[:, None], np.nan, shares)
    band = forecast(
        past + OFFSET, times, holidays=holidays, sensitivity=sensitivity, accept=accept, judge=count or 1
    )
    expected = mix_of(np.maximum(band.expected - OFFSET, 0))
    if not expected.size or np.isnan(expected).all():
        return [Shares(expected[-1], nan, nan)] * judge

    # Before the forecaster has warmed up, the same slot of the cycle before stands in for it.
    cycle = timeline.seasonality.cycle
    cycle_before = np.vstack([np.full_like(past[:cycle], np.nan), past[:-cycle]])[-count:]
    mixes = _Mixes(
        shares,
        past,
        band,
        expected,
        moves=moved(past[-count:], np.where(np.isnan(expected), cycle_before, expected)),
        totals=None if rows is None else np.nansum(np.asarray(rows, dtype=float)[-count:], axis=1),
        calendar=occasions(times, timeline.seasonality.step, holidays)[-count:],
        timeline=timeline,
        memory=memory,
        sensitivity=sensitivity,
        tolerance=tolerance,
    )
    with np.errstate(all="ignore"):
        return mixes.verdicts()[-judge:]


class _Move(NamedTuple):
    """One period against one expected mix."""

    expected: Floats
    moved: float
    limit: float
    leeway: float
    """What the calendar, or a mix just left, adds to the limit."""

    def shares(self, edge: float = 1) -> Shares:
        return Shares(self.expected, self.moved, min(edge * self.limit + self.leeway, 1))


@dataclass(frozen=True)
class _Mixes:
    """The forecast of the last periods. Positions count from the start of the timeline."""

    shares: Floats
    past: Floats
    """The shares without the excluded periods."""
    band: Band
    expected: Floats
    moves: Floats
    totals: Floats | None
    calendar: list[Occasion]
    timeline: Timeline
    memory: int
    sensitivity: float
    tolerance: float | None

    @property
    def lead(self) -> int:
        """How many periods of the forecast come before the timeline."""
        return len(self.expected) - len(self.timeline)

    def verdicts(self) -> list[Shares]:
        found = [self._live(now).shares() for now in range(len(self.timeline))]
        has_mix = ~np.isnan(self.moves[self.lead :])
        alarms = has_mix & [each.moved > each.limit + ROUNDING for each in found]
        for episode in episodes(alarms, self.timeline, self._compare, exact=self.tolerance is not None):
            periods = episode.periods(len(episode.states)).tolist()
            for now, state, edge in zip(periods, episode.states, episode.edges, strict=False):
                age = now - episode.start
                if not isnan(edge) or (age == 0 and now > episode.origin):
                    is_narrowed = age > 0 and state is State.AWAY
                    found[now] = self._held(now, episode.origin).shares(edge if is_narrowed else 1)
                is_open = state in (State.AWAY, State.PRESUMED_AWAY)
                found[now] = replace(found[now], age=age if is_open else nan, unclear=state is State.UNCLEAR)
        return found

    def _live(self, now: int) -> _Move:
        """Against what the forecaster expects by now."""
        at = now + self.lead
        own = self.band.expected[at] - OFFSET
        week = self.expected[at :: -self.timeline.seasonality.per_day][:7]
        return self._move(now, now, week, own, self.band.below[at], self.band.above[at])

    def _held(self, now: int, origin: int) -> _Move:
        """Against the mix before the origin."""
        at = now + self.lead
        band = self.band
        week = self._profile(origin, now - self.timeline.seasonality.per_day * np.arange(7))
        effect, least, most = np.nan_to_num([band.effect[at], band.least_effect[at], band.most_effect[at]])
        own = week[0] + effect
        week[0] = mix_of(np.maximum(own, 0))
        return self._move(now, origin, week, own, effect - least, most - effect)

    def _profile(self, origin: int, periods: Positions) -> Floats:
        """The periods' mixes as they were usual before the origin."""
        like = like_periods(origin, periods, self.timeline.seasonality.cycle) + self.lead
        usual = mix_of(np.maximum(self.band.usual[np.maximum(like, 0)] - OFFSET, 0))
        return np.asarray(np.where(np.isnan(usual), self.expected[origin + self.lead], usual))

    def _move(self, now: int, origin: int, week: Floats, own: Floats, below: Floats, above: Floats) -> _Move:
        """`week` holds the expected mix, then those of the days before. The limit is learned up to `origin`.

        `own` is each share's forecast, and `below` and `above` how far from it other likely shares lie.
        """
        expected = week[0]
        shares = self.shares[now - len(self.timeline)]
        if np.isnan(expected).any():
            return _Move(expected, nan, nan, 0)
        today = float(moved(shares, expected))
        if self.tolerance is not None:
            return _Move(expected, today, self.tolerance, 0)
        limit = self._limit(now + self.lead, origin + self.lead, expected)
        leeway = 0.0
        time_off = self.calendar[now + self.lead].time_off
        if time_off:
            limit *= HOLIDAY_WIDENING
            leeway = max(np.maximum(below, above).sum() / 2, time_off * np.nanmax(moved(week, expected)))
        elif (below + above).any():
            # Only a move towards another likely mix is allowed for, and not any move that is as large.
            likely = np.minimum(own - below, expected), np.maximum(own + above, expected)
            leeway = float(moved(np.clip(np.nan_to_num(shares), *likely), expected))
        return _Move(expected, today, limit, float(leeway))

    def _limit(self, at: int, until: int, expected: Floats) -> float:
        cycle = self.timeline.seasonality.cycle
        # The moves end on the period's own weekday and hour, which `_usual_limit` counts back from.
        until = max(until - (until - at) % cycle, 1)
        first = max(until + 1 - self.memory, 0)
        moves = self.moves[first:until]
        limit = _usual_limit(moves, cycle)
        if self.totals is not None:
            limit = _with_sampling(
                limit, moves, expected, np.append(self.totals[first:until], self.totals[at])
            )
        return float(limit + MARGIN) / self.sensitivity

    def _compare(self, origin: int, periods: Positions) -> LevelComparison:
        """Only the part of each move counts that goes the way of the first."""
        held = [self._held(now, origin) for now in periods.tolist()]
        expected, today, limit, leeway = map(np.array, zip(*held, strict=True))
        changes = self.timeline.pick(self.past, periods) - expected
        direction = changes[0] * today[0] / (changes[0] @ changes[0])
        along = changes @ direction

        def level(periods: Positions, back: int) -> Floats:
            changes = self.timeline.pick(self.past, periods - back) - self._profile(origin, periods)
            return np.asarray(changes @ direction)

        season = np.zeros(len(periods))
        if self.tolerance is None:
            for before, during in in_earlier_years(level, origin, periods, self.timeline.seasonality):
                season = np.fmax(season, during - before)
        reach = limit + ROUNDING
        at = periods + self.lead
        way_back = (
            self.band.below[at] + self.band.above[at] - (self.band.most_effect - self.band.least_effect)[at]
        )
        return LevelComparison(
            least=(along - leeway - season) / reach,
            most=(along + leeway - season) / reach,
            clarity=1 / reach,
            outside=~np.isnan(along) & (today > reach + leeway + season),
            relearned=moved(self.expected[at], expected) + np.abs(way_back).sum(axis=1) / 2 <= NEAR * reach,
        )


def mix_of(values: ArrayLike) -> Floats:
    """Each value's share, by size, of those along the last axis."""
    sizes = np.abs(np.asarray(values, dtype=float))
    with np.errstate(invalid="ignore"):
        return np.asarray(sizes / sizes.sum(axis=-1, keepdims=True))


def moved(shares: Floats, expected: Floats) -> Floats:
    """The total variation distance: the share that would have to move back."""
    return np.asarray(np.abs(shares - expected).sum(axis=-1) / 2)


def _usual_limit(moves: Floats, cycle: int) -> Floats:
    typical = median(moves)
    spread = max(1.5 * median(np.abs(moves - typical)), typical / 10)
    limit = (typical + SPREADS * spread) * (1 + 8 / max(np.isfinite(moves).sum(), 1))
    # Some weekdays or hours are less settled than others.
    return np.asarray(limit * np.fmax(1, median(moves[-cycle::-cycle]) / (1.5 * typical + MARGIN / 10)))


def _with_sampling(limit: Floats, moves: Floats, expected: Floats, totals: Floats) -> Floats:
    """Raise the limit to what chance moves in a draw of the last period's number of rows."""
    usual, last = np.fmax([median(np.where(totals[:-1] > 0, totals[:-1], np.nan)), totals[-1]], 1)
    variances = expected * (1 - expected) / np.array([[usual], [last]])
    # The mean absolute error of a share: that of a normal variable, but at most twice the share.
    usual_chance, chance = np.minimum(0.8 * np.sqrt(variances), 2 * expected).sum(axis=1) / 2
    furthest = chance + 1.5 * np.sqrt(variances[1].sum()) + 3 / last
    # Rows of unequal size move more than a draw would; rows that are themselves totals move far less.
    excess = mean(np.minimum(moves, limit + 0.05 / usual)) / max(usual_chance, 1e-9)
    return limit if excess < 0.25 else np.maximum(limit, 1.25 * furthest * min(excess, 1))
