"""Runs a result's check again for another period, under the settings of its own run."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from dvkit.checks.base.check import Check
from dvkit.runs.result import Result
from dvkit.runs.suite import Suite
from dvkit.tables.calendar_step import MONTHS_IN_UNIT
from dvkit.tables.period import period_text
from dvkit.tables.window import Window, span_length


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


def time_options(
    check: Check, settings: Mapping[str, Any], window: Window | None, day: date | None
) -> dict[str, Any]:
    """The arguments of `run` that select the window."""
    if not window:
        return {"date": day} if day else {}
    if not window.whole_days:
        return {"until": window.end}
    if _is_own_window(check, settings, window):
        return {"date": window.last_day}
    return {"period": period_text(window)}


def _is_own_window(check: Check, settings: Mapping[str, Any], window: Window) -> bool:
    """Whether a run for the window's last day has this window without being given a period."""
    if window.by_load_time or not check.tables:
        return True
    table = check.tables[-1]
    span = check.window or table.window or settings.get("window") or "1d"
    if window.calendar:
        return span == window.unit
    if table.snapshot or span in ("all", "since_last_run"):
        return True
    return span not in MONTHS_IN_UNIT and span_length(span) == window.length


def result_for(result: Result, check: Check, window: Window) -> Result:
    """What the check says of the window alone. It seeks no causes, and nothing is recorded."""
    check = check.model_copy(update={"on_fail": (), "recheck": timedelta(0)})
    table_settings = result.require_evidence().sides[0].relation.table.settings
    settings: dict[str, Any] = {**table_settings, **run_settings(result), "causes": False}
    when = time_options(check, settings, window, None)
    run = Suite(**settings).only([check]).run(**when, record=False)
    # A table without rows fails the period, even where the check itself found nothing wrong.
    worst = next(each for each in run.worst_first() if each.check or each.kind == "has_rows")
    return replace(worst, name=result.name)
