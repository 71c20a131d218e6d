"""What is news to a listener, given the alarms that have already reached them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from dvkit.checks.base.finding import TROUBLE, WORST_FIRST
from dvkit.runs.result import UNASKED

Result = dict[str, Any]
"""As the JSON of a run holds it."""
UNJUDGED = ("error", "pending")
# A check recovers by passing now; the day that failed may still be wrong.
RECHECKED_DAY = re.compile(r": \d{4}-\d\d-\d\d$")


class Alarm(NamedTuple):
    name: str
    table: str | None
    status: str
    date: str
    """The latest date on which the trouble was seen."""
    origin: str
    """`check`; or `unasked`, `follow-up` or `run`, which leave no result when all is well."""
    is_belated: bool = False
    """Whether it came from a rerun of an old date, and so says nothing of trouble today."""


@dataclass(frozen=True)
class News:
    raised: list[Result]
    recovered: list[str]
    eased: list[str]
    """Still in trouble, but less than this listener wants to hear of."""
    standing: dict[str, Alarm]
    """The alarms in force once this has been told."""
    heard_until: str
    """The latest date of which a whole run has been heard."""

    def __bool__(self) -> bool:
        return bool(self.raised or self.recovered or self.eased)


def worst_first(results: Sequence[Result]) -> list[Result]:
    """By status and then by stake, but with a follow-up behind the check that it explains."""
    stakes: dict[Any, Any] = {result["name"]: result.get("stake", 0) for result in results}

    def rank(result: Result) -> tuple[int, float]:
        return WORST_FIRST.index(result["status"]), -(
            stakes.get(result.get("after")) or result.get("stake", 0)
        )

    return sorted(results, key=rank)


def news(
    given: Mapping[str, Alarm],
    results: Sequence[Result],
    date: str,
    levels: Collection[str],
    whole: bool,
    heard_until: str = "",
) -> News:
    """An alarm ends only on evidence: not by a run that skipped the check, nor by one for an earlier date."""
    current: dict[str, Result] = {}
    for result in worst_first(results):
        current.setdefault(result.get("key") or result["name"], result)
    standing, raised = dict(given), []
    for key, result in current.items():
        before = given.get(key)
        if result["status"] in levels and not (before and before.date > date):
            is_belated = date < heard_until and (not before or before.is_belated)
            alarm = Alarm(
                result["name"], result["table"], result["status"], date, _origin(result), is_belated
            )
            standing[key] = alarm
            if not before or before.status != alarm.status or (before.is_belated and not is_belated):
                raised.append(result)

    judged = {result["table"] for result in results if result["status"] not in UNJUDGED}
    has_gaps = any(result["status"] in UNJUDGED for result in results)
    troubled = {result["name"] for result in results if result["status"] in TROUBLE}
    in_parts = {result["name"].rpartition(": ")[0] for result in results}
    recovered, eased = [], []
    for key, alarm in given.items():
        status = current[key]["status"] if key in current else None
        if alarm.date > date or status in levels:
            continue
        if status:
            ended = alarm.status == "error" or status not in ("pending", "skip")
        elif alarm.status == "error":
            # A check that cannot run has one result, and otherwise one for each of its parts.
            ended = whole or alarm.origin == "run" or alarm.name in in_parts
        elif alarm.table in judged:
            ended = whole or alarm.origin == "unasked"
        else:
            ended = whole and not has_gaps
        if not ended:
            continue
        del standing[key]
        if status in TROUBLE:
            eased.append(alarm.name)
        elif alarm.name not in troubled and (status or alarm.origin != "check" or alarm.status == "error"):
            recovered.append(RECHECKED_DAY.sub("", alarm.name))
    return News(raised, recovered, eased, standing, max(heard_until, date * whole))


def _origin(result: Result) -> str:
    if result["check"] in ("run", "history"):
        return "run"
    return "unasked" if result["check"] in UNASKED else "follow-up" if result.get("after") else "check"
