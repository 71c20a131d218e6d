"""Keeps a flagged change open until the figure returns, whatever the forecaster has learned since.

The forecaster takes up a new level within days. `episodes` holds the periods after an alarm against the
level before it instead. It knows nothing of what is compared, so it serves figures and shares alike.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import Enum
from math import ceil, inf, nan

import numpy as np
from numpy.typing import NDArray

from dvkit.analysis.arrays import Flags, Floats, median
from dvkit.analysis.forecast.seasons import MONTH, WEEK, Seasonality, falls_on, step_of

TIME_OPEN = timedelta(days=28)
MIN_PERIODS_OPEN = 4
# A figure has not returned while this part of the change is left, and this part of the band's reach.
PART_LEFT = 0.45
MIN_LEFT = 0.4
# A period that shows changes less than this well, against the first, cannot show a return.
MIN_CLARITY = 0.5
# The size of a change is the mean of about so many periods.
PERIODS_AVERAGED = 7
# One period that looks normal may be chance, so a change that has lasted is over only after two.
PERIODS_TO_BE_OVER = 2
YEAR = timedelta(days=365.25)
# A move that was seen on the same dates of so many earlier years is a season.
YEARS_COMPARED = 2
# The forecaster is back at a level once it expects it within this part of the band's reach.
NEAR = 0.5
# The forecast is worked out in floats, and a figure exactly at the tolerance must pass.
ROUNDING = 1e-9

Positions = NDArray[np.int_]


class State(Enum):
    AWAY = "away"
    BACK = "back"
    UNCLEAR = "unclear"
    """The period cannot tell, as on a closed Sunday, and the change has been seen in one period only."""
    PRESUMED_AWAY = "presumed away"
    """The period cannot tell, and the change has been seen in several."""


@dataclass(frozen=True)
class Timeline:
    """The periods in which changes are followed, and what is known of them besides their figures."""

    seasonality: Seasonality
    accepted: Flags
    failed: Flags
    """The periods for which a run recorded a failure. Each keeps a change open for longer."""

    @classmethod
    def of(
        cls, times: Sequence[datetime], judge: int, accept: Iterable[date], failed: Iterable[date]
    ) -> "Timeline":
        """The last `judge` periods, and as many before them as a change that is open in them may need."""
        seasonality = Seasonality(step_of(times))
        recorded = falls_on(times, failed)
        first = int(recorded.argmax()) if recorded.any() else len(times)
        first = min(first, len(times) - judge) - 2 * periods_open(seasonality.step) - seasonality.warm_up
        first = max(first, 0)
        return cls(seasonality, falls_on(times, accept)[first:], recorded[first:])

    def pick(self, past: Floats, periods: Positions) -> Floats:
        """Some periods of a past that ends with the timeline. NaN is what lies outside the past."""
        positions = periods + len(past) - len(self)
        picked = np.take(past, positions, axis=0, mode="clip")
        picked[(positions < 0) | (positions >= len(past))] = np.nan
        return picked

    def __len__(self) -> int:
        return len(self.accepted)


@dataclass(frozen=True)
class LevelComparison:
    """Periods against the level before a change. Distances go the change's way, and 1 is the band's edge."""

    least: Floats
    most: Floats
    """The distance from the nearest and from the furthest figure that the calendar makes likely."""
    clarity: Floats
    """How far a change of the same part would move the period, in any one unit."""
    outside: Flags
    """Whether the period is unusual in any way."""
    relearned: Flags
    """Whether the forecaster's own band is that of the earlier level."""


