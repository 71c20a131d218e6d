"""Records a range of past dates, with few scans."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

from dvkit.checks.base.check import Check
from dvkit.errors import DvkitError
from dvkit.runs.history.recording import remembered_run
from dvkit.runs.history.sharing import SharingScanner
from dvkit.runs.run import Run
from dvkit.runs.runner import run_checks
from dvkit.tables.window import DAY

if TYPE_CHECKING:
    from dvkit.runs.suite import Suite

MAX_DAYS = 3660
_OF_THE_PRESENT = ("freshness", "schema", "unchanged")


def left_out(suite: "Suite") -> list[Check]:
    """The checks that see only the present, which must not be recorded as the past."""

    def looks_back(check: Check) -> bool:
        spans = {(check.window or t.window or suite.window) if t.time else "all" for t in check.tables}
        return bool(spans) and not spans & {"all", "since_last_run"} and check.kind not in _OF_THE_PRESENT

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
