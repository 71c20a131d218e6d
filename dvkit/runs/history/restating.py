"""Compares a stored day with its new reading, tells late rows from a restatement, and words the warning.

The age of a day counts back from a run's date. A table's delay is the age up to which its days still change.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import takewhile

from dvkit import formatting
from dvkit.engines.base import Row
from dvkit.query.measure import Key
from dvkit.query.series import Series
from dvkit.runs.masking import safe_filter
from dvkit.runs.result import Result
from dvkit.tables.window import DAY

# A database adds floats up in any order, so two sums of the same rows differ in their last digits.
RELATIVE_NOISE = 1e-9
ABSOLUTE_NOISE = 1e-7
# A change to an older day is never taken for late rows, unless `recheck` reaches that far.
MAX_DELAY = 35
# A delay is usual once it was seen in this many runs, so that a correction or two do not set one.
MIN_LATE_RUNS = 3
# Until so many runs are known, rows that are added to each of the latest days count as late, up to this age.
RUNS_TO_LEARN = 7
MAX_UNLEARNED_DELAY = 14
# Where rows are usually late, a day may gain this part of its rows and figures even after the usual delay.
MAX_STRAGGLERS = 0.02
MAX_STRETCHES_NAMED = 4
ADVICE = (
    "The new figures are stored, so this is told on one morning only. "
    "If the table's past is meant to change, give it restated: ignore."
)


@dataclass(frozen=True)
class Rereading:
    """A day that was stored, and has been read again."""

    day: date
    stored_age: int
    """How old it was when its stored figures were read."""
    changes: dict[Key, float]
    """For each group that differs, the new figure less the stored one. A missing figure counts as 0."""
    stored_total: float
    stored_rows: float
    added_rows: float

    @classmethod
    def of(cls, day: date, stored_age: int, stored: Sequence[Row], new: Sequence[Row]) -> "Rereading":
        before = _by_group(stored)
        after = _by_group(new)
        changes = {
            group: after.get(group, 0) - before.get(group, 0)
            for group in before | after
            if not _is_same(before.get(group, 0), after.get(group, 0))
        }
        stored_rows = sum(row[-1] for row in stored)
        return cls(
            day,
            stored_age,
            changes=changes,
            stored_total=sum(before.values()),
            stored_rows=stored_rows,
            added_rows=sum(row[-1] for row in new) - stored_rows,
        )

    @property
    def has_changed(self) -> bool:
        return bool(self.changes or self.added_rows)

    @property
    def has_doubled(self) -> bool:
        return self.added_rows == self.stored_rows

    @property
    def has_only_stragglers(self) -> bool:
        """Whether a few rows were added to a recent day, and hardly moved its figures."""
        moved = sum(map(abs, self.changes.values()))
        are_few = 0 < self.added_rows <= MAX_STRAGGLERS * self.stored_rows
        return self.stored_age < MAX_DELAY and are_few and moved <= MAX_STRAGGLERS * abs(self.stored_total)


def _is_same(before: float, after: float) -> bool:
    return math.isclose(before, after, rel_tol=RELATIVE_NOISE, abs_tol=ABSOLUTE_NOISE)


def _by_group(groups: Sequence[Row]) -> dict[Key, float]:
    figures = {row[:-2]: float(row[-2]) for row in groups}
    return {group: figure for group, figure in figures.items() if not math.isnan(figure)}


def delay_seen(rereadings: Collection[Rereading]) -> int | None:
    """How far back one run saw changes. None if it compared nothing, or if late rows cannot explain them."""
    delay = max((each.stored_age + 1 for each in rereadings if each.has_changed), default=0)
    return delay if rereadings and delay <= MAX_DELAY else None


def usual_delay(earlier_delays: Collection[int], rereadings: Collection[Rereading] = ()) -> int:
    """The delay that earlier runs saw repeatedly or, while those are few, that this run's rereadings show."""
    delay = 0
    if len(earlier_delays) >= MIN_LATE_RUNS:
        repeated = sorted(earlier_delays)[-MIN_LATE_RUNS]
        # Delays vary, and the next may be longer than these.
        delay = min(repeated + repeated // 2, MAX_DELAY)
    if len(earlier_delays) < RUNS_TO_LEARN:
        latest_first = sorted(rereadings, key=lambda each: each.stored_age)
        growing = list(takewhile(lambda each: each.added_rows > 0, latest_first))
        # A load that ran twice adds rows to each of the latest days too.
        is_reload = len(growing) > 1 and all(each.has_doubled for each in growing)
        if growing and not is_reload and growing[-1].stored_age < MAX_UNLEARNED_DELAY:
            delay = max(delay, growing[-1].stored_age + 1)
    return delay


@dataclass(frozen=True)
class Restatement:
    """How the closed days of a table have changed. Its fields are part of the stored format."""

    table: str
    days: Sequence[date]
    amounts: dict[str, float]
    """By how much each figure has changed, under a clause that says so."""

    @classmethod
    def of(cls, series: Series, changed: Sequence[Rereading]) -> "Restatement":
        rows = series.rows
        where = f" where {safe_filter(rows.filter, [rows])}" if rows.filter else ""
        amounts = {}
        added = sum(each.added_rows for each in changed)
        if added:
            stored = sum(each.stored_rows for each in changed)
            amounts[_net_change(f"the number of rows{where}", added, stored)] = added
        if any(each.changes for each in changed):
            clause, amount = _change_of_figure(series, changed, where)
            amounts[clause] = amount
        return cls(rows.name, sorted(each.day for each in changed), amounts)

    @classmethod
    def merged(cls, parts: Sequence["Restatement"]) -> "Restatement":
        days = sorted({day for part in parts for day in part.days})
        amounts = {clause: amount for part in parts for clause, amount in part.amounts.items()}
        return cls(parts[0].table, days, amounts)


def _change_of_figure(series: Series, changed: Sequence[Rereading], where: str) -> tuple[str, float]:
    label = series.label({group for each in changed for group in each.changes}) + where
    changes = [change for each in changed for change in each.changes.values()]
    if not series.has_total:
        largest = max(map(abs, changes))
        return f"{label} changed by up to {_number(largest)}", largest
    net = sum(changes)
    gross = sum(map(abs, changes))
    if abs(net) <= RELATIVE_NOISE * gross:
        return f"{_number(gross / 2)} of {label} moved between days or groups", 0
    return _net_change(label, net, sum(each.stored_total for each in changed)), net


def _net_change(label: str, change: float, before: float) -> str:
    return f"{label} {formatting.movement(_without_noise(change), _without_noise(before))}"


def _number(amount: float) -> str:
    return formatting.number(_without_noise(amount))


def _without_noise(amount: float) -> float:
    """Rounded to 12 digits, since the last digits of a sum of floats mean nothing."""
    return float(f"{amount:.12g}")


def warnings(restatements: Sequence[Restatement], run_date: date) -> list[Result]:
    """One warning for each table whose past has changed."""
    by_table: dict[str, list[Restatement]] = {}
    for restatement in restatements:
        by_table.setdefault(restatement.table, []).append(restatement)
    return [_warning(Restatement.merged(parts), run_date) for parts in by_table.values()]


def _warning(restatement: Restatement, run_date: date) -> Result:
    table = restatement.table
    days = restatement.days
    named_days = formatting.listed(_stretches(days), MAX_STRETCHES_NAMED)
    message = f"The past of {table} has changed on {formatting.counted(len(days), 'day')} ({named_days})"
    if restatement.amounts:
        message += f": {'; '.join(restatement.amounts)}"
    return Result(
        "warn",
        message,
        len(days),
        {"days": days, "amounts": list(restatement.amounts.values())},
        name=f"{table}: the past is unchanged",
        kind="restated",
        table=table,
        date=run_date,
        why=(ADVICE,),
    )


def _stretches(days: Sequence[date]) -> list[str]:
    """`2026-01-05`, or for consecutive days `2026-01-05 to 2026-01-09`."""
    return [str(first) if first == last else f"{first} to {last}" for first, last in consecutive(days)]


def consecutive(days: Collection[date]) -> list[tuple[date, date]]:
    """The first and the last day of each run of consecutive days."""
    runs: list[tuple[date, date]] = []
    for day in sorted(days):
        first = day
        if runs and day == runs[-1][1] + DAY:
            first, _ = runs.pop()
        runs.append((first, day))
    return runs
