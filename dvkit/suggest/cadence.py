"""Finds a table's time column and how often its rows arrive, from one pass that counts rows by day."""

import statistics
from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import pairwise

from dvkit.checks.base.scope import Scope
from dvkit.checks.base.workdays import is_among
from dvkit.errors import DvkitError
from dvkit.query.measure import Measure, count
from dvkit.query.profile import ColumnProfile, profile_first_rows
from dvkit.query.request import together
from dvkit.tables.name_words import entity_name, has_word
from dvkit.tables.personal import is_personal
from dvkit.tables.rows import Grouping, Rows
from dvkit.tables.table import WEEKDAYS, Table
from dvkit.tables.time_column import Months
from dvkit.tables.window import DAY, Window

# Long enough to see three monthly loads.
DAYS_STUDIED = 98
MAX_COLUMNS_TRIED = 3
FIRST_ROWS = 200
MIN_DAYS_LOADED = 3
# With fewer rows than this, a day or a week is now and then empty by chance.
MIN_ROWS_IN_A_PERIOD = 6
MAX_SHARE_OF_MISSED_DAYS = 0.1
MAX_SHARE_UNDATED = 0.05
MAX_SHARE_IN_THE_FUTURE = 0.005
WEEK = 7

_DATE_WORDS = r"date|day|dt|time|timestamp|ts|at|\w*datum|tag|zeit\w*|fecha|data"
_NOT_OF_ARRIVAL = r"valid|effective|expir\w*|due|end|until|to"
_REWRITTEN = "updated?|modified|changed|last"
_LATER_STEPS = r"ship\w*|deliver\w*|paid|closed|cancel\w*|returned|commit|receipt|planned|scheduled"
_LOADING = r"load\w*|ldts|ingest\w*|import\w*|insert\w*|batch|etl|extract\w*|delivery"


@dataclass(frozen=True)
class LoadCadence:
    column: str
    period: int | None
    """The days that a check reads at once: 1 or 7. None where rows come too seldom for either."""
    days_off: list[str]
    """The weekdays, and `holidays`, on which no rows come."""
    missed: list[date]
    """The other days without rows."""
    longest_wait: int
    """In days, between two loads or since the last."""
    rows_a_day: float


@dataclass(frozen=True)
class DayCounts:
    """How the rows are spread by one column."""

    column: str
    by_day: Counter[date]
    undated: int
    in_future: int


def is_fact(table: str) -> bool:
    return has_word(table, "fact|facts|fct|mart|agg")


def is_named_as_calendar(table: str) -> bool:
    return entity_name(table) in ("date", "day", "time", "calendar")


async def count_by_day(table: Table, scope: Scope) -> tuple[int, list[DayCounts]]:
    """The number of rows, and their spread by each of the likeliest time columns, likeliest first."""
    rows = scope.whole(table)
    studied = Window.of_day(scope.date, scope.zone).with_past(DAYS_STUDIED - 1)
    # Rows after an earlier `--date` are only later loads.
    today = max(scope.date + DAY, datetime.now(scope.zone).date())
    # A year of days, from the day after tomorrow.
    future = Window.of_day(today + 365 * DAY, scope.zone).with_past(363)

    groupings = []
    conditions = []
    for name in await _time_candidates(rows):
        try:
            time = scope.whole(table.replace(time=name)).relation.time_column()
        except DvkitError:
            continue
        if isinstance(time, Months):
            continue
        day, decode = time.period(studied, DAY)
        groupings.append(Grouping(name, f"CASE WHEN {time.between(studied)} THEN {day} END", decode))
        conditions += [f"({time.undated()})", time.between(future)]
        if len(groupings) == MAX_COLUMNS_TRIED:
            break
    if not groupings:
        return await count(rows), []

    measures = [Measure(rows, "count", "*", tuple(groupings), where) for where in (None, *conditions)]
    try:
        groups, *by_condition = await together(*measures)
    except DvkitError:
        # A column that only looked like a date.
        return await count(rows), []
    # Each column has two conditions.
    undated_counts = by_condition[0::2]
    future_counts = by_condition[1::2]
    spreads = []
    for place, grouping in enumerate(groupings):
        by_day: Counter[date] = Counter()
        for days, found in groups.items():
            if days[place]:
                by_day[days[place].date()] += found
        undated = sum(undated_counts[place].values())
        in_future = sum(future_counts[place].values())
        spreads.append(DayCounts(str(grouping.dimension), by_day, undated, in_future))
    return sum(groups.values()), spreads


