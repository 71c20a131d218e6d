"""One pass over a stretch of days, for measures that would each read nearly the same days.

Two trends and a distribution that are rechecked for three days ask for twelve overlapping windows. One
statement reads all those days once, grouped by period, and each measure takes its own periods from the
answer. Different groupings become GROUPING SETS. Every figure is the database's own aggregate of one group,
so this holds for distinct counts and medians too.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from dvkit.engines.base import Row
from dvkit.query.groups import by_group
from dvkit.query.measure import MAX_GROUPS, MAX_MEASURES_IN_A_STATEMENT, Key, Measure
from dvkit.tables.rows import Grouping, Rows, any_of
from dvkit.tables.window import Window

# Each grouping costs CPU for every row of its pass, so it joins one only if it needs this part of the rows.
MIN_PART_OF_A_PASS = 0.5
# Engines limit the arguments of GROUPING SETS, and keep a hash table for each set.
MAX_SERIES_IN_A_PASS = 16
# Any fixed time would do. Periods line up if they start equally far from a multiple of their length.
ORIGIN = datetime(2000, 1, 1)


@dataclass(frozen=True)
class Scan:
    """The measures that have the same rows and groups."""

    measures: Sequence[Measure]

    @property
    def rows(self) -> Rows:
        return self.measures[0].rows

    @property
    def by(self) -> tuple[Grouping, ...]:
        return self.measures[0].by

    @property
    def window(self) -> Window:
        assert self.rows.window
        return self.rows.window

    @property
    def step(self) -> timedelta:
        """The length of its periods. Without a grouping by a fixed length, its window is one period."""
        steps = (grouping.dimension for grouping in self.by if isinstance(grouping.dimension, timedelta))
        return next(steps, self.window.length)

    @property
    def groups(self) -> tuple[str, ...]:
        """The SQL of what it is grouped by, besides its `step`."""
        return tuple(grouping.sql for grouping in self.by if not isinstance(grouping.dimension, timedelta))

    @property
    def shape(self) -> object:
        """Equal for scans that differ only in which periods they want."""
        phase = (_wall_time(self.window.start) - ORIGIN) % self.step
        return self.step, phase, self.groups, self.rows.filter


@dataclass(frozen=True)
class AdjacentScans:
    """Scans of one shape whose windows touch. They are one grouping set."""

    scans: Sequence[Scan]
    window: Window


class SharedPass:
    """The statement for several series, and the way from its answer to each scan's own rows."""

    def __init__(self, series: Sequence[AdjacentScans]) -> None:
        self.scans = [scan for each in series for scan in each.scans]
        self.window = _spanning(each.window for each in series)
        self.rows = self.scans[0].rows.unfiltered().during(self.window)
        self.measures = [measure for scan in self.scans for measure in scan.measures]
        self._series = series
        self._aggregates = list(dict.fromkeys(measure.sql for measure in self.measures))
        self._groups = list(dict.fromkeys(sql for scan in self.scans for sql in scan.groups))

    def sql(self) -> str:
        """A row of its answer holds a period for each series, then the groups, then the aggregates.

        A period is NULL in the rows of all other series.
        """
        rows = self.rows
        filters = list(dict.fromkeys(scan.rows.filter for scan in self.scans))
        if all(filters):
            rows = rows.where(any_of(filters))
        periods = [self._period_sql(series, has_one_filter=len(filters) == 1) for series in self._series]
        if len(self._series) == 1:
            keys = [*periods, *self._groups]
            return rows.select([*keys, *self._aggregates], by=keys, limit=MAX_GROUPS + 1)

        # Some engines take only names in GROUPING SETS.
        names = []
        for number, sql in enumerate([*periods, *self._groups]):
            # PostgreSQL confuses two names for one column here, unless each is an expression.
            rows = rows.adding(f"dv_by{number}", f"CASE WHEN 1 = 1 THEN {sql} END")
            names.append(rows.engine.quote(f"dv_by{number}"))
        period_names = names[: len(periods)]
        sets = []
        for period, series in zip(period_names, self._series, strict=True):
            groups = [names[self._place_of_group(sql)] for sql in series.scans[0].groups]
            sets.append(f"({', '.join([period, *groups])})")
        return rows.select(
            [*names, *self._aggregates],
            by=[f"GROUPING SETS ({', '.join(sets)})"],
            having=any_of(f"{name} IS NOT NULL" for name in period_names),
            limit=MAX_GROUPS + 1,
        )

    def _period_sql(self, series: AdjacentScans, has_one_filter: bool) -> str:
        """A row's period, or NULL if the series does not want the row."""
        first = series.scans[0]
        rows = first.rows.during(series.window)
        sql = rows.grouping(first.step).sql
        if rows.filter and not has_one_filter:
            sql = f"CASE WHEN {rows.filter} THEN {sql} END"
        if series.window != self.window:
            sql = f"CASE WHEN {rows.period} THEN {sql} END"
        return sql

    def _place_of_group(self, sql: str) -> int:
        return len(self._series) + self._groups.index(sql)

    def values(self, found: Sequence[Row]) -> dict[Measure, dict[Key, Any]]:
        """The measures' values, from the statement's rows. Those that are left out need their own scan."""
        if len(found) > MAX_GROUPS:
            return {}
        values: dict[Measure, dict[Key, Any]] = {}
        for place, series in enumerate(self._series):
            first = series.scans[0]
            period = first.rows.during(series.window).grouping(first.step)
            own = [row for row in found if row[place] is not None]
            starts = {stored: period.decode(stored) for stored in {row[place] for row in own}}
            # A date key such as 20260231 may lie inside a window, but is in none of its periods.
            if None not in starts.values():
                for scan in series.scans:
                    values |= self._values_of(scan, own, place, starts)
        return values

    def _values_of(
        self, scan: Scan, found: Sequence[Row], period_place: int, starts: dict[Any, datetime]
    ) -> dict[Measure, dict[Key, Any]]:
        """Cut the rows of a series down to those that the scan's own statement would give."""
        places = []
        groupings = []
        for grouping in scan.by:
            if isinstance(grouping.dimension, timedelta):
                places.append(period_place)
                groupings.append(replace(grouping, decode=starts.__getitem__))
            else:
                places.append(self._place_of_group(grouping.sql))
                groupings.append(grouping)
        first_aggregate = len(self._series) + len(self._groups)
        places += [first_aggregate + self._aggregates.index(measure.sql) for measure in scan.measures]

        begin = _wall_time(scan.window.start)
        end = _wall_time(scan.window.end)
        wanted = {stored for stored, start in starts.items() if begin <= start < end}
        rows = [tuple(map(row.__getitem__, places)) for row in found if row[period_place] in wanted]
        # Without groups, an aggregate of no rows has a value too, which the database must give.
        if not scan.by and len(rows) != 1:
            return {}
        return dict(zip(scan.measures, by_group(rows, groupings, len(scan.measures)), strict=True))


