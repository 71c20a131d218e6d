"""An expression inside a measure, written so that it means the same on every engine."""

from sqlglot import exp

from dvkit.tables.rows import Rows

ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Paren, exp.Literal, exp.Identifier)
EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Like)
TEXT_FUNCTIONS = (exp.Lower, exp.Upper, exp.Trim, exp.Substring, exp.Left, exp.Right)


def rewritten(expression: exp.Expr, rows: Rows) -> str:
    """With its columns spelt as they are stored, exact text, true division, and room for a product."""
    engine = rows.engine
    # Elsewhere an integer may have to stay one, as when it is added to a date.
    is_arithmetic = all(
        rows.column(node.name).numeric if isinstance(node, exp.Column) else isinstance(node, ARITHMETIC)
        for node in expression.walk(prune=lambda node: not isinstance(node, ARITHMETIC))
    )

    def written(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Query):
            return node
        if isinstance(node, exp.Column):
            column = rows.column(node.name)
            return exp.var(engine.widened(column) if is_arithmetic else column.sql)
        compared = _compared(node)
        is_exact = bool(compared) and all(each.is_string or _is_text(each, rows) for each in compared)
        for child in list(node.iter_expressions()):
            new = written(child)
            if is_exact and not child.is_string and any(child is each for each in compared):
                new = exp.var(engine.exact_text(new.sql(engine.sqlglot)))
            child.replace(new)
        if isinstance(node, exp.Div):
            node.set("this", exp.Mul(this=node.this, expression=exp.var(engine.exact_one)))
            node.set("expression", exp.Nullif(this=node.expression, expression=exp.Literal.number(0)))
        return node

    return written(exp.paren(expression)).sql(engine.sqlglot)


def _compared(node: exp.Expr) -> list[exp.Expr]:
    """The operands, if the node tests whether they are equal."""
    if isinstance(node, exp.Case) and node.this:
        return [node.this, *(branch.this for branch in node.args["ifs"])]
    if isinstance(node, exp.In) and node.expressions:
        return [node.this, *node.expressions]
    return [node.this, node.expression] if isinstance(node, EQUALITIES) else []


def _is_text(node: exp.Expr, rows: Rows) -> bool:
    """Whether it is plain text. A user's COLLATE stands, as do the equalities of a UUID, enum or CHAR."""
    if isinstance(node, TEXT_FUNCTIONS):
        return _is_text(node.this, rows)
    column = rows.column(node.name) if isinstance(node, exp.Column) else None
    has_own_equality = column and (column.padded or column.type.lower().startswith(("uu", "unique", "enum")))
    return bool(column and column.kind == "text" and not has_own_equality)
