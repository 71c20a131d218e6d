"""Compares a run with the alarms that a recipient already has, to find what is new and what has ended.

An alarm ends only on evidence: not by a run that skipped the check, nor by one for an earlier date.
Dates are ISO text here, as the delivery log stores them, and the empty text comes before all dates.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dvkit.checks.base.finding import TROUBLE, WORST_FIRST
from dvkit.runs.record import ResultRecord
from dvkit.runs.result import UNASKED

_NOT_JUDGED = ("error", "pending")
# Cut from the name of what has recovered: the check passes now, but the day that failed may still be wrong.
_RECHECKED_DAY = re.compile(r": \d{4}-\d\d-\d\d$")


class Alarm(NamedTuple):
    """A problem that a recipient has been told of. The delivery log stores the fields in this order."""

    name: str
    table: str | None
    status: str
    date: str
    """The latest date on which the problem was seen."""
    origin: str
    """`check`; or `unasked`, `follow-up`, `run` or `event`, which leave no result when all is well.

    An event is news on each date on which it happens, and nothing recovers from it.
    """
    is_belated: bool = False
    """Whether it came from a rerun of an old date, and so says nothing of today."""


@dataclass(frozen=True)
class News:
    """What a run changes for one recipient. It is false if there is nothing to tell."""

    raised: list[ResultRecord]
    recovered: list[str]
    eased: list[str]
    """Still a problem, but less severe than this recipient wants to hear of."""
    open_alarms: dict[str, Alarm]
    """The alarms in force once this has been told, by the check's key."""
    heard_until: str
    """The latest date of which the recipient has heard a complete run."""

    def __bool__(self) -> bool:
        return bool(self.raised or self.recovered or self.eased)


def worst_first(results: Sequence[ResultRecord]) -> list[ResultRecord]:
    """Sort by status and then by impact. A follow-up takes the impact of the check that it explains."""
    impacts: dict[str | None, float] = {result.name: result.impact for result in results}

    def rank(result: ResultRecord) -> tuple[int, float]:
        impact = impacts.get(result.after) or result.impact
        return WORST_FIRST.index(result.status), -impact

    return sorted(results, key=rank)


def find_news(
    known: Mapping[str, Alarm],
    results: Sequence[ResultRecord],
    date: str,
    levels: Collection[str],
    is_complete: bool,
    heard_until: str = "",
) -> News:
    """The news of a run for a recipient who has the `known` alarms, and wants to hear of these `levels`.

    `is_complete` says that all the suite's checks ran.
    """
    run = _RunFacts(results, is_complete)
    open_alarms = dict(known)

    raised = []
    for key, result in run.worst_by_key.items():
        earlier = known.get(key)
        if result.status not in levels or (earlier and earlier.date > date):
            continue
        is_belated = date < heard_until and (not earlier or earlier.is_belated)
        alarm = Alarm(result.name, result.table, result.status, date, _origin(result), is_belated)
        open_alarms[key] = alarm
        if _is_new(alarm, earlier):
            raised.append(result)

    recovered = []
    eased = []
    for key, alarm in known.items():
        status = run.status_of(key)
        if alarm.date > date or status in levels or not run.ends(alarm, status):
            continue
        del open_alarms[key]
        if status in TROUBLE:
            eased.append(alarm.name)
        elif run.shows_recovery(alarm, status) and not run.was_accepted(key):
            recovered.append(_RECHECKED_DAY.sub("", alarm.name))

    if is_complete:
        heard_until = max(heard_until, date)
    return News(raised, recovered, eased, open_alarms, heard_until)


class _RunFacts:
    """What a run proves about earlier alarms."""

    def __init__(self, results: Sequence[ResultRecord], is_complete: bool) -> None:
        self.worst_by_key: dict[str, ResultRecord] = {}
        for result in worst_first(results):
            self.worst_by_key.setdefault(result.key or result.name, result)
        self._is_complete = is_complete
        self._judged_tables = {result.table for result in results if result.status not in _NOT_JUDGED}
        self._has_gaps = any(result.status in _NOT_JUDGED for result in results)
        self._problem_names = {result.name for result in results if result.status in TROUBLE}
        self._checks_with_parts = {result.name.rpartition(": ")[0] for result in results}

    def status_of(self, key: str) -> str | None:
        """None if the run has no result for this check."""
        result = self.worst_by_key.get(key)
        return result.status if result else None

    def was_accepted(self, key: str) -> bool:
        """Whether the check passes because a user took its failure as right."""
        result = self.worst_by_key.get(key)
        return result is not None and result.change == "accepted"

    def ends(self, alarm: Alarm, status: str | None) -> bool:
        """Whether the alarm is over, given that its check's `status` raises none now."""
        if status:
            return alarm.status == "error" or status not in ("pending", "skip")
        if alarm.status == "error":
            # A check that cannot run has one result, and otherwise one for each of its parts.
            return self._is_complete or alarm.origin == "run" or alarm.name in self._checks_with_parts
        if alarm.table in self._judged_tables:
            return self._is_complete or alarm.origin == "unasked"
        return self._is_complete and not self._has_gaps

    def shows_recovery(self, alarm: Alarm, status: str | None) -> bool:
        """Whether an alarm that has ended did so by recovering, and not because its check was removed."""
        if alarm.name in self._problem_names or alarm.origin == "event":
            return False
        return bool(status) or alarm.origin != "check" or alarm.status == "error"


def _is_new(alarm: Alarm, earlier: Alarm | None) -> bool:
    if not earlier or earlier.status != alarm.status:
        return True
    if alarm.origin == "event":
        return alarm.date != earlier.date
    return earlier.is_belated and not alarm.is_belated


def _origin(result: ResultRecord) -> str:
    if result.kind in ("run", "history"):
        return "run"
    if result.kind == "restated":
        return "event"
    if result.kind in UNASKED:
        return "unasked"
    return "follow-up" if result.after else "check"
