"""Measures with arithmetic or expressions in them, read with sqlglot."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise

import sqlglot
from sqlglot import exp

from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.formula import Aggregate, Constant, Formula, Operation, aggregate_of
from dvkit.tables.rows import Rows

ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Abs, exp.Paren, exp.Coalesce, exp.Nullif)
EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Like)
OF_ONE_TEXT = (exp.Lower, exp.Upper, exp.Trim, exp.Substring, exp.Left, exp.Right, exp.Paren)
OF_TEXTS = (exp.Concat, exp.DPipe, exp.Coalesce, exp.Nullif)


def rewritten(expression: exp.Expr, rows: Rows) -> str:
    """With its columns spelt as they are stored, exact text, true division, and room for a product."""
    engine = rows.engine
    root = exp.paren(expression)
    terms = list(_terms(root))
    # Among anything but numbers an integer may have to stay one, as when it is added to a date.
    widened = set(map(id, terms)) if all(_is_number(term, rows) for term in terms) else set()

    def written(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Query):
            return node
        if isinstance(node, exp.Column):
            column = rows.column(node.name)
            return exp.var(engine.widened(column) if id(node) in widened else column.sql)
        compared = _compared(node)
        exact = set(map(id, compared)) if all(_is_text(each, rows) for each in compared) else set()
        for child in list(node.iter_expressions()):
            new = written(child)
            if id(child) in exact and not isinstance(child, exp.Literal | exp.Null):
                new = exp.var(engine.exact_text(f"({new.sql(engine.sqlglot)})"))
            child.replace(new)
        if isinstance(node, exp.Div):
            node.set("this", exp.Mul(this=node.this, expression=exp.var(engine.exact_one)))
            node.set("expression", exp.Nullif(this=node.expression, expression=exp.Literal.number(0)))
        return node

    return written(root).sql(engine.sqlglot)


def _terms(node: exp.Expr) -> Iterator[exp.Expr]:
    """The operands from which arithmetic makes the node's value."""
    if isinstance(node, exp.Case):
        outcomes = [branch.args["true"] for branch in node.args["ifs"]]
        for outcome in filter(None, [*outcomes, node.args.get("default")]):
            yield from _terms(outcome)
    elif isinstance(node, ARITHMETIC):
        for operand in node.iter_expressions():
            yield from _terms(operand)
    else:
        yield node


def _is_number(node: exp.Expr, rows: Rows) -> bool:
    if isinstance(node, exp.Column):
        return rows.column(node.name).numeric
    return node.is_number or node == exp.Null()


def _compared(node: exp.Expr) -> list[exp.Expr]:
    """The operands, if the node tests whether they are equal."""
    if isinstance(node, exp.Case) and node.this:
        return [node.this, *(branch.this for branch in node.args["ifs"])]
    if isinstance(node, exp.In) and node.expressions:
        return [node.this, *node.expressions]
    return [node.this, node.expression] if isinstance(node, EQUALITIES) else []


def _is_text(node: exp.Expr, rows: Rows) -> bool:
    """Whether it is plain text. A user's COLLATE stands, as do the equalities of a UUID, enum or CHAR."""
    if isinstance(node, OF_ONE_TEXT):
        return _is_text(node.this, rows)
    if isinstance(node, OF_TEXTS):
        return all(_is_text(each, rows) for each in node.iter_expressions())
    if not isinstance(node, exp.Column):
        return node.is_string or isinstance(node, exp.Null)
    column = rows.column(node.name)
    has_own_equality = column.padded or column.type.lower().startswith(("uu", "unique", "enum"))
    return column.kind == "text" and not has_own_equality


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
    """Turns sqlglot's tree into a `Formula`."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.dialect = rows.engine.sqlglot

    def formula(self, node: exp.Expr) -> Formula:
        if isinstance(node, exp.Paren | exp.Alias) or _only_widens(node):
            return self.formula(node.this)
        if node.is_number:
            return Constant(Decimal(str(node.to_py())))
        return self.operation(node) or self.known_aggregate(node) or self.other_aggregate(node)

    def operation(self, node: exp.Expr) -> Formula | None:
        if isinstance(node, exp.Neg):
            return Operation("*", self.formula(node.this), Constant(Decimal(-1)))
        if type(node) in OPERATORS:
            return Operation(OPERATORS[type(node)], self.formula(node.this), self.formula(node.expression))
        if isinstance(node, exp.Abs | exp.Round):
            operands = filter(None, [node.this, node.args.get("decimals")])
            return Operation(node.key, *map(self.formula, operands))
        if isinstance(node, exp.Coalesce) and len(node.expressions) == 1:
            return Operation("coalesce", self.formula(node.this), self.formula(node.expressions[0]))
        return None

    def known_aggregate(self, node: exp.Expr) -> Formula | None:
        call = node
        where = None
        if isinstance(node, exp.Filter):
            call = node.this
            where = node.expression.this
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
