"""A measure's figures for each earlier period and group, from the table itself or from history."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from functools import partial
from typing import Any

import numpy as np

from dvkit.analysis.arrays import Floats
from dvkit.analysis.evidence.base import with_past
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.errors import DvkitError
from dvkit.query.formula import COUNT, Figures
from dvkit.query.measure import Key
from dvkit.query.request import together
from dvkit.query.series import FROM_TABLE, ByPeriod, Series, SeriesReader
from dvkit.tables.rows import Dimension, Rows
from dvkit.tables.window import DAY, Step, Window

MAX_FIGURES = 5_000_000
# The weight of each weekday is learned from so many weeks.
WEEKS_WEIGHED = 18
# A first period with less than this part of any later one's rows is partial, as six days of a week are.
MIN_FIRST_PERIOD = 0.9

Entries = dict[Key, tuple[float, float]]
"""The figure and its number of rows, by the period's start and the group."""


@dataclass(frozen=True, eq=False)
class Past:
    """Arrays of [periods, groups], oldest first, that end with the judged period. NaN is "not known"."""

    times: Sequence[datetime]
    keys: Sequence[Key]
    values: Floats
    rows: Floats
    latest: Figures
    """The judged period's exact figures."""
    failed: tuple[date, ...] = ()
    """The days of the latest recorded failures, which keep a change open."""
    weekdays: Floats | None = None
    """For amounts in calendar periods, each group's mean figure from Monday to Sunday, as [7, groups]."""

    @property
    def known(self) -> int:
        """How many earlier periods have a figure."""
        return int(np.isfinite(self.values[:-1]).any(axis=1).sum())

    def until(self, start: datetime) -> "Past":
        """As it was when the period that starts then was the last."""
        end = self.times.index(start) + 1
        return replace(self, times=self.times[:end], values=self.values[:end], rows=self.rows[:end])

    def of_rows(self) -> "Past":
        """The same, with the numbers of rows as its figures."""
        return replace(self, values=np.where(np.isnan(self.values), np.nan, self.rows))

    def memo(self) -> list[list[Any]]:
        """The judged period as plain data, for `past_from_history` to read on later days."""
        return [
            [list(key), float(value), int(rows)]
            for key, value, rows in zip(self.keys, self.values[-1], self.rows[-1], strict=True)
            if key in self.latest and np.isfinite(value)
        ]


def start_of(window: Window) -> datetime:
    """The window's start in local time, by which periods are keyed."""
    return window.start.replace(tzinfo=None)


def series_of(level: LevelEvidence, by: Sequence[str], step: Step, label: str) -> Series:
    """The measure in each group and period of its rows."""
    rows = level.rows
    aggregates = level.measure.aggregates()
    expressions = [sql for each in aggregates for sql in (each.argument, each.where) if sql]
    shows = [rows.column(name) for name in by]
    shows += [column for each in aggregates if each.function != "count" for column in each.reads(rows)]
    return Series(
        rows,
        step,
        partial(_read_by_period, level, by),
        expressions=[*expressions, *(rows.grouping(name).sql for name in by)],
        method=repr(level.measure),
        shows=shows,
        label=lambda groups: label,
        is_sensitive=level.measure.is_sensitive,
        is_additive=level.measure.additive,
        has_total=level.measure.additive,
    )


async def _read_by_period(level: LevelEvidence, by: Sequence[str], rows: Rows, step: Step) -> ByPeriod:
    figures, entries = await _read(replace(level, rows=rows), [step, *by])
    found: ByPeriod = {}
    for key, (_, count) in entries.items():
        found.setdefault(key[0], []).append((*key[1:], figures[key], count))
    return found


async def fetch_past(
    now: LevelEvidence,
    baseline: LevelEvidence | None,
    by: Sequence[str],
    last: Window,
    periods: int,
    *,
    reader: SeriesReader = FROM_TABLE,
    label: str = "",
    failed: Sequence[date] = (),
) -> Past:
    """The past of the table or of its baseline, as the reader gives it. The rest is as in `Series`."""
    source = baseline or now
    start = start_of(last)
    span = with_past(last, periods)
    periods = last.periods_since(span.start)
    rows = source.rows.during(replace(span, end=last.start) if baseline else span)
    series = series_of(replace(source, rows=rows), by, last.step, label)
    reading = reader.read(replace(series, failed=failed))
    # The judged period is read on its own where the grouped statement cannot give it.
    today: tuple[Figures, Entries] | None = None
    if baseline:
        by_period, today = await together(reading, _read(now, by))
    else:
        by_period = await reading
    entries: Entries = {
        (period, *row[:-2]): (float(row[-2]), row[-1])
        for period, groups in by_period.items()
        for row in groups
    }
    if last.calendar:
        # These rows lie between the parts that are compared, as the 20th does for a month up to its 11th.
        entries = {key: entry for key, entry in entries.items() if key[0] is not None}
    if any(key[0] is None for key in entries):
        # Rows with a date such as 20260231 teach nothing, but may lie inside the judged period's bounds.
        entries = {key: entry for key, entry in entries.items() if key[0] not in (None, start)}
        today = today or await _read(now.during(last), by)
    if last.length > DAY:
        entries = _without_partial_first_period(entries, start)
    loaded_periods = {key[0] for key in entries}
    if today:
        latest, by_group = today
        entries |= _in_period(start, by_group)
    else:
        latest = {row[:-2]: row[-2] for row in by_period.get(start, ())}
    times = last.starts(periods + 1)
    if not rows.relation.table.snapshot:
        # No rows is a figure too, but not after a baseline has ended, nor between snapshots.
        end = max(loaded_periods, default=start) if baseline else start
        loaded_periods = {each for each in times if each <= end}
    past = _as_arrays(now, by, times, entries, loaded_periods, latest)
    if last.calendar and now.measure.is_amount:
        return replace(past, weekdays=await _weekday_means(source, by, past.keys, last))
    return past


