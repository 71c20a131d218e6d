"""A run in the terminal."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from dvkit.progress import delayed_bar
from dvkit.runs.result import Result
from dvkit.runs.run import Run
from dvkit.runs.runner import Progress

COLOURS = {
    "error": "magenta",
    "fail": "red",
    "warn": "yellow",
    "pending": "cyan",
    "pass": "green",
    "skip": "blue",
}
MAX_PASSES_LISTED = 50
WIDEST_NAME = 48
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def show(run: Run, to_stderr: bool = False) -> None:
    """One row for each result, worst first, then the verdict, where the eye lands."""
    remarks = _remarks(run)
    results = list(remarks)
    passes = sum(result.status == "pass" for result in results)
    if passes > MAX_PASSES_LISTED:
        # One result for each file stays, to name the rows that were left out of it.
        of_files = {file["file"]: each for each in results for file in each.details.get("files_read", ())}
        results = [
            each for each in results if each.status != "pass" or each.change or each in of_files.values()
        ]
    width = max(60, shutil.get_terminal_size((10_000, 0)).columns) if sys.stdout.isatty() else 10_000
    name_width = min(WIDEST_NAME, (width - 9) // 3, max((len(result.name) for result in results), default=1))
    lines = []
    for result in results:
        name = _wrapped(result.name, name_width if width < 10_000 else width)
        said = [line for text in remarks[result] for line in _wrapped(text, width - name_width - 11)]
        for n in range(max(len(name), len(said))):
            status = (
                click.style(f"{result.status.upper():7}", fg=COLOURS[result.status], bold=True)
                if not n
                else " " * 7
            )
            cells = ("".join(name[n : n + 1]).ljust(name_width), "".join(said[n : n + 1]))
            lines.append(f"{status}  {'  '.join(cells)}".rstrip())
    if passes > MAX_PASSES_LISTED:
        lines.append(f"{click.style('PASS   ', fg='green', bold=True)}  {passes:,} checks")
    lines += ["", click.style(run.verdict, fg=COLOURS[run.tone], bold=True)]
    click.echo("\n".join(lines), err=to_stderr)


def _remarks(run: Run) -> dict[Result, list[str]]:
    """What is said of each result, in the page's order: a problem, then what followed from it."""
    results = run.worst_first()
    told: dict[Result, list[str]] = {}
    if run.status != "pass":
        # A good day is spared the loading of this.
        from dvkit.views.story import outline_of

        items = [item for problem in outline_of(results).problems for item in problem.family()]
        told = {item.result: _sentences(item.result, item.why) for item in items}
    return told | {each: _sentences(each, each.why) for each in results if each not in told}


def _sentences(result: Result, why: Sequence[str]) -> list[str]:
    notes = [result.news] if result.news else []
    if result.status in ("fail", "warn") and result.outcome.is_of_whole_table:
        notes.insert(0, "whole table")
    message = f"{result.message} ({'; '.join(notes)})" if notes else result.message
    upstream = [f'May follow from "{result.upstream}", upstream.'] if result.upstream else []
    return [message, *why, *upstream]


def _wrapped(text: str, width: int) -> list[str]:
    # Values from the data must not move the cursor or forge a row.
    return textwrap.wrap(_CONTROL.sub(" ", text), width, break_on_hyphens=False)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Counts a run's finished statements."""
    with delayed_bar("Querying") as advance:
        yield lambda finished, planned: advance(completed=finished, total=planned)
