"""Impact analysis: the checks that a changed table affects, and the failures that follow from others."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dvkit.checks.base.check import Check
from dvkit.checks.diff import PairedDiff
from dvkit.checks.pipeline import Pipeline
from dvkit.errors import DvkitError
from dvkit.lineage.builder import LineageBuilder, compared_tables
from dvkit.lineage.graph import reachable
from dvkit.lineage.suspects import SuspectSearch
from dvkit.runs.result import Result
from dvkit.runs.suite import Suite
from dvkit.tables.catalogue import Catalogue

# A few bad rows upstream must not hide a failure that affects a far larger part of its table.
MAX_IMPACT_GROWTH = 10


def checks_downstream(suite: Suite, tables: Sequence[str]) -> list[Check]:
    """The checks that read these tables or any downstream of them."""
    builder = LineageBuilder(suite)
    lineage = builder.lineage
    if lineage.problems:
        advice = "The lineage is incomplete, so checks could be missed. Mend this, or run all the checks:"
        raise DvkitError("\n".join([advice, *lineage.problems]))
    changed = [lineage.find(table) for table in tables]
    # References count too: a change to a lookup table changes what a check of its facts sees.
    affected = set(reachable(changed, lineage.neighbours()))
    selected = []
    for check in _selectable_checks(suite):
        # Nothing is known of a user's own check that names no table, so it always runs.
        if not check.tables or affected.intersection(builder.names([*check.tables, *check.extra_tables])):
            selected.append(check)
    if not selected:
        raise DvkitError(f"No check reads {' or '.join(tables)} or anything downstream. Add one.")
    return selected


def _selectable_checks(suite: Suite) -> list[Check]:
    """The suite's checks, with each pipeline split into its steps unless it has follow-up checks."""
    checks: list[Check] = []
    for check in suite.checks:
        if isinstance(check, Pipeline) and not check.on_fail:
            checks += check.reconciliations()
        else:
            checks.append(check)
    return checks


def fold_failures(suite: Suite, results: list[Result], catalogue: Catalogue) -> list[Result]:
    """The results, where each failure downstream of another names the earliest of them as `upstream`.

    One that lost or repeated rows also names the lines of SQL that may have done it.
    """
    troubled = [result for result in results if result.status in ("fail", "warn")]
    try:
        builder = LineageBuilder(suite, catalogue, troubled)
        causes = _upstream_causes(builder, troubled)
        results = [
            replace(result, upstream=causes[result].name) if result in causes else result
            for result in results
        ]
        return list(map(SuspectSearch(builder).annotate, results))
    except Exception:  # Folding only orders a report, and must never cost the run.
        logging.getLogger("dvkit").warning("Failures could not be traced to those upstream.", exc_info=True)
        return results


@dataclass(frozen=True)
class _Failure:
    """A result that failed or warned, and its place in the lineage."""

    result: Result
    judged: frozenset[str]
    """The tables that its check judges."""
    compared: frozenset[str]
    """The tables with which its check compares them, if any."""
    ancestry: frozenset[str]
    """The judged tables and all those whose rows flow into them."""


def _upstream_causes(builder: LineageBuilder, troubled: list[Result]) -> dict[Result, Result]:
    """For each failure that another may have caused, that other one."""
    failures = _locate_failures(builder, troubled)
    # Of the failures in one place, only the most serious is a candidate.
    candidates: dict[object, _Failure] = {}
    for failure in failures:
        candidates.setdefault((failure.judged, failure.compared, failure.result.status), failure)
    possible_causes = {}
    for effect in failures:
        causes = [cause.result for cause in candidates.values() if _may_cause(cause, effect)]
        if causes:
            possible_causes[effect.result] = causes
    chosen = {}
    for result, causes in possible_causes.items():
        root_causes = [cause for cause in causes if cause not in possible_causes]
        chosen[result] = (root_causes or causes)[0]
    return chosen


def _locate_failures(builder: LineageBuilder, troubled: list[Result]) -> list[_Failure]:
    """The failures and warnings, most serious first, apart from those of follow-up checks."""
    troubled = sorted(troubled, key=lambda result: (result.status != "fail", -result.impact))
    inputs = builder.lineage.neighbours(backward=True, flows_only=True)
    failures = []
    for result in troubled:
        if result.after:
            continue
        judged = builder.judged_by(result)
        # A table of a release differs from its old version because of its inputs, as it would fail a rule.
        is_comparison = result.check and not isinstance(result.check, PairedDiff)
        compared = builder.names(compared_tables(result.check)) if result.check and is_comparison else []
        ancestry = reachable(judged, inputs)
        failures.append(_Failure(result, frozenset(judged), frozenset(compared), frozenset(ancestry)))
    return failures


def _may_cause(cause: _Failure, effect: _Failure) -> bool:
    if cause.result.status == "warn" and effect.result.status == "fail":
        return False
    # An end-to-end reconciliation knows the step at which it first went wrong.
    first_step = effect.result.details.get("first_step")
    if first_step:
        return bool(cause.result.details.get("steps") == [first_step])
    # Comparing a table of totals with its old version shows a few changed rows upstream in every row.
    may_grow = isinstance(effect.result.check, PairedDiff)
    if not may_grow and 0 < cause.result.impact * MAX_IMPACT_GROWTH < effect.result.impact:
        return False
    if effect.compared:
        # A comparison fails for what happens between its sides, however wrong its source may be.
        before_cause = cause.ancestry - cause.judged
        if not (cause.compared and effect.compared & before_cause):
            return False
    is_upstream = bool(cause.judged & effect.ancestry)
    is_downstream = bool(effect.judged & cause.ancestry)
    return is_upstream and not is_downstream