async def _time_candidates(rows: Rows) -> list[str]:
    """The columns that may date a row, those of a row's first event first."""
    columns = [
        column
        for column in map(rows.relation.columns.__getitem__, rows.relation.own)
        if not has_word(column.name, _NOT_OF_ARRIVAL) and not is_personal(rows.name, column, ())
    ]
    untyped = [column.name for column in columns if column.kind in ("text", "integer")]
    first_rows = await profile_first_rows(rows, untyped, FIRST_ROWS)
    dated = [column for column in columns if column.temporal or _looks_dated(first_rows.get(column.name))]
    dated.sort(key=lambda column: (has_word(column.name, _REWRITTEN), has_word(column.name, _LATER_STEPS)))
    return [column.name for column in dated]


def _looks_dated(profile: ColumnProfile | None) -> bool:
    if not profile or profile.high is None:
        return False
    text = str(profile.high)
    if text[:4].isdigit() and text[4:5] in ("-", "/"):
        return True
    return text.isdigit() and len(text) >= len("20260311") and has_word(profile.name, _DATE_WORDS)


def choose_cadence(
    table: str, total: int, spreads: list[DayCounts], files: int, scope: Scope
) -> LoadCadence | None:
    """None if the table is not being loaded. `files` is the number of files that it is read from."""
    cadences = [_cadence(spread, scope) for spread in spreads if _shows_loads(table, total, spread, scope)]
    for cadence in cadences:
        # Rows of all days that arrive once a week are all read only if they are dated by their arrival.
        if has_word(cadence.column, _LOADING) and cadence.period == WEEK:
            return cadence
    best = min(cadences, key=lambda cadence: (cadence.period is None, cadence.period), default=None)
    if best and best.period == 1 and files > 1:
        days_in_a_file = round(total / files / best.rows_a_day)
        if abs(days_in_a_file - WEEK) <= 1:
            # The rows are dated by the day, but are delivered in weekly files.
            return replace(best, period=WEEK, days_off=[], missed=[], longest_wait=WEEK)
    return best


def _shows_loads(table: str, total: int, spread: DayCounts, scope: Scope) -> bool:
    """Whether the column's dates look like those of loads that still go on."""
    days = sorted(spread.by_day)
    if len(days) < MIN_DAYS_LOADED or spread.undated > MAX_SHARE_UNDATED * total:
        return False
    # A calendar or a plan reaches into the future, and says nothing of loads.
    if spread.in_future > MAX_SHARE_IN_THE_FUTURE * total:
        return False
    if is_named_as_calendar(table) and not is_fact(table) and max(spread.by_day.values()) == 1:
        return False
    return (scope.date - days[-1]).days <= max(_longest_gap(days) + 1, WEEK)


def _longest_gap(days: list[date]) -> int:
    return max((later - earlier).days for earlier, later in pairwise(days))


def _cadence(spread: DayCounts, scope: Scope) -> LoadCadence:
    by_day = spread.by_day
    loaded = sorted(by_day)
    days = [loaded[0] + DAY * offset for offset in range((scope.date - loaded[0]).days + 1)]
    wait = _longest_gap([*loaded, scope.date])
    rows_a_day = by_day.total() / ((loaded[-1] - loaded[0]).days + 1)
    seldom = LoadCadence(spread.column, None, [], [], wait, rows_a_day)
    if has_word(spread.column, _REWRITTEN):
        # Rows move from day to day, so earlier days cannot be compared.
        return seldom

    days_off = _days_off(by_day, days, scope.holidays)
    expected = [day for day in days if not is_among(day, tuple(days_off), scope.holidays)]
    missed = [day for day in expected if not by_day[day]]
    is_nearly_every_day = len(missed) <= MAX_SHARE_OF_MISSED_DAYS * len(expected)
    works_most_weekdays = len(set(days_off) & set(WEEKDAYS)) <= 2
    if works_most_weekdays and is_nearly_every_day and _is_steady([by_day[day] for day in expected]):
        return replace(seldom, period=1, days_off=days_off, missed=missed)

    weeks = [sum(by_day[day] for day in days[start : start + WEEK]) for start in range(len(days) - WEEK + 1)]
    if all(weeks) and _is_steady(weeks):
        return replace(seldom, period=WEEK)
    return seldom


def _days_off(by_day: Counter[date], days: list[date], holidays: str | None) -> list[str]:
    never_loaded = {day.weekday() for day in days} - {day.weekday() for day in by_day}
    days_off = [WEEKDAYS[weekday] for weekday in sorted(never_loaded)]
    if holidays:
        on_holidays = [by_day[day] for day in days if is_among(day, ("holidays",), holidays)]
        # A load that skips some weekdays is likely to skip holidays too, even if none has been seen.
        if days_off or not all(on_holidays):
            days_off.append("holidays")
    return days_off


def _is_steady(counts: list[int]) -> bool:
    """Whether an empty period would be no chance: there are many rows, or about as many every time."""
    filled = [found for found in counts if found]
    if not filled:
        return False
    return statistics.median(filled) >= MIN_ROWS_IN_A_PERIOD or 2 * min(filled) > max(filled)
