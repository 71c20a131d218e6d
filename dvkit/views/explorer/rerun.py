"""Runs a result's check again for another period, under the settings of its own run."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from dvkit.checks.base.check import Check
from dvkit.runs.result import Result
from dvkit.runs.runner import databases_held, run_checks
from dvkit.runs.suite import Suite, run_in_scope
from dvkit.tables.window import Window


def run_settings(result: Result) -> dict[str, Any]:
    """The settings under which the result was found, where they are not the defaults."""
    if not result.evidence:
        return {}
    relation = result.evidence.sides[0].relation
    outlook = getattr(result.evidence, "outlook", None)
    settings = {
        "timezone": str(relation.catalogue.zone),
        "holidays": outlook and outlook.holidays,
        "window": relation.table.settings.get("window"),
        "sensitive": list(relation.catalogue.sensitive),
    }
    return {name: value for name, value in settings.items() if value and value != "UTC"}


def result_for(result: Result, check: Check, window: Window) -> Result:
    """What the check says of the window. It seeks no causes, and nothing is recorded."""
    check = check.model_copy(update={"on_fail": ()})
    table_settings = result.require_evidence().sides[0].relation.table.settings
    settings: dict[str, Any] = {**table_settings, **run_settings(result), "causes": False}
    suite = Suite(**settings).only([check])
    with databases_held([check]), closing(suite.past()) as history:
        scope = suite.scope(window.last_day) if window.whole_days else suite.scope(until=window.end)
        scope = replace(scope, period=window)
        run = run_in_scope(suite, history, scope, lambda scope: run_checks([check], scope), record=False)
    # A table without rows fails the period, even where the check itself found nothing wrong.
    worst = next(each for each in run.worst_first() if each.check or each.kind == "has_rows")
    return replace(worst, name=result.name, window=window)
