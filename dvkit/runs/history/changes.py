"""Compares each result with the check's earlier ones: is its trouble new, still there, or over?

A streak is a check's unbroken sequence of failures, or of errors. Its first date is a result's `since`.
"""

from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from dvkit.analysis.diagnosis.remarks import Age
from dvkit.checks.base.finding import TROUBLE
from dvkit.runs.history import queries, schema
from dvkit.runs.history.database import Row
from dvkit.runs.history.saving import slot_of
from dvkit.runs.history.store import Store
from dvkit.runs.history.values import decode
from dvkit.runs.result import Result
from dvkit.tables.window import DAY

# An earlier figure this many times smaller than today's did not have today's fault.
MIN_GROWTH_OF_NEW_FAULT = 10

_HAS_VERDICT = "AND status NOT IN ('skip', 'pending')"
# These compare (date, slot) column by column, since not every database compares pairs.
_IS_EARLIER = "AND date <= :day AND (date < :day OR slot < :slot)"
_IS_AFTER_BREAK = "AND date >= :break_day AND (date > :break_day OR slot > :break_slot)"
_LATEST_FIRST = "ORDER BY date DESC, slot DESC"


class _StreakKind(NamedTuple):
    """SQL conditions for the results that belong to a streak, and for those that end it."""

    condition: str
    broken_by: str


_FAILURES = _StreakKind("status IN ('warn', 'fail')", broken_by="status = 'pass'")
_ERRORS = _StreakKind("status = 'error'", broken_by="status <> 'error'")


class _Position(NamedTuple):
    """Where a result stands in history."""

    key: str | None
    day: date
    slot: str