@dataclass
class Episode:
    """One change, from its first alarm until the forecaster can be trusted again."""

    origin: int
    """The period whose forecast gives the level before: the start, or that of the change that led to it."""
    start: int
    stride: int
    """1, or a week of periods for a change of one weekday or hour alone."""
    states: list[State] = field(default_factory=lambda: [State.AWAY])
    edges: list[float] = field(default_factory=lambda: [nan])
    """For each period, the distance beyond which it has not returned; NaN where the forecaster's band holds.

    An alarm that ends the episode has an edge too, since no band may depend on the figure that it judges.
    """
    relapsed: bool = False
    """Whether it ended in another change, which is to be held against the same level."""

    def periods(self, count: int) -> Positions:
        """Its first periods."""
        return self.start + self.stride * np.arange(count)

    @property
    def stop(self) -> int:
        return self.start + self.stride * len(self.states)


Compare = Callable[[int, Positions], LevelComparison]
"""Takes an episode's origin and its periods."""


def periods_open(step: timedelta) -> int:
    """How long a change stays open when no run has recorded it."""
    return max(ceil(TIME_OPEN / step), MIN_PERIODS_OPEN)


def episodes(alarms: Flags, timeline: Timeline, compare: Compare, exact: bool) -> Iterator[Episode]:
    """The changes of one series; where two share a period, the later in the order stands.

    With `exact` limits, a figure has returned once it is inside them.
    """

    def from_each(starts: Flags, stride: int) -> Iterator[Episode]:
        stops = [0] * stride
        for start in np.flatnonzero(starts).tolist():
            slot = start % stride
            origin = start
            relapsed = start >= stops[slot]
            while relapsed:
                episode = _follow(Episode(origin, start, stride), alarms, timeline, compare, exact)
                yield episode
                start = episode.stop
                stops[slot] = episode.stop
                relapsed = episode.relapsed

    cycle = timeline.seasonality.cycle
    in_long_change = np.zeros(len(alarms), bool)
    for episode in from_each(alarms, stride=1):
        if cycle < len(episode.states) and episode.states[1:cycle].count(State.BACK) < PERIODS_TO_BE_OVER:
            in_long_change[episode.start : episode.stop] = True
        yield episode
    if cycle > 1:
        # A load that fails every Sunday returns every Monday, and is a lasting change all the same.
        twice = alarms & ~in_long_change
        twice[:-cycle] &= twice[cycle:]
        twice[-cycle:] = False
        for episode in from_each(twice, stride=cycle):
            # Its second period was judged before anyone knew that it would alarm too.
            episode.edges[:2] = [nan] * len(episode.edges[:2])
            yield episode


def _follow(first: Episode, alarms: Flags, timeline: Timeline, compare: Compare, exact: bool) -> Episode:
    """Most episodes are short, so a few periods are compared first."""
    count = 8
    while True:
        episode = Episode(first.origin, first.start, first.stride)
        periods = episode.periods(count)
        periods = periods[periods < len(timeline)]
        _Tracker(episode, compare(episode.origin, periods), alarms, timeline, exact).run()
        if len(episode.states) < count:
            return episode
        count *= 8


