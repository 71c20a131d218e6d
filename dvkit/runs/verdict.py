"""The sentence that says whether the data can be trusted. It claims no more than was examined."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from dvkit import wording
from dvkit.checks.core.finding import Status, worst

MOST_TABLES_NAMED = 3
_OUTCOMES: dict[Status, str] = {
    "error": "could not run",
    "fail": "failed",
    "warn": "warned",
    "pending": "waited for data",
    "skip": "could not judge",
}
_ANSWERS: dict[Status, str] = {
    "error": "could not be fully checked",
    "fail": "cannot be trusted yet",
    "warn": "can be used with care",
    "pending": "are not complete yet",
    "pass": "can be trusted",
    "skip": "were not judged",
}


class Outcome(NamedTuple):
    """What a verdict needs to know of a result, whether it is fresh or comes from history."""

    status: Status
    kind: str
    table: str | None
    has_window: bool

    @property
    def is_of_whole_table(self) -> bool:
        """Whether the table was examined regardless of the run's date."""
        # `rows are dated` is about the rows that no window holds, and comes only with dated checks.
        return bool(self.table) and not self.has_window and self.status != "error" and self.kind != "dated"


def verdict(day: date, outcomes: Sequence[Outcome], omission: str = "") -> str:
    """`omission` says what part of the suite was not examined, if any."""
    counts = Counter(outcome.status for outcome in outcomes)
    status: Status = "fail" if counts["fail"] else worst(counts)
    whole_tables = _tables([outcome for outcome in outcomes if outcome.is_of_whole_table])
    is_dated = not whole_tables or any(outcome.has_window for outcome in outcomes)
    details = [_tally(counts)]

    if is_dated:
        subject = f"The numbers for {day}"
    else:
        noun = "table" if len(whole_tables) == 1 else "tables"
        subject = f"The numbers in {_named(whole_tables)} (whole {noun})"
    if is_dated and whole_tables:
        verb = "was" if len(whole_tables) == 1 else "were"
        details.append(f"{_named(whole_tables)} {verb} examined whole, not by date")

    answer = _ANSWERS[status]
    if omission and status in ("pass", "warn"):
        answer = "were only partly checked"
        if is_dated and (tables := _tables(outcomes)):
            details[0] += f", on {_named(tables)}"
    elif status == "pass" and counts["skip"]:
        answer += " as far as they were checked"
    if omission:
        details.append(omission)
    return f"{subject} {answer}: {'; '.join(details)}."


def omission_of(left_out: Sequence[str]) -> str:
    """How much was not examined, given the names of the suite's checks that did not run."""
    if not left_out:
        return ""
    verb = "was" if len(left_out) == 1 else "were"
    return f"{wording.counted(len(left_out), 'other check')} of the suite {verb} not run"


def tone(status: str, is_partial: bool) -> str:
    """The status whose colour a verdict takes. Only the whole suite earns green."""
    return "skip" if is_partial and status == "pass" else status


def _tally(counts: Counter[Status]) -> str:
    if not counts.total():
        return "no check ran"
    checks = wording.counted(counts.total(), "check")
    tally = [f"{counts[status]:,} {outcome}" for status, outcome in _OUTCOMES.items() if counts[status]]
    return f"of {checks}, {wording.listed(tally)}" if tally else f"{checks} passed"


def _tables(outcomes: Sequence[Outcome]) -> list[str]:
    return sorted({outcome.table for outcome in outcomes if outcome.table})


def _named(tables: Sequence[str]) -> str:
    return wording.listed(tables, MOST_TABLES_NAMED)
