"""Which stored tables a parsed statement mentions."""

from collections.abc import Iterator
from typing import cast

import sqlglot
from sqlglot import exp

from dvkit.engines.base import Engine


def names_read(engine: Engine, sql: str) -> tuple[list[str], set[str]]:
    """The stored tables and the columns that some SQL names; none if it cannot be parsed."""
    try:
        statement = sqlglot.parse_one(sql, engine.sqlglot or None)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return [], set()
    return tables_read(statement), {column.name for column in statement.find_all(exp.Column)}


def tables_read(statement: exp.Expr) -> list[str]:
    """The stored tables that it names; a name from a WITH is none."""
    return [spelling(table) for table in statement.find_all(exp.Table) if table.name and not cte_of(table)]


def spelling(table: exp.Table) -> str:
    return ".".join(part.name for part in table.parts)


def cte_of(table: exp.Table) -> exp.CTE | None:
    """The WITH query that the name stands for. Only under RECURSIVE may that be itself or a later one."""
    above = [] if table.db else list(ancestors(table))
    for ancestor in above:
        if clause := ancestor.args.get("with_"):
            # Indexed once, or a long chain would be searched for each of its tables.
            if "places" not in clause.meta:
                clause.meta["places"] = {cte.alias.lower(): n for n, cte in enumerate(clause.expressions)}
            own = next((each.index for each in above if each.parent is clause), None)
            place = clause.meta["places"].get(table.name.lower())
            if place is not None and (own is None or place < own or clause.args.get("recursive")):
                return cast(exp.CTE, clause.expressions[place])
    return None


def ancestors(node: exp.Expr) -> Iterator[exp.Expr]:
    while node.parent:
        yield (node := node.parent)