class ChangeTracker:
    """Marks the results of one run.

    It compares with earlier windows only, so that a rerun says the same as the run that it replaces.
    """

    def __init__(self, store: Store, run_date: date) -> None:
        self._store = store
        self._run_date = run_date

    def with_change(self, result: Result) -> Result:
        """The result with its `change` and `since`, if there is anything to say."""
        position = _Position(result.key, result.date or self._run_date, slot_of(result))
        if result.status in TROUBLE:
            return self._with_trouble_dated(result, position)
        # The recovery of a day that is judged again was reported on that day.
        if result.status == "pass" and position.day == self._run_date:
            return self._with_recovery(result, position)
        return result

    def _with_trouble_dated(self, result: Result, position: _Position) -> Result:
        previous = self._previous(position)
        if previous and previous.status in TROUBLE:
            since = self._trouble_since(result, position)
            if since:
                return replace(result, change="still", since=since)
        return replace(self._without_false_ages(result, position), change="new", since=position.day)

    def _with_recovery(self, result: Result, position: _Position) -> Result:
        previous = self._previous(position)
        if not previous:
            return result
        if self._was_accepted(position, previous):
            # The check passes because its expectation moved, which says nothing of the figure returning.
            return replace(result, change="accepted")
        if previous.status in TROUBLE:
            return replace(result, change="recovered")
        return result

    def _was_accepted(self, position: _Position, previous: Row) -> bool:
        """Whether a day was accepted since the previous result, or since the failures that led up to it."""
        accepted_days = self._accepted_days.get(position.key or "")
        if not accepted_days:
            return False
        failures = self._streak(position, _FAILURES, limit=1)
        first_day = failures[0].date if failures else previous.date
        return any(first_day <= day <= position.day for day in accepted_days)

    def _previous(self, position: _Position) -> Row | None:
        """The check's last result with a verdict before the position."""
        if not self._recent_dates:
            return None
        recent = self._recent_results.get(position.key, ())
        rows = [row for row in recent if (row.date, row.slot) < (position.day, position.slot)]
        if not rows and self._recent_dates[-1] < self._run_date:
            rows = self._earlier(position, _LATEST_FIRST, limit=1)
        return max(rows, key=lambda row: (row.date, row.slot), default=None)

    def _trouble_since(self, result: Result, position: _Position) -> date | None:
        """The first date of the streak of troubled results that this one continues."""
        # A day on which a check could not run neither starts nor ends a streak of failures.
        kind = _ERRORS if result.status == "error" else _FAILURES
        if result.check and not result.after:
            first = self._streak(position, kind, limit=1)
            return first[0].date if first else None

        # Follow-ups and unasked results leave no row when all is well, so a run without one ends the streak.
        rows = self._streak(position, kind)
        troubled_dates = {row.date for row in rows}
        since = position.day if position.day in troubled_dates else None
        for day in self._run_dates:
            if day >= position.day:
                continue
            if day not in troubled_dates:
                break
            since = day
        return since

    def _streak(self, position: _Position, kind: _StreakKind, limit: int | None = None) -> list[Row]:
        """The results of the streak that leads up to the position, oldest first."""
        breaks = self._earlier(position, f"AND {kind.broken_by} {_LATEST_FIRST}", limit=1)
        if not breaks:
            return self._earlier(position, f"AND {kind.condition} ORDER BY date, slot", limit)
        clauses = f"AND {kind.condition} {_IS_AFTER_BREAK} ORDER BY date, slot"
        return self._earlier(position, clauses, limit, break_day=breaks[0].date, break_slot=breaks[0].slot)

    def _without_false_ages(self, result: Result, position: _Position) -> Result:
        """The result without any claim that the fault is old, where the check passed at the time.

        What a run saw then outweighs what the data show of that time now.
        """
        corrections = {}
        for age in result.ages:
            passed_on = self._date_of_clean_pass(age, result, position)
            if passed_on:
                corrections[age.sentence] = (
                    f"It is new: the check passed for {passed_on}. "
                    f"The rows of that time show it too now, as when {age.unless}."
                )
        why = dict.fromkeys(corrections.get(sentence, sentence) for sentence in result.why)
        ages = tuple(age for age in result.ages if age.sentence not in corrections)
        return replace(result, why=tuple(why), ages=ages)

    def _date_of_clean_pass(self, age: Age, result: Result, position: _Position) -> date | None:
        """The date of the previous result, if it passed for a period that `age` says had the fault."""
        if not (age.kind == "old" and result.start and result.evidence and result.evidence.is_exact):
            return None
        columns = "date, status, window_start, value, value_type"
        rows = self._earlier(position, _LATEST_FIRST, limit=1, columns=columns)
        if not rows or rows[0].status != "pass" or not rows[0].window_start:
            return None
        previous = rows[0]
        local_start = previous.window_start.astimezone(result.start.tzinfo).replace(tzinfo=None)
        # A pass within a tolerance may have had the fault all the same.
        was_clean = _is_far_smaller(decode(previous.value, previous.value_type), result.value)
        return previous.date if local_start in age.periods and was_clean else None

    def _earlier(
        self,
        position: _Position,
        clauses: str,
        limit: int | None = None,
        columns: str = "date, slot, status",
        **values: Any,
    ) -> list[Row]:
        """The check's results with a verdict before the position."""
        clauses = f"AND check_key = :key {_IS_EARLIER} {_HAS_VERDICT} {clauses}"
        return self._store.select(schema.results, columns, clauses, limit, **position._asdict(), **values)

    @cached_property
    def _recent_dates(self) -> list[date]:
        """The run's own date if it is recorded, and the last recorded one before it."""
        bounds = (self._run_date, self._run_date - DAY)
        dates = [queries.last_date(self._store, schema.results, bound) for bound in bounds]
        return [day for day in dates if day]

    @cached_property
    def _recent_results(self) -> dict[str | None, list[Row]]:
        """The results of the recent dates, by key. This one query serves nearly all checks."""
        rows = self._store.select(
            schema.results,
            "check_key, date, slot, status",
            f"AND date BETWEEN :first AND :last {_HAS_VERDICT}",
            first=self._recent_dates[-1],
            last=self._recent_dates[0],
        )
        by_key: dict[str | None, list[Row]] = {}
        for row in rows:
            by_key.setdefault(row.check_key, []).append(row)
        return by_key

    @cached_property
    def _accepted_days(self) -> dict[str, set[date]]:
        return queries.accepted_days(self._store)

    @cached_property
    def _run_dates(self) -> list[date]:
        """Every date that was run, latest first."""
        return [row.date for row in self._store.select(schema.runs, "DISTINCT date", "ORDER BY date DESC")]


def _is_far_smaller(earlier: Any, current: Any) -> bool:
    if not all(isinstance(value, int | float | Decimal) for value in (earlier, current)):
        return False
    return abs(float(earlier)) <= abs(float(current)) / MIN_GROWTH_OF_NEW_FAULT
