"""Runs and records a range of past dates, with few scans.

Each date is an ordinary run. The saving comes from `BackfillScanner`, which notices that a measure is asked
for day after day, and computes it for all the remaining days in one statement that is grouped by day.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from typing import Any

from dvkit.checks.base.check import Check
from dvkit.errors import DvkitError
from dvkit.query.measure import Key, Measure
from dvkit.query.request import Answer, Request
from dvkit.query.scanner import Scanner
from dvkit.runs.history.figures import RunDates, StoredFigures
from dvkit.runs.moment import first_date
from dvkit.runs.run import Run
from dvkit.runs.runner import run_checks
from dvkit.runs.suite import Suite, run_in_scope
from dvkit.tables.calendar_step import CalendarStep
from dvkit.tables.rows import HOUR
from dvkit.tables.window import DAY, Window

MAX_DAYS = 3660
MAX_DAYS_AT_ONCE = 366


def backfill(
    suite: Suite, first: date | str, last: date | str = "yesterday", unit: str | None = None
) -> Iterator[Run]:
    """Run and record each date from `first` to `last`, oldest first, as the runs are iterated over.

    With a `unit` such as `month`, each such period that ends in the range is run instead.
    """
    today = suite.scope("today")
    days = _date_range(first_date(first, today.now), suite.scope(last).date, today.date)
    checks = [check for check in suite.checks if _has_past(check, suite)]
    if not checks:
        raise DvkitError("No check looks at a window of time, so none has a past. Give the tables a time.")
    if unit:
        return _runs_of_periods(suite.only(checks), days, unit)
    return _runs(suite.only(checks), days)


def _runs_of_periods(suite: Suite, days: Sequence[date], unit: str) -> Iterator[Run]:
    step = CalendarStep.of_unit(unit)
    last_days = [day for day in days if step.number_of(day) != step.number_of(day + DAY)]
    if not last_days:
        raise DvkitError(f"No {unit} ends between {days[0]} and {days[-1]}. Widen the range.")
    return (suite.run(day, period=unit, record=True) for day in last_days)


def left_out(suite: Suite) -> list[Check]:
    """The checks that see only the present, which must not be recorded as the past."""
    return [check for check in suite.checks if not _has_past(check, suite)]


def _has_past(check: Check, suite: Suite) -> bool:
    if not check.can_backfill or not check.tables or not all(table.time for table in check.tables):
        return False
    spans = {check.window or table.window or suite.window for table in check.tables}
    return spans.isdisjoint({"all", "since_last_run"})


def _date_range(first: date, last: date, today: date) -> list[date]:
    if first > last:
        raise DvkitError(f"The first date, {first}, is after the last, {last}.")
    if last > today:
        raise DvkitError(f"{last} has not begun yet. End the range today at the latest.")
    count = (last - first).days + 1
    if count > MAX_DAYS:
        raise DvkitError(f"{count:,} days are more than the {MAX_DAYS:,} of one backfill. Split the range.")
    return [first + offset * DAY for offset in range(count)]


def _runs(suite: Suite, days: Sequence[date]) -> Iterator[Run]:
    scanner = BackfillScanner()
    # With one catalogue for all dates, each table is described once.
    first = suite.scope(days[0])
    examine = partial(run_checks, suite.checks, scanner=scanner)
    with closing(suite.past()) as history:
        figures = StoredFigures(history.store, RunDates(days[0], days[-1], first.now.date()))
        for day in days:
            scope = replace(suite.scope(day), catalogue=first.catalogue, series_reader=figures)
            scanner.next_date(days_left=(days[-1] - day).days)
            yield run_in_scope(suite, history, scope, examine, record=True)


@dataclass(frozen=True)
class _DailyValues:
    """A measure's values on each day of a long window."""

    window: Window
    values: dict[datetime, dict[Key, Any]]
    answer: Answer
    """The statement that gave them, and one day's share of its time."""


