"""The sentence that says whether the data can be trusted. It claims no more than was examined."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from dvkit import formatting
from dvkit.checks.base.finding import Status, worst

MAX_TABLES_NAMED = 3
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
        # These are about rows outside the window, and come only with dated checks.
        if self.kind in ("dated", "restated"):
            return False
        return bool(self.table) and not self.has_window and self.status != "error"


class TableCoverage(NamedTuple):
    """How many tables a run judged, and the suite's tables that none of its checks reads."""

    examined: int = 0
    unchecked: tuple[str, ...] = ()


def verdict(
    day: date | str, outcomes: Sequence[Outcome], omission: str = "", coverage: TableCoverage | None = None
) -> str:
    """The sentence for these outcomes. `omission` says what part of the suite was not examined, if any."""
    counts = Counter(outcome.status for outcome in outcomes)
    status: Status = "fail" if counts["fail"] else worst(counts)
    whole_tables = _tables([outcome for outcome in outcomes if outcome.is_of_whole_table])
    is_dated = not whole_tables or any(outcome.has_window for outcome in outcomes)
    coverage = coverage or TableCoverage()
    # A partial run names its tables instead of counting them, and so does one on undated tables.
    details = [_tally(counts, coverage.examined if is_dated and not omission else 0)]
    if coverage.unchecked and not omission:
        details.append(_unchecked(coverage.unchecked))
    if is_dated and whole_tables:
        verb = "was" if len(whole_tables) == 1 else "were"
        details.append(f"{_named(whole_tables)} {verb} examined whole, not by date")
    if omission:
        details.append(omission)

    answer = _ANSWERS[status]
    if omission and status in ("pass", "warn"):
        answer = "were only partly checked"
        tables = _tables(outcomes)
        if is_dated and tables:
            details[0] += f", on {_named(tables)}"
    elif status == "pass" and (counts["skip"] or coverage.unchecked):
        answer += " as far as they were checked"
    if status == "fail":
        # A table that passed is not named among those that cannot be trusted.
        whole_tables = _tables([outcome for outcome in outcomes if outcome.status != "pass"]) or whole_tables
    subject = f"The numbers for {day}" if is_dated else _undated_subject(whole_tables)
    return f"{subject} {answer}: {'; '.join(details)}."


class Headline(NamedTuple):
    """A verdict as a page or a mail shows it."""

    sentence: str
    tally: str = ""
    """How the checks came out, where the sentence counts problems instead."""


def headline(sentence: str, problem_count: int, troubled_checks: int) -> Headline:
    """The verdict with the number of problems, if that is known, in place of its tally of checks."""
    answer, colon, details = sentence.partition(": ")
    if not (problem_count and colon):
        return Headline(sentence)
    tally, *caveats = details.removesuffix(".").split("; ")
    counted = "; ".join([formatting.counted(problem_count, "problem"), *caveats])
    tally = f"{tally[0].upper()}{tally[1:]}."
    if troubled_checks > problem_count:
        tally += " Checks that found the same problem count as one."
    return Headline(f"{answer}: {counted}.", tally)


def omission_of(left_out: Sequence[str]) -> str:
    """How much was not examined, given the names of the suite's checks that did not run."""
    if not left_out:
        return ""
    verb = "was" if len(left_out) == 1 else "were"
    return f"{formatting.counted(len(left_out), 'other check')} of the suite {verb} not run"


def tone(status: str, is_partial: bool) -> str:
    """The status whose colour a verdict takes. Only the whole suite earns green."""
    return "skip" if is_partial and status == "pass" else status


def _undated_subject(tables: Sequence[str]) -> str:
    noun = "table" if len(tables) == 1 else "tables"
    return f"The numbers in {_named(tables)} (whole {noun})"


def _tally(counts: Counter[Status], table_count: int) -> str:
    if not counts.total():
        return "no check ran"
    checks = formatting.counted(counts.total(), "check")
    tally = [f"{counts[status]:,} {outcome}" for status, outcome in _OUTCOMES.items() if counts[status]]
    tables = formatting.counted(table_count, "table")
    if tally:
        extent = f"{checks} on {tables}" if table_count else checks
        return f"of {extent}, {formatting.listed(tally)}"
    return f"no problem found in {tables} by {checks}" if table_count else f"{checks} passed"


def _unchecked(tables: Sequence[str]) -> str:
    verb = "is" if len(tables) == 1 else "are"
    return f"{formatting.counted(len(tables), 'table')} {verb} not checked ({_named(tables)})"


def _tables(outcomes: Sequence[Outcome]) -> list[str]:
    return sorted({outcome.table for outcome in outcomes if outcome.table})


def _named(tables: Sequence[str]) -> str:
    return formatting.listed(tables, MAX_TABLES_NAMED)
