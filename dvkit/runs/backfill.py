"""Records a range of past dates, with few scans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from dvkit.checks.base.check import Check
from dvkit.errors import DvkitError
from dvkit.query.measure import Key, Measure
from dvkit.query.request import Answer, Request
from dvkit.query.scanner import Scanner
from dvkit.runs.history.recording import remembered_run
from dvkit.runs.run import Run
from dvkit.runs.runner import run_checks
from dvkit.tables.rows import HOUR
from dvkit.tables.window import DAY, Window

if TYPE_CHECKING:
    from dvkit.runs.suite import Suite

MAX_DAYS_AT_ONCE = 366


@dataclass(frozen=True)
class _Days:
    """A measure's values on each day of a long window."""

    window: Window
    values: dict[datetime, dict[Key, Any]]
    answer: Answer


class SharingScanner(Scanner):
    """When a measure comes again for a later window, it is computed for all the dates still to come.

    Whatever does not split by day, and whatever fails when asked so, is asked as on any other run.
    """

    def __init__(self) -> None:
        super().__init__()
        self._days_left = 0
        self._earlier: set[object] = set()
        self._asked: set[object] = set()
        self._shared: dict[object, _Days | None] = {}

    def begin(self, days_left: int) -> None:
        """Go on to the next date. What the last one did not ask for is forgotten, to bound the memory."""
        self._days_left = min(days_left, MAX_DAYS_AT_ONCE)
        self._earlier, self._asked = self._asked, set()
        self._answers = {request: a for request, a in self._answers.items() if request in self._earlier}

    def answer(self, requests: Sequence[Request[Any]]) -> list[Answer]:
        shapes = {r: shape for r in requests if isinstance(r, Measure) and (shape := _shape(r))}
        self._asked.update(requests, shapes.values())
        wanted = {s: m for m, s in shapes.items() if s in self._earlier and self._is_worth_sharing(m, s)}
        wide = {shape: self._widened(measure) for shape, measure in wanted.items()}
        for (shape, measure), answer in zip(wide.items(), super().answer(list(wide.values())), strict=True):
            self._shared[shape] = _by_day(measure, answer)
        for measure, shape in shapes.items():
            if (days := self._shared.get(shape)) and (part := _cut(days, measure)):
                self._answers[measure] = part
        return super().answer(requests)

    def _is_worth_sharing(self, measure: Measure, shape: object) -> bool:
        if shape not in self._shared:
            return self._days_left > 0
        days = self._shared[shape]
        return bool(days and self._days_left and _window(measure).end > days.window.end)

    def _widened(self, measure: Measure) -> Measure:
        window = _window(measure)
        rows = measure.rows.during(replace(window, end=window.end + self._days_left * DAY))
        others = (grouping for grouping in measure.by if grouping.dimension != DAY)
        return replace(measure, rows=rows, by=(rows.grouping(DAY), *others))


def _window(measure: Measure) -> Window:
    assert measure.rows.window
    return measure.rows.window


def _shape(measure: Measure) -> object:
    """All of a measure but its dates; None unless it is of one day, or grouped by day."""
    window, dimensions = measure.rows.window, [grouping.dimension for grouping in measure.by]
    if not (window and measure.rows.period and window.whole_days) or window.by_load_time:
        return None
    others = tuple(grouping for grouping in measure.by if grouping.dimension != DAY)
    if (window.length != DAY and DAY not in dimensions) or not all(
        isinstance(each.dimension, str) and each.dimension != HOUR for each in others
    ):
        return None
    # Two tables may be the same rows, dated by different columns.
    clock = measure.rows.relation.clock()
    undated = replace(measure, rows=replace(measure.rows, period=None), by=others)
    return undated, clock.column.sql, clock.zone, window.length


def _by_day(wide: Measure, answer: Answer) -> _Days | None:
    # Rows dated 20260231 are on no day here, but within the bounds of one that is asked for alone.
    if isinstance(answer.value, Exception) or any(key[0] is None for key in answer.value):
        return None
    values: dict[datetime, dict[Key, Any]] = {}
    for key, value in answer.value.items():
        values.setdefault(key[0], {})[key[1:]] = value
    window = _window(wide)
    return _Days(window, values, Answer(None, answer.sql, answer.seconds / window.length.days))


def _cut(days: _Days, measure: Measure) -> Answer | None:
    window, dimensions = _window(measure), [grouping.dimension for grouping in measure.by]
    if window.start < days.window.start or window.end > days.window.end:
        return None
    starts = [window.start.replace(tzinfo=None) + n * DAY for n in range(window.length.days)]
    if DAY in dimensions:
        at = dimensions.index(DAY)
        value = {(*k[:at], s, *k[at:]): v for s in starts for k, v in days.values.get(s, {}).items()}
    else:
        value = days.values.get(starts[0], {})
    # Only the database knows what an aggregate of no rows is.
    return replace(days.answer, value=value) if value or measure.by else None


MAX_DAYS = 3660


def left_out(suite: "Suite") -> list[Check]:
    """The checks that see only the present, which must not be recorded as the past."""

    def looks_back(check: Check) -> bool:
        spans = {(check.window or t.window or suite.window) if t.time else "all" for t in check.tables}
        return bool(spans) and not spans & {"all", "since_last_run"} and check.can_backfill

    return [check for check in suite.checks if not looks_back(check)]


def backfill(suite: "Suite", first: date | str, last: date | str = "yesterday") -> Iterator[Run]:
    """Run and record each date from `first` to `last`, oldest first, as the runs are iterated over."""
    days = _days(suite.scope(first).date, suite.scope(last).date, suite.scope("today").date)
    present = set(map(id, left_out(suite)))
    if not (checks := [check for check in suite.checks if id(check) not in present]):
        raise DvkitError("No check looks at a window of time, so none has a past. Give the tables a time.")
    return _runs(suite.only(checks), days)


def _days(first: date, last: date, today: date) -> list[date]:
    if first > last:
        raise DvkitError(f"The first date, {first}, is after the last, {last}.")
    if last > today:
        raise DvkitError(f"{last} has not begun yet. End the range today at the latest.")
    if (count := (last - first).days + 1) > MAX_DAYS:
        raise DvkitError(f"{count:,} days are more than the {MAX_DAYS:,} of one backfill. Split the range.")
    return [first + n * DAY for n in range(count)]


def _runs(suite: "Suite", days: Sequence[date]) -> Iterator[Run]:
    scanner, start = SharingScanner(), suite.scope(days[0])
    for day in days:
        # One catalogue for all dates describes each table once.
        scope = replace(suite.scope(day), catalogue=start.catalogue)
        scanner.begin(days_left=(days[-1] - day).days)
        yield remembered_run(suite, scope, partial(run_checks, suite.checks, scanner=scanner), record=True)
