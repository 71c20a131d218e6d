"""What the rules know about tables, and the catalogue that the files' own CREATE statements make."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

from sqlglot import exp

from dvkit.lint.scripts import Script

TableName = tuple[str, ...]
NEVER_NULL = (
    exp.PrimaryKeyColumnConstraint,
    exp.GeneratedAsIdentityColumnConstraint,
    exp.AutoIncrementColumnConstraint,
)


class RowProbe(Protocol):
    """A table's rows, asked only where its declaration leaves doubt. None means that there are no rows."""

    def have_nulls(self, column: str) -> bool | None: ...

    def have_repeats(self, columns: frozenset[str]) -> bool | None: ...


@dataclass
class TableSchema:
    """Column names are in lower case. A view, or a table made from a query, has that `query`."""

    columns: list[str] = field(default_factory=list)
    not_null: set[str] = field(default_factory=set)
    keys: list[frozenset[str]] = field(default_factory=list)
    query: exp.Expr | None = None
    rows: RowProbe | None = None


class SchemaProvider(Protocol):
    """Describes tables, from SQL files or from a database."""

    def table(self, name: TableName) -> TableSchema | None:
        """The table of that name, `([[database,] schema,] table)` in lower case, if it is known."""


def name_of(node: exp.Expr) -> TableName:
    """The name of a table, also where a column list or an alias follows it."""
    table = node.this if isinstance(node, exp.Schema | exp.Into) else node
    return tuple(part.name.lower() for part in table.parts) if isinstance(table, exp.Table) else ()


def may_be_same(one: TableName, other: TableName) -> bool:
    """`sales` may be `mart.sales`, but `staging.sales` is not."""
    if not one or not other:
        return False
    shared = min(len(one), len(other))
    return one[-shared:] == other[-shared:]


class DeclaredSchemas:
    """The tables that CREATE, ALTER and SELECT INTO statements describe. A later one replaces an earlier."""

    def __init__(self, scripts: Iterable[Script]) -> None:
        self._by_last_part: dict[str, dict[TableName, TableSchema]] = defaultdict(dict)
        self.made: set[str] = set()
        """The last parts of the names of all that the files make, even where its columns are not known."""
        self.attaches = False
        """Whether the files attach another database, which may hold any table."""
        for script in scripts:
            self.attaches |= any(isinstance(each, exp.Attach) for each in script.statements)
            for node in script.find(exp.Create, exp.Alter, exp.Into):
                self._read(node)

    def table(self, name: TableName) -> TableSchema | None:
        if not name:
            return None
        namesakes = self._by_last_part[name[-1]]
        if name in namesakes:
            return namesakes[name]
        candidates = [table for known, table in namesakes.items() if may_be_same(known, name)]
        return candidates[0] if len(candidates) == 1 else None

    def _read(self, node: exp.Expr) -> None:
        if isinstance(node, exp.Alter):
            for rename in node.find_all(exp.AlterRename):
                self._record_made(name_of(rename.this))
            self._alter(node)
        elif isinstance(node.this, exp.Index):
            if node.args.get("unique"):
                self._add_unique_index(node.this)
        else:
            self._record_made(name_of(node.this))
            self._create(node)

    def _record_made(self, name: TableName) -> None:
        if name:
            self.made.add(name[-1])

    def _create(self, node: exp.Expr) -> None:
        name = name_of(node.this)
        if not name or node.args.get("kind") not in (None, "TABLE", "VIEW"):
            return
        query = node.parent if isinstance(node, exp.Into) else node.expression
        table = TableSchema(query=query if isinstance(query, exp.Query) else None)
        for definition in node.this.expressions:
            _add_definition(table, definition)
        has_unlisted_columns = node.find(exp.LikeProperty, exp.InheritsProperty)
        if table.query or (table.columns and not has_unlisted_columns):
            self._by_last_part[name[-1]][name] = table

    def _add_unique_index(self, index: exp.Index) -> None:
        table = self.table(name_of(index.args["table"]))
        parameters = index.args.get("params")
        # A partial index makes only some of the rows unique.
        if table and parameters and not parameters.args.get("where"):
            table.keys.append(_column_names(parameters.args.get("columns") or []))

    def _alter(self, alter: exp.Alter) -> None:
        name = name_of(alter.this)
        table = self.table(name)
        if not table:
            return
        for action in alter.actions:
            if isinstance(action, exp.ColumnDef | exp.AddConstraint) and not (table.query and action.name):
                _add_definition(table, action)
            elif isinstance(action, exp.AlterColumn):
                allow_null = action.args.get("allow_null")
                if allow_null:
                    table.not_null.discard(action.name.lower())
                elif allow_null is not None:
                    table.not_null.add(action.name.lower())
            else:
                # Better to know nothing of the table than something that is no longer true.
                self._by_last_part[name[-1]].clear()


class LayeredSchemas:
    """The first layer that knows a table describes it; the first that has its rows supplies them."""

    def __init__(self, *layers: SchemaProvider) -> None:
        self._layers = layers

    def table(self, name: TableName) -> TableSchema | None:
        answers = [layer.table(name) for layer in self._layers]
        known = [table for table in answers if table]
        if not known:
            return None
        rows = next((table.rows for table in known if table.rows), None)
        return replace(known[0], rows=rows)


def _add_definition(table: TableSchema, definition: exp.Expr) -> None:
    """Add one entry of a CREATE TABLE's list: a column, or a constraint on several."""
    if isinstance(definition, exp.ColumnDef | exp.Identifier):
        _add_column(table, definition)
        return
    for key in definition.find_all(exp.PrimaryKey, exp.UniqueColumnConstraint):
        listed = key.expressions
        if not listed and key.this:
            listed = key.this.expressions
        columns = _column_names(listed)
        if columns:
            table.keys.append(columns)
        if isinstance(key, exp.PrimaryKey):
            table.not_null |= columns


def _add_column(table: TableSchema, definition: exp.Expr) -> None:
    column = definition.name.lower()
    table.columns.append(column)
    for constraint in definition.args.get("constraints") or []:
        kind = constraint.args.get("kind")
        is_not_null = isinstance(kind, exp.NotNullColumnConstraint) and not kind.args.get("allow_null")
        if is_not_null or isinstance(kind, NEVER_NULL):
            table.not_null.add(column)
        if isinstance(kind, exp.PrimaryKeyColumnConstraint | exp.UniqueColumnConstraint):
            table.keys.append(frozenset([column]))


def _column_names(nodes: Iterable[exp.Expr]) -> frozenset[str]:
    return frozenset(name.name.lower() for node in nodes for name in node.find_all(exp.Identifier))
