"""Measures with arithmetic or expressions in them, read with sqlglot."""

from decimal import Decimal
from itertools import pairwise

import sqlglot
from sqlglot import exp

from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.measures.formula import Aggregate, Constant, Formula, Operation
from dvkit.measures.parsing import aggregate_of
from dvkit.measures.rewriting import rewritten
from dvkit.tables.rows import Rows

OPERATORS: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Nullif: "nullif"}
FUNCTIONS: dict[type, str] = {
    exp.Count: "count",
    exp.Sum: "sum",
    exp.Avg: "avg",
    exp.Min: "min",
    exp.Max: "max",
}
EXAMPLES = "Write aggregates such as count(*), sum(amount) or sum(paid) / count(*)."


def parse(measure: str, rows: Rows) -> Formula:
    try:
        # MySQL's plain stddev is of the population, and everyone else's of a sample.
        tokens = rows.engine.lexer.tokens(rows.engine.fragment(measure))
        sql = "".join(
            "stddev_samp" if (token.lower(), following) == ("stddev", "(") else token
            for (_, token), (_, following) in pairwise([*tokens, (None, "")])
        )
        tree = sqlglot.parse_one(sql, read=rows.engine.sqlglot)
        formula = _Reader(rows).formula(tree)
    except (sqlglot.errors.SqlglotError, RecursionError, ArithmeticError):
        raise DvkitError(f"The measure {measure} is not valid SQL. {EXAMPLES}") from None
    if not formula.aggregates():
        raise DvkitError(f"The measure {measure} has no aggregate. {EXAMPLES}")
    return formula


class _Reader:
    def __init__(self, rows: Rows) -> None:
        self.rows, self.dialect = rows, rows.engine.sqlglot

    def formula(self, node: exp.Expr) -> Formula:
        if isinstance(node, exp.Paren | exp.Alias) or _only_widens(node):
            return self.formula(node.this)
        if node.is_number:
            return Constant(Decimal(str(node.to_py())))
        if isinstance(node, exp.Neg):
            return Operation("*", self.formula(node.this), Constant(Decimal(-1)))
        if operator := OPERATORS.get(type(node)):
            return Operation(operator, self.formula(node.this), self.formula(node.expression))
        if isinstance(node, exp.Abs | exp.Round):
            operands = filter(None, [node.this, node.args.get("decimals")])
            return Operation(node.key, *map(self.formula, operands))
        if isinstance(node, exp.Coalesce) and len(node.expressions) == 1:
            return Operation("coalesce", self.formula(node.this), self.formula(node.expressions[0]))
        return self.known_aggregate(node) or self.other_aggregate(node)

    def known_aggregate(self, node: exp.Expr) -> Formula | None:
        call, where = (node.this, node.expression.this) if isinstance(node, exp.Filter) else (node, None)
        if type(call) not in FUNCTIONS or call.expressions or call.this is None:
            return None
        distinct = isinstance(call.this, exp.Distinct)
        arguments = call.this.expressions if distinct else [call.this]
        if len(arguments) != 1 or (arguments[0].is_star and (distinct or type(call) is not exp.Count)):
            return None
        column = None if arguments[0].is_star else self.column(arguments[0])
        return aggregate_of(
            self.rows, FUNCTIONS[type(call)], column, distinct, where and rewritten(where, self.rows)
        )

    def other_aggregate(self, node: exp.Expr) -> Formula:
        if not node.find(exp.AggFunc, exp.Anonymous) or node.find(exp.Window):
            raise DvkitError(f"{node.sql(self.dialect)} is not an aggregate. {EXAMPLES}")
        sql = rewritten(node, self.rows)
        return Aggregate(None, sql, sensitive=self.rows.relation.reveals(sql))

    def column(self, node: exp.Expr) -> Column:
        if isinstance(node, exp.Column):
            return self.rows.column(node.name)
        return self.rows.relation.typed(rewritten(node, self.rows))


def _only_widens(node: exp.Expr) -> bool:
    """Casts that users write to keep a division from truncating, which it never does here."""
    if not isinstance(node, exp.Cast) or not node.this.find(exp.AggFunc):
        return False
    return node.to.is_type("float", "double") or (node.to.is_type("decimal") and not node.to.expressions)
