"""Follows sensitive columns through a query or a view, which may give them other names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import sqlglot
from sqlglot import exp

from dvkit.secrecy import is_sensitive
from dvkit.tables.mentions import cte_of, spelling
from dvkit.tables.origin import Origin

Stored = Callable[[str], dict[str, bool] | None]
"""From a table's name to its columns, each with whether it is sensitive; None if there is no such table."""
# These tell of a value without showing it.
HIDING = (exp.Count, exp.Sum, exp.Avg, exp.Predicate)
PICKING_ROWS = (exp.Window, exp.Filter)
ANY_COLUMN = (exp.Star, exp.Columns, exp.PositionalColumn)
MOST_RECURSIONS = 50


@dataclass(frozen=True)
class _Output:
    """The columns of a table or a query, by folded name, each with whether it shows a sensitive value."""

    columns: Sequence[tuple[str, bool]] = ()
    unlisted: bool | None = None
    """The same for any columns whose names are not known; None if there are none."""
    in_order: bool = True
    is_stored: bool = False

    @property
    def shows_any(self) -> bool:
        return bool(self.unlisted) or any(shows for _, shows in self.columns)

    def named(self, name: str) -> list[bool]:
        return [shows for each, shows in self.columns if each == name]

    def at(self, place: int) -> bool:
        is_sure = self.in_order and self.unlisted is None and place < len(self.columns)
        return self.columns[place][1] if is_sure else self.shows_any

    def above(self, other: "_Output", by_name: bool) -> "_Output":
        """The union of both."""
        if by_name:
            return _Output([*self.columns, *other.columns], self.unlisted or other.unlisted, in_order=False)
        if self.in_order and self.unlisted is None:
            return _Output([(name, shows or other.at(n)) for n, (name, shows) in enumerate(self.columns)])
        return _Output(unlisted=True) if other.shows_any else self

    def renamed(self, names: Sequence[str]) -> "_Output":
        first = [(name.casefold(), self.at(place)) for place, name in enumerate(names)]
        if self.in_order and self.unlisted is None:
            return replace(self, columns=[*first, *self.columns[len(first) :]])
        return replace(self, columns=[*first, *self.columns], in_order=False)


Sources = list[tuple[str, _Output]]


def made_from(origin: Origin, query: str, patterns: Sequence[str], stored: Stored) -> list[str]:
    """The query's columns that show a sensitive one, other than by counting it or adding it up."""
    names, engine = [column.name for column in origin.columns], origin.engine
    try:
        tree: Any = sqlglot.parse_one(engine.lexer.embeddable(query), engine.sqlglot or None)
        if isinstance(tree, exp.Command):
            raise sqlglot.errors.ParseError(query)
        output = _Follower(patterns, stored).whole(tree.expression if isinstance(tree, exp.Create) else tree)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return names if any(is_sensitive(name, patterns) for name in engine.lexer.names(query)) else []
    is_relabelled = isinstance(tree.this, exp.Schema)
    if is_relabelled or (output.in_order and len(output.columns) == len(names)):
        return [name for place, name in enumerate(names) if output.at(place)]
    return [name for name in names if any(output.named(name.casefold()) or [output.shows_any])]


