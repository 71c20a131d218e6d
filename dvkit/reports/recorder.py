"""Runs inside a report's kernel: records the notebook's runs, and hands their results to the command.

A template therefore needs no code of its own for either, and records nothing when it is opened in Jupyter.
The results are handed over in a JSON file, which `reporting` reads when the notebook has ended.
"""

import datetime as dt
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from dvkit.atomic_files import write_file
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import TROUBLE
from dvkit.runs.formats import to_json
from dvkit.runs.listener import RunListener, set_listener
from dvkit.runs.record import RunRecord
from dvkit.runs.run import Run
from dvkit.runs.suite import Suite
from dvkit.views import chart_spec
from dvkit.views.markup import render
from dvkit.views.story import story_of_run


def install(
    shell: Any, suite_path: str, date: str, period: str | None, results_path: str, refresh: bool
) -> None:
    """Start recording in this IPython shell."""
    recorder = Recorder(Path(suite_path), dt.date.fromisoformat(date), period, Path(results_path))
    recorder.refresh = refresh or None
    set_listener(recorder)
    # After each cell, so that the results survive a kernel that dies later.
    shell.events.register("post_run_cell", lambda _: recorder.write_results())


class Recorder(RunListener):
    """Collects the runs that a notebook makes while it reports on one suite and date."""

    def __init__(self, suite_path: Path, date: dt.date, period: str | None, results_path: Path) -> None:
        self._suite_path = suite_path
        self._date = date
        self._period = period
        self._results_path = results_path
        self._runs: list[tuple[Suite, Run]] = []
        self._has_unwritten_runs = False

    def should_record(self, suite: Suite, day: dt.date) -> bool:
        """History keeps only runs of the suite's own checks, for the report's date and period."""
        if suite.path != self._suite_path or day != self._date or suite.period != self._period:
            return False
        return all(_identity(check) in self._own_titles for check in suite.checks)

    def run_finished(self, suite: Suite, run: Run) -> Run:
        """Collect the run, and have it name the checks of the report's suite that it left out."""
        run = replace(run, left_out=self._left_out(suite.checks))
        self._runs.append((suite, run))
        self._has_unwritten_runs = True
        return run

    def write_results(self) -> None:
        """Write the runs so far as one. Runs on other dates count only if there is none on the report's."""
        if not self._has_unwritten_runs:
            return
        self._has_unwritten_runs = False
        wanted = (self._date, self._period)
        on_date = [(suite, run) for suite, run in self._runs if (run.date, run.period) == wanted]
        counted = on_date or self._runs
        left_out = self._left_out(check for suite, _ in counted for check in suite.checks)
        merged = replace(_merge([run for _, run in counted]), left_out=left_out)
        write_file(self._results_path, to_json(_report_data(merged)))

    @cached_property
    def _own_titles(self) -> dict[str, str]:
        """The title of each check in the suite's file, by the check's identity."""
        return {_identity(check): check.title for check in Suite.load(self._suite_path).checks}

    def _left_out(self, checks: Iterable[Check]) -> tuple[str, ...]:
        """The titles of the suite's checks that are not among these."""
        examined = {_identity(check) for check in checks}
        return tuple(title for identity, title in self._own_titles.items() if identity not in examined)


def _identity(check: Check) -> str:
    """A title is not enough: a check that is made from parameters may have the same as one of the suite's."""
    return repr(check.definition())


def _merge(runs: list[Run]) -> Run:
    """One run with every result, except those that repeat a result of an earlier run."""
    results = list(runs[0])
    for run in runs[1:]:
        seen = {(result.name, result.status, result.message) for result in results}
        results += [result for result in run if (result.name, result.status, result.message) not in seen]
    return replace(runs[0], results=results)


def _report_data(run: Run) -> dict[str, Any]:
    """The run with its problems, the main charts by the result's index, and the HTML of the problems."""
    indexes = {result: index for index, result in enumerate(run)}
    story = story_of_run(run.results, run.worst_first())
    record = replace(_without_passing_sql(run.to_record()), problems=story.problems)
    main_charts = {indexes[result]: card.charts[0] for result, card in story.cards.items() if card.charts}
    return {
        "run": record.to_dict(),
        "figures": {index: chart_spec.to_dict(chart) for index, chart in main_charts.items()},
        "problems": render("story.html", story=story, with_others=False),
        "partial": bool(run.left_out),
    }


def _without_passing_sql(record: RunRecord) -> RunRecord:
    """Fused statements are long, and each passing check would repeat one."""
    results = [result if result.status in TROUBLE else replace(result, sql=[]) for result in record.results]
    return replace(record, results=results)
