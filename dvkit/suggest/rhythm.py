"""Whether a table is still being loaded: by which column, and on which days."""

import statistics
from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise

from dvkit.checks.base.scope import Scope
from dvkit.errors import DvkitError
from dvkit.query.measure import aggregate, count
from dvkit.query.request import together
from dvkit.suggest.names import says, thing
from dvkit.suggest.profile import ColumnProfile, Profile
from dvkit.tables.table import WEEKDAYS, Table
from dvkit.tables.window import DAY, Window

DAYS_STUDIED = 56
LEAST_DAYS_LOADED = 5
MOST_COLUMNS_TRIED = 3
ROWS_NEVER_ZERO_BY_CHANCE = 10
ROWS_SELDOM_ZERO_BY_CHANCE = 6
SHARE_OF_ODD_DAYS = 0.1
SHARE_UNDATED = 0.05
_NOT_OF_LOADING = "valid|effective|expir\\w*|due|end|until|to|planned|scheduled"
_REWRITTEN = "updated?|modified|changed|last"
_LATER_STEPS = "ship\\w*|deliver\\w*|paid|closed|cancel\\w*|returned|commit|receipt"


@dataclass(frozen=True)
class Rhythm:
    column: str
    is_daily: bool
    """Whether every day brings rows that then keep their time, so that days can be checked one by one."""
    rows_a_day: float
    """On the quietest weekday that has any."""
    days_off: list[str]
    longest_wait: int
    """In days, between loads or since the last."""
    has_undated: bool


async def find_rhythm(table: Table, profile: Profile, scope: Scope) -> Rhythm | None:
    if thing(table.name) in ("date", "day", "time", "calendar"):
        return None
    candidates = [each for each in profile.columns if _may_be_the_time(each, profile.rows, scope.date)]
    candidates.sort(key=lambda each: (says(each.name, _REWRITTEN), says(each.name, _LATER_STEPS)))
    found = await together(
        *(_rhythm(table, each.name, profile, scope) for each in candidates[:MOST_COLUMNS_TRIED])
    )
    return min(filter(None, found), key=lambda rhythm: not rhythm.is_daily, default=None)


def _may_be_the_time(each: ColumnProfile, rows: int, today: date) -> bool:
    if each.sensitive or each.filled < (1 - SHARE_UNDATED) * rows or says(each.name, _NOT_OF_LOADING):
        return False
    if isinstance(each.high, date):
        return each.high.toordinal() > today.toordinal() - DAYS_STUDIED
    if each.column.kind == "text":
        return next(iter(each.formats), "").startswith(("9-9-9", "9/9/9")) or (
            list(each.formats) == ["9"] and says(each.name, "date|day|dt")
        )
    return each.column.temporal or (
        each.column.numeric and says(each.name, "date|day|dt|time|timestamp|ts|at")
    )


async def _rhythm(table: Table, column: str, profile: Profile, scope: Scope) -> Rhythm | None:
    last = Window.of_day(scope.date, scope.zone)
    # Rows after an earlier `--date` are only later loads.
    future = Window.of_day(max(scope.date, datetime.now(scope.zone).date() - DAY), scope.zone).end + 2 * DAY
    try:
        rows = scope.whole(table.replace(time=column))
        counts, undated, ahead = await together(
            aggregate(rows.during(last.with_past(DAYS_STUDIED - 1)), "count", by=[DAY]),
            count(rows, f"({rows.relation.clock().undated()})"),
            count(rows.during(Window(future, future + 364 * DAY))),
        )
    except DvkitError:
        return None
    by_day = {start.date(): found for (start,), found in counts.items() if start}
    # A calendar or a plan reaches into the future, and says nothing of loads.
    if len(by_day) < LEAST_DAYS_LOADED or max(undated, ahead * 10) > SHARE_UNDATED * profile.rows:
        return None
    loaded = sorted(by_day)
    gap, lag = max((b - a).days for a, b in pairwise(loaded)), (scope.date - loaded[-1]).days
    if lag > gap + 1:
        return None
    days = [day for day in last.with_past(DAYS_STUDIED - 1).days() if day >= loaded[0]]
    weekdays = [[by_day.get(day, 0) for day in days if day.weekday() == n] for n in range(7)]
    days_off = [WEEKDAYS[n] for n, some in enumerate(weekdays) if some and not any(some)]
    working = [some for some in weekdays if any(some)]
    expected = [day for day in days if WEEKDAYS[day.weekday()] not in days_off]
    missed = [day for day in expected if day not in by_day]
    quietest = min(map(statistics.median_high, working))
    enough = ROWS_NEVER_ZERO_BY_CHANCE if missed else ROWS_SELDOM_ZERO_BY_CHANCE
    steady = quietest >= enough or all(2 * min(some) > max(some) for some in working)
    is_daily = (
        steady
        and len(missed) <= SHARE_OF_ODD_DAYS * len(expected)
        and expected[-1] in by_day
        and len(days_off) <= 2
        and not says(column, _REWRITTEN)
    )
    return Rhythm(column, is_daily, quietest, days_off, gap + lag * (not is_daily), bool(undated))
