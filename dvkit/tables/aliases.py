"""Follows sensitive columns through SQL, which may give them other names.

A column is safe only if every name in it resolves to a stored column that is safe, and it calls no
function that may read a table. All else is sensitive.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import OptimizeError, SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from dvkit.engines.base import Engine
from dvkit.errors import DvkitError
from dvkit.redaction import is_sensitive
from dvkit.tables.mentions import Call, calls_in, cte_of, spelling

Flags = Mapping[str, bool]
"""A table's columns in their order, each with whether it is sensitive."""
FindTable = Callable[[str], Flags | None]
Outputs = list[tuple[str, bool]]

# These tell how many values there are, which masked rows show too.
COUNTING = (exp.Count, exp.Exists)
# Only the first part of these gives the value. The rest picks or orders rows, as WHERE does.
PICKING_ROWS = (exp.Window, exp.Filter)
UNNAMED_COLUMNS = (exp.Star, exp.Columns, exp.PositionalColumn, exp.TableColumn)
SERIES = (exp.GenerateSeries, exp.Unnest)


def sensitive_outputs(
    engine: Engine,
    sql: str,
    names: Sequence[str],
    patterns: Sequence[str],
    find: FindTable,
    may_read_tables: Callable[[Call], bool],
) -> list[str]:
    """Of the `names` that the database gives to the columns of a query or a view, those to be masked."""
    try:
        statement = sqlglot.parse_one(engine.lexer.embeddable(sql), engine.sqlglot or None)
        opaque = {call.name.casefold() for call in calls_in(statement) if may_read_tables(call)}
        flags = _flags(engine, statement, names, patterns, find, opaque)
    except (SqlglotError, DvkitError, RecursionError):
        return list(names)
    return [name for name, flag in zip(names, flags, strict=True) if flag]


def _flags(
    engine: Engine,
    statement: Any,
    names: Sequence[str],
    patterns: Sequence[str],
    find: FindTable,
    opaque: Set[str],
) -> list[bool]:
    """Whether each column is sensitive. `opaque` names the functions that may give any value."""
    query = statement.expression if isinstance(statement, exp.Create) else statement
    if not isinstance(query, exp.Query | exp.Values):
        raise OptimizeError("This is no query.")
    tables = _number_tables(engine, query, patterns, find)
    is_named = any(is_sensitive(column.name, patterns) for column in query.find_all(exp.Column))
    is_in_tables = any(flag for columns in tables.values() for flag in columns.values())
    if not (is_named or is_in_tables or opaque):
        return [False] * len(names)
    if query.find(exp.Pivot):
        raise OptimizeError("A pivot makes its columns from the data.")

    # Engines disagree on where `*` puts the columns that a join merges, so positions prove nothing then.
    merges = any(join.args.get("using") or join.method for join in query.find_all(exp.Join))
    is_ordered = not (merges and any(_is_unlisted(select) for select in query.find_all(exp.Select)))
    renames = any(alias.columns for alias in query.find_all(exp.TableAlias))
    if not is_ordered and (renames or query.find(exp.SetOperation) or isinstance(statement.this, exp.Schema)):
        raise OptimizeError("The order of the columns is not known.")

    for identifier in query.find_all(exp.Identifier):
        identifier.set("this", identifier.name.casefold())
        identifier.set("quoted", False)
    schema: dict[str, object] = {name: dict.fromkeys(columns, "unknown") for name, columns in tables.items()}
    query = qualify(
        query.unnest().copy(),
        schema=schema,
        allow_partial_qualification=True,
        validate_qualify_columns=False,
        quote_identifiers=False,
    )
    outputs = _Resolver(query, tables, patterns, opaque).outputs(query)
    if is_ordered and len(outputs) == len(names):
        return [flag for _, flag in outputs]
    return [is_ordered or _named(outputs, name.casefold()) for name in names]


def _number_tables(
    engine: Engine, query: exp.Expr, patterns: Sequence[str], find: FindTable
) -> dict[str, Flags]:
    """Give each table that the query reads a plain name of its own, and return the columns of each."""
    tables: dict[str, Flags] = {}
    read = [table for table in query.find_all(exp.Table) if not cte_of(table)]
    qualified = {(table.db, table.name) for table in read}
    for column in query.find_all(exp.Column):
        if column.db and (column.db, column.table) in qualified:
            column.set("db", None)
            column.set("catalog", None)
    for table in read:
        if _is_computed(table):
            continue
        columns = find(spelling(table)) if table.name else None
        if columns is None:
            columns = _file_columns(engine, table, patterns)
        folded = {name.casefold(): flag for name, flag in columns.items()}
        if len(folded) < len(columns):
            # Names that differ only in their letter case cannot be told apart here.
            folded = dict.fromkeys(folded, any(columns.values()))
        number = f"dv_table_{len(tables)}"
        tables[number] = folded
        alias = table.args.get("alias") or exp.TableAlias(this=exp.to_identifier(table.name or number))
        table.set("alias", alias)
        table.set("this", exp.to_identifier(number))
        table.set("db", None)
        table.set("catalog", None)
    return tables


def _is_computed(table: exp.Table) -> bool:
    """Whether it is a function that makes rows of its arguments, unlike one that reads a table by name."""
    function = table.this
    return isinstance(function, SERIES) or (
        isinstance(function, exp.Func) and bool(function.find(exp.Column))
    )


