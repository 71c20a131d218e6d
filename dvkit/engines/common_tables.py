"""Rewrites a query's WITH as subqueries, for SQL Server, which allows WITH only at the start of a statement.

sqlglot only finds the places. The user's own text is moved, and none of it is generated anew.
"""

from collections.abc import Iterator
from itertools import pairwise

import sqlglot
from sqlglot import TokenType, exp

from dvkit.errors import DvkitError

DIALECT = "tsql"
CURE = "SQL Server cannot read it as a subquery. Make it a view, and check that."


def without_with(query: str) -> str:
    """The query, with each common table's text wherever its name stands."""
    try:
        tree = sqlglot.parse_one(query, read=DIALECT)
    except sqlglot.errors.SqlglotError:
        raise DvkitError(f"The query starts with a WITH that dvkit cannot take apart, so {CURE}") from None
    mentions = [table for table in tree.find_all(exp.Table) if table.name and not table.db]
    mentions.sort(key=lambda table: table.this.meta["start"])
    subqueries: dict[str, str] = {}

    def expanded(start: int, end: int, own_name: str = "") -> str:
        text = ""
        for table in mentions:
            place = table.this.meta
            if not start <= place["start"] < end:
                continue
            name = table.name.casefold()
            if name == own_name:
                raise DvkitError(f"The query's {table.name} is recursive, so {CURE}")
            if name in subqueries:
                spelling = query[place["start"] : place["end"] + 1]
                text += query[start : place["start"]] + subqueries[name]
                text += "" if table.alias else f" {spelling}"
                start = place["end"] + 1
        return text + query[start:end]

    end = 0
    for common_table, (start, end) in zip(tree.ctes, _bodies(query), strict=False):  # type: ignore[attr-defined]
        name = common_table.alias.casefold()
        subquery = expanded(start, end, name)
        if common_table.alias_column_names:
            subquery = f"(SELECT * FROM {subquery} {common_table.args['alias'].sql(DIALECT)})"
        subqueries[name] = subquery
    return expanded(end, len(query)).strip()


def _bodies(query: str) -> Iterator[tuple[int, int]]:
    """Where each outermost `AS (...)` has its brackets."""
    tokens = sqlglot.tokenize(query, read=DIALECT)
    depth = 0
    start = None
    for previous, token in pairwise(tokens):
        if token.token_type == TokenType.L_PAREN:
            if depth == 0 and previous.token_type == TokenType.ALIAS:
                start = token.start
            depth += 1
        elif token.token_type == TokenType.R_PAREN:
            depth -= 1
            if depth == 0 and start is not None:
                yield start, token.end + 1
                start = None
