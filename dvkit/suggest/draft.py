"""A suggested suite, and its text."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from dvkit import formatting
from dvkit.runs.suite_file.writing import dump
from dvkit.suggest.sources import Sources
from dvkit.suggest.survey import Suggestion, Survey

WIDTH = 110
_ORDER = [
    *("unique", "not_null", "references", "scd2", "trend", "row_count", "freshness", "unknown_ratio"),
    *("distribution", "accepted_values", "range", "pattern", "date_format", "rule"),
]
_TAKE_MANY_COLUMNS = ("not_null", "accepted_values", "range", "pattern", "date_format", "unknown_ratio")
_OPENING = """\
Suggested by dvkit init, and confirmed on all the data up to {day}. It is yours to edit.
A broken key or relation fails, as do an unusual day and an empty table. What has merely held so far
only warns: drop `severity: warn` where it is a rule of the business, and the line where it is chance."""


@dataclass
class Draft:
    sources: Sources
    day: date
    suggestions: list[Suggestion]
    left_out: dict[str, str]
    """The tables and columns that have no check, each with the reason."""
    faults: list[str]

    def by_table(self) -> dict[Survey, list[Suggestion]]:
        found: dict[Survey, list[Suggestion]] = {}
        for each in self.suggestions:
            found.setdefault(each.survey, []).append(each)
        return found

    def text(self) -> str:
        return "\n".join([*self._opening(), *self._tables(), "", "checks:", *list(self._checks())[1:], ""])

    def _opening(self) -> Iterator[str]:
        yield from (f"# {line}" for line in _OPENING.format(day=self.day).splitlines())
        # The reasons stay out of the file, since a database's complaint may quote its data.
        if self.left_out:
            yield from _comment(f"Not checked, as empty or unreadable: {', '.join(self.left_out)}.")
        if any(survey.daily for survey in self.by_table()):
            yield "\n# timezone: Europe/Berlin   # Days are those of UTC until you set this."
            yield "# holidays: DE              # Keeps trends quiet on public holidays."
        if self.sources.connections:
            yield f"\n{self.sources.connections_block()}"

    def _tables(self) -> Iterator[str]:
        yield "\ntables:"
        if any(survey.table.sensitive for survey in self.by_table()):
            yield "  # Sensitive columns are masked everywhere. These were guessed, so look for more."
        for survey in self.by_table():
            yield from _wrapped(f"  {_flow(survey.name)}: ", survey.source.place | survey.settings())

    def _checks(self) -> Iterator[str]:
        for survey, suggestions in self.by_table().items():
            loaded = ", checked day by day" if survey.daily else ""
            yield ""
            yield from _comment(
                f"{survey.name}: {formatting.counted(survey.profile.rows, 'row')}{loaded}", "  "
            )
            for each, fields in _merged(suggestions):
                yield from _comment(each.comment, "  ")
                lines = _wrapped("  - ", {"check": each.kind, **fields})
                yield from (f"  # {line[2:]}" if each.is_off else line for line in lines)


def _merged(suggestions: list[Suggestion]) -> list[tuple[Suggestion, dict[str, Any]]]:
    """One line for the suggestions that differ only in their column; failures before warnings."""
    lines: dict[object, tuple[Suggestion, dict[str, Any]]] = {}
    for each in suggestions:
        fields = each.definition()
        if each.kind in _TAKE_MANY_COLUMNS:
            alike = repr([each.kind, each.comment, fields | {"column": None}])
            lines.setdefault(alike, (each, fields | {"column": []}))[1]["column"].append(fields["column"])
        else:
            lines[each] = each, fields
    rank = {kind: n for n, kind in enumerate(_ORDER)}
    return sorted(lines.values(), key=lambda line: ("severity" in line[1], rank.get(line[0].kind, -1)))


def _flow(value: Any) -> str:
    """The value as it is spelt inside braces."""
    return dump({"v": value}, one_line=True).strip().removeprefix("{v: ").removesuffix("}")


def _wrapped(opening: str, fields: dict[str, Any]) -> list[str]:
    """A mapping in braces, broken between its fields and items where it is long."""
    pieces = []
    for name, value in fields.items():
        if isinstance(value, list) and len(value) == 1 and not isinstance(value[0], dict):
            value = value[0]
        items = list(map(_flow, value if isinstance(value, list) else [value]))
        opening_bracket, closing_bracket = "[]" if isinstance(value, list) else ("", "")
        items[0] = f"{name}: {opening_bracket}{items[0]}"
        items[-1] += closing_bracket
        pieces += items
    lines = [f"{opening}{{{pieces[0]}"]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) + 3 > WIDTH:
            lines[-1:] = [f"{lines[-1]},", f"      {piece}"]
        else:
            lines[-1] += f", {piece}"
    return f"{chr(10).join(lines)}}}".split("\n")


def _comment(text: str, indent: str = "") -> list[str]:
    printable = "".join(sign if sign.isprintable() else " " for sign in text)
    return [f"{indent}# {line}" for line in textwrap.wrap(printable, WIDTH - len(indent) - 2)]
