"""One pass over a stretch of days, for measures that would each read nearly the same days.

Two trends and a distribution that are rechecked for three days ask for twelve overlapping windows. One
statement reads all those days once, grouped by period, and each measure takes its own periods from the
answer. Different groupings become GROUPING SETS. Every figure is the database's own aggregate of one group,
so this holds for distinct counts and medians too.

`shared_passes` plans in three steps. Measures with the same rows and groups make a `Scan`. Scans that differ
only in their windows make a `ScanSet`. Sets over similar days make a `SharedPass`, which is one
statement. The scanner sends its `sql` and gives the answer to its `values`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, TypeVar

from dvkit.engines.base import Row
from dvkit.query.groups import by_group
from dvkit.query.measure import MAX_GROUPS, MAX_MEASURES_IN_A_STATEMENT, Key, Measure
from dvkit.tables.rows import Grouping, Rows, any_of
from dvkit.tables.window import Window

T = TypeVar("T")

# Each grouping costs CPU for every row of its pass, so it joins one only if it needs this part of the rows.
MIN_PART_OF_A_PASS = 0.5
# Engines limit the arguments of GROUPING SETS, and keep a hash table for each set.
MAX_SETS_IN_A_PASS = 16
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
class ScanSet:
    """Scans of one shape whose windows touch or overlap. They are one grouping set of the statement."""

    scans: Sequence[Scan]
    window: Window
    """It spans those of the scans."""

    @property
    def rows(self) -> Rows:
        return self.scans[0].rows.during(self.window)

    @property
    def by_period(self) -> Grouping:
        return self.rows.grouping(self.scans[0].step)


class SharedPass:
    """Writes one statement for several grouping sets, and splits its answer among their measures."""

    def __init__(self, sets: Sequence[ScanSet]) -> None:
        self.scans = [scan for scan_set in sets for scan in scan_set.scans]
        self.window = _spanning(scan_set.window for scan_set in sets)
        self.rows = self.scans[0].rows.unfiltered().during(self.window)
        self.measures = [measure for scan in self.scans for measure in scan.measures]
        self._sets = sets
        self._aggregates = list(dict.fromkeys(measure.sql for measure in self.measures))
        self._groups = list(dict.fromkeys(sql for scan in self.scans for sql in scan.groups))

    def sql(self) -> str:
        """A row of its answer holds a period for each set, then the groups, then the aggregates.

        A period is NULL in the rows of all other sets.
        """
        rows = self.rows
        filters = list(dict.fromkeys(scan.rows.filter for scan in self.scans))
        if all(filters):
            rows = rows.where(any_of(filters))
        has_one_filter = len(filters) == 1
        periods = [self._period_sql(scan_set, has_one_filter) for scan_set in self._sets]
        keys = [*periods, *self._groups]
        if len(self._sets) == 1:
            return rows.select([*keys, *self._aggregates], by=keys, limit=MAX_GROUPS + 1)

        # Some engines take only names in GROUPING SETS.
        names = []
        for number, sql in enumerate(keys):
            # PostgreSQL confuses two names for one column here, unless each is an expression.
            rows = rows.adding(f"dv_by{number}", f"CASE WHEN 1 = 1 THEN {sql} END")
            names.append(rows.engine.quote(f"dv_by{number}"))
        period_names = names[: len(periods)]
        sets = []
        for period, scan_set in zip(period_names, self._sets, strict=True):
            groups = [names[self._position_of_group(sql)] for sql in scan_set.scans[0].groups]
            sets.append(f"({', '.join([period, *groups])})")
        return rows.select(
            [*names, *self._aggregates],
            by=[f"GROUPING SETS ({', '.join(sets)})"],
            having=any_of(f"{name} IS NOT NULL" for name in period_names),
            limit=MAX_GROUPS + 1,
        )

    def _period_sql(self, scan_set: ScanSet, has_one_filter: bool) -> str:
        """A row's period, or NULL if the set does not want the row."""
        rows = scan_set.rows
        sql = scan_set.by_period.sql
        if rows.filter and not has_one_filter:
            sql = f"CASE WHEN {rows.filter} THEN {sql} END"
        if scan_set.window != self.window:
            sql = f"CASE WHEN {rows.period} THEN {sql} END"
        return sql

    def _position_of_group(self, sql: str) -> int:
        return len(self._sets) + self._groups.index(sql)

    def values(self, found: Sequence[Row]) -> dict[Measure, dict[Key, Any]]:
        """The measures' values, from the statement's rows. Those that are left out need their own scan."""
        if len(found) > MAX_GROUPS:
            return {}
        values: dict[Measure, dict[Key, Any]] = {}
        for position, scan_set in enumerate(self._sets):
            own = [row for row in found if row[position] is not None]
            stored_periods = {row[position] for row in own}
            decode = scan_set.by_period.decode
            starts = {stored: decode(stored) for stored in stored_periods}
            # A date key such as 20260231 may lie inside a window, but is in none of its periods.
            if None not in starts.values():
                for scan in scan_set.scans:
                    values |= self._values_of(scan, own, position, starts)
        return values

    def _values_of(
        self, scan: Scan, found: Sequence[Row], period_position: int, starts: dict[Any, datetime]
    ) -> dict[Measure, dict[Key, Any]]:
        """Cut a set's rows and columns down to those that the scan's own statement would give.

        `starts` has the start of each period, by the value that the database gave for it.
        """
        positions = []
        groupings = []
        for grouping in scan.by:
            if isinstance(grouping.dimension, timedelta):
                positions.append(period_position)
                groupings.append(replace(grouping, decode=starts.__getitem__))
            else:
                positions.append(self._position_of_group(grouping.sql))
                groupings.append(grouping)
        first_aggregate = len(self._sets) + len(self._groups)
        positions += [first_aggregate + self._aggregates.index(measure.sql) for measure in scan.measures]

        begin = _wall_time(scan.window.start)
        end = _wall_time(scan.window.end)
        wanted = {stored for stored, start in starts.items() if begin <= start < end}
        rows = [tuple(map(row.__getitem__, positions)) for row in found if row[period_position] in wanted]
        # Without groups, an aggregate of no rows has a value too, which the database must give.
        if not scan.by and len(rows) != 1:
            return {}
        return dict(zip(scan.measures, by_group(rows, groupings, len(scan.measures)), strict=True))


