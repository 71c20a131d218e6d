"""A run in the terminal."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest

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
STATUS_WIDTH = 7
MAX_NAME_WIDTH = 48
MIN_WIDTH = 60
# Output that goes to a file or a pipe is not wrapped.
UNLIMITED_WIDTH = 10_000
GAP = "  "
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def show(run: Run, to_stderr: bool = False) -> None:
    """One row for each result, worst first, then the verdict, where the eye lands."""
    remarks = _remarks(run)
    results = list(remarks)
    passes = sum(result.status == "pass" for result in results)
    if passes > MAX_PASSES_LISTED:
        lines = _table(_without_plain_passes(results), remarks)
        lines.append(f"{_status_label('pass')}{GAP}{passes:,} checks")
    else:
        lines = _table(results, remarks)
    lines += ["", click.style(run.verdict, fg=COLOURS[run.tone], bold=True)]
    click.echo("\n".join(lines), err=to_stderr)


def _without_plain_passes(results: Sequence[Result]) -> list[Result]:
    """A pass stays if it is news, and one stays for each file, to name the rows that were left out of it."""
    by_file = {}
    for result in results:
        for reading in result.details.get("files_read", ()):
            by_file[reading["file"]] = result
    return [each for each in results if each.status != "pass" or each.change or each in by_file.values()]


def _table(results: Sequence[Result], remarks: dict[Result, list[str]]) -> list[str]:
    """The lines of three columns: status, name and remarks."""
    width = _terminal_width()
    after_status = width - STATUS_WIDTH - len(GAP)
    longest_name = max((len(result.name) for result in results), default=1)
    name_width = min(MAX_NAME_WIDTH, after_status // 3, longest_name)
    remark_width = after_status - name_width - len(GAP)

    lines = []
    for result in results:
        names = _wrapped(result.name, name_width if width < UNLIMITED_WIDTH else width)
        sentences = [line for text in remarks[result] for line in _wrapped(text, remark_width)]
        labels = [_status_label(result.status)]
        for label, name, sentence in zip_longest(labels, names, sentences, fillvalue=""):
            cells = [label.ljust(STATUS_WIDTH), name.ljust(name_width), sentence]
            lines.append(GAP.join(cells).rstrip())
    return lines


def _terminal_width() -> int:
    if not sys.stdout.isatty():
        return UNLIMITED_WIDTH
    return max(MIN_WIDTH, shutil.get_terminal_size((UNLIMITED_WIDTH, 0)).columns)


def _status_label(status: str) -> str:
    return click.style(status.upper().ljust(STATUS_WIDTH), fg=COLOURS[status], bold=True)


def _remarks(run: Run) -> dict[Result, list[str]]:
    """What is said of each result, in the page's order: a problem, then what followed from it."""
    results = run.worst_first()
    remarks: dict[Result, list[str]] = {}
    if run.status != "pass":
        # A good day is spared the loading of this.
        from dvkit.views.outline import outline_of

        for problem in outline_of(results).problems:
            for item in problem.family():
                remarks[item.result] = _sentences(item.result, item.why)
    for result in results:
        if result not in remarks:
            remarks[result] = _sentences(result, result.why)
    return remarks


def _sentences(result: Result, why: Sequence[str]) -> list[str]:
    notes = []
    if result.status in ("fail", "warn") and result.outcome.is_of_whole_table:
        notes.append("whole table")
    if result.news:
        notes.append(result.news)
    message = f"{result.message} ({'; '.join(notes)})" if notes else result.message
    sentences = [message, *why]
    if result.upstream:
        sentences.append(f'May follow from "{result.upstream}", upstream.')
    return sentences


def _wrapped(text: str, width: int) -> list[str]:
    # Values from the data must not move the cursor or forge a row.
    return textwrap.wrap(_CONTROL.sub(" ", text), width, break_on_hyphens=False)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Counts a run's finished statements."""
    with delayed_bar("Querying") as advance:
        yield lambda finished, planned: advance(completed=finished, total=planned)
