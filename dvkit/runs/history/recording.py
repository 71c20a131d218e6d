"""A run with its history: checks recall their past, results get their change, and the run is kept."""

import logging
from collections.abc import Callable, Hashable
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime
from time import perf_counter
from typing import TYPE_CHECKING, Any

from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Memory, Scope
from dvkit.errors import DvkitError
from dvkit.redaction import redact
from dvkit.runs.history import queries
from dvkit.runs.history.accepting import Figures, note_name
from dvkit.runs.history.changes import Changes
from dvkit.runs.history.history import History
from dvkit.runs.history.saving import save
from dvkit.runs.result import Result
from dvkit.runs.run import Run

if TYPE_CHECKING:
    from dvkit.runs.suite import Suite

log = logging.getLogger("dvkit")


class Recall(Memory):
    """The past as it was when first asked for. If it cannot be read, the checks that need it cannot run."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._answers: dict[Hashable, Any] = {}
        self.fault: DvkitError | None = None

    def memos(self, check: Check, before: date, most: int | None = None) -> dict[date, Any]:
        return dict(self._ask(queries.memos, self._history.keys.of(check), before, most))

    def baseline(self, check: Check) -> Any:
        return self._ask(queries.baseline, self._history.keys.of(check))

    def accepted_days(self, check: Check) -> set[date]:
        return set(self._ask(queries.accepted_days).get(self._history.keys.of(check), ()))

    def failed_days(self, check: Check, before: date) -> list[date]:
        return list(self._ask(queries.failed_days, self._history.keys.of(check), before))

    def is_accepted(self, check: Check, day: date, finding: Finding) -> bool:
        noted = self._ask(queries.notes).get(note_name(self._history.keys.of(check), day))
        now = Figures.of(finding.value, finding.details)
        return (
            any(Figures(*each).covers(now) for each in noted) if noted else day in self.accepted_days(check)
        )

    def examined_until(self, check: Check, before: datetime | None = None) -> datetime | None:
        end: datetime | None = self._ask(queries.examined_until, self._history.keys.of(check), before)
        return end

    def _ask(self, question: Callable[..., Any], *about: Hashable) -> Any:
        if self.fault:
            raise self.fault
        if (question, about) not in self._answers:
            try:
                self._answers[question, about] = question(self._history.store, *about)
            except DvkitError as error:
                self.fault = error
                raise
        return self._answers[question, about]


def remembered_run(
    suite: "Suite", scope: Scope, examine: Callable[[Scope], list[Result]], record: bool
) -> Run:
    """Whatever becomes of history, the results are returned."""
    with closing(History(suite)) as history:
        memory, started = Recall(history), perf_counter()
        results = [replace(r, key=history.keys.of_result(r)) for r in examine(replace(scope, memory=memory))]
        run = Run(suite.name, scope.date, results, scope.now, perf_counter() - started, _left_out(suite))
        run = replace(run, unchecked_tables=suite.unchecked_tables())
        try:
            if memory.fault:
                raise memory.fault
            if record or history.store.may_exist:
                run = _with_changes(run, history)
            if record:
                save(history.store, run, whole=bool(suite.path) and not suite.selected_from)
        except Exception as error:  # A user's own check may leave a memo that is no JSON.
            if record:
                return replace(run, results=[*run.results, _not_recorded(error, history, run.date)])
            log.warning("%s", redact(str(error)))
        return run


def _left_out(suite: "Suite") -> tuple[str, ...]:
    selected = set(map(id, suite.checks))
    return tuple(check.title for check in suite.selected_from if id(check) not in selected)


def _with_changes(run: Run, history: History) -> Run:
    changes = Changes(history.store, run.date)
    return replace(run, results=list(map(changes.marked, run)))


def _not_recorded(error: Exception, history: History, day: date) -> Result:
    message = f"This run was not recorded. {redact(str(error)).rstrip('.')}"
    result = Result("error", message, name="The run is kept in history", kind="history", date=day)
    return replace(result, key=history.keys.of_result(result))
