"""A comparison of many tables as one summary: for the terminal, a pull-request comment, or a page."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from markupsafe import Markup

from dvkit import formatting
from dvkit.runs.record import ResultRecord, RunRecord
from dvkit.shown import Shown
from dvkit.views.display import html
from dvkit.views.markup import render

KINDS = ("missing", "extra", "changed")
HEADINGS = ("table", "result", *KINDS, "totals moved", "key", "columns")
NOT_COMPARED = "not compared"
# GitHub takes a comment of 65,536 characters. The rest is left for the headline and the last lines.
MAX_COMMENT_LENGTH = 60_000
MAX_TEXT_LENGTH = 400
MAX_NAMED = 5
_ORDER = ("error", "skip", "pending", "fail", "warn", "pass")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


@dataclass(frozen=True)
class TableRow:
    """A table that is not plainly equal."""

    label: str
    cells: dict[str, str]
    """By heading, all but the table's name."""
    notes: list[str]
    is_folded: bool
    """Whether it stands under the table upstream that differs first."""

    @property
    def marker(self) -> str:
        return "↳ " if self.is_folded else ""


class Summary(Shown):
    """One line for each table of a run of `diff` checks. A table that is plainly equal is only named."""

    def __init__(self, run: RunRecord) -> None:
        self._verdict = run.verdict
        # A pattern that matches nothing leaves one error, for the whole check.
        is_one_error = [result.status for result in run.results] == ["error"]
        self._tables = [] if is_one_error else [result for result in run.results if result.kind == "diff"]
        self._prefix = _shared_check_name(self._tables)
        self.remarks = [_sentence(result) for result in run.results if is_one_error or result.kind != "diff"]
        self.equal = [self._label(result) for result in self._tables if _is_equal(result)]
        self.entries = list(self._table_rows())

    @property
    def headline(self) -> str:
        if not self._tables:
            return "No table was compared." if self.remarks else self._verdict
        tables = formatting.counted(len(self._tables), "table")
        if not self.entries:
            return f"No difference in {tables}."
        words = [entry.cells["result"] for entry in self.entries] + ["equal"] * len(self.equal)
        counts = ", ".join(f"{count:,} {word}" for word, count in Counter(words).items())
        return f"{tables}: {counts}."

    @property
    def headings(self) -> list[str]:
        """Those after the table's name under which there is something to show."""
        return [name for name in HEADINGS[1:] if any(entry.cells[name] for entry in self.entries)]

    def _label(self, result: ResultRecord) -> str:
        if len(self._tables) == 1 and not self._prefix:
            return _one_line(result.table or result.name)
        return _one_line(result.name.removeprefix(self._prefix))

    def _table_rows(self) -> Iterator[TableRow]:
        """The gravest first, each followed by the tables downstream of it."""
        results = [result for result in self._tables if not _is_equal(result)]
        results.sort(key=lambda result: _ORDER.index(result.status))
        first_to_differ = {result.name for result in results if not result.upstream}
        for result in results:
            if result.upstream in first_to_differ:
                continue
            followers = [each for each in results if each.upstream == result.name and not result.upstream]
            notes = _notes(result)
            if followers:
                names = formatting.listed(map(self._label, followers), MAX_NAMED)
                notes.insert(0, f"It is the first table that differs, upstream of {names}.")
            yield TableRow(self._label(result), _cells(result), notes, is_folded=False)
            for follower in followers:
                yield TableRow(self._label(follower), _cells(follower), _notes(follower), is_folded=True)

    def __repr__(self) -> str:
        """For the terminal: an aligned table, the notes, and the headline."""
        blocks = ["\n".join(self._aligned_lines())]
        blocks.append("\n".join(f"{entry.label}: {note}" for entry in self.entries for note in entry.notes))
        blocks.append("\n".join([*self.remarks, self.headline]))
        return "\n\n".join(filter(None, blocks))

    def _aligned_lines(self) -> Iterator[str]:
        if not self.entries:
            return
        columns = {"table": [entry.marker + entry.label for entry in self.entries]}
        columns |= {name: [entry.cells[name] for entry in self.entries] for name in self.headings}
        padded = []
        for name, cells in columns.items():
            width = max(map(len, [name, *cells]))
            pad = str.rjust if name in KINDS else str.ljust
            padded.append([pad(cell, width) for cell in [name, *cells]])
        for row in zip(*padded, strict=True):
            yield "  ".join(row).rstrip()

    def markdown(self) -> str:
        """A pull-request comment. The tables that do not fit into one are counted."""
        headings = self.headings
        rows = [_markdown_row(["table", *headings])]
        rows.append(_markdown_row(["---", *("--:" if name in KINDS else "---" for name in headings)]))
        notes = [f"- {_code(remark)}" for remark in self.remarks[:MAX_NAMED]]
        for shown, entry in enumerate(self.entries):
            cells = [entry.marker + _code(entry.label)]
            for name in headings:
                is_own_text = name in ("result", *KINDS)
                cells.append(entry.cells[name] if is_own_text else _code(entry.cells[name]))
            row = _markdown_row(cells)
            own_notes = [f"- {_code(entry.label)}: {_code(note)}" for note in entry.notes]
            if len("\n".join([*rows, row, *notes, *own_notes])) > MAX_COMMENT_LENGTH:
                left_out = formatting.counted(len(self.entries) - shown, "further table")
                notes.append(f"- {left_out} did not fit here.")
                break
            rows.append(row)
            notes += own_notes

        blocks = [f"**{self.headline}**", "\n".join(rows) if self.entries else "", "\n".join(notes)]
        if self.equal:
            blocks.append(f"Equal: {_code(formatting.listed(self.equal, 2 * MAX_NAMED))}")
        return "\n\n".join(filter(None, blocks)) + "\n"


