"""The flow of a pipeline's invariants, as a table with a bar for each step. It needs no script."""

from typing import TYPE_CHECKING, Any

from dvkit.checks.pipeline import Stretch
from dvkit.checks.reconcile import Reconcile
from dvkit.runs.result import Result
from dvkit.runs.run import Run
from dvkit.views.markup import render, stylesheet

if TYPE_CHECKING:
    from IPython.display import HTML


def flow(run: Run) -> "HTML":
    """For each invariant, how much of it enters each step, leaves it, is set aside and is lost.

    In a run without steps, each reconciliation stands for one.
    """
    from IPython.display import HTML

    has_steps = any(isinstance(result.check, Stretch) for result in run)
    kind = Stretch if has_steps else Reconcile
    invariants: dict[str, list[dict[str, Any]]] = {}
    for result in run:
        if isinstance(result.check, kind) and result.date == run.date:
            for measure in result.check.measures:
                invariants.setdefault(measure, []).append(_line(result, measure))
    return HTML(str(stylesheet() + render("flow.html", invariants=invariants)))


def _line(result: Result, measure: str) -> dict[str, Any]:
    """What the table shows of one measure in one reconciliation."""
    steps = [result.name]
    if isinstance(result.check, Stretch):
        steps = [step.title for step in result.check.steps]
    is_end_to_end = len(steps) > 1
    label = f"End to end, up to {result.table}" if is_end_to_end else steps[0]

    status = result.status
    is_at_fault = any(row["measure"] == measure for row in result.sample)
    if status in ("fail", "warn") and not is_at_fault:
        status = "pass"
    totals = result.details.get("totals", {}).get(measure, {})
    return {"step": label, "status": status, "is_whole": is_end_to_end, "bars": _bars(totals), **totals}


def _bars(totals: dict[str, Any]) -> list[float]:
    """What arrived, was set aside and is unaccounted for, as percentages of a bar."""
    if totals.get("gap") is None:
        return []
    gap = float(totals["gap"])
    # A surplus is drawn as the gap, so it is taken out of what arrived.
    arrived = float(totals["target"]) + min(gap, 0)
    sizes = [abs(arrived), abs(float(totals["rejects"])), abs(gap)]
    whole = sum(sizes) or 1
    return [100 * size / whole for size in sizes]
