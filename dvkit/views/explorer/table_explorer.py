"""Explores a table before any check exists, as the trend check that it may become."""

from dataclasses import replace
from datetime import date

from dvkit.checks.trend import Trend
from dvkit.errors import DvkitError
from dvkit.query.scanner import Scanner
from dvkit.runs.presence import last_day_with_rows
from dvkit.runs.suite import Suite
from dvkit.tables.table import Table
from dvkit.tables.window import Window
from dvkit.views.explorer.result_explorer import Explorer


def explorer_of(table: Table, measure: str, day: date | str | None) -> Explorer:
    """Without a day, it opens on yesterday or, if that has no rows, on the last day that has."""
    check = Trend(table=(table,), measure=measure, causes=False)
    result = check.run(day or _last_day(table))
    if result.status == "error":
        raise DvkitError(result.message)
    evidence = result.evidence
    if evidence and not evidence.window:
        evidence = evidence.without_baseline()
    result = replace(result, evidence=evidence, check=Trend(table=(table,), measure=measure))
    return Explorer(result, f"{'Rows' if measure == 'count(*)' else measure} of {table.name}")


def _last_day(table: Table) -> date | None:
    scope = Suite(**table.settings, tables={table.name: table}).scope()
    if not scope.window(table):
        return None
    yesterday = Window.of_day(scope.date, scope.zone)
    return Scanner().complete(last_day_with_rows(scope.whole(table), yesterday))