async def _weekday_means(
    source: LevelEvidence, by: Sequence[str], keys: Sequence[Key], judged: Window
) -> Floats:
    """The `Past.weekdays` of the weeks before the judged period."""
    weeks = Window(judged.start - WEEKS_WEIGHED * 7 * DAY, judged.start)
    _, entries = await _read(source.during(weeks), [DAY, *by])
    group_index = {key: n for n, key in enumerate(keys)}
    totals = np.zeros((7, len(keys)))
    for key, (value, _) in entries.items():
        day = key[0]
        if day and key[1:] in group_index and np.isfinite(value):
            totals[day.weekday(), group_index[key[1:]]] += value
    return np.abs(totals) / WEEKS_WEIGHED


def _without_partial_first_period(entries: Entries, judged: datetime) -> Entries:
    """A table seldom begins on the first day of a week, and the part would pass for growth."""
    rows: dict[datetime, float] = defaultdict(float)
    for key, (_, count) in entries.items():
        rows[key[0]] += count
    first, *later = sorted(rows.keys() - {judged}) or [judged]
    if later and rows[first] < MIN_FIRST_PERIOD * min(rows[each] for each in later):
        return {key: entry for key, entry in entries.items() if key[0] != first}
    return entries


async def past_from_history(
    now: LevelEvidence, by: Sequence[str], day: date, memos: Mapping[date, Any], days: int
) -> Past:
    """The past of a table without a time, as earlier runs saw it."""
    for column in map(now.rows.column, by):
        if column.sensitive:
            raise DvkitError(f"{column.name} is sensitive, so history cannot keep it. Give the table a time.")
    latest, today = await _read(now, by)
    times = [datetime.combine(day - DAY * n, time()) for n in range(days, -1, -1)]
    kept = {each: memos[each.date()] for each in times[:-1] if memos.get(each.date()) is not None}
    entries: Entries = {}
    for start, memo in kept.items():
        for key, value, rows in memo:
            entries[start, *key] = (value, rows)
    entries |= _in_period(times[-1], today)
    return _as_arrays(now, by, times, entries, set(kept), latest)


async def without_past(now: LevelEvidence, by: Sequence[str], period: Window) -> Past:
    """The judged period without any past."""
    latest, today = await _read(now, by)
    start = start_of(period)
    return _as_arrays(now, by, [start], _in_period(start, today), set(), latest)


def _in_period(start: datetime, by_group: Entries) -> Entries:
    return {(start, *key): entry for key, entry in by_group.items()}


async def _read(level: LevelEvidence, by: Sequence[Dimension]) -> tuple[Figures, Entries]:
    """Each group's exact figure, and the same as a float with its number of rows."""
    rows = level.rows
    where = None
    if not any(isinstance(each, str) for each in by):
        # Periods in which no row meets the check's `where` then show as 0, even before the first that does.
        where = rows.filter
        rows = rows.unfiltered()
    figures, counts = await together(
        level.measure.over(rows, by, where=where), COUNT.over(rows, by, where=where)
    )
    if any(figure.exact is not None and not figure.is_number for figure in figures.values()):
        raise DvkitError("The measure must be a number. For the age of the latest row, use freshness.")
    if level.measure.is_amount:
        figures = {key: figure.or_zero() for key, figure in figures.items()}
    return figures, {key: (float(figure), float(counts[key])) for key, figure in figures.items()}


def _as_arrays(
    now: LevelEvidence,
    by: Sequence[str],
    times: Sequence[datetime],
    entries: Entries,
    loaded_periods: set[datetime],
    latest: Figures,
) -> Past:
    """In `loaded_periods`, a group that has begun and has no rows has an amount of 0."""
    first = min((key[0] for key in entries), default=times[-1])
    times = times[min(times.index(first), len(times) - 2) :]
    keys = sorted({key[1:] for key in entries}, key=repr) if by else [()]
    if len(times) * len(keys) > MAX_FIGURES:
        raise DvkitError(
            f"{now.rows.name} has {len(keys):,} groups by {', '.join(by)} in {len(times):,} periods: "
            f"more than {MAX_FIGURES:,} figures. Group more coarsely, or give a shorter lookback."
        )
    period_index = {start: n for n, start in enumerate(times)}
    group_index = {key: n for n, key in enumerate(keys)}
    positions = ([period_index[key[0]] for key in entries], [group_index[key[1:]] for key in entries])
    shape = (len(times), len(keys))
    values = np.full(shape, np.nan)
    values[positions] = [value for value, _ in entries.values()]
    rows = np.zeros(shape)
    rows[positions] = [count for _, count in entries.values()]
    seen = np.zeros(shape, bool)
    seen[positions] = True
    if now.measure.is_amount:
        is_loaded = np.array([each in loaded_periods for each in times[:-1]] + [True])
        has_begun = np.logical_or.accumulate(seen)
        values[has_begun & ~seen & is_loaded[:, None]] = 0
    return Past(times, keys, values, rows, latest)
