"""Walks through the periods in order: raises alarms, groups them into problems, and follows each problem.

The forecaster takes up a new level within days. So a problem is held against the level before it, and
stays open until its figure is back, it is accepted, or nobody has recorded it for four weeks.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from dvkit.analysis.arrays import Flags, Floats, median
from dvkit.analysis.forecast.lasting import PART_LEFT, PERIODS_TO_BE_OVER, periods_open
from dvkit.analysis.forecast.seasons import Seasonality
from dvkit.analysis.monitoring.scoring import MIN_VANISHED, Limits, Scoring
from dvkit.analysis.monitoring.signals import Family

ROWS = "rows"
# The limits need the errors of so many periods, and are learned anew after at least so many.
MIN_ERRORS = 14
MIN_PERIODS_BETWEEN_LIMITS = 4
# An error teaches only up to this multiple of the limit, so that a past fault hardly widens it.
MAX_TAUGHT = 1.5
# A problem stays open only while its score and the mean of its scores are above these.
MIN_SCORE_OPEN = 0.6
MIN_MEAN_SCORE = 1.25
# For so many periods after a problem, the forecaster may still be on its way to the right level.
PERIODS_TO_RELEARN = 14
# Until then an alarm must also stand out from the level before the problem, and from the one that it has
# led to. The latter is known from few periods, and so needs a wider margin.
MIN_SCORE_AGAINST_OLD_LEVEL = 0.6
MIN_SCORE_AGAINST_NEW_LEVEL = 1.4
# Lost or doubled rows cannot make a kind of value this many times as frequent as it was.
GROWTH_BY_ROWS = 2.5
# Columns in which this nearly the same number of rows went wrong in the same way are one problem.
SAME_ROWS = 0.1


@dataclass(frozen=True)
class Records:
    """What history holds for one result name, as a flag for each period."""

    accepted: Flags
    failed: Flags


@dataclass(eq=False)
class Problem:
    name: str
    """A column's name, or `ROWS`."""
    start: int
    channels: list[int]
    """Those that raised its alarm. The first tells whether it goes on."""
    rises: bool
    scores: list[float]
    """The first channel's, at the start and wherever it has been measured to be away since."""
    away: list[int]
    """The periods in which it showed."""
    failing: list[int]
    """Those, and the periods that had too few rows to show a return."""
    periods_back: int = 0
    end: int | None = None
    has_returned: bool = False