class _Follower:
    """`scopes` are the sources of the SELECT at hand, and then those of each one around it."""

    def __init__(self, patterns: Sequence[str], stored: Stored) -> None:
        self._patterns, self._stored = patterns, stored
        self._ctes: dict[int, _Output] = {}

    def whole(self, query: Any) -> _Output:
        # In their order, so that a long chain of them needs no deep recursion.
        for cte in getattr(query, "ctes", ()):
            self._cte(cte, [])
        return self.output(query, [])

    def output(self, query: Any, scopes: list[Sources]) -> _Output:
        query, unions = query.unnest(), []
        while isinstance(query, exp.SetOperation):
            unions.append(query)
            query = query.left.unnest()
        output = self._branch(query, scopes)
        for union in reversed(unions):
            output = output.above(self.output(union.right, scopes), by_name=bool(union.args.get("by_name")))
        return output

    def _branch(self, query: Any, scopes: list[Sources]) -> _Output:
        if isinstance(query, exp.Select):
            return self._selected(query, scopes)
        tables = (self._table(table, scopes) for table in query.find_all(exp.Table))
        return _Output(unlisted=self._shows(query, scopes) or any(each.shows_any for each in tables))

    def _selected(self, select: Any, around: list[Sources]) -> _Output:
        sources: Sources = []
        columns: list[tuple[str, bool]] = []
        # Some engines let a column use one that stands before it.
        scopes = [sources, [("", _Output(columns))], *around]
        for item in _from_items(select):
            source = self._source(item, scopes).renamed(item.alias_column_names)
            sources.append((item.alias_or_name.casefold(), source))
        merges = any(join.args.get("using") or join.method for join in select.find_all(exp.Join))
        unlisted, in_order = None, True
        for each in select.selects:
            bare = each.unnest()
            if each.find(exp.Columns) or (isinstance(bare, exp.Predicate) and bare.this == exp.Star()):
                # Columns that a pattern picks may be any.
                unlisted, in_order = unlisted or _any_shows([sources]) or self._shows(each, scopes), False
            elif not each.is_star or isinstance(each, exp.Subquery):
                columns.append((each.alias_or_name.casefold(), self._shows(each, scopes)))
            else:
                starred = [(alias, x) for alias, x in sources if each.text("table").casefold() in ("", alias)]
                for alias, source in starred or [("", _Output(unlisted=self._shows(each, scopes)))]:
                    columns += self._starred(each.find(exp.Star), alias, source, scopes)
                    unlisted = unlisted or source.unlisted if source.unlisted is not None else unlisted
                    in_order &= source.in_order and not (merges and len(starred) > 1)
        return _Output(columns, unlisted, in_order)

    def _starred(
        self, star: Any, alias: str, source: _Output, scopes: list[Sources]
    ) -> list[tuple[str, bool]]:
        left_out = {
            x.name.casefold()
            for x in star.args.get("except_") or ()
            if x.text("table").casefold() in ("", alias)
        }
        replaced = {x.alias.casefold(): self._shows(x, scopes) for x in star.args.get("replace") or ()}
        renamed = {x.this.name.casefold(): x.alias.casefold() for x in star.args.get("rename") or ()}
        kept = ((name, shows) for name, shows in source.columns if name not in left_out)
        return [(renamed.get(name, name), replaced.get(name, shows)) for name, shows in kept]

    def _source(self, item: Any, scopes: list[Sources]) -> _Output:
        if isinstance(item, exp.Table) and isinstance(item.this, exp.Identifier):
            source = self._table(item, scopes)
        elif isinstance(item.this, exp.Query):
            source = self.output(item.this, scopes)
        else:
            # A function, such as unnest, whose columns may be called anything.
            source = _Output(unlisted=self._shows(item, scopes))
        return replace(source, unlisted=source.shows_any) if item.args.get("pivots") else source

    def _table(self, table: exp.Table, scopes: list[Sources]) -> _Output:
        cte = cte_of(table)
        if not cte and (columns := self._stored(spelling(table))):
            return _Output([(name.casefold(), shows) for name, shows in columns.items()], is_stored=True)
        # In SQLite, a WITH query may read a later one.
        later = (
            each for each in table.root().find_all(exp.CTE) if each.alias.casefold() == table.name.casefold()
        )
        cte = cte or next(later, None)
        return self._cte(cte, scopes) if cte else _Output(unlisted=False)

    def _cte(self, cte: exp.CTE, scopes: list[Sources]) -> _Output:
        if id(cte) not in self._ctes:
            self._ctes[id(cte)] = _Output()
            # A recursive one reads what it has made so far, and may hand a value on from column to column.
            for _ in range(MOST_RECURSIONS if isinstance(cte.this, exp.SetOperation) else 1):
                before = self._ctes[id(cte)]
                self._ctes[id(cte)] = self.output(cte.this, scopes).renamed(cte.alias_column_names)
                if self._ctes[id(cte)] == before:
                    break
        return self._ctes[id(cte)]

    def _shows(self, expression: Any, scopes: list[Sources]) -> bool:
        waiting = [expression]
        while waiting:
            node = waiting.pop()
            if isinstance(node, exp.Query):
                shows = self.output(node, scopes).shows_any
            elif isinstance(node, exp.Column):
                shows = self._column_shows([part.name.casefold() for part in node.parts], scopes)
            elif isinstance(node, exp.Identifier):
                # As in `email.lower()`.
                is_column = isinstance(node.parent, exp.Dot) and node.arg_key == "this"
                shows = is_column and self._column_shows([node.name.casefold()], scopes)
            else:
                shows = isinstance(node, ANY_COLUMN) and _any_shows(scopes[:1])
                parts = [node.this] if isinstance(node, PICKING_ROWS) else node.iter_expressions()
                waiting += () if isinstance(node, HIDING) else parts
            if shows:
                return True
        return False

    def _column_shows(self, parts: list[str], scopes: list[Sources]) -> bool:
        """The parts are a column, with its table before it or a struct's fields after it."""
        if is_sensitive(parts[-1], self._patterns):
            return True
        for sources in scopes:
            for table, name in pairwise(parts):
                if meant := [source for alias, source in sources if alias == table]:
                    return any(
                        x.shows_any if name == "*" else any(x.named(name) or [x.shows_any]) for x in meant
                    )
            if found := [shows for _, source in sources for shows in source.named(parts[0])]:
                return any(found)
            # A table's name stands for its whole row, as in `to_json(customers)`.
            if rows := [source for alias, source in sources if alias == parts[0]]:
                return any(source.shows_any or not source.columns for source in rows)
            if any(source.unlisted for _, source in sources):
                return True
        # The engine may have given this name to any column of a query.
        queries = (source for sources in scopes[:1] for _, source in sources if not source.is_stored)
        return is_sensitive(parts[0], self._patterns) or any(source.shows_any for source in queries)


def _any_shows(scopes: list[Sources]) -> bool:
    return any(source.shows_any for sources in scopes for _, source in sources)


def _from_items(node: Any) -> Iterator[Any]:
    """The tables, subqueries and functions after FROM, out of any brackets around their joins."""
    first = [clause.this] if (clause := node.args.get("from_")) else []
    for item in [*first, *(join.this for join in node.args.get("joins") or ())]:
        yield from _unbracketed(item)
    yield from node.args.get("laterals") or ()


def _unbracketed(item: Any) -> Iterator[Any]:
    holds_a_join = isinstance(item, exp.Subquery) and isinstance(item.this, exp.Table | exp.Subquery)
    yield from _unbracketed(item.this) if holds_a_join and not item.alias else [item]
    yield from _from_items(item)