def shared_passes(measures: Iterable[Measure]) -> list[SharedPass]:
    """The passes that each save at least one scan. Measures that are in none are left to the caller."""
    by_scan = _grouped(filter(_can_share, measures), lambda each: (each.rows, each.by, each.alone))
    passes: list[SharedPass] = []
    for scans in _grouped(map(Scan, by_scan), _family):
        series = [each for alike in _grouped(scans, lambda scan: scan.shape) for each in _series_of(alike)]
        passes += map(SharedPass, _of_similar_extent(series))
    return [each for each in passes if len(each.scans) > 1 and _fits_in_a_statement(each)]


def _can_share(measure: Measure) -> bool:
    """Whether its window consists of whole periods."""
    window = measure.rows.window
    if not (window and measure.rows.period and window.length):
        return False
    if _is_ambiguous(window.start) or _is_ambiguous(window.end):
        return False
    # Only its own statement shows whether a user's expression is an aggregate at all.
    if not (measure.function or measure.by):
        return False
    steps = [grouping.dimension for grouping in measure.by if isinstance(grouping.dimension, timedelta)]
    return len(steps) <= 1 and not any(window.length % step for step in steps)


def _is_ambiguous(moment: datetime) -> bool:
    """Whether the clocks skip or repeat this time, so that a period may lie partly outside the window."""
    return moment.replace(fold=0).utcoffset() != moment.replace(fold=1).utcoffset()


def _family(scan: Scan) -> object:
    """Equal for the scans that may be in one pass."""
    rows = scan.rows
    # Every aggregate of a pass is computed for each of its rows and groupings. So a day's many rules stay
    # out of a series' long pass, and a distinct count, which needs a sort, out of any other.
    groups = None if scan.measures[0].is_series else scan.groups
    sorts = any(measure.distinct for measure in scan.measures) and not rows.relation.is_small
    shape = None if rows.engine.has_grouping_sets else scan.shape
    timeless = rows.unfiltered().during(None)
    return timeless, rows.relation.time_column(scan.window.by_load_time), groups, sorts, shape


def _series_of(scans: Sequence[Scan]) -> list[AdjacentScans]:
    """Merge the scans whose windows touch or overlap. The days between any others are not read."""
    series: list[AdjacentScans] = []
    for scan in sorted(scans, key=lambda scan: scan.window.start):
        if series and scan.window.start <= series[-1].window.end:
            last = series.pop()
            series.append(AdjacentScans([*last.scans, scan], _spanning([last.window, scan.window])))
        else:
            series.append(AdjacentScans([scan], scan.window))
    return series


def _of_similar_extent(series: Sequence[AdjacentScans]) -> list[list[AdjacentScans]]:
    """First-fit packing of the series into passes, the longest first."""
    passes: list[list[AdjacentScans]] = []
    for each in sorted(series, key=lambda each: each.window.length, reverse=True):
        for members in passes:
            extent = _spanning(member.window for member in [*members, each]).length
            is_similar = each.window.length > MIN_PART_OF_A_PASS * extent
            if is_similar and len(members) < MAX_SERIES_IN_A_PASS:
                members.append(each)
                break
        else:
            passes.append([each])
    return passes


def _fits_in_a_statement(shared: SharedPass) -> bool:
    return len({measure.sql for measure in shared.measures}) <= MAX_MEASURES_IN_A_STATEMENT


def _grouped(items: Iterable[Any], key: Callable[[Any], object]) -> list[list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _spanning(windows: Iterable[Window]) -> Window:
    windows = list(windows)
    start = min(window.start for window in windows)
    end = max(window.end for window in windows)
    return Window(start, end, windows[0].by_load_time)


def _wall_time(moment: datetime) -> datetime:
    """Periods are keyed by their start in local time."""
    return moment.replace(tzinfo=None)
