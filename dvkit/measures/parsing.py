"""From a measure's text to its formula. The commonest measures need no SQL parser."""

import re

from dvkit.engines.column import SINGLE_EPSILON, Column
from dvkit.errors import DvkitError
from dvkit.measures.formula import Aggregate, Formula, Operation
from dvkit.tables.rows import Rows

_PLAIN = re.compile(r"(count|sum|avg|min|max) ?\( ?(distinct )?(\*|[^\W\d]\w*) ?\)", re.I)


def formula(measure: str, rows: Rows) -> Formula:
    """A measure such as `sum(amount) / count(*)`, bound to the table's columns."""
    match = _PLAIN.fullmatch(measure.strip())
    if not match or (match[3] == "*" and (match[1].lower() != "count" or match[2])):
        from dvkit.measures.syntax import parse

        return parse(measure, rows)
    column = None if match[3] == "*" else rows.column(match[3])
    return aggregate_of(rows, match[1].lower(), column, distinct=bool(match[2]))


def aggregate_of(
    rows: Rows, function: str, column: Column | None, distinct: bool = False, where: str | None = None
) -> Formula:
    engine = rows.engine
    if column is None:
        return Aggregate("count", "*", where=where)
    if function == "avg":
        parts = (aggregate_of(rows, each, column, distinct, where) for each in ("sum", "count"))
        return Operation("average", *parts)
    if function == "sum" and (column.temporal or column.kind == "text"):
        raise DvkitError(
            f"{column.name} holds {column.kind} values, which do not add up. Cast it to a number."
        )
    if function == "sum" or column.kind == "boolean" or column.epsilon == SINGLE_EPSILON:
        argument = engine.as_number(column)
    else:
        argument = column.sql if function == "count" and not distinct else engine.exact(column)
    sensitive = column.sensitive and function != "count"
    return Aggregate(function, argument, column, distinct, where, sensitive)
