"""Sits in a report's kernel: records the runs that the notebook makes, and hands them to the command.

So a template needs no code of its own for either, and records nothing when it is opened again.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, wraps
from pathlib import Path
from typing import Any

from dvkit.atomic_files import write_file
from dvkit.checks.base.check import Check
from dvkit.runs.formats import to_json
from dvkit.runs.run import Run
from dvkit.runs.suite import Suite
from dvkit.views.markup import render
from dvkit.views.story import PROBLEMS, story_of


def watch(shell: Any, suite_path: str, date: str, handover: str) -> None:
    """Only runs of the suite's own checks are kept in history."""
    run_suite = Suite.run
    runs: list[tuple[Suite, Run]] = []
    handed_over = 0

    @cache
    def own() -> dict[str, str]:
        """The title of each of the suite's checks, by its identity."""
        return {_identity(check): check.title for check in Suite.load(suite_path).checks}

    def left_out(checks: Iterable[Check]) -> tuple[str, ...]:
        examined = set(map(_identity, checks))
        return tuple(title for identity, title in own().items() if identity not in examined)

    @wraps(run_suite)
    def watched(suite: Suite, *args: Any, **options: Any) -> Run:
        is_own = suite.path == Path(suite_path) and all(_identity(check) in own() for check in suite.checks)
        day = suite.scope(args[0] if args else options.get("date"), options.get("until")).date
        options.setdefault("record", is_own and str(day) == date)
        run = replace(run_suite(suite, *args, **options), left_out=left_out(suite.checks))
        runs.append((suite, run))
        return run

    def after_cell(_: object) -> None:
        # After each cell, so that a kernel that dies later does not take the results with it.
        nonlocal handed_over
        if len(runs) > handed_over:
            handed_over = len(runs)
            counted = [(suite, run) for suite, run in runs if str(run.date) == date] or runs
            omitted = left_out(check for suite, _ in counted for check in suite.checks)
            merged = replace(_merged([run for _, run in counted]), left_out=omitted)
            data = _as_data(merged) | {"partial": bool(omitted)}
            write_file(Path(handover), to_json(data))

    Suite.run = watched  # type: ignore[method-assign, assignment]
    shell.events.register("post_run_cell", after_cell)


def _identity(check: Check) -> str:
    """A title is not enough: a check that is made from parameters may have the same as one of the suite's."""
    return repr(check.definition())


def _merged(runs: list[Run]) -> Run:
    """Every result counts, but one that merely repeats an earlier run's."""
    results = list(runs[0])
    for run in runs[1:]:
        seen = {(result.name, result.status, result.message) for result in results}
        results += [result for result in run if (result.name, result.status, result.message) not in seen]
    return replace(runs[0], results=results)


def _as_data(run: Run) -> dict[str, Any]:
    places = {result: place for place, result in enumerate(run)}
    story = story_of(run.worst_first())
    data = run.to_dict()
    for result in data["results"]:
        # Fused statements are long, and each passing check would repeat one.
        result["sql"] = result["sql"] if result["status"] in PROBLEMS else []
    return {
        "run": data,
        "figures": {places[item.result]: item.charts[0] for item in story.told() if item.charts},
        "problems": render("story.html", story=replace(story, others={}), headed=True),
    }
