"""Whether a result's trouble is new, goes on, or is over."""

from dataclasses import replace
from datetime import UTC, date
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

from dvkit.analysis.diagnosis.remarks import Age
from dvkit.checks.base.finding import TROUBLE
from dvkit.runs.history import queries, schema
from dvkit.runs.history.saving import slot_of
from dvkit.runs.history.store import Store
from dvkit.runs.history.values import read
from dvkit.runs.result import Result
from dvkit.tables.window import DAY

Change = tuple[Literal["new", "still", "recovered"] | None, date | None]
_SAID_SOMETHING = "AND status NOT IN ('skip', 'pending')"
# Written out, since not every database compares pairs.
_EARLIER = "AND date <= :day AND (date < :day OR slot < :slot)"
_AFTER_THE_END = "AND date >= :end_day AND (date > :end_day OR slot > :end_slot)"
_LAST_FIRST = "ORDER BY date DESC, slot DESC"


class Changes:
    """Compares with earlier windows only, so that a rerun says the same as the run that it replaces."""

    def __init__(self, store: Store, day: date) -> None:
        self._store, self._day = store, day

    def marked(self, result: Result) -> Result:
        """The result with its change. What a run saw at the time outweighs what the data show of it now."""
        change, since = self.of(result)
        if change == "new":
            result = self._corrected(result)
        return replace(result, change=change, since=since) if change else result

    def _corrected(self, result: Result) -> Result:
        """The result without the claims that the fault is old, where the check passed at the time."""
        instead = {age.sentence: said for age in result.ages if (said := self._contradiction(age, result))}
        why = dict.fromkeys(instead.get(sentence, sentence) for sentence in result.why)
        ages = tuple(age for age in result.ages if age.sentence not in instead)
        return replace(result, why=tuple(why), ages=ages)

    def _contradiction(self, age: Age, result: Result) -> str | None:
        if not (age.kind == "old" and result.start and result.evidence and result.evidence.is_exact):
            return None
        place = {"key": result.key, "day": result.date or self._day, "slot": slot_of(result)}
        columns = "date, status, window_start, value, value_type"
        for day, status, start, *value in self._earlier(_LAST_FIRST, place, 1, columns):
            then = start and start.replace(tzinfo=UTC).astimezone(result.start.tzinfo).replace(tzinfo=None)
            # A pass within a tolerance may have had the fault all the same.
            if status == "pass" and then in age.periods and _is_trace(read(*value), result.value):
                passed = f"It is new: the check passed for {day}."
                return f"{passed} The rows of that time show it too now, as when {age.unless}."
        return None

    def of(self, result: Result) -> Change:
        """`new` or `still` with the first date of the trouble, `recovered`, or nothing to say."""
        day, troubled = result.date or self._day, result.status in TROUBLE
        # That an earlier day recovered was told on that day.
        if not troubled and (result.status != "pass" or day != self._day):
            return None, None
        place = {"key": result.key, "day": day, "slot": slot_of(result)}
        before = self._status_before(place) if self._dates else None
        if not troubled:
            return "recovered" if before in TROUBLE else None, None
        since = self._since(result, place) if before in TROUBLE else None
        return ("still", since) if since else ("new", day)

    @cached_property
    def _dates(self) -> list[date]:
        """The run's own date if it is recorded, and the last one before it."""
        found = (queries.last_date(self._store, day, schema.results) for day in (self._day, self._day - DAY))
        return [day for day in found if day]

    @cached_property
    def _recent(self) -> dict[str, list[Any]]:
        """One read serves nearly all checks; the others are looked up singly."""
        recent: dict[str, list[Any]] = {}
        rest = f"AND date BETWEEN :first AND :last {_SAID_SOMETHING}"
        for key, *row in self._store.select(
            schema.results, "check_key, date, slot, status", rest, first=self._dates[-1], last=self._dates[0]
        ):
            recent.setdefault(key, []).append(row)
        return recent

    def _earlier(
        self, rest: str, place: dict[str, Any], most: int | None = None, columns: str = "date, slot, status"
    ) -> list[Any]:
        """The check's results before the place."""
        rest = f"AND check_key = :key {_EARLIER} {_SAID_SOMETHING} {rest}"
        return self._store.select(schema.results, columns, rest, most=most, **place)

    def _status_before(self, place: dict[str, Any]) -> str | None:
        here = [place["day"], place["slot"]]
        rows = [row for row in self._recent.get(place["key"], ()) if row[:2] < here]
        if not rows and self._dates[-1] < self._day:
            rows = self._earlier(_LAST_FIRST, place, most=1)
        return max(rows)[2] if rows else None

    def _since(self, result: Result, place: dict[str, Any]) -> date | None:
        # A day on which a check could not run neither starts nor ends a run of failures.
        broke = result.status == "error"
        alike = "AND status = 'error'" if broke else "AND status IN ('warn', 'fail')"
        ends = "AND status <> 'error'" if broke else "AND status = 'pass'"
        for day, slot, _ in self._earlier(f"{ends} {_LAST_FIRST}", place, most=1):
            alike, place = f"{alike} {_AFTER_THE_END}", place | {"end_day": day, "end_slot": slot}
        if result.check and not result.after:
            return next((row.date for row in self._earlier(f"{alike} ORDER BY date, slot", place, 1)), None)
        # Follow-ups and unasked results leave no row when all is well, so a run without one ends the streak.
        troubled = {row.date for row in self._earlier(alike, place)}
        since = place["day"] if place["day"] in troubled else None
        for day in self._run_dates:
            if day < place["day"] and day not in troubled:
                break
            since = day if day < place["day"] else since
        return since

    @cached_property
    def _run_dates(self) -> list[date]:
        return [day for (day,) in self._store.select(schema.runs, "DISTINCT date", "ORDER BY date DESC")]


def _is_trace(then: Any, now: Any) -> bool:
    numbers = all(isinstance(each, int | float | Decimal) for each in (then, now))
    return numbers and abs(float(then)) <= abs(float(now)) / 10