class BackfillScanner(Scanner):
    """When a measure comes again for a later window, it is computed for all the dates still to come.

    A measure's "shape" is all of it but its dates. One that does not split by day, or that fails when it is
    grouped by day, is computed as in any other run.
    """

    def __init__(self) -> None:
        super().__init__()
        self._days_left = 0
        # The requests and shapes of the previous date, and of this one.
        self._asked_before: set[object] = set()
        self._asked_now: set[object] = set()
        # By shape. None marks one that could not be grouped by day.
        self._prefetched: dict[object, _DailyValues | None] = {}

    def next_date(self, days_left: int) -> None:
        """Go on to the next date. What the last one did not ask for is forgotten, to bound the memory."""
        self._days_left = min(days_left, MAX_DAYS_AT_ONCE)
        self._asked_before = self._asked_now
        self._asked_now = set()
        self._answers = {
            request: answer for request, answer in self._answers.items() if request in self._asked_before
        }

    def answer(self, requests: Sequence[Request[Any]]) -> list[Answer]:
        measures = [request for request in requests if isinstance(request, Measure)]
        shapes = {measure: _shape(measure) for measure in measures if _splits_by_day(measure)}
        self._asked_now.update(requests, shapes.values())
        self._prefetch(shapes)
        for measure, shape in shapes.items():
            daily = self._prefetched.get(shape)
            answer = _answer_from(daily, measure) if daily else None
            if answer:
                self._answers[measure] = answer
        return super().answer(requests)

    def _prefetch(self, shapes: dict[Measure, object]) -> None:
        wanted = {shape: measure for measure, shape in shapes.items() if self._needs_prefetch(measure, shape)}
        widened = [self._widened(measure) for measure in wanted.values()]
        for shape, measure, answer in zip(wanted, widened, super().answer(widened), strict=True):
            self._prefetched[shape] = _daily_values(measure, answer)

    def _needs_prefetch(self, measure: Measure, shape: object) -> bool:
        if not self._days_left or shape not in self._asked_before:
            return False
        if shape not in self._prefetched:
            return True
        daily = self._prefetched[shape]
        return daily is not None and _window(measure).end > daily.window.end

    def _widened(self, measure: Measure) -> Measure:
        """The measure over all the days left, grouped by day first."""
        window = _window(measure)
        rows = measure.rows.during(Window(window.start, window.end + self._days_left * DAY))
        others = [grouping for grouping in measure.by if grouping.dimension != DAY]
        return replace(measure, rows=rows, by=(rows.grouping(DAY), *others))


def _window(measure: Measure) -> Window:
    assert measure.rows.window
    return measure.rows.window


def _splits_by_day(measure: Measure) -> bool:
    """Whether the measure is of one day or grouped by day, and otherwise grouped only by columns."""
    window = measure.rows.window
    if not (window and measure.rows.period and window.whole_days) or window.by_load_time:
        return False
    dimensions = [grouping.dimension for grouping in measure.by]
    if window.length != DAY and DAY not in dimensions:
        return False
    return all(isinstance(each, str) and each != HOUR for each in dimensions if each != DAY)


def _shape(measure: Measure) -> object:
    others = tuple(grouping for grouping in measure.by if grouping.dimension != DAY)
    undated = replace(measure, rows=replace(measure.rows, period=None), by=others)
    # Two tables may be the same rows, dated by different columns.
    time_column = measure.rows.relation.time_column()
    return undated, time_column.column.sql, time_column.zone, _window(measure).length


def _daily_values(widened: Measure, answer: Answer) -> _DailyValues | None:
    # Rows dated 20260231 are on no day here, but within the bounds of one that is asked for alone.
    if isinstance(answer.value, Exception) or any(key[0] is None for key in answer.value):
        return None
    values: dict[datetime, dict[Key, Any]] = {}
    for key, value in answer.value.items():
        values.setdefault(key[0], {})[key[1:]] = value
    window = _window(widened)
    return _DailyValues(window, values, Answer(None, answer.sql, answer.seconds / window.length.days))


def _answer_from(daily: _DailyValues, measure: Measure) -> Answer | None:
    """The measure's answer from prefetched values, if they hold it."""
    window = _window(measure)
    if window.start < daily.window.start or window.end > daily.window.end:
        return None
    first_day = window.start.replace(tzinfo=None)
    dimensions = [grouping.dimension for grouping in measure.by]
    if DAY in dimensions:
        position = dimensions.index(DAY)
        values = {}
        for offset in range(window.length.days):
            day = first_day + offset * DAY
            for key, value in daily.values.get(day, {}).items():
                values[(*key[:position], day, *key[position:])] = value
    else:
        values = daily.values.get(first_day, {})
    # Only the database knows what an aggregate of no rows is.
    if not values and not measure.by:
        return None
    return replace(daily.answer, value=values)
