"""A suggested suite: the text of its file, and what its author should be told."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from dvkit import formatting
from dvkit.checks.base.scope import Scope
from dvkit.runs.suite_file.writing import dump
from dvkit.suggest.cadence import WEEK
from dvkit.suggest.sources import Sources
from dvkit.suggest.survey import Suggestion, Survey

WIDTH = 110
_ORDER = ["monitor", "trend", "reconcile", "unique", "not_null", "references", "scd2", "freshness"]


@dataclass
class Draft:
    sources: Sources
    scope: Scope
    surveys: list[Survey] = field(default_factory=list)
    suggestions: list[Suggestion] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The tables and columns that could not be studied, each with the reason."""

    def by_table(self) -> dict[Survey, list[Suggestion]]:
        """The checks of each table that has any."""
        checks: dict[Survey, list[Suggestion]] = {survey: [] for survey in self.surveys}
        for suggestion in self.suggestions:
            checks[suggestion.survey].append(suggestion)
        return {survey: some for survey, some in checks.items() if some}

    def notes(self) -> Iterator[str]:
        """What is not checked, what is already wrong, and what to do before the first run."""
        day = self.scope.date
        for name, why in self.left_out.items():
            yield f"Not checked: {name}. {why}"
        checked = self.by_table()
        for survey in self.surveys:
            if survey not in checked and not survey.holds_rejects:
                yield f"{survey.name} has no check of its own, since it has no key and no recent dates."
            if survey.is_monitored and survey.cadence and survey.cadence.missed:
                days = formatting.listed([str(each) for each in reversed(survey.cadence.missed)], 3)
                cure = "add such days to allow_empty" if self.scope.holidays else "give --holidays"
                yield f"{survey.name} has no rows for {days}. An empty day fails; if it is right, {cure}."
        defects = [each.defect for each in self.suggestions if each.defect]
        for defect in defects:
            yield f"Already in the data: {defect.rstrip('.')}."
        if any("warn_above" in each.fields for each in self.suggestions):
            yield "The suite warns of what is already there, and fails if it grows."
        if not any(survey.cadence for survey in self.surveys):
            yield (
                f"No table was being loaded up to {day}, so no check would notice a missing day. "
                "For older data, give its last full day with --date."
            )
        yield from self.sources.about_secrets()

    def text(self) -> str:
        return "\n".join([*self._settings(), *self._tables(), "", "checks:", *list(self._checks())[1:], ""])

    def _settings(self) -> Iterator[str]:
        yield f"# Suggested by dvkit init from the data up to {self.scope.date}. It is yours to edit."
        # The reasons stay out of the file, since a database's complaint may quote its data.
        if self.left_out:
            yield from _comment(f"Not checked, as empty or unreadable: {', '.join(self.left_out)}.")
        yield ""
        yield f"timezone: {_flow(self.scope.zone.key)}   # Where a day begins and ends."
        if self.scope.holidays:
            yield f"holidays: {_flow(self.scope.holidays)}"
        elif any(survey.time for survey in self.surveys):
            yield "# holidays: DE   # Keeps monitors quiet on public holidays."
        if self.sources.connections:
            yield f"\n{self.sources.connections_block()}"

    def _tables(self) -> Iterator[str]:
        yield "\ntables:"
        if any(survey.table.sensitive for survey in self.surveys):
            yield "  # Sensitive columns are masked everywhere. These were guessed, so look for more."
        for survey in self.surveys:
            yield from _wrapped(f"  {_flow(survey.name)}: ", survey.source.place | survey.settings())
        # Listed without a check, they are named in every verdict as not checked.
        for source in self.sources.tables:
            if source.table.name in self.left_out:
                yield from _wrapped(f"  {_flow(source.table.name)}: ", source.place)

    def _checks(self) -> Iterator[str]:
        for survey, suggestions in self.by_table().items():
            heading = f"{survey.name}: {formatting.counted(survey.profile.rows, 'row')}"
            if survey.is_monitored and survey.cadence:
                is_weekly = survey.cadence.period == WEEK
                heading += ", checked seven days at a time" if is_weekly else ", checked day by day"
            yield ""
            yield from _comment(heading, "  ")
            for suggestion, fields in _merged(suggestions):
                yield from _comment(suggestion.comment, "  ")
                yield from _wrapped("  - ", {"check": suggestion.kind, **fields})


def _merged(suggestions: list[Suggestion]) -> list[tuple[Suggestion, dict[str, Any]]]:
    """The suggestions in order, with one line for all the columns that must simply be filled."""
    filled = [each for each in suggestions if each.kind == "not_null" and not each.defect]
    lines = [(each, each.definition()) for each in suggestions if each not in filled]
    if filled:
        columns = list(dict.fromkeys(each.fields["column"] for each in filled))
        lines.append((filled[0], filled[0].definition() | {"column": columns}))
    rank = {kind: place for place, kind in enumerate(_ORDER)}
    return sorted(lines, key=lambda line: rank.get(line[0].kind, -1))


def _flow(value: Any) -> str:
    """The value as YAML spells it inside braces."""
    return dump({"v": value}, one_line=True).strip().removeprefix("{v: ").removesuffix("}")


def _wrapped(opening: str, fields: dict[str, Any]) -> list[str]:
    """A mapping in braces, broken between its fields and items where it is long."""
    pieces = [piece for name, value in fields.items() for piece in _pieces(name, value)]
    lines = [f"{opening}{{{pieces[0]}"]
    for piece in pieces[1:]:
        if len(f"{lines[-1]}, {piece},") > WIDTH:
            lines[-1] += ","
            lines.append(f"      {piece}")
        else:
            lines[-1] += f", {piece}"
    lines[-1] += "}"
    return "\n".join(lines).split("\n")


def _pieces(name: str, value: Any) -> list[str]:
    """A field's text, cut where a line may break."""
    if isinstance(value, list) and len(value) == 1 and not isinstance(value[0], dict):
        value = value[0]
    if isinstance(value, dict):
        items = [piece for key, each in value.items() for piece in _pieces(_flow(key), each)]
        opening, closing = "{}"
    elif isinstance(value, list):
        items = [_flow(item) for item in value]
        opening, closing = "[]"
    else:
        return [f"{name}: {_flow(value)}"]
    items[0] = f"{name}: {opening}{items[0]}"
    items[-1] += closing
    return items


def _comment(text: str, indent: str = "") -> list[str]:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return [f"{indent}# {line}" for line in textwrap.wrap(printable, WIDTH - len(indent) - 2)]
