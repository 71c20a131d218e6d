"""Which stored tables, columns and functions a statement mentions."""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple, cast

import sqlglot
from sqlglot import exp

from dvkit.engines.base import Engine


class Call(NamedTuple):
    """The call of a function that sqlglot does not know."""

    name: str
    is_quoted: bool


class Names(NamedTuple):
    tables: Sequence[str] = ()
    columns: Set[str] = frozenset()
    calls: Set[Call] = frozenset()


def names_read(engine: Engine, sql: str) -> Names:
    """The stored tables, the columns and the functions that some SQL names; none if it cannot be parsed."""
    try:
        statement = sqlglot.parse_one(sql, engine.sqlglot or None)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return Names()
    columns = {column.name for column in statement.find_all(exp.Column)}
    return Names(tables_read(statement), columns, calls_in(statement))


def calls_in(statement: exp.Expr) -> set[Call]:
    return {
        Call(function.name, isinstance(function.this, exp.Identifier) and function.this.quoted)
        for function in statement.find_all(exp.Anonymous)
    }


def tables_read(statement: exp.Expr) -> list[str]:
    """The stored tables that it names; a name from a WITH is none."""
    return [spelling(table) for table in statement.find_all(exp.Table) if table.name and not cte_of(table)]


def spelling(table: exp.Table) -> str:
    return ".".join(part.name for part in table.parts)


def cte_of(table: exp.Table) -> exp.CTE | None:
    """The WITH query that the name stands for. Only under RECURSIVE may that be itself or a later one."""
    if table.db:
        return None
    above = list(ancestors(table))
    for ancestor in above:
        clause = ancestor.args.get("with_")
        if not clause:
            continue
        position = _cte_positions(clause).get(table.name.lower())
        if position is None:
            continue
        own_position = next((each.index for each in above if each.parent is clause), None)
        if own_position is None or position < own_position or clause.args.get("recursive"):
            return cast(exp.CTE, clause.expressions[position])
    return None


def _cte_positions(clause: exp.With) -> dict[str, int]:
    # Cached on the clause, or a long chain would be searched for each of its tables.
    if "positions" not in clause.meta:
        clause.meta["positions"] = {cte.alias.lower(): n for n, cte in enumerate(clause.expressions)}
    return cast(dict[str, int], clause.meta["positions"])


def ancestors(node: exp.Expr) -> Iterator[exp.Expr]:
    while node.parent:
        node = node.parent
        yield node