class Watch:
    """The problems of all periods, with the scores and limits behind them as [periods, channels]."""

    def __init__(
        self,
        scoring: Scoring,
        step: timedelta,
        sensitivity: float,
        sources: Mapping[str, str],
        records: Callable[[str], Records],
    ) -> None:
        """`sources` gives, for each looked-up column, the column by which it is looked up."""
        self.scoring = scoring
        self.problems: list[Problem] = []
        self.scores = np.full(scoring.errors.shape, np.nan)
        self.limits: dict[int, Limits] = {}
        self.fully_judged: set[int] = set()
        """The periods for which limits had been learned. In earlier ones only the volume is judged."""
        self._step = step
        self.cycle = Seasonality(step).cycle
        self._sources = sources
        self._records = records
        self._walk(sensitivity)

    def failing(self, period: int) -> list[Problem]:
        """The period's problems, oldest first."""
        return [problem for problem in self.problems if period in problem.failing]

    def columns_of(self, problem: Problem) -> list[str]:
        """The columns in which the problem showed at its start, the strongest first."""
        return list(dict.fromkeys(filter(None, map(self._column, problem.channels))))

    def source_of(self, column: str) -> str:
        """The table's own column by which this one is looked up, or else the column itself."""
        return self._sources.get(column, column)

    def figure_of(self, problem: Problem, channel: int, period: int) -> float:
        """The channel's figure, in which values that were new at the problem's start remain so."""
        signal = self.scoring.signal_of(channel)
        if signal and signal.totals[period]:
            return float(signal.counts_since(problem.start)[period] / signal.totals[period])
        return float(self.scoring.figures[period, channel])

    def level_before(self, problem: Problem, period: int) -> Floats:
        """What the period's figures would be without the problem: the last like forecast up to its start."""
        expected = self.scoring.expected
        like = problem.start - (problem.start - period) % self.cycle
        level: Floats = np.where(np.isnan(expected[like]), expected[problem.start], expected[like])
        # A value may have been absent for some periods before its alarm.
        level[:-1][self.scoring.is_absence] = expected[problem.start, :-1][self.scoring.is_absence]
        return level

    def _walk(self, sensitivity: float) -> None:
        scoring = self.scoring
        taught = scoring.errors.copy()
        teaching: list[int] = []
        learned = None
        learned_in = None
        for period in np.flatnonzero(scoring.is_judged).tolist():
            if len(teaching) >= MIN_ERRORS and self._block_of(period) != learned_in:
                learned = scoring.limits(taught[teaching], scoring.matters[teaching])
                learned_in = self._block_of(period)
            limits = learned or scoring.first_limits()
            self.limits[period] = Limits(limits.down / sensitivity, limits.up / sensitivity)
            self._judge(period)
            if learned:
                self.fully_judged.add(period)
                taught[period] = np.clip(taught[period], -MAX_TAUGHT * learned.down, MAX_TAUGHT * learned.up)
            if not learned or all(problem.start == period for problem in self.failing(period)):
                teaching.append(period)

    def _block_of(self, period: int) -> int:
        """Limits change on fixed dates, so that later runs judge a period as its own run did."""
        time = self.scoring.times[period]
        return (time - time.min) // (self._step * max(self.cycle, MIN_PERIODS_BETWEEN_LIMITS))

    def _judge(self, period: int) -> None:
        scoring = self.scoring
        scores = self.limits[period].scores(scoring.errors[period]) * scoring.matters[period]
        for problem in self.problems:
            if problem.end is None:
                self._follow(problem, period)
        for level, needed in self._other_levels(period) if (scores > 1).any() else ():
            against_level = self._scores_against(level, period)
            scores = np.where(against_level < needed, np.minimum(scores, against_level / needed), scores)
        self.scores[period] = scores
        alarms = [channel for channel in np.argsort(-scores, kind="stable").tolist() if scores[channel] > 1]
        for name, channels in self._grouped(alarms, period):
            # A share that is gone shows more clearly than any other whether it is back.
            channels.sort(key=lambda channel: not scoring.has_vanished(channel))
            rises = bool(scoring.errors[period, channels[0]] > 0)
            problem = Problem(name, period, channels, rises, [scores[channels[0]]], [period], [period])
            self.problems.append(problem)

    def _scores_against(self, level: Floats, period: int) -> Floats:
        errors, matters = self.scoring.errors_against(level, period)
        return np.asarray(self.limits[period].scores(errors) * matters)

    def _other_levels(self, period: int) -> list[tuple[Floats, float]]:
        """The levels before and during recent problems, each with the score needed against it."""
        levels = []
        for problem in self.problems:
            if problem.end is not None and period - problem.end > PERIODS_TO_RELEARN:
                continue
            is_settled = problem.end is not None and not problem.has_returned
            if is_settled or period in problem.failing:
                levels.append((self._level_during(problem, period), MIN_SCORE_AGAINST_NEW_LEVEL))
            if not is_settled:
                levels.append((self.level_before(problem, period), MIN_SCORE_AGAINST_OLD_LEVEL))
        return levels

    def _level_during(self, problem: Problem, period: int) -> Floats:
        """The level before the problem, moved as far as its latest earlier periods were."""
        periods = [each for each in problem.away if each < period][-self.cycle - 2 :]
        figures = self.scoring.figures[periods]
        before = np.array([self.level_before(problem, each) for each in periods])
        level = median(figures)
        growth = np.median(figures[:, -1] / np.maximum(before[:, -1], 1))
        level[-1] = growth * self.level_before(problem, period)[-1]
        return level

    def _follow(self, problem: Problem, period: int) -> None:
        records = self._records(problem.name)
        recorded = problem.start + np.flatnonzero(records.failed[problem.start : period])
        has_lapsed = period - max(recorded, default=problem.start) >= periods_open(self._step)
        if has_lapsed or records.accepted[problem.start : period].any():
            problem.end = period
            problem.has_returned = problem.periods_back > 0
            return
        is_away = self._is_away(problem, period)
        if is_away:
            problem.away.append(period)
            problem.failing.append(period)
            problem.periods_back = 0
        elif is_away is None:
            if len(problem.away) > 1 and not problem.periods_back:
                problem.failing.append(period)
        else:
            problem.periods_back += 1
            if problem.periods_back >= min(len(problem.away), PERIODS_TO_BE_OVER):
                problem.end = period
                problem.has_returned = True

    def _is_away(self, problem: Problem, period: int) -> bool | None:
        """Whether the period shows the problem; None if it has too few rows to tell."""
        scoring = self.scoring
        channel = problem.channels[0]
        signal = scoring.signal_of(channel)
        if signal and not signal.totals[period]:
            return None
        figure = self.figure_of(problem, channel, period)
        at_start = scoring.figures[problem.start, channel]
        if scoring.has_vanished(channel) and figure == at_start:
            # On a weekday that never has the value, its absence says nothing.
            usual = self.level_before(problem, period)[channel]
            return True if abs(figure - usual) >= MIN_VANISHED / 2 else None

        edge = min(max(PART_LEFT * np.mean(problem.scores), MIN_SCORE_OPEN), 1)
        score = self._score_within(problem, period, figure)
        has_few_rows = scoring.volume[period] < scoring.volume[problem.start] / 2
        if (
            signal
            and has_few_rows
            and score <= edge
            and self._score_within(problem, period, at_start) <= edge
        ):
            return None
        if score <= edge:
            return False
        problem.scores.append(score)
        # A change that only reached the limit by chance is too weak to be held open.
        return bool(np.mean(problem.scores) > MIN_MEAN_SCORE)

    def _score_within(self, problem: Problem, period: int, figure: float) -> float:
        """How far a figure goes the problem's way, by the level and the limits that held at its start."""
        channel = self.scoring.plain_channel(problem.channels[0])
        figures = self.scoring.figures[period].copy()
        figures[channel] = figure
        before = self.level_before(problem, period)
        before[channel] = before[problem.channels[0]]
        errors, matters = self.scoring.errors_against(before, period, figures)
        if not matters[channel] or (errors[channel] > 0) != problem.rises:
            return 0
        return float(self.limits[problem.start].scores(errors)[channel])

    def _grouped(self, alarms: Sequence[int], period: int) -> list[tuple[str, list[int]]]:
        """The distinct problems among the alarms, which come strongest first.

        A column has a problem of its own where it holds values that no loss or doubling of rows could
        give. All other alarms are one problem, since such a change moves the mix of many columns.
        """
        groups: list[list[int]] = []
        group_of: dict[str, list[int]] = {}
        for channel in alarms:
            source = self._source(channel)
            if source and source not in group_of and self.is_beyond_rows(channel, period):
                same = (group for group in groups if self._are_same_rows(group[0], channel, period))
                group_of[source] = next(same, [])
                if not group_of[source]:
                    groups.append(group_of[source])
                group_of[source].append(channel)
        rest: list[int] = []
        for channel in alarms:
            group = group_of.get(self._source(channel) or "", rest)
            if channel not in group:
                group.append(channel)
        named = [(self._name(group), group) for group in groups]
        if not rest:
            return named
        is_about_rows = not all(map(self._source, rest)) or self._follows_volume(rest[0], period)
        return [*named, (ROWS if is_about_rows else self._name(rest), rest)]

    def _column(self, channel: int) -> str | None:
        signal = self.scoring.signal_of(channel)
        return signal.column.name if signal and signal.column else None

    def _source(self, channel: int) -> str | None:
        column = self._column(channel)
        return column and self.source_of(column)

    def _name(self, channels: Sequence[int]) -> str:
        """The strongest alarm's column or, if that is looked up by one that has changed too, the latter."""
        columns = [self._column(channel) for channel in channels]
        source = self._source(channels[0])
        return str(source if source in columns else columns[0])

    def _rising_side(self, channel: int, period: int) -> tuple[float, float]:
        """The found and the expected share of the rows that the signal counts, or of the others."""
        share = self.scoring.figures[period, channel]
        expected = self.scoring.expected[period, channel]
        return (share, expected) if share > expected else (1 - share, 1 - expected)

    def _volume_ratio(self, period: int) -> float:
        return float(self.scoring.volume[period] / max(self.scoring.expected[period, -1], 1))

    def is_beyond_rows(self, channel: int, period: int) -> bool:
        """Whether more rows have a kind of value than lost or doubled rows could account for."""
        share, expected = self._rising_side(channel, period)
        return share * min(self._volume_ratio(period), 1) > GROWTH_BY_ROWS * expected

    def _are_same_rows(self, one: int, other: int, period: int) -> bool:
        kinds = set()
        rows = []
        for channel in (one, other):
            signal = self.scoring.signal_of(channel)
            assert signal
            kinds.add(Family.EMPTY if signal.family is Family.EMPTY_ALONE else signal.family)
            rows.append(self._rising_side(channel, period)[0] * signal.totals[period])
        return len(kinds) == 1 and math.isclose(*rows, rel_tol=SAME_ROWS)

    def _follows_volume(self, channel: int, period: int) -> bool:
        """Whether the volume is nearer to what a loss of rows would make of it than to its expected level."""
        share, expected = self._rising_side(channel, period)
        after_loss = expected / share
        return after_loss**2 < self._volume_ratio(period) < after_loss**0.5