def shared_passes(measures: Iterable[Measure]) -> list[SharedPass]:
    """The passes that each save at least one scan. Measures that are in none are left to the caller."""
    shareable = [measure for measure in measures if _can_share(measure)]
    by_scan = _grouped(shareable, lambda measure: (measure.rows, measure.by, measure.alone))
    scans = [Scan(scan_measures) for scan_measures in by_scan]

    passes = []
    for compatible in _grouped(scans, _pass_key):
        sets = []
        for same_shape in _grouped(compatible, lambda scan: scan.shape):
            sets += _merge_adjacent(same_shape)
        passes += [SharedPass(members) for members in _pack_into_passes(sets)]
    return [shared for shared in passes if len(shared.scans) > 1 and _fits_in_a_statement(shared)]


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


def _pass_key(scan: Scan) -> object:
    """Equal for the scans that may be in one pass."""
    rows = scan.rows
    # Every aggregate of a pass is computed for each of its rows and groupings. So a day's many rules stay
    # out of a series' long pass, and a distinct count, which needs a sort, out of any other.
    groups = None if scan.measures[0].is_series else scan.groups
    sorts = any(measure.distinct for measure in scan.measures) and not rows.relation.is_small
    shape = None if rows.engine.has_grouping_sets else scan.shape
    whole_table = rows.unfiltered().during(None)
    time_column = rows.relation.time_column(scan.window.by_load_time)
    return whole_table, time_column, groups, sorts, shape


def _merge_adjacent(scans: Sequence[Scan]) -> list[ScanSet]:
    """Merge the scans whose windows touch or overlap. The days between any others are not read."""
    sets: list[ScanSet] = []
    for scan in sorted(scans, key=lambda scan: scan.window.start):
        if sets and scan.window.start <= sets[-1].window.end:
            last = sets.pop()
            sets.append(ScanSet([*last.scans, scan], _spanning([last.window, scan.window])))
        else:
            sets.append(ScanSet([scan], scan.window))
    return sets


def _pack_into_passes(sets: Sequence[ScanSet]) -> list[list[ScanSet]]:
    """First-fit packing of the sets into passes, the longest first."""
    passes: list[list[ScanSet]] = []
    for each in sorted(sets, key=lambda each: each.window.length, reverse=True):
        for members in passes:
            extent = _spanning(member.window for member in [*members, each]).length
            is_similar = each.window.length > MIN_PART_OF_A_PASS * extent
            if is_similar and len(members) < MAX_SETS_IN_A_PASS:
                members.append(each)
                break
        else:
            passes.append([each])
    return passes


def _fits_in_a_statement(shared: SharedPass) -> bool:
    return len({measure.sql for measure in shared.measures}) <= MAX_MEASURES_IN_A_STATEMENT


def _grouped(items: Iterable[T], key: Callable[[T], object]) -> list[list[T]]:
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
