"""What the rules know about tables, and the catalogue that the files' own CREATE statements make."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

from sqlglot import exp

from dvkit.lint.scripts import Script

Name = tuple[str, ...]
NEVER_NULL = (
    exp.PrimaryKeyColumnConstraint,
    exp.GeneratedAsIdentityColumnConstraint,
    exp.AutoIncrementColumnConstraint,
)


class Rows(Protocol):
    """A table's rows, asked only where its declaration leaves doubt. None means that there are no rows."""

    def have_nulls(self, column: str) -> bool | None: ...

    def have_repeats(self, columns: frozenset[str]) -> bool | None: ...


@dataclass
class Table:
    """Column names are in lower case. A view, or a table made from a query, has that `query`."""

    columns: list[str] = field(default_factory=list)
    not_null: set[str] = field(default_factory=set)
    keys: list[frozenset[str]] = field(default_factory=list)
    query: exp.Expr | None = None
    rows: Rows | None = None


class Catalogue(Protocol):
    def table(self, name: Name) -> Table | None:
        """The table of that name, `([[database,] schema,] table)` in lower case, if it is known."""


def name_of(node: exp.Expr) -> Name:
    """The name of a table, also where a column list or an alias follows it."""
    table = node.this if isinstance(node, exp.Schema | exp.Into) else node
    return tuple(part.name.lower() for part in table.parts) if isinstance(table, exp.Table) else ()


def may_be_same(one: Name, other: Name) -> bool:
    """`sales` may be `mart.sales`, but `staging.sales` is not."""
    return bool(one and other) and all(a == b for a, b in zip(reversed(one), reversed(other), strict=False))


class Declared:
    """The tables that CREATE, ALTER and SELECT INTO statements describe. A later one replaces an earlier."""

    def __init__(self, scripts: Iterable[Script]) -> None:
        self._by_last_part: dict[str, dict[Name, Table]] = defaultdict(dict)
        self.made: set[str] = set()
        """The last parts of the names of all that the files make, even where its columns are not known."""
        self.attaches = False
        """Whether the files attach another database, which may hold any table."""
        for script in scripts:
            self.attaches |= any(isinstance(each, exp.Attach) for each in script.statements)
            for node in script.find(exp.Create, exp.Alter, exp.Into):
                self._learn(node)

    def table(self, name: Name) -> Table | None:
        namesakes = self._by_last_part[name[-1]] if name else {}
        candidates = [table for known, table in namesakes.items() if may_be_same(known, name)]
        return namesakes.get(name) or (candidates[0] if len(candidates) == 1 else None)

    def _learn(self, node: exp.Expr) -> None:
        for maker in node.find_all(exp.AlterRename) if isinstance(node, exp.Alter) else [node]:
            self.made.update(name_of(maker.this)[-1:])
        if isinstance(node, exp.Alter):
            self._alter(node)
        elif isinstance(node.this, exp.Index):
            self._index(node.this, unique=bool(node.args.get("unique")))
        elif (name := name_of(node.this)) and node.args.get("kind") in (None, "TABLE", "VIEW"):
            query = node.parent if isinstance(node, exp.Into) else node.expression
            table = Table(query=query if isinstance(query, exp.Query) else None)
            for part in node.this.expressions:
                _describe(table, part)
            if table.query or (table.columns and not node.find(exp.LikeProperty, exp.InheritsProperty)):
                self._by_last_part[name[-1]][name] = table

    def _index(self, index: exp.Index, unique: bool) -> None:
        table, parameters = self.table(name_of(index.args["table"])), index.args.get("params")
        if table and unique and parameters and not parameters.args.get("where"):
            table.keys.append(_column_names(parameters.args.get("columns") or []))

    def _alter(self, alter: exp.Alter) -> None:
        name = name_of(alter.this)
        if not (table := self.table(name)):
            return
        for action in alter.actions:
            if isinstance(action, exp.ColumnDef | exp.AddConstraint) and not (table.query and action.name):
                _describe(table, action)
            elif isinstance(action, exp.AlterColumn):
                if (allow_null := action.args.get("allow_null")) is not None:
                    (table.not_null.discard if allow_null else table.not_null.add)(action.name.lower())
            else:
                # Better to know nothing of the table than something that is no longer true.
                self._by_last_part[name[-1]].clear()


class Layered:
    """The first catalogue that knows a table describes it; the first that has its rows supplies them."""

    def __init__(self, *layers: Catalogue) -> None:
        self._layers = layers

    def table(self, name: Name) -> Table | None:
        known = [table for layer in self._layers if (table := layer.table(name))]
        if not known:
            return None
        rows = next((table.rows for table in known if table.rows), None)
        return replace(known[0], rows=rows)


def _describe(table: Table, part: exp.Expr) -> None:
    """Add one entry of a CREATE TABLE's list: a column, or a constraint on several."""
    if isinstance(part, exp.ColumnDef | exp.Identifier):
        table.columns.append(column := part.name.lower())
        for kind in (constraint.args.get("kind") for constraint in part.args.get("constraints") or []):
            is_not_null = isinstance(kind, exp.NotNullColumnConstraint) and not kind.args.get("allow_null")
            if is_not_null or isinstance(kind, NEVER_NULL):
                table.not_null.add(column)
            if isinstance(kind, exp.PrimaryKeyColumnConstraint | exp.UniqueColumnConstraint):
                table.keys.append(frozenset([column]))
        return
    for key in part.find_all(exp.PrimaryKey, exp.UniqueColumnConstraint):
        listed = key.expressions or (key.this.expressions if key.this else [])
        if columns := _column_names(listed):
            table.keys.append(columns)
            table.not_null |= columns if isinstance(key, exp.PrimaryKey) else set()


def _column_names(nodes: Iterable[exp.Expr]) -> frozenset[str]:
    return frozenset(name.name.lower() for node in nodes for name in node.find_all(exp.Identifier))
