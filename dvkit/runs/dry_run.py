"""The statements that a run would send, with the days that each reads, for `dvkit check --plan`.

The checks run as usual, but on stand-ins without rows, so the plan is that of a run in which no rule is
broken. Nothing is recorded.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date, datetime
from textwrap import indent

from dvkit import formatting
from dvkit.runs.history.figures import RunDates, StoredFigures
from dvkit.runs.history.recording import HistoryMemory
from dvkit.runs.result import Result
from dvkit.runs.runner import databases_held, run_checks
from dvkit.runs.suite import Suite
from dvkit.tables.dry_run import DryRun, TableRead
from dvkit.tables.time_column import EARLIEST
from dvkit.tables.window import Window

MAX_CHECKS_NAMED = 3
MAX_STRETCHES_NAMED = 8
NOT_LISTED = (
    "Not listed: reading the catalogue, testing the keys of lookups, and what only a fault makes necessary, "
    "such as samples, causes and on_fail checks."
)


@dataclass(frozen=True)
class PlannedStatement:
    """A statement, what it reads, and the checks that it serves."""

    sql: str
    reads: Sequence[TableRead]
    checks: Sequence[str]


@dataclass(frozen=True)
class Plan:
    """What a run for the date would send."""

    date: date
    statements: Sequence[PlannedStatement]
    errors: Sequence[Result]
    """The checks that could not be planned."""

    def lines(self) -> Iterator[str]:
        """The plan as it is printed."""
        yield f"A run for {self.date} would send {formatting.counted(len(self.statements), 'statement')}."
        for number, statement in enumerate(self.statements, 1):
            reads = "; ".join(f"{read.table}, {_days_text(read.windows)}" for read in statement.reads)
            yield ""
            yield f"{number}. Reads {reads or 'no table'}"
            yield f"   For: {formatting.listed(statement.checks, MAX_CHECKS_NAMED)}"
            yield indent(statement.sql, "     ")
        yield ""
        yield from self._totals()
        for result in self.errors:
            yield f"Not planned: {result.name}. {result.message}"
        yield NOT_LISTED

    def _totals(self) -> Iterator[str]:
        reads_by_table = defaultdict(list)
        for statement in self.statements:
            for read in statement.reads:
                reads_by_table[read.table].append(read.windows)
        for table, reads in reads_by_table.items():
            bounded = list(filter(_is_bounded, reads))
            unbounded = len(reads) - len(bounded)
            parts = []
            if bounded:
                parts.append(formatting.counted(sum(map(_count_days, bounded)), "day"))
            if unbounded:
                parts.append(f"{formatting.counted(unbounded, 'scan')} of all days")
            yield f"In all, {table}: {formatting.listed(parts)}."


def plan_of(
    suite: Suite,
    day: date | str | None,
    until: datetime | str | None,
    uses_stored_figures: bool,
) -> Plan:
    """What `suite.run` would send. With `uses_stored_figures`, days that history holds are not read again."""
    dry_run = DryRun()
    with databases_held(suite.checks), closing(suite.past()) as history:
        scope = replace(suite.scope(day, until), causes=False, memory=HistoryMemory(history))
        scope.catalogue.dry_run = dry_run
        if uses_stored_figures:
            dates = RunDates(scope.date, scope.date, scope.now.date())
            scope = replace(scope, series_reader=StoredFigures(history.store, dates, False))
        results = run_checks(suite.checks, scope, selected_from=suite.selected_from)

    # The others come only because the stand-ins are empty.
    own = [result for result in results if result.check and not result.after]
    checks_by_sql: dict[str, dict[str, None]] = defaultdict(dict)
    for result in own:
        assert result.check
        for sql in result.sql:
            checks_by_sql[sql][result.check.title] = None
    statements = [
        PlannedStatement(dry_run.real(sql), dry_run.reads_of(sql), list(checks))
        for sql, checks in checks_by_sql.items()
    ]
    errors = [replace(each, message=dry_run.real(each.message)) for each in own if each.status == "error"]
    return Plan(scope.date, statements, errors)


def _is_bounded(windows: Sequence[Window]) -> bool:
    return bool(windows) and windows[0].start.date() > EARLIEST


def _count_days(windows: Sequence[Window]) -> int:
    return sum(len(window.days()) for window in windows)


def _days_text(windows: Sequence[Window]) -> str:
    if not _is_bounded(windows):
        return str(windows[0]) if windows else "all days"
    stretches = formatting.listed(map(str, reversed(windows)), MAX_STRETCHES_NAMED)
    return f"{stretches} ({formatting.counted(_count_days(windows), 'day')})"