class _Tracker:
    """Adds periods to an episode, one by one, until it ends or the comparison does."""

    def __init__(
        self, episode: Episode, compared: LevelComparison, alarms: Flags, timeline: Timeline, exact: bool
    ) -> None:
        self.episode = episode
        self.compared = compared
        self.alarms = alarms
        self.timeline = timeline
        self.exact = exact
        # Lists, since reading single entries of an array is slow.
        self.least = compared.least.tolist()
        self.most = compared.most.tolist()
        self.clarity = np.nan_to_num(compared.clarity / compared.clarity[0], posinf=1).tolist()

        self.size = self.least[0] if 1 < self.least[0] < inf else 1
        """The running mean of the change, in widths of the band."""
        self.renewed = episode.start
        """The period from which the time is counted that the episode may stay open."""
        self.periods_away = 1
        self.periods_back = 0
        self.periods_relearned = 0

    @property
    def is_open(self) -> bool:
        return self.periods_back < min(self.periods_away, PERIODS_TO_BE_OVER)

    def run(self) -> None:
        for n in range(1, len(self.least)):
            period = self.episode.start + n * self.episode.stride
            if self.timeline.failed[period - self.episode.stride] and not self.periods_back:
                self.renewed = period - self.episode.stride
            if self._is_over(period):
                return
            state = self._judge(n, period)
            if state is None:
                return
            self.episode.states.append(state)

    def _is_over(self, period: int) -> bool:
        """Whether the change was accepted, has expired, or is gone and forgotten by the forecaster too."""
        stride = self.episode.stride
        seasonality = self.timeline.seasonality
        if self.timeline.accepted[period - stride : period].any():
            return True
        if period - self.renewed >= periods_open(seasonality.step):
            return True
        return not self.is_open and self.periods_relearned >= min(
            self.periods_away, seasonality.cycle // stride
        )

    def _judge(self, n: int, period: int) -> State | None:
        """The state of the episode's nth period, or None if a different change begins there."""
        is_clear = self.clarity[n] > MIN_CLARITY or self.size * self.clarity[n] > 1
        edge = 1.0
        if self.is_open and is_clear and not self.exact:
            edge = min(max(PART_LEFT * self.size * self.clarity[n], MIN_LEFT), 1)
        # One alarm is too little to overrule the forecaster in a period that cannot show the change.
        is_held = is_clear or self.periods_away > 1
        self.episode.edges.append(edge if is_held else nan)

        if self.is_open and self.least[n] > edge and (is_held or self.alarms[period]):
            self._count_away(n, period, is_clear)
            return State.AWAY
        is_unusual = self.compared.outside[n] if is_held else self.alarms[period]
        if is_unusual:
            self.episode.relapsed = is_held
            return None
        shows_return = is_clear and self.most[n] <= edge
        if not self.periods_back and not shows_return:
            return State.UNCLEAR if self.periods_away == 1 else State.PRESUMED_AWAY
        self._count_back(n, period)
        return State.BACK

    def _count_away(self, n: int, period: int, is_clear: bool) -> None:
        self.periods_away += 1
        self.periods_back = 0
        self.periods_relearned = 0
        if is_clear and self.least[n] < inf:
            error = self.least[n] / self.clarity[n] - self.size
            self.size += error / min(self.periods_away, PERIODS_AVERAGED)

        # A second step on top of the first stays open for its own time.
        previous = period - self.episode.stride
        alarms_twice = self.alarms[period] and self.alarms[previous]
        if n > 2 and alarms_twice and not self.alarms[previous - self.episode.stride]:
            self.renewed = max(self.renewed, previous)

    def _count_back(self, n: int, period: int) -> None:
        if not self.periods_back:
            self.renewed = period
        self.periods_back += 1
        self.periods_relearned = self.periods_relearned + 1 if self.compared.relearned[n] else 0


def like_periods(origin: int, periods: Positions, cycle: int) -> Positions:
    """For each period, the last one up to the origin that has the same weekday and hour."""
    return origin - (origin - periods) % cycle


def in_earlier_years(
    figure: Callable[[Positions, int], Floats], origin: int, periods: Positions, seasonality: Seasonality
) -> Iterator[tuple[Floats, Floats]]:
    """For each earlier year, a figure's level just before the origin's date and on the periods' dates.

    `figure` takes some periods, and the number of periods to go back from each.
    """
    step = seasonality.step
    year = round(YEAR / step) if step >= MONTH else round(52 * WEEK / step)
    # Single periods are noisy, so each level is the median of a week.
    margin = seasonality.cycle // 2
    before = np.arange(origin - margin - 2 * seasonality.cycle, origin - margin)
    around = np.add.outer(np.arange(-margin, margin + 1), periods)
    for years in range(1, YEARS_COMPARED + 1):
        reference = median(figure(before, years * year))
        if not (year and np.isfinite(reference)):
            continue
        # A season goes by the weekday or by the date, which falls a day or two further back each year.
        for shift in {0, (years + 1) * seasonality.per_day if margin else 0}:
            figures = figure(around.ravel() - shift, years * year)
            yield reference, median(figures.reshape(around.shape))
