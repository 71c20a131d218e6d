"""The columns that a check's names, patterns such as `*_id`, and `column_type` stand for."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, Literal

from dvkit import formatting
from dvkit.checks.base.scope import Scope
from dvkit.errors import DvkitError, suggestion

if TYPE_CHECKING:
    from dvkit.checks.base.check import Check, ColumnCheck

ColumnType = Literal["number", "integer", "decimal", "float", "text", "boolean", "date", "timestamp"]


def column_parts(check: "ColumnCheck", by_table: Mapping[str, Any], scope: Scope) -> Mapping[str, "Check"]:
    """The check for each table, or else for each column. A pattern must match in at least one table."""
    if not check.column_type and not any(map(_is_pattern, check.column)):
        return by_table or (_each(check, list(check.column)) if check.column[1:] else {})
    if not by_table:
        found = _matches(check, scope)
        _refuse_idle_patterns(check, [found], scope)
        names = [name for names in found.values() for name in names]
        return {} if names == list(check.column[:1]) and not check.column_type else _each(check, names)
    parts, matches = {}, []
    for label, part in by_table.items():
        try:
            matches.append(_matches(part, scope))
        except DvkitError:
            # It meets the same fault again, as an error of its own.
            matches.append({pattern: [pattern] for pattern in check.column})
        if patterns := tuple(pattern for pattern, names in matches[-1].items() if names):
            parts[label] = part.model_copy(update={"column": patterns})
    _refuse_idle_patterns(check, matches, scope)
    return parts


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def _each(check: "ColumnCheck", names: list[str]) -> dict[str, "Check"]:
    return {name: check.model_copy(update={"column": (name,), "column_type": None}) for name in names}


def _matches(check: "ColumnCheck", scope: Scope) -> dict[str, list[str]]:
    relations = [scope.catalogue.relation(table) for table in scope.catalogue.matching(check.subject)]
    typed = [
        column.name
        for relation in relations
        for column in map(relation.columns.__getitem__, relation.own)
        if check.column_type in (None, column.kind) or (check.column_type == "number" and column.numeric)
    ]
    # A file's column that cannot be read is chosen too, so that it is an error and is not passed over.
    names = dict.fromkeys([*typed, *(name for each in relations for name in each.origin.unreadable)])
    return {
        pattern: [
            name for name in names if fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]"))
        ]
        if _is_pattern(pattern) and not relations[0].has(pattern)
        else [pattern]
        for pattern in check.column
    }


def _refuse_idle_patterns(check: "ColumnCheck", matches: list[dict[str, list[str]]], scope: Scope) -> None:
    for pattern in check.column:
        if not any(found[pattern] for found in matches):
            known = scope.catalogue.relation(scope.catalogue.matching(check.subject)[0]).own
            kind = f"{check.column_type} column" if check.column_type else "column"
            tables = formatting.listed((table.name for table in check.table), last="or")
            raise DvkitError(f"No {kind} of {tables} matches {pattern}. {suggestion(pattern, known)}")
