"""What follows from a change or a failure."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from dvkit.checks.base.check import Check
from dvkit.checks.pipeline import Pipeline
from dvkit.errors import DvkitError
from dvkit.lineage.builder import Survey, sides
from dvkit.lineage.graph import reached
from dvkit.runs.result import Result
from dvkit.runs.suite import Suite
from dvkit.tables.catalogue import Catalogue

# A few bad rows upstream must not hide a failure that affects a far larger part of its table.
MAX_GROWTH = 10


def checks_downstream(suite: Suite, tables: Sequence[str]) -> list[Check]:
    """The checks that read these tables or any downstream of them."""
    survey = Survey(suite)
    if survey.lineage.problems:
        advice = "The lineage is incomplete, so checks could be missed. Mend this, or run all the checks:"
        raise DvkitError("\n".join([advice, *survey.lineage.problems]))
    affected = set(reached(map(survey.lineage.find, tables), survey.lineage.neighbours()))
    checks = [
        part
        for check in suite.checks
        for part in (
            check.reconciliations() if isinstance(check, Pipeline) and not check.on_fail else [check]
        )
        # Nothing is known of a user's own check that names no table.
        if not part.tables or affected.intersection(survey.names([*part.tables, *part.extra_tables]))
    ]
    if not checks:
        raise DvkitError(f"No check reads {' or '.join(tables)} or anything downstream. Add one.")
    return checks


def folded(suite: Suite, results: list[Result], catalogue: Catalogue) -> list[Result]:
    """The results, where each failure downstream of another names the earliest of them as `upstream`."""
    try:
        causes = _causes(suite, results, catalogue)
    except Exception:  # Folding only orders a report, and must never cost the run.
        logging.getLogger("dvkit").warning("Failures could not be traced to those upstream.", exc_info=True)
        return results
    return [replace(r, upstream=causes[r].name) if r in causes else r for r in results]


def _causes(suite: Suite, results: list[Result], catalogue: Catalogue) -> dict[Result, Result]:
    troubled = [result for result in results if result.status in ("fail", "warn")]
    troubled.sort(key=lambda result: (result.status != "fail", -result.impact))
    survey = Survey(suite, catalogue, troubled)
    feeders = survey.lineage.neighbours(backward=True, flowing=True)
    judged = {result: set(survey.judged_by(result)) for result in troubled if not result.after}
    compared = {r: set(survey.names(sides(r.check)[0] if r.check else ())) for r in judged}
    leading = {result: set(reached(tables, feeders)) for result, tables in judged.items()}
    alike: dict[object, Result] = {}
    for result, tables in judged.items():
        alike.setdefault((frozenset(tables), frozenset(compared[result]), result.status), result)

    def may_cause(cause: Result, effect: Result) -> bool:
        if (cause.status, effect.status) == ("warn", "fail"):
            return False
        if first_step := effect.details.get("first_step"):
            return bool(cause.details.get("steps") == [first_step])
        if 0 < cause.impact * MAX_GROWTH < effect.impact:
            return False
        # A comparison fails for what happens between its sides, however wrong its source may be.
        is_between = compared[cause] and compared[effect] & leading[cause] - judged[cause]
        if compared[effect] and not is_between:
            return False
        return bool(judged[cause] & leading[effect]) and not judged[effect] & leading[cause]

    causes = {effect: [cause for cause in alike.values() if may_cause(cause, effect)] for effect in judged}
    return {e: min(some, key=lambda cause: bool(causes[cause])) for e, some in causes.items() if some}