def _file_columns(engine: Engine, table: exp.Table, patterns: Sequence[str]) -> Flags:
    """The columns of a file that DuckDB reads in place of a table."""
    source = table.this.sql(engine.sqlglot or None)
    if "." not in table.name and not source.lower().startswith("read_"):
        raise OptimizeError(f"What {source} reads is not known.")
    return {name: is_sensitive(name, patterns) for name, _ in engine.column_types(source)}


def _is_unlisted(select: exp.Select) -> bool:
    """Whether a wildcard stands for some of its columns."""
    for projection in select.selects:
        nodes = projection.walk(prune=lambda node: isinstance(node, (*COUNTING, exp.Query)))
        if any(isinstance(node, exp.Star | exp.Columns) for node in nodes):
            return True
    return False


def _named(outputs: Outputs, name: str) -> bool:
    flags = [flag for each, flag in outputs if each == name]
    return not flags or any(flags)


def _renamed(outputs: Outputs, names: Sequence[str]) -> Outputs:
    first = [(name, flag) for name, (_, flag) in zip(names, outputs, strict=False)]
    return first + outputs[len(first) :]


def _may_be_elsewhere(column: exp.Column, within: Scope) -> bool:
    """`qualify` gives any unknown name to a function in FROM, though it may be a row or a query's column."""
    scope: Scope | None = within
    while scope:
        for name, (_, source) in scope.selected_sources.items():
            if name != column.table and (name == column.name or isinstance(source, Scope)):
                return True
        scope = scope.parent
    return False


class _Resolver:
    """Reads a qualified query. Where a query's columns cannot be listed it has none, so none resolves."""

    def __init__(
        self, query: exp.Expr, tables: Mapping[str, Flags], patterns: Sequence[str], opaque: Set[str]
    ) -> None:
        self._patterns = patterns
        self._opaque = opaque
        self._tables = tables
        self._outputs: dict[int, Outputs] = {}
        scopes = traverse_scope(query)
        self._scopes = {id(scope.expression): scope for scope in scopes}
        # Inner queries come first, so that a long chain of them needs no deep recursion.
        for scope in scopes:
            self.outputs(scope.expression)

    def outputs(self, query: exp.Expr) -> Outputs:
        query = query.unnest()
        if id(query) not in self._outputs:
            self._outputs[id(query)] = []
            scope = self._scopes.get(id(query))
            if scope:
                self._outputs[id(query)] = _renamed(self._listed(query, scope), scope.outer_columns)
        return self._outputs[id(query)]

    def _listed(self, query: exp.Expr, scope: Scope) -> Outputs:
        if isinstance(query, exp.SetOperation):
            return self._united(query)
        if not isinstance(query, exp.Select) or _is_unlisted(query):
            return []
        return [(each.alias_or_name, self._reveals(each, scope)) for each in query.selects]

    def _united(self, union: exp.SetOperation) -> Outputs:
        left = self.outputs(union.left)
        right = self.outputs(union.right)
        if len(left) != len(right):
            return []
        clause = union.find_ancestor(exp.With)
        if union.args.get("by_name") or (clause and clause.args.get("recursive")):
            # A value may end up in any column.
            return [] if any(flag for _, flag in left + right) else left
        return [(name, a or b) for (name, a), (_, b) in zip(left, right, strict=True)]

    def _reveals(self, expression: exp.Expr, scope: Scope) -> bool:
        """Whether the expression may show a sensitive value."""
        waiting = [expression]
        while waiting:
            node = waiting.pop()
            if isinstance(node, COUNTING) or (isinstance(node, exp.Is) and node.expression == exp.Null()):
                continue
            if isinstance(node, exp.Query):
                outputs = self.outputs(node)
                if not outputs or any(flag for _, flag in outputs):
                    return True
            elif isinstance(node, exp.Column):
                if is_sensitive(node.name, self._patterns) or self._column_reveals(node, scope):
                    return True
            elif isinstance(node, UNNAMED_COLUMNS) or self._is_opaque(node):
                return True
            elif isinstance(node, exp.Dot) and isinstance(node.this, exp.Identifier):
                # `email.lower()` looks the same as a function of a schema.
                return True
            elif isinstance(node, PICKING_ROWS):
                waiting.append(node.this)
            else:
                waiting += node.iter_expressions()
        return False

    def _is_opaque(self, node: exp.Expr) -> bool:
        return isinstance(node, exp.Anonymous) and node.name.casefold() in self._opaque

    def _column_reveals(self, column: exp.Column, within: Scope) -> bool:
        scope: Scope | None = within
        while scope and column.table not in scope.selected_sources:
            scope = scope.parent
        if not scope or not column.table or column.db:
            return True
        node, source = scope.selected_sources[column.table]
        read = source.expression if isinstance(source, Scope) else source
        if isinstance(read, exp.Lateral) and isinstance(read.this, exp.Query):
            outputs = _renamed(self.outputs(read.this), read.alias_column_names)
        elif isinstance(read, exp.Query):
            outputs = self.outputs(read)
        elif read.name in self._tables:
            outputs = list(self._tables[read.name].items())
        else:
            is_declared = column.name in (column.table, *read.alias_column_names)
            return self._arguments_reveal(read, scope) or (
                not is_declared and _may_be_elsewhere(column, within)
            )
        return _named(_renamed(outputs, node.alias_column_names), column.name)

    def _arguments_reveal(self, function: exp.Expr, scope: Scope) -> bool:
        """The same for any column of a function in FROM, such as unnest."""
        arguments = (each for each in function.iter_expressions() if not isinstance(each, exp.Join))
        return any(self._reveals(each, scope) for each in arguments)
