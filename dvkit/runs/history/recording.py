"""A run with its history: checks read their past, results are compared with it, and the run is saved."""

import logging
from collections.abc import Callable, Hashable
from dataclasses import replace
from datetime import date, datetime
from typing import Any

from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Memory, Scope
from dvkit.errors import DvkitError
from dvkit.redaction import redact
from dvkit.runs.history import queries, restating
from dvkit.runs.history.accepting import AcceptedFigures, note_name
from dvkit.runs.history.changes import ChangeTracker
from dvkit.runs.history.figures import StoredFigures
from dvkit.runs.history.history import History
from dvkit.runs.history.saving import save
from dvkit.runs.result import Result
from dvkit.runs.run import Run

log = logging.getLogger("dvkit")


class HistoryMemory(Memory):
    """Answers checks' questions about their past from history, and caches each answer.

    If history cannot be read, the checks that need it end in an error.
    """

    def __init__(self, history: History) -> None:
        self._store = history.store
        self._keys = history.keys
        # Memos and baselines are of a table's present state, of which the daily runs have seen most.
        self._daily = None if history.daily is history else HistoryMemory(history.daily)
        self._cache: dict[Hashable, Any] = {}
        self.error: DvkitError | None = None

    def memos(self, check: Check, before: date, most: int | None = None) -> dict[date, Any]:
        own = dict(self._query(queries.memos, self._keys.of(check), before, most))
        return (self._daily and self._daily.memos(check, before, most)) or own

    def baseline(self, check: Check) -> Any:
        own = self._query(queries.baseline, self._keys.of(check))
        return (self._daily and self._daily.baseline(check)) or own

    def accepted_days(self, check: Check) -> set[date]:
        days_by_key = self._query(queries.accepted_days)
        return set(days_by_key.get(self._keys.of(check), ()))

    def failed_days(self, check: Check, before: date) -> list[date]:
        return list(self._query(queries.failed_days, self._keys.of(check), before))

    def is_accepted(self, check: Check, day: date, finding: Finding) -> bool:
        accepted = self._query(queries.notes).get(note_name(self._keys.of(check), day))
        if not accepted:
            # Earlier releases kept the day without its figures.
            return day in self.accepted_days(check)
        current = AcceptedFigures.of(finding.value, finding.details)
        return any(AcceptedFigures(*figures).covers(current) for figures in accepted)

    def examined_until(self, check: Check, before: datetime | None = None) -> datetime | None:
        end: datetime | None = self._query(queries.examined_until, self._keys.of(check), before)
        return end

    def details_of_window(self, check: Check, end: datetime) -> dict[str, Any]:
        return dict(self._query(queries.details_of_window, self._keys.of(check), end))

    def _query(self, query: Callable[..., Any], *arguments: Hashable) -> Any:
        if self.error:
            raise self.error
        if (query, arguments) not in self._cache:
            try:
                self._cache[query, arguments] = query(self._store, *arguments)
            except DvkitError as error:
                self.error = error
                raise
        return self._cache[query, arguments]


def run_with_history(
    history: History, scope: Scope, make_run: Callable[[Scope], Run], *, record: bool, whole: bool
) -> Run:
    """Call `make_run` with a scope that can read history, and give the results their `key` and `change`.

    Where the scope reads stored figures, a warning is added for each table whose past has changed.
    The run is saved if `record` is set; `whole` is as in `save`. The results are returned even if history
    cannot be read or written.
    """
    history.store.open_ahead()
    memory = HistoryMemory(history)
    run = make_run(replace(scope, memory=memory))
    figures = scope.series_reader if isinstance(scope.series_reader, StoredFigures) else None
    restated = restating.warnings(figures.restatements(), run.date) if figures else []
    run = replace(run, results=[_with_key(result, history) for result in [*restated, *run]])
    try:
        if memory.error:
            raise memory.error
        if record or history.store.may_exist:
            tracker = ChangeTracker(history.store, run.date)
            run = replace(run, results=[tracker.with_change(result) for result in run])
        if record:
            save(history.store, run, whole, figures)
    except Exception as error:  # A user's own check may leave a memo that is not JSON.
        if record:
            failure = _with_key(_not_recorded(error, run.date), history)
            return replace(run, results=[*run.results, failure])
        log.warning("%s", redact(str(error)))
    return run


def _with_key(result: Result, history: History) -> Result:
    return replace(result, key=history.keys.of_result(result))


def _not_recorded(error: Exception, day: date) -> Result:
    message = f"This run was not recorded. {redact(str(error)).rstrip('.')}"
    return Result("error", message, name="The run is kept in history", kind="history", date=day)
