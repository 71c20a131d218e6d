"""Follows sensitive columns through a query or a view, which may give them other names."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import sqlglot
from sqlglot import exp

from dvkit.secrecy import is_sensitive
from dvkit.tables.mentions import cte_of, spelling, tables_read
from dvkit.tables.origin import Origin

if TYPE_CHECKING:
    from dvkit.tables.catalogue import Catalogue

ANY_COLUMN = "any column"
Making = tuple[str, list[str]]
"""A column's name, and those that it shows."""


def made_from(
    catalogue: "Catalogue", origin: Origin, query: str, patterns: tuple[str, ...], within: tuple[Origin, ...]
) -> list[str]:
    """The query's columns that show a sensitive one, other than by counting it or adding it up."""
    names, engine = [column.name for column in origin.columns], origin.engine
    try:
        tree: Any = sqlglot.parse_one(engine.lexer.embeddable(query), engine.sqlglot or None)
    except sqlglot.errors.SqlglotError:
        tree = None
    tree = tree.expression if isinstance(tree, exp.Create) else tree
    if not tree or isinstance(tree, exp.Command):
        return names if any(is_sensitive(name, patterns) for name in engine.lexer.names(query)) else []

    def stored(table: Any) -> list[str]:
        is_stored = isinstance(table, exp.Table) and not cte_of(table)
        source = catalogue.read_by(origin, spelling(table)) if is_stored else None
        return [column.name for column in source.columns] if source else []

    found = [*patterns, ANY_COLUMN]
    for source in filter(None, (catalogue.read_by(origin, name) for name in tables_read(tree))):
        found += catalogue.shown_by_view(source, patterns, (*within, origin))
    _spell_out_whole_rows(tree, stored)
    made = [(alias.alias, _shown(alias)) for alias in tree.find_all(exp.Alias)] + _by_position(
        names, tree, stored
    )
    for inner in tree.find_all(exp.CTE, exp.Subquery):
        made += _by_position(
            inner.alias_column_names or getattr(inner.this, "named_selects", ()), inner.this, stored
        )
    for maker in tree.find_all(exp.Unnest, exp.Lateral, exp.Pivot, exp.Table):
        if isinstance(maker.this, exp.Identifier):
            renamed = maker.alias_column_names
            made += [(new, [old]) for new, old in zip(renamed, renamed and stored(maker), strict=False)]
        elif not isinstance(maker.this, exp.Subquery):
            # Unless the query names the columns that it makes, any of them may be one.
            read = [column.name for column in maker.find_all(exp.Column)]
            made += [(name, read) for name in maker.alias_column_names or names]
    while more := {n for n, read in made if n not in found and any(is_sensitive(r, found) for r in read)}:
        found += more
    return [name for name in names if is_sensitive(name, found)]


def _spell_out_whole_rows(tree: Any, stored: Callable[[Any], list[str]]) -> None:
    """A table's name in the place of a column, as in `to_json(customers)`, stands for all its columns."""
    inner = (
        x for x in tree.find_all(exp.Subquery) if isinstance(x.parent, exp.From | exp.Join | exp.Lateral)
    )
    tables = [*tree.find_all(exp.Table), *inner]

    def is_a_column(column: Any) -> bool:
        """One of that name, in the tables of its own SELECT, goes before any table."""
        near = [stored(table) for table in tables if table.parent_select is column.parent_select]
        made = (x for x in tree.find_all(exp.Alias) if x.find_ancestor(exp.From, exp.Join, exp.CTE))
        aliases = (x.alias for x in made if x.parent_select is not column.parent_select)
        names = chain(*near, () if all(near) else aliases)
        return not column.is_star and column.name.casefold() in map(str.casefold, names)

    for column in list(tree.find_all(exp.Column, exp.Columns)):
        if isinstance(column, exp.Columns):
            column.replace(exp.column(ANY_COLUMN) if isinstance(column.parent, exp.Alias) else column)
            continue
        name = (column.table if column.is_star else "" if column.table else column.name).casefold()
        meant = [table for table in tables if name and table.alias_or_name.casefold() == name]
        is_selected = isinstance(column.parent, exp.Select)
        if meant and not (column.is_star and is_selected) and not is_a_column(column):
            every = [exp.column(each) for table in meant for each in stored(table) or [ANY_COLUMN]]
            parts = exp.Tuple(expressions=every)
            column.replace(exp.alias_(parts, name) if is_selected else parts)


def _shown(node: Any) -> list[str]:
    parts = node.walk(prune=lambda part: isinstance(part, exp.Count | exp.Sum | exp.Avg | exp.Predicate))
    return [part.name for part in parts if isinstance(part, exp.Column)]


def _by_position(labels: Sequence[str], body: Any, stored: Callable[[Any], list[str]]) -> list[Making]:
    body = body.unnest()
    if isinstance(body, exp.SetOperation):
        return _by_position(labels, body.left, stored) + _by_position(labels, body.right, stored)
    if not isinstance(body, exp.Select):
        return []
    if not body.is_star:
        return list(zip(labels, map(_shown, body.selects), strict=False))
    # The places are sure only for a bare star on one stored table.
    is_bare = [each.sql() for each in body.selects] == ["*"] and not body.args.get("joins")
    columns = stored(body.args["from_"].this) if is_bare and "*" not in labels else []
    return [(new, [old]) for new, old in zip(labels, columns, strict=False)]
