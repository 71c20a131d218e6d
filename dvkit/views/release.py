"""A comparison of many tables as one summary: for the terminal, a pull-request comment, or a page."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from dvkit import formatting
from dvkit.runs.record import ResultRecord, RunRecord
from dvkit.runs.run import Run

HEADINGS = ("table", "result", "missing", "extra", "changed", "totals moved", "columns")
COUNT_COLUMNS = range(2, 5)
# GitHub takes a comment of 65,536 characters.
MAX_COMMENT_LENGTH = 60_000
MAX_CELL_LENGTH = 300
_RESULT_WORDS = {"fail": "different", "warn": "different", "pass": "as allowed", "error": "not compared"}


@dataclass(frozen=True)
class _Entry:
    """A table that is not plainly equal."""

    cells: tuple[str, ...]
    notes: list[str]


class _Summary:
    def __init__(self, run: RunRecord) -> None:
        self.equal = [_label(result.name) for result in run.results if _is_equal(result)]
        self._others = [result for result in run.results if not _is_equal(result)]

    def headline(self) -> str:
        tables = formatting.counted(len(self.equal) + len(self._others), "table")
        if not self._others:
            return f"No difference in {tables}."
        words = [_result_word(result) for result in self._others] + ["equal"] * len(self.equal)
        counts = ", ".join(f"{count} {word}" for word, count in Counter(words).items())
        return f"{tables}: {counts}."

    def entries(self) -> Iterator[_Entry]:
        """Errors and failures first, each followed by the tables that inherit its differences."""
        order = ["error", "fail", "warn"]
        roots = [result for result in self._others if not result.upstream]
        roots.sort(key=lambda result: order.index(result.status) if result.status in order else len(order))
        for root in roots:
            followers = [result for result in self._others if result.upstream == root.name]
            yield _Entry(_cells(root), _notes(root, followers))
            for follower in followers:
                name, *cells = _cells(follower)
                yield _Entry((f"↳ {name}", *cells), [])


def _label(name: str) -> str:
    """The table's name, without that of the check."""
    return name.partition(": ")[2] or name


def _is_equal(result: ResultRecord) -> bool:
    signs = ("missing", "extra", "changed", "added", "types")
    return result.status == "pass" and not any(result.details.get(sign) for sign in signs)


def _result_word(result: ResultRecord) -> str:
    only_in = result.details.get("only_in")
    if only_in:
        return "gone" if only_in == "source" else "new"
    has_other_rows = any(result.details.get(kind) for kind in ("missing", "extra", "changed"))
    if result.status == "pass" and not has_other_rows:
        return "with the same rows"
    return _RESULT_WORDS.get(result.status, "not compared")


def _cells(result: ResultRecord) -> tuple[str, ...]:
    details = result.details
    counts = [
        formatting.number(details[kind]) if details.get(kind) else ""
        for kind in ("missing", "extra", "changed")
    ]
    totals = [
        f"{name} {formatting.signed(Decimal(total))}" for name, total in details.get("totals", {}).items()
    ]
    columns = [
        f"{name} in {formatting.counted(rows, 'row')}"
        for name, rows in details.get("columns", {}).items()
        if rows
    ]
    columns += [f"{name} gone" for name in details.get("lacking", ())]
    columns += [f"{name} new" for name in details.get("added", ())]
    columns += [f"{name} now {after}" for name, (_, after) in details.get("types", {}).items()]
    return (
        _label(result.name),
        _result_word(result),
        *counts,
        formatting.listed(totals, 3),
        formatting.listed(columns, 5),
    )


def _notes(result: ResultRecord, followers: list[ResultRecord]) -> list[str]:
    notes = list(result.why)
    if _result_word(result) == "not compared":
        notes.append(f"{result.message.rstrip('.')}.")
    if result.status == "fail" and "key" in result.details:
        key = ", ".join(result.details["key"])
        is_keyed = result.details.get("key_from", "declared")
        notes.append(f"Rows are matched by {key}." if is_keyed else "With no key, whole rows are compared.")
    if followers:
        names = formatting.listed(_label(follower.name) for follower in followers)
        notes.append(f"It is the first table that differs, upstream of {names}.")
    return notes


def terminal_lines(run: RunRecord) -> Iterator[str]:
    """An aligned table, the causes, and the headline."""
    summary = _Summary(run)
    entries = list(summary.entries())
    rows = [HEADINGS, *(entry.cells for entry in entries)] if entries else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [
            cell.rjust(width) if n in COUNT_COLUMNS else cell.ljust(width)
            for n, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        yield "  ".join(cells).rstrip()
    for entry in entries:
        if entry.notes:
            yield ""
            yield f"{entry.cells[0]}:"
            yield from (f"  {note}" for note in entry.notes)
    if entries:
        yield ""
    yield summary.headline()


def markdown(run: RunRecord) -> str:
    """A summary that fits a pull-request comment. Tables that do not fit are counted."""
    summary = _Summary(run)
    entries = list(summary.entries())
    rows: list[str] = []
    notes: list[str] = []
    for entry in entries:
        if sum(map(len, rows + notes)) > MAX_COMMENT_LENGTH - 10 * MAX_CELL_LENGTH:
            notes.append(
                f"- {formatting.counted(len(entries) - len(rows), 'further table')} did not fit here."
            )
            break
        name, word, *counts, totals, columns = entry.cells
        cells = [_code(name), word, *counts, _code(totals), _code(columns)]
        # A bar ends a table's cell even inside a code span.
        escaped = [cell.replace("|", "\\|") for cell in cells]
        rows.append(f"| {' | '.join(escaped)} |")
        if entry.notes:
            notes.append(f"- {_code(name)}: {_code(' '.join(entry.notes))}")

    blocks = [f"**{summary.headline()}**"]
    if rows:
        blocks.append("\n".join([f"| {' | '.join(HEADINGS)} |", "|---|---|--:|--:|--:|---|---|", *rows]))
    if notes:
        blocks.append("\n".join(notes))
    if summary.equal and entries:
        blocks.append(f"Equal: {_code(formatting.listed(summary.equal, 10))}")
    return "\n\n".join(blocks) + "\n"


def _code(text: str) -> str:
    """Users' text as a code span, in which no markup, link or @mention has any effect."""
    text = " ".join(re.sub(r"[\x00-\x1f]", " ", text).split())
    if not text:
        return ""
    if len(text) > MAX_CELL_LENGTH:
        text = f"{text[:MAX_CELL_LENGTH]}…"
    if "`" not in text:
        return f"`{text}`"
    fence = "`" * (max(map(len, re.findall("`+", text))) + 1)
    return f"{fence} {text} {fence}"


@dataclass(frozen=True)
class SummaryTable:
    """Shows the summary in a notebook or on a page."""

    run: RunRecord

    def __repr__(self) -> str:
        return "\n".join(terminal_lines(self.run))

    def _repr_html_(self) -> str:
        from markdown_it import MarkdownIt

        return str(MarkdownIt(options_update={"html": False}).enable("table").render(markdown(self.run)))


def summary(run: Run) -> SummaryTable:
    """One line for each table of a `diff` of many tables."""
    return SummaryTable(run.to_record())
