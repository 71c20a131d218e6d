"""The base of evidence that compares a period with the ones before it.

The check's `Past` is fetched once. `judge` turns it into limits, and `usual` fetches what each segment had
in the latest periods that are like the judged one.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from itertools import compress, pairwise
from statistics import fmean, median_low
from typing import Any, NamedTuple, Self

from dvkit.analysis.calendar import is_holiday
from dvkit.analysis.evidence.base import PERIODS_SHOWN, Cell, Evidence, conditions, with_past
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.analysis.evidence.past import Past, fetch_past, start_of
from dvkit.analysis.forecast import falls_on
from dvkit.analysis.forecast.seasons import WEEK, Seasonality
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.formula import COUNT, Formula
from dvkit.query.measure import Key
from dvkit.tables.rows import Dimension, Rows, any_of
from dvkit.tables.window import DAY, Window

# A segment's usual figure is its mean in so many periods on the same weekday and hour.
LIKE_PERIODS = 4
# Earlier incidents are sought in so many weekly or daily cycles.
CYCLES_SEARCHED = 8
# Rows are totals if their number repeats, from one cycle to the next, within this many standard deviations
# of a Poisson count; in this share of the periods, of which there must be so many.
MAX_STEADY_DEVIATIONS = 1 / 5
MIN_STEADY_SHARE = 0.7
MIN_STEADY_PERIODS = 7

Amounts = dict[Key, float]


@dataclass(frozen=True)
class BaselineSettings:
    """The settings under which a past is judged."""

    holidays: str | None = None
    sensitivity: float = 1
    exclude: tuple[date, ...] = ()
    accept: tuple[date, ...] = ()
    tolerance: Callable[[float], float] | None = None
    """The accepted distance from an expected figure, in place of the learned limits."""

    @property
    def learning(self) -> dict[str, Any]:
        """The settings that a forecast takes, by name."""
        return {name: value for name, value in vars(self).items() if name != "tolerance"}


@dataclass(frozen=True, kw_only=True)
class BaselineEvidence(Evidence):
    """A measure in one period, with its past. A subclass says how the past gives limits."""

    now: LevelEvidence
    baseline: LevelEvidence | None
    """The table that gives the past, where it is another."""
    period: Window
    by: tuple[str, ...]
    outlook: BaselineSettings
    past: Past
    """That of the check's own rows, however the evidence is narrowed afterwards."""
    narrowed: bool = False
    """Whether the rows are a segment of those that `past` describes."""
    _judged: dict[object, dict[datetime, Cell]] = field(default_factory=dict, compare=False, repr=False)
    _pasts: dict[object, Past] = field(default_factory=dict, compare=False, repr=False)

    learns_limits = True

    @abstractmethod
    def judge(self, past: Past, outlook: BaselineSettings, periods: int) -> list[Cell]:
        """The last periods of a past, each with the limits that those before it give."""

    @property
    def source(self) -> LevelEvidence:
        """Where the past is read."""
        return self.baseline or self.now

    @property
    def sides(self) -> Sequence[Rows]:
        return [level.rows for level in (self.now, self.baseline) if level]

    @property
    def reads(self) -> Sequence[Column]:
        return self.now.reads

    @property
    def knows_past(self) -> bool:
        return len(self.past.times) > 1 and not self.narrowed

    @property
    def groups(self) -> tuple[str, ...]:
        return self.by

    @property
    def rows_are_totals(self) -> bool:
        """Whether the rows are totals, such as one for each shop and day, whose number does not vary."""
        counts = self.past.rows[:-1].sum(axis=1)[-self._periods_searched :]
        cycle = Seasonality(self.period.interval).cycle
        is_steady = [
            abs(earlier - later) <= MAX_STEADY_DEVIATIONS * earlier**0.5
            for earlier, later in zip(counts, counts[cycle:], strict=False)
            if earlier and later
        ]
        return len(is_steady) >= MIN_STEADY_PERIODS and fmean(is_steady) >= MIN_STEADY_SHARE

    @property
    def is_explainable(self) -> bool:
        """Segments are compared with their own past, so an earlier period like this one must have rows."""
        return bool(self.source.rows.window and self.like_periods())

    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        now = self.now.changed(change)
        baseline = self.baseline and self.baseline.changed(change)
        narrowed = self.narrowed or now.rows.conditions != self.now.rows.conditions
        return replace(self, now=now, baseline=baseline, narrowed=narrowed)

    def within(self, segment: Mapping[str, Any]) -> Self:
        """A value of the time column stands for the same point in every period, such as noon of each day."""
        periods = len(self.past.times) + PERIODS_SHOWN

        def narrowed(rows: Rows) -> Rows:
            times = {name: value for name, value in segment.items() if self._is_time(rows, name)}
            others = {name: value for name, value in segment.items() if name not in times}
            recurring = (
                rows.is_among(name, self._recurrences(rows, at, periods)) for name, at in times.items()
            )
            return rows.where(*conditions(rows, others, periods), *recurring)

        return self.changed(narrowed)

    def _is_time(self, rows: Rows, dimension: Dimension) -> bool:
        """Whether it is the column that the periods go by, and not one of the check's own groups."""
        if not rows.window or dimension in self.by:
            return False
        return dimension == rows.relation.time_column(self.period.by_load_time).column.name

    def _recurrences(self, rows: Rows, time: Any, periods: int) -> list[Any]:
        """The point in this period that the time is in its own, and the same in each period before."""
        if time is None:
            return [None]
        time_column = rows.relation.time_column(self.period.by_load_time)
        zone = self.period.end.tzinfo
        time = time_column.column.coerce(time)
        moment = time_column.moment(time).astimezone(zone)
        if not time_column.has_hours:
            moment -= DAY
        own_start = self.period.holding(moment).start
        windows = [self.period.earlier(back) for back in range(periods)]
        # Not every month has a 31st.
        long_enough = [window for window in windows if moment - own_start < window.length]
        return [time_column.shifted(time, window.start - own_start, zone) for window in long_enough]

    def in_rows(self) -> Self | None:
        if self.now.measure == COUNT or not self.now.measure.additive or self.rows_are_totals:
            return None
        baseline = self.baseline and replace(self.baseline, measure=COUNT)
        return replace(self, now=replace(self.now, measure=COUNT), baseline=baseline)

    def during(self, window: Window) -> Self:
        return replace(self, now=self.now.during(window), period=window)

    def without_baseline(self) -> Evidence:
        return self.now

    def with_limits(self, sensitivity: float, tolerance: Callable[[float], float] | None) -> Self:
        return replace(self, outlook=replace(self.outlook, sensitivity=sensitivity, tolerance=tolerance))

    def backtest(self, sensitivity: float | None = None, periods: int | None = None) -> dict[datetime, Cell]:
        """The fetched past, or its last periods, judged under any sensitivity. It sends no query."""
        outlook = replace(self.outlook, sensitivity=sensitivity or self.outlook.sensitivity)
        cache_key = outlook, periods
        if cache_key not in self._judged:
            self._judged[cache_key] = self._judge_timeline(
                self.past, outlook, periods or len(self.past.times)
            )
        return self._judged[cache_key]

    async def periods_to_show(self) -> int:
        """All the past is read in any case, since each limit is learned from it."""
        return PERIODS_SHOWN

    async def timeline(self, periods: int = PERIODS_SHOWN) -> dict[datetime, Cell]:
        """The period and those before it, each with what was `expected`, and from `low` to `high`."""
        past = await self._past_in_view(periods)
        if past is self.past:
            return dict(list(self.backtest(periods=max(periods, self._periods_searched)).items())[-periods:])
        cache_key = self.outlook, periods, self.now, self.baseline, self.period
        if cache_key not in self._judged:
            self._judged[cache_key] = self._judge_timeline(past, self.outlook, periods)
        return self._judged[cache_key]

    async def _past_in_view(self, periods: int) -> Past:
        """The past of the rows as they are narrowed, up to the period. It is fetched only if need be."""
        start = start_of(self.period)
        timeless = not self.source.rows.window
        if (self.knows_past or (timeless and not self.narrowed)) and start == self.past.times[-1]:
            return self.past
        if self.knows_past and start in self.past.times[1:]:
            return self.past.until(start)
        self._require_time()
        longest = max(len(self.past.times), periods)
        cache_key = self.now, self.baseline, self.period, longest
        if cache_key not in self._pasts:
            self._pasts[cache_key] = await fetch_past(self.now, self.baseline, self.by, self.period, longest)
        return self._pasts[cache_key]

    def _judge_timeline(self, past: Past, outlook: BaselineSettings, periods: int) -> dict[datetime, Cell]:
        periods = min(periods, len(past.times))
        return dict(zip(past.times[-periods:], self.judge(past, outlook, periods), strict=True))

    @property
    def _periods_searched(self) -> int:
        return max(Seasonality(self.period.interval).cycle * CYCLES_SEARCHED + 1, PERIODS_SHOWN)

    def _require_time(self) -> None:
        if not self.source.rows.window:
            raise DvkitError(f"{self.now.rows.name} is not read by time, so its segments have no past.")

    def like_periods(self) -> list[Window]:
        """The latest periods on the same weekday and hour that were ordinary: no incident, no holiday."""
        cycle = Seasonality(self.period.interval).cycle
        times = self.past.times
        judged = self.backtest(periods=self._periods_searched)
        is_usable = (self.past.rows.sum(axis=1) > 0) & ~falls_on(times, self.outlook.exclude)
        usable = set(compress(times, is_usable))
        earlier = [self.period.earlier(cycle * n) for n in range(1, len(times) // cycle + 1)]
        earlier = [window for window in earlier if start_of(window) in usable]

        def is_ordinary(window: Window) -> bool:
            cell = judged.get(start_of(window))
            holiday = window.length <= DAY and is_holiday(self.outlook.holidays, window.last_day)
            return not (holiday or (cell and cell.outside))

        ordinary = [window for window in earlier[: 2 * CYCLES_SEARCHED] if is_ordinary(window)]
        return (ordinary or earlier)[:LIKE_PERIODS]

    async def usual(self, measure: Formula, by: Sequence[Dimension], where: str | None = None) -> Amounts:
        """Each cell's mean figure in the like periods, which alone are read."""
        self._require_time()
        like = self.like_periods()
        if not like:
            return {}
        time_column = self.source.rows.relation.time_column(self.period.by_load_time)
        span = like[0].since(like[-1].start)
        rows = self.source.rows.during(span).where(any_of(f"({time_column.between(each)})" for each in like))
        are_times = [self._is_time(rows, dimension) for dimension in by]
        if measure.additive and not any(are_times):
            sums = await amounts(measure, rows, by, where)
            return {key: total / len(like) for key, total in sums.items()}

        by_period = await measure.over(rows, [*by, self.period.step], where=where)
        figures = defaultdict(list)
        for (*values, start), figure in by_period.items():
            if figure.is_number:
                # An earlier period's times count for the same points in this one.
                shift = start_of(self.period) - start
                key = tuple(
                    time_column.shifted(value, shift, self.period.end.tzinfo) if is_time else value
                    for value, is_time in zip(values, are_times, strict=True)
                )
                figures[key].append(float(figure))
        if measure.is_amount:
            # A period without the cell counts as 0.
            return {key: sum(found) / len(like) for key, found in figures.items()}
        return {key: fmean(found) for key, found in figures.items()}


def ratio_cells(
    numerators: Amounts,
    denominators: Amounts,
    rows: Amounts,
    usual_numerators: Amounts,
    usual_denominators: Amounts,
) -> dict[Key, Cell]:
    """A cell for each group that is there today, or usually is."""
    return {
        key: Cell(
            actual=numerators.get(key, 0),
            expected=usual_numerators.get(key, 0),
            rows=int(rows.get(key, 0)),
            actual_of=denominators.get(key, 0),
            expected_of=usual_denominators.get(key, 0),
        )
        for key in denominators | usual_denominators
    }


async def amounts(measure: Formula, rows: Rows, by: Sequence[Dimension], where: str | None = None) -> Amounts:
    """Each group's figure as a float, with NULL as 0."""
    return {key: float(each.or_zero()) for key, each in (await measure.over(rows, by, where=where)).items()}


# Enough days to see four monthly loads or, where those days show too few, four quarterly ones.
DAYS_READ = (130, 400)
MIN_DATES = 3
# The last working day of a month or quarter comes from so many to so many days after the one before.
DAYS_BETWEEN_LOADS = {"month": (25, 35), "quarter": (85, 97)}


class Cadence(NamedTuple):
    """How often a table gets rows, in words, and the window that fits."""

    words: str
    window: str


WEEKLY = Cadence("once a week", "7d")


async def missed_cadence(evidence: BaselineEvidence) -> Cadence | None:
    """The cadence of a table whose loads are weeks apart, if the evidence's periods cut it at random."""
    period = evidence.period
    if not evidence.source.rows.window or period.length < DAY or (period.calendar and period.calendar.months):
        return None
    for days in DAYS_READ:
        dates = await _dates_with_rows(evidence, days)
        if len(dates) >= MIN_DATES:
            return _cadence_missed_by(period, [later - earlier for earlier, later in pairwise(dates)])
    return None


async def _dates_with_rows(evidence: BaselineEvidence, days: int) -> list[datetime]:
    period = evidence.period
    if period.step == DAY:
        past = evidence.past
        return list(compress(past.times[-days:], past.rows[-days:].sum(axis=1).tolist()))
    last_day = period.since(period.end - DAY)
    recent = evidence.source.rows.during(with_past(last_day, days))
    return sorted(day for (day,) in await COUNT.over(recent, [DAY]) if day is not None)


def _cadence_missed_by(period: Window, gaps: Sequence[timedelta]) -> Cadence | None:
    usual = median_low(gaps)
    for unit, (fewest, most) in DAYS_BETWEEN_LOADS.items():
        if min(gaps).days >= fewest and usual.days <= most:
            return Cadence(f"once a {unit}", unit)
    is_in_whole_weeks = not usual % WEEK and not any(gap % usual for gap in gaps)
    if not is_in_whole_weeks or not period.interval % usual:
        return None
    return WEEKLY if usual == WEEK else Cadence(f"every {usual // WEEK} weeks", f"{usual.days}d")
