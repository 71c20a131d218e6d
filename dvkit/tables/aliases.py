"""Follows sensitive columns through a user's query, which may give them other names."""

from collections.abc import Sequence
from typing import Any

import sqlglot
from sqlglot import exp

from dvkit.secrecy import is_sensitive
from dvkit.tables.origin import Origin

WHOLE_ROW = "a whole row"
"""As in `to_json(customers)`. It may hold any column."""
Making = tuple[str, list[str]]
"""A column's name, and those that it shows."""


def made_from(origin: Origin, query: str, patterns: Sequence[str]) -> list[str]:
    """The query's columns that show a sensitive one, other than by counting it or adding it up."""
    names, lexer = [column.name for column in origin.columns], origin.engine.lexer
    try:
        tree: Any = sqlglot.parse_one(lexer.embeddable(query), origin.engine.sqlglot or None)
    except sqlglot.errors.SqlglotError:
        return names if any(is_sensitive(name, patterns) for name in lexer.names(query)) else []
    _mark_whole_rows(tree, gives_records=any(column.kind == "other" for column in origin.columns))
    made = [(alias.alias, _shown(alias)) for alias in tree.find_all(exp.Alias)] + _by_position(names, tree)
    for inner in tree.find_all(exp.CTE, exp.Subquery):
        made += _by_position(inner.alias_column_names or getattr(inner.this, "named_selects", ()), inner.this)
    for maker in tree.find_all(exp.Unnest, exp.Lateral, exp.Pivot, exp.Table):
        if not isinstance(maker.this, exp.Subquery):
            # Unless the query names the columns that it makes, any of them may be one.
            read = [column.name for column in maker.find_all(exp.Column)]
            made += [(name, read) for name in maker.alias_column_names or names]
    found = [*patterns, WHOLE_ROW]
    while more := {n for n, read in made if n not in found and any(is_sensitive(r, found) for r in read)}:
        found += more
    return [name for name in names if is_sensitive(name, found)]


def _mark_whole_rows(tree: Any, gives_records: bool) -> None:
    tables = {table.alias_or_name.casefold() for table in tree.find_all(exp.Table, exp.Subquery)}
    tables -= {alias.alias.casefold() for alias in tree.find_all(exp.Alias)}
    for column in list(tree.find_all(exp.Column)):
        is_table = column.is_star or (not column.table and column.name.casefold() in tables)
        # Selected as it is, and no record, it is a column that has its table's name.
        if is_table and (isinstance(column.parent, exp.Func) or (gives_records and not column.is_star)):
            column.replace(exp.column(WHOLE_ROW))


def _shown(node: Any) -> list[str]:
    parts = node.walk(prune=lambda part: isinstance(part, exp.Count | exp.Sum | exp.Avg | exp.Predicate))
    return [part.name for part in parts if isinstance(part, exp.Column)]


def _by_position(labels: Sequence[str], body: Any) -> list[Making]:
    body = body.unnest()
    if isinstance(body, exp.SetOperation):
        return _by_position(labels, body.left) + _by_position(labels, body.right)
    if not isinstance(body, exp.Select) or body.is_star:
        return []
    return list(zip(labels, map(_shown, body.selects), strict=False))