@html.register
def _summary(summary: Summary) -> Markup:
    return render("release.html", summary=summary, counts=KINDS)


def _shared_check_name(results: list[ResultRecord]) -> str:
    """The `NAME: ` with which all the results begin, if there is one."""
    if not results:
        return ""
    name, separator, _ = results[0].name.partition(": ")
    prefix = name + separator
    return prefix if separator and all(result.name.startswith(prefix) for result in results) else ""


def _is_equal(result: ResultRecord) -> bool:
    signs = (*KINDS, "added", "types")
    return result.status == "pass" and not any(result.details.get(sign) for sign in signs)


def _outcome(result: ResultRecord) -> str:
    only_in = result.details.get("only_in")
    if only_in:
        return "gone" if only_in == "source" else "new"
    if result.status in ("fail", "warn"):
        return "different"
    if result.status != "pass":
        return NOT_COMPARED
    return "as allowed" if any(result.details.get(kind) for kind in KINDS) else "with equal rows"


def _cells(result: ResultRecord) -> dict[str, str]:
    details = result.details
    cells = {"result": _outcome(result)}
    for kind in KINDS:
        cells[kind] = formatting.number(details[kind]) if details.get(kind) else ""
    totals = details.get("totals", {})
    cells["totals moved"] = _listed([f"{name} {formatting.signed(Decimal(totals[name]))}" for name in totals])

    columns = [f"{name} gone" for name in details.get("lacking", ())]
    changes = Counter[str](details.get("columns", {})).most_common()
    columns += [f"{name} in {formatting.counted(rows, 'row')}" for name, rows in changes if rows]
    columns += [f"{name} new" for name in details.get("added", ())]
    columns += [f"{name} now {after}" for name, (_, after) in details.get("types", {}).items()]
    cells["columns"] = _listed(columns)

    is_keyed = details.get("keyed", True)
    cells["key"] = _listed(details.get("key", [])) if is_keyed else "(whole rows)"
    return cells


def _listed(items: list[str]) -> str:
    return _one_line(formatting.listed(items, MAX_NAMED))


def _notes(result: ResultRecord) -> list[str]:
    if _outcome(result) == NOT_COMPARED:
        return [_sentence(result)]
    return [_one_line(sentence) for sentence in result.why]


def _sentence(result: ResultRecord) -> str:
    message = _one_line(result.message)
    return message if message.endswith((".", "?")) else f"{message}."


def _one_line(text: str) -> str:
    """Without line breaks, and without codes that a terminal would obey."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def _markdown_row(cells: list[str]) -> str:
    # A bar ends a table's cell even inside a code span.
    escaped = [cell.replace("|", "\\|") for cell in cells]
    return f"| {' | '.join(escaped)} |"


def _code(text: str) -> str:
    """Users' text as a code span, in which no markup, link or @mention has any effect."""
    if not text:
        return ""
    if len(text) > MAX_TEXT_LENGTH:
        text = f"{text[:MAX_TEXT_LENGTH]}…"
    if "`" not in text:
        return f"`{text}`"
    longest_run = max(re.findall("`+", text), key=len)
    fence = f"{longest_run}`"
    return f"{fence} {text} {fence}"
